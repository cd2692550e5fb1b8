//! A worker's permission request as a person is shown it inside a host, and their answer.

use crew_api::{Client, Request};
use crew_core::{Answer, Answerer, Job, JobId, text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Approval {
    pub(crate) job: JobId,
    pub(crate) question: String,
    pub(crate) heading: String,
    pub(crate) step: String,
}

impl Approval {
    pub(crate) fn wanted_by(job: &Job) -> Option<Self> {
        let question = job.question.as_ref().filter(|question| question.answered_by == Answerer::Person)?;
        let folder = text::one_line(&job.worktree.as_ref().unwrap_or(&job.cwd).to_string_lossy(), 300);
        Some(Self {
            job: job.id.clone(),
            question: question.id.clone(),
            heading: format!("{} ({}) asks to run this in {folder}: ", job.who(), job.id),
            step: text::printable(&question.text),
        })
    }
}

/// Answers in the person's name. If the question has been settled elsewhere meanwhile, the job's next view shows that.
pub(crate) async fn pass_on(client: &Client, job: &JobId, question: String, answer: Answer) {
    let mut person = client.clone();
    person.origin.by_person = true;
    _ = person.call::<Job>(Request::Answer { job: job.to_string(), question: Some(question), answer }).await;
}
