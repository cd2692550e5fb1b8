//! `crew message`, `approve`, `deny` and `cancel`.

use clap::Args;
use crew_api::{Client, Error, Request};
use crew_core::{Answer, Job, text};

use crate::terminal::{Exit, Output, text_or_stdin};

#[derive(Debug, Args)]
pub(crate) struct JobName {
    /// A job's id, or the start of one
    pub(crate) job: String,
}

#[derive(Debug, Args)]
pub(crate) struct Message {
    /// A job's id, or the start of one
    job: String,
    /// What to say; `-` reads it from standard input
    text: String,
}

#[derive(Debug, Args)]
pub(crate) struct Verdict {
    /// A job's id, or the start of one
    job: String,
    /// Answer only if this is still the open question, as `crew show` numbers it
    #[arg(long, value_name = "ID")]
    question: Option<String>,
}

impl Message {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let request = Request::Message { job: self.job, text: text_or_stdin(self.text)?, reply_to: None };
        let job: Job = Client::new()?.call(request).await?;
        output.report(&job, || format!("{} has the message.", job.id))?;
        Ok(Exit::DONE)
    }
}

impl Verdict {
    pub(crate) async fn execute(self, answer: Answer, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        let verb = if answer == Answer::Approve { "Approved" } else { "Denied" };
        // The answer goes to the question that is printed below, and to no later one.
        let asked = client.show(&self.job).await?.question;
        let question = Some(self.question.or(asked.as_ref().map(|question| question.id.clone())).unwrap_or_default());
        let job: Job = client.call(Request::Answer { job: self.job, question, answer }).await?;
        output
            .report(&job, || format!("{verb}: {}", text::printable(&asked.map_or_default(|question| question.text))))?;
        Ok(Exit::DONE)
    }
}

pub(crate) async fn cancel(job: String, output: Output) -> Result<Exit, Error> {
    let job = Client::new()?.cancel(&job).await?;
    let note = job.note.as_deref().filter(|_| !job.status.has_ended()).map_or_default(text::printable);
    output.report(&job, || format!("{} is {}. {note}", job.id, job.status).trim_end().to_owned())?;
    Ok(Exit::DONE)
}
