//! `crew daemon`.

use clap::Subcommand;
use crew_api::{Client, DaemonStatus, Error, Home, Request};
use serde_json::json;

use crate::terminal::{Exit, Output};

#[derive(Debug, Subcommand)]
pub(crate) enum Daemon {
    /// Say whether it is running, without starting it
    Status,
    /// Stop it and its idle agents. Running jobs, panes and an open dashboard carry on, and start it again
    Stop,
    #[command(hide = true)]
    Run,
}

impl Daemon {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let request = match self {
            Self::Status => Request::Status,
            Self::Stop => Request::Stop,
            Self::Run => return crew_daemon::run(Home::find()?).await.map(|()| Exit::DONE),
        };
        let Some(daemon) = Client::new()?.call_if_running::<DaemonStatus>(request).await? else {
            output.report(&json!({ "running": false, "pid": null }), || {
                "The daemon is not running. It starts when it is needed.".to_owned()
            })?;
            return Ok(Exit::DONE);
        };
        let mut value = serde_json::to_value(&daemon)?;
        value["running"] = matches!(self, Self::Status).into();
        let DaemonStatus { pid, version, running_jobs, runners, panes, .. } = daemon;
        output.report(&value, || match (&self, running_jobs) {
            (Self::Status, _) => format!("Daemon {version} is process {pid}. Running jobs: {running_jobs}. Runners: {}. Panes: {panes}.", runners.len()),
            (_, 0) if panes > 0 => format!("The daemon has stopped. Panes ({panes}) carry on and start it again; `crew pane dismiss` ends one."),
            (_, 0) => "The daemon has stopped.".to_owned(),
            _ => format!("The daemon has stopped. Running jobs ({running_jobs}) carry on and start it again; `crew cancel` ends one."),
        })?;
        Ok(Exit::DONE)
    }
}
