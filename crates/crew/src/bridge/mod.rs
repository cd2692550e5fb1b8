//! `crew dsh-bridge`: the DSH plugin's child process. It takes calls as JSON lines and serves them side by side, so
//! that the plugin needs to know neither the daemon's protocol nor anything about the tools.

mod children;
mod conversation;
mod seams;
mod selector;
mod skills;
mod tools;
mod waiting;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crew_api::wire::{self, Reader};
use crew_api::{Client, Error};
use serde::Deserialize;
use serde_json::{Value, from_value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// Replies that DSH has not read yet. Past this, calls wait and progress is dropped.
const QUEUE: usize = 256;

#[derive(Deserialize)]
struct Line {
    id: u64,
    method: String,
    #[serde(default)]
    params: Value,
}

/// One call of the plugin's.
struct Call {
    id: u64,
    /// Speaks as DSH, the host, and for none of its conversations.
    client: Client,
    /// The plugin has aborted the call. It still expects an answer.
    interrupt: CancellationToken,
    replies: mpsc::Sender<Value>,
}

pub(crate) async fn serve(mut client: Client) -> Result<(), Error> {
    (client.origin.by_person, client.origin.source) = (false, "dsh".to_owned());
    let (replies, mut outgoing) = mpsc::channel(QUEUE);
    tokio::task::spawn_local(async move {
        let mut output = tokio::io::stdout();
        while let Some(reply) = outgoing.recv().await
            && wire::send(&mut output, &reply).await.is_ok()
        {
            _ = tokio::io::AsyncWriteExt::flush(&mut output).await;
        }
    });

    let interrupts = Rc::new(RefCell::new(HashMap::<u64, CancellationToken>::new()));
    let mut lines = Reader::new(tokio::io::stdin(), wire::MAX_REPLY_BYTES);
    while let Some(Line { id, method, params }) = lines.next().await? {
        if method == "cancel" {
            interrupts.borrow().get(&id).inspect(|interrupt| interrupt.cancel());
            continue;
        }
        let call = Call { id, client: client.clone(), interrupt: CancellationToken::new(), replies: replies.clone() };
        interrupts.borrow_mut().insert(id, call.interrupt.clone());
        let interrupts = interrupts.clone();
        tokio::task::spawn_local(async move {
            let reply = match call.answer(&method, params).await {
                Ok(value) => json!({ "id": id, "ok": value }),
                Err(error) => json!({ "id": id, "error": error.to_refusal() }),
            };
            interrupts.borrow_mut().remove(&id);
            _ = call.replies.send(reply).await;
        });
    }
    Ok(())
}

impl Call {
    async fn answer(&self, method: &str, params: Value) -> Result<Value, Error> {
        match method {
            "seams" => seams::record(&self.client.home, from_value(params)?),
            "tools" => self.list_tools(&from_value(params)?),
            "tool" => self.call_tool(from_value(params)?).await,
            "transcribe" => self.transcribe(from_value(params)?).await,
            "wait" => self.wait(from_value(params)?).await,
            "stop" => self.stop(from_value(params)?).await,
            "settled" => self.until_settled(from_value(params)?).await,
            "approve" => Ok(self.approve(from_value(params)?).await),
            "persona" => self.persona(&from_value(params)?),
            "briefing" => self.briefing(from_value(params)?).await,
            "target" => self.target(from_value(params)?).await,
            "set_target" => self.set_target(from_value(params)?).await,
            "jobs" => self.called_jobs(from_value(params)?).await,
            "skills" => self.skills(from_value(params)?).await,
            "skill" => self.skill(&from_value(params)?),
            _ => Err(Error::invalid(format!(
                "This crew has no `{method}`, so the plugin is of another version. Run `crew install dsh`, and restart DSH."
            ))),
        }
    }

    /// Sends to the plugin's `onNotice`, unless DSH is not reading.
    fn notifier(&self) -> impl Fn(Value) + Send + Sync + use<> {
        let (id, replies) = (self.id, self.replies.clone());
        move |notice| _ = replies.try_send(json!({ "id": id, "notice": notice }))
    }

    /// For work that leaves nothing behind when it is dropped.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.interrupt.run_until_cancelled(work).await.ok_or_else(crate::tools::cancelled)?
    }
}
