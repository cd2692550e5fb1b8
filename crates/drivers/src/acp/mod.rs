//! The Agent Client Protocol. The modules below serve every agent that speaks it; this one drives an agent
//! of which crew knows nothing more, in crew's sandbox: the protocol lets an agent act without asking.

mod connection;
mod conversation;
mod options;
mod permission;
mod prompt;
mod session;

use std::path::Path;
use std::rc::Rc;

use crew_core::{Failure, Tokens};
use serde_json::Value;

pub(crate) use connection::{Connection, Incoming};
pub(crate) use conversation::{Conversation, Vendor};
pub(crate) use options::Choice;
pub(crate) use prompt::{Dialect, Reading, SLASH_PREFACE, as_plain_text, has_failed};
pub(crate) use session::Session;

use crate::lenient::Lenient;
use crate::{Launch, Link, Outcome, Profile, Sharing, Spawner, Turn};

pub(crate) const UNASKED_IN_SANDBOX: &str =
    "edits, runs programs and commits (not in a worktree) in its workspace; uses the network";

pub(crate) const PROFILE: Profile = Profile {
    takes_images: true,
    requires_sandbox: true,
    ..Profile::new(Sharing::Conversation, |launch, spawner| Rc::new(Conversation::new(Plain { launch, spawner })))
};

struct Plain {
    launch: Launch,
    spawner: Spawner,
}

/// The protocol with nothing added.
pub(crate) struct Standard;

impl Dialect for Standard {
    async fn conclude(
        &mut self,
        reply: Result<Value, Failure>,
        reading: Reading,
        link: &Link,
    ) -> Result<Outcome, Failure> {
        let reply = reply?;
        if let Some(usage) = reply.get("usage").filter(|usage| usage.is_object()) {
            let count = |name: &str| usage[name].count();
            let input = ["inputTokens", "cachedReadTokens", "cachedWriteTokens"].map(count).iter().sum();
            link.usage(Tokens { input, output: count("outputTokens"), reasoning: count("thoughtTokens") }, None).await;
        }
        Ok(reading.outcome(&reply))
    }
}

impl Vendor for Plain {
    const UNASKED: &str = UNASKED_IN_SANDBOX;

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure> {
        let (process, pipes) =
            self.spawner.spawn(&self.launch, [""; 0], &self.launch.environment, cwd, &Turn::get_confinement(turn))?;
        let login = format!("Log in with {}'s own command, or set its key.", self.launch.name);
        Connection::open(&self.launch.name, login, Some(process), pipes.into_lines()).await
    }

    fn dialect(&self) -> impl Dialect {
        Standard
    }
}

#[cfg(test)]
pub(crate) use prompt::tests::fuzz_dialect;
