//! `crew web`.

use clap::Args;
use crew_api::web::Login;
use crew_api::{Client, Error, Request};
use serde_json::json;

use crate::browser::{OpenedPage, open_dashboard};
use crate::terminal::{self, Exit, Output};

#[derive(Debug, Args)]
pub(crate) struct Web {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Stop the dashboard's server, which logs every browser out
    #[arg(long, conflicts_with = "no_open")]
    stop: bool,
}

impl Web {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        if self.stop {
            let stopped: bool = client.call(Request::StopWeb).await?;
            let words = if stopped { "The dashboard has stopped." } else { "The dashboard was not running." };
            return output.report(&json!({ "stopped": stopped }), || words.to_owned()).map(|()| Exit::DONE);
        }
        let login: Login = client.call(Request::Login { environment: client.environment.clone() }).await?;
        output.report(&login, || login.url.clone())?;
        if !output.json {
            terminal::remark("This link logs one browser in. It works once, within ten minutes.");
        }
        if !self.no_open {
            match open_dashboard(&client.home, &login) {
                Ok(OpenedPage::LoginRedirect) => {}
                Ok(OpenedPage::Dashboard) => {
                    terminal::remark(
                        "The browser cannot read crew's login file. If it asks you to log in, open the link.",
                    );
                }
                Err(_) => terminal::remark("No browser could be started, so open the link yourself."),
            }
        }
        Ok(Exit::DONE)
    }
}
