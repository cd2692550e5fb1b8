//! `crew mcp`: the tools over the Model Context Protocol. It needs the daemon only once a tool is called.

mod approval;
mod host;
mod server;
mod stdio;

use clap::Args;
use crew_api::tools::ToolSet;
use crew_api::{Client, Error};
use rmcp::ServiceExt;

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// The tool sets to offer, or `all`
    #[arg(long, value_name = "SET,…", value_delimiter = ',', default_value = "workers,panes,library,images")]
    tools: Vec<String>,
    /// How long a call may block before it returns the running job [default: by host]
    #[arg(long, value_name = "SECONDS")]
    max_wait: Option<u64>,
}

impl Options {
    pub(crate) async fn serve(self, client: Client) -> Result<(), Error> {
        let sets = if self.tools.iter().any(|set| set.trim().eq_ignore_ascii_case("all")) {
            ToolSet::ALL.to_vec()
        } else {
            let sets = self.tools.iter().map(|set| set.parse()).collect::<Result<_, _>>();
            sets.map_err(|error| Error::invalid(format!("--tools: {error}")))?
        };
        let server = server::Server::new(client, sets, self.max_wait);
        match Box::pin(server.serve(stdio::Stdio::open())).await {
            Ok(service) => service.waiting().await.map(drop).map_err(Error::broken),
            // Hosts start a server only to look at it, and close it again.
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Error::broken(error)),
        }
    }
}
