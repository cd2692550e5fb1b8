//! Seating a worker in a new pane.

use std::path::PathBuf;
use std::rc::Rc;

use crew_api::Error;
use crew_api::panes::Look;
use crew_core::admission::panes as rules;
use crew_core::pane::{self, Seat, Size, State};
use crew_core::{Environment, Refusal, Settings, Worker, text};
use crew_runner::pane::protocol::{Call, Seating};
use crew_runner::protocol::{Order, Report};
use crew_terminal::Profile;
use jiff::Timestamp;
use serde_json::Value;

use super::{Visit, gone};
use crate::handlers::dispatch::existing_folder;
use crate::pool::Runner;

/// A worker's interactive command, found and ready to start.
pub(super) struct Located<'a> {
    name: &'a str,
    worker: &'a Worker,
    program: PathBuf,
    profile: Profile,
    environment: Environment,
}

pub(super) fn locate<'a>(
    typed: &str,
    settings: &'a Settings,
    mut environment: Environment,
) -> Result<Located<'a>, Refusal> {
    let (name, worker) = settings.workers.find_enabled(typed)?;
    let Some(command) = worker.pane.first() else {
        return Err(Refusal::invalid(format!("{name} has no terminal UI, because `workers.{name}.pane` is not set.")));
    };
    let profile = profile(name, settings)?;
    worker.env.iter().for_each(|(variable, value)| environment.set(variable, value));
    let program = crew_drivers::find_program(command, &environment).ok_or_else(|| {
        let remedy = format!("Install it, or give its path in `workers.{name}.pane`");
        Refusal::unavailable(format!("{name} needs `{command}`, which is not on the PATH. {remedy}."))
    })?;
    Ok(Located { name, worker, program, profile, environment })
}

/// Read here and not with the settings, since every command would pay for compiling its patterns.
fn profile(name: &str, settings: &Settings) -> Result<Profile, Refusal> {
    let (mut name, mut worker) = settings.workers.find(name)?;
    if let Value::String(other) = &worker.pane_profile {
        let found = settings.workers.find(other);
        (name, worker) = found.map_err(|error| Refusal::invalid(format!("`workers.{name}.pane_profile`: {error}")))?;
    }
    let profile: Option<Profile> = serde_path_to_error::deserialize(worker.pane_profile.clone()).map_err(|error| {
        let key = format!("workers.{name}.pane_profile.{}", error.path());
        Refusal::invalid(format!("`{}`: {}", key.trim_end_matches('.'), crew_core::settings::explain(error.inner())))
    })?;
    Ok(profile.unwrap_or_default())
}

impl Visit<'_> {
    pub(super) async fn seat(
        &self,
        request_id: String,
        worker: &str,
        until: Timestamp,
        offered: Environment,
    ) -> Result<Look, Error> {
        let (seat, runner) = match self.reachable().into_iter().find(|(seat, _)| seat.request_id == request_id) {
            Some(seated) => seated,
            None => self.start(request_id, worker, offered).await?,
        };
        let look: Look = self.ask(&seat, &Call::Ready { until }).await?;
        let Some(exited) = look.pane.condition().filter(|condition| condition.state == State::Exited) else {
            return Ok(look);
        };
        runner.close();
        let code = exited.exit_code.map_or_default(|code| format!(" with code {code}"));
        let message = format!("{} exited at once{code}, so no pane was seated.\n{}", seat.worker, look.screen);
        Err(Refusal::unavailable(text::clip(message.trim_end(), 8000)).into())
    }

    async fn start(&self, request_id: String, worker: &str, offered: Environment) -> Result<(Seat, Rc<Runner>), Error> {
        let Self { daemon, who, settings } = self;
        rules::may_delegate(who.caller(), settings)?;
        let Located { name, worker, program, profile, mut environment } =
            locate(worker, settings, who.environment(offered, daemon)?)?;
        let cwd = existing_folder(who.folder())?;
        environment.set("PWD", cwd.to_string_lossy());
        let panes = daemon.pool.panes();
        let taken: Vec<_> = panes.iter().filter(|(_, runner)| !runner.is_closing()).map(|(seat, _)| seat).collect();
        rules::check_room(who.session(), settings, &taken)?;

        let seat = Seat {
            id: pane::id_from_random(fastrand::u32(..)),
            request_id,
            worker: name.to_owned(),
            label: worker.label.clone().unwrap_or_else(|| name.to_owned()),
            cwd,
            owner: who.session().map(str::to_owned),
            started_at: Timestamp::now(),
        };
        let seating = Box::new(Seating {
            seat: seat.clone(),
            program,
            arguments: worker.pane[1..].to_vec(),
            profile,
            environment,
            size: Size { cols: settings.cols, rows: settings.rows },
            grace_ms: settings.grace_ms,
        });
        let runner = daemon.pool.runner_for_pane(seat.clone());
        let outcome = match runner.request(|ticket| Order::Seat { ticket, seating }).await {
            Some(Report::Seated { outcome, .. }) => outcome,
            _ => Err(gone(&seat)),
        };
        outcome.inspect_err(|_| runner.close())?;
        daemon.pool.panes_changed.send_replace(());
        Ok((seat, runner))
    }
}
