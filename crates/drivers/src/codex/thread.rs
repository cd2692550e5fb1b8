//! Loading a thread for a turn, and letting go of it afterwards.

use std::time::Duration;

use crew_core::{Access, EventKind, Failure};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::rpc::Rpc;
use super::server::Server;
use crate::lenient::Lenient;
use crate::process::starting;
use crate::{Link, Turn};

/// Longer than the runner waits for a cancel, so that a thread which will not close costs the server its life.
const RELEASE_LIMIT: Duration = Duration::from_secs(15);
const CLOSING_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Thread {
    pub(super) id: String,
    pub(super) inbox: mpsc::Receiver<Value>,
}

impl Thread {
    pub(super) async fn open(server: &Server, turn: &Turn, mut settings: Value, link: &Link) -> Result<Self, Failure> {
        let (rpc, profile) = (&server.rpc, settings["permissions"].clone());
        let mut early_inbox = None;
        let reply = if let Some(resume) = &turn.resume {
            early_inbox = Some(rpc.subscribe(&resume.session));
            settings["threadId"] = json!(resume.session);
            settings["excludeTurns"] = json!(true);
            starting(&server.name, load_thread(rpc, "thread/resume", &settings)).await?
        } else if let Some(original) = &turn.fork {
            settings["threadId"] = json!(original.session);
            settings["lastTurnId"] = json!(original.through);
            settings["excludeTurns"] = json!(true);
            starting(&server.name, load_thread(rpc, "thread/fork", &settings)).await?
        } else {
            starting(&server.name, rpc.call("thread/start", &settings)).await?
        };
        let id = reply["thread"]["id"].text().to_owned();
        let thread = Self { inbox: early_inbox.unwrap_or_else(|| rpc.subscribe(&id)), id };

        // A release that does not know profiles, or a policy, would leave the thread at some other level.
        if turn.access != Access::Full && reply["activePermissionProfile"]["id"] != profile {
            thread.release(rpc).await;
            let cause = format!("Codex did not take the permissions for the level {}", turn.access);
            return Err(Failure::unconfinable(cause).remedy("Update Codex, and check that no policy forbids profiles."));
        }
        link.emit(EventKind::Started {
            session: Some(thread.id.clone()),
            model: reply["model"].owned_text(),
            effort: reply["reasoningEffort"].owned_text(),
            enforced_by: turn.get_enforcement(),
        })
        .await;
        Ok(thread)
    }

    /// Ends the thread's commands, which outlive even an interrupt, and waits until it is unloaded.
    /// The next turn can then load it with its own level and credential, in any process.
    pub(super) async fn release(mut self, rpc: &Rpc) {
        let thread = json!({ "threadId": self.id });
        drop(rpc.call("thread/backgroundTerminals/clean", &thread));
        // A thread remembers its profile by name, and the user's own Codex does not know crew's.
        drop(rpc.call("thread/settings/update", &json!({ "threadId": self.id, "permissions": ":read-only" })));
        drop(rpc.call("thread/unsubscribe", &thread));
        let closed =
            async { while self.inbox.recv().await.is_some_and(|message| message["method"] != "thread/closed") {} };
        _ = tokio::time::timeout(RELEASE_LIMIT, closed).await;
    }
}

async fn load_thread(rpc: &Rpc, method: &'static str, settings: &Value) -> Result<Value, Failure> {
    loop {
        match rpc.call(method, settings).await {
            // Codex asks for another try while it is still unloading the thread.
            Err(failure) if failure.message.contains("is closing") => tokio::time::sleep(CLOSING_PAUSE).await,
            Err(failure) if rpc.is_open() => return Err(failure.of_lost_session()),
            reply => return reply,
        }
    }
}
