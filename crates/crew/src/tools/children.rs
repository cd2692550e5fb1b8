//! `spawn` and `spawn_fork`: a child is a conversation, known by the id of its first job.

use crew_api::Error;
use crew_api::tools::{Child, Operation};
use crew_core::admission::given;
use crew_core::fork::CALLER;
use crew_core::{Dispatch, Job};
use crew_library::Library;
use jiff::Timestamp;
use serde_json::Value;

use super::{Awaited, Context, Form, Step, fit};

impl Context {
    pub(super) async fn child(&self, child: Child, is_fork: bool) -> Result<Step, Error> {
        let Child { operation, prompt, child_id, provider, model, effort, persona, label } = child;
        let task = prompt.unwrap_or_default();
        let request = match (operation, child_id.filter(|id| !id.trim().is_empty())) {
            (Operation::Start, _) => {
                let fork = is_fork.then(|| CALLER.to_owned());
                let history = self.history.clone().filter(|_| is_fork);
                Dispatch { task, provider, model, effort, persona, label, fork, history, ..Dispatch::default() }
            }
            (Operation::Followup, None) => return Err(Error::invalid("Give the `childId` that `start` returned.")),
            // A host that has only these tools needs a way back to a child that outlasted a call.
            (Operation::Followup, Some(id)) if task.trim().is_empty() => {
                let (until, form) = (Timestamp::MAX, Form::Child);
                return Ok(Step::Await(Awaited { jobs: vec![id], all: true, until, form, owned: false }));
            }
            // The id has to work days later, in another session of the host.
            (Operation::Followup, Some(id)) => {
                if let Some(typed) = given(persona.as_ref()) {
                    check_same_persona(typed, self.client.show(&id).await?.persona.as_deref())?;
                }
                Dispatch { task, continues: Some(id), effort, adopt: true, ..Dispatch::default() }
            }
        };
        self.run(request, Form::Child).await
    }
}

pub(crate) fn check_same_persona(typed: &str, own: Option<&str>) -> Result<(), Error> {
    if own.is_some_and(|own| Library::is_name_of(typed, own)) {
        return Ok(());
    }
    Err(Error::invalid("A child keeps the persona that it began with. Leave `persona` out, or start a new child."))
}

pub(super) fn result(job: Job) -> Value {
    let child = job.conversation.clone().unwrap_or(job.id.clone());
    let waiting = format!("It has not ended. To wait on, call followup with `childId: \"{}\"` and no prompt.", job.id);
    let is_running = job.status == crew_core::Status::Running;
    let mut value = fit::job(job);
    value["childId"] = child.as_str().into();
    if is_running {
        value["note"] = waiting.into();
    }
    value
}
