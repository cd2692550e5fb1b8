//! What a new conversation begins with: a persona, and the history of the conversation that it forks.

use std::path::Path;

use crew_api::Error;
use crew_core::admission::given;
use crew_core::fork::{CALLER, Carrier, Fork, History, Original};
use crew_core::redaction::Redactor;
use crew_core::transcript::{self, Transcript};
use crew_core::{Dispatch, Environment, Persona, Record, Refusal, Status};
use crew_drivers::Launch;
use crew_library::Library;

use crate::caller::Identity;
use crate::daemon::Daemon;

pub(super) struct Opening {
    pub(super) persona: Option<Persona>,
    pub(super) instructions: Option<String>,
    /// The last job of the conversation that is forked, unless that is a host's own.
    pub(super) forked: Option<Record>,
    history: Option<Transcript>,
}

impl Opening {
    /// Finds what the request names. Admission has yet to allow it.
    pub(super) fn find(
        daemon: &Daemon,
        who: &Identity,
        request: &Dispatch,
        cwd: &Path,
        environment: &Environment,
    ) -> Result<Self, Error> {
        let library = || Library::new(&daemon.folder, Some(&crew_drivers::user_home(environment))).with_project(cwd);
        let (persona, instructions) =
            given(request.persona.as_ref()).map(|name| library().persona(name)).transpose()?.unzip();
        let forked = match given(request.fork.as_ref()) {
            // What a worker sends as its history does not count: it could name anyone's session.
            Some(parent) if parent.eq_ignore_ascii_case(CALLER) => who.caller().job().cloned(),
            parent => parent.map(|job| daemon.store.last_of(job)).transpose()?,
        };
        Ok(Self { persona, instructions, forked, history: None })
    }

    /// Gives a fork its history. Returns the prompt that carries it, unless the vendor copies its own session.
    pub(super) fn fork(
        &mut self,
        daemon: &Daemon,
        request: &Dispatch,
        job: &mut Record,
        launch: &Launch,
    ) -> Result<Option<String>, Error> {
        let (from, History { mut transcript, original }) = match (&self.forked, &request.history) {
            _ if given(request.fork.as_ref()).is_none() => return Ok(None),
            (Some(parent), _) => (parent.id.to_string(), self.history_of(daemon, parent, launch)?),
            (None, Some(history)) => {
                let suits = self.instructions.is_none() && launch.worker.url.is_none();
                let original = history.original.clone().filter(|_| suits);
                // The caller has redacted its own variables, but not those of crew's `.env`.
                let mut transcript = history.transcript.clone();
                transcript.redact_entries(&Redactor::from_environment(&launch.environment));
                (CALLER.to_owned(), History { transcript, original })
            }
            (None, None) => {
                let refusal = Refusal::no_history("the caller did not send its conversation");
                return Err(Refusal { missing: Some(CALLER.to_owned()), ..refusal }.into());
            }
        };
        let is_unfinished = self.forked.as_ref().is_some_and(|parent| parent.status() != Status::Done);
        if transcript.is_empty() || (is_unfinished && !transcript.has_answer()) {
            let parent = if from == CALLER { "this conversation" } else { &from };
            return Err(Refusal::no_history(&format!("{parent} has not completed a turn yet")).into());
        }
        transcript.fit(Transcript::KEPT_BYTES);
        let original = original.filter(|original| original.driver == launch.driver && launch.natives().fork);
        let rendered = original.is_none().then(|| transcript.clone().render(launch.worker.history_bytes()));
        let by = if original.is_some() { Carrier::Vendor } else { Carrier::Transcript };
        job.progress.fork = Some(Fork { from, by, trimmed: rendered.as_ref().is_some_and(|(_, trimmed)| *trimmed) });
        (job.progress.original, self.history) = (original, Some(transcript));
        Ok(rendered.map(|(history, _)| transcript::fork(&history, &request.task)))
    }

    fn history_of(&self, daemon: &Daemon, parent: &Record, launch: &Launch) -> Result<History, Error> {
        let completed = |job: &Record| job.status().has_ended().then_some(job.progress.last_seq);
        // A session holds the turn that is running too, and keeps the instructions that it began with.
        let suits = parent.status().has_ended()
            && parent.plan.target.worker == launch.name
            && daemon.store.instructions(parent.conversation())? == self.instructions;
        let original = parent.progress.session.clone().filter(|_| suits).map(|session| Original {
            driver: launch.driver,
            session,
            folder: parent.folder().to_owned(),
            through: None,
        });
        Ok(History { transcript: daemon.transcript(parent.conversation(), completed)?, original })
    }

    /// Within the transaction that stores the job.
    pub(super) fn store(&self, daemon: &Daemon, job: &Record) -> Result<(), Error> {
        if self.instructions.is_none() && self.history.is_none() {
            return Ok(());
        }
        daemon.store.insert_opening(&job.id, self.instructions.as_deref(), self.history.as_ref())
    }
}
