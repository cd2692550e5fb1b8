//! One module for each command, or for a few that belong together.

pub(crate) mod changes;
pub(crate) mod config;
pub(crate) mod daemon;
pub(crate) mod doctor;
pub(crate) mod gc;
pub(crate) mod image;
pub(crate) mod inspect;
pub(crate) mod install;

pub(crate) mod library;
pub(crate) mod pane;
pub(crate) mod race;
pub(crate) mod run;
pub(crate) mod statusline;
pub(crate) mod steer;
pub(crate) mod web;
pub(crate) mod workers;

use clap::CommandFactory;
use crew_api::{Client, Error, Home};
use crew_core::{Answer, Settlement};

use crate::cli::{Cli, Command};
use crate::terminal::{Exit, Output};

pub(crate) async fn execute(command: Command, output: Output) -> Result<Exit, Error> {
    match command {
        Command::Run(options) => options.execute(output).await,
        Command::Continue(options) => options.execute(output).await,
        Command::Race(options) => options.execute(output).await,
        Command::Jobs(options) => options.execute(output).await,
        Command::Show(name) => inspect::show(&name.job, output).await,
        Command::Logs(options) => options.execute(output).await,
        Command::Wait(options) => options.execute(output).await,
        Command::Message(options) => options.execute(output).await,
        Command::Approve(options) => options.execute(Answer::Approve, output).await,
        Command::Deny(options) => options.execute(Answer::Deny, output).await,
        Command::Cancel(name) => steer::cancel(name.job, output).await,
        Command::Diff(name) => changes::diff(name.job, output).await,
        Command::Apply(name) => changes::settle(name.job, Settlement::Applied, output).await,
        Command::Discard(name) => changes::settle(name.job, Settlement::Discarded, output).await,
        Command::Image(action) => action.execute(output).await,
        Command::Pane(action) => action.execute(output).await,
        Command::Web(options) => options.execute(output).await,
        Command::Workers(options) => options.execute(output).await,
        Command::Personas(search) => search.execute(crew_library::Kind::Persona, output),
        Command::Skills(search) => search.execute(crew_library::Kind::Skill, output),
        Command::Library(action) => action.execute(output).await,
        Command::Install(hosts) => hosts.execute(install::Action::Install, output),
        Command::Uninstall(hosts) => hosts.execute(install::Action::Uninstall, output),
        Command::Statusline(options) => options.execute(output),
        Command::Doctor(options) => options.execute(output).await,
        Command::Config(options) => options.execute(output),
        Command::Gc(options) => options.execute(output).await,
        Command::Mcp(options) => options.serve(Client::new()?).await.map(|()| Exit::DONE),
        Command::Daemon(action) => action.execute(output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "crew", &mut script);
            crate::terminal::write(&script).map(|()| Exit::DONE)
        }
        Command::DshBridge => crate::bridge::serve(Client::new()?).await.map(|()| Exit::DONE),
        Command::WebServer => crate::dashboard::serve().await.map(|()| Exit::DONE),
        Command::Runner { key } => crew_runner::serve(Home::find()?, key).await.map(|()| Exit::DONE),
        Command::HubGate { dsh } => crew_runner::hub_gate::serve(Home::find()?, dsh).await.map(|()| Exit::DONE),
        Command::SandboxLaunch { spec_file, command } => {
            let Err(error) = crew_sandbox::launch_program(&spec_file, &command);
            Err(Error::Broken(format!("cannot start the sandbox: {error}")))
        }
        Command::Keeper { owner, program, arguments } => match crew_platform::keep(owner, &program, &arguments).await {
            Ok(code) => Ok(Exit(code)),
            Err(error) => Err(Error::Broken(format!("cannot run {}: {error}", program.display()))),
        },
    }
}
