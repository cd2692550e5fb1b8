//! Which endings the kills explain. A kill accounts only for work that was under way, and only in its own way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Kill, Run, Victim, says, token_in};
use crate::id_of;

/// For this long after a kill, a job may still be handed to the dead process.
const UNNOTICED: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Witness {
    kills: Vec<Kill>,
    /// The kills that have explained their one job, by their moments.
    spent: BTreeSet<Timestamp>,
    cancelled: BTreeSet<String>,
    /// The tokens that an agent or a pane's program has received.
    ran: BTreeSet<String>,
    /// The agent that received each.
    agents: BTreeMap<String, String>,
}

impl Witness {
    pub(super) fn new(soak: &Run, ran: BTreeSet<String>) -> Self {
        let prompts = soak.crew.fake_calls("session/prompt");
        let agents =
            prompts.iter().filter_map(|call| Some((token_in(&call.prompt_text())?.to_owned(), call.process.clone())));
        let ledger = soak.ledger();
        Self {
            kills: ledger.kills.clone(),
            spent: BTreeSet::new(),
            cancelled: ledger.cancelled.clone(),
            ran,
            agents: agents.collect(),
        }
    }

    /// Why the job ended as it did. `None` is a fault.
    pub(super) fn explain(&mut self, job: &Value) -> Option<&'static str> {
        let token = token_in(job["task"].as_str()?)?;
        let (has_run, error) = (self.ran.contains(token), &job["error"]);
        let moment = |name: &str| job[name].as_str()?.parse::<Timestamp>().ok();
        let (start, end) = (moment("startedAt")?, moment("endedAt")?);
        let meets = |kill: &Kill| kill.after <= end && start <= kill.before + UNNOTICED;
        let hits = |kill: &Kill, victim| kill.is(victim, served(job)) && meets(kill);
        let lost_its_daemon =
            self.kills.iter().any(|kill| kill.victim == Victim::Daemon && kill.after <= end && start <= kill.before);
        let lost_its_runner =
            ["runner died", "runner was gone", "runner did not start"].iter().any(|words| says(error, words));

        match (job["status"].as_str()?, job["pane"].is_string()) {
            ("done", _) => (has_run && job["result"].as_str()?.ends_with(token)).then_some("done"),
            ("cancelled", _) => self.cancelled.contains(id_of(job)).then_some("cancelled"),
            ("interrupted", _) if says(error, "nothing ran") => (lost_its_daemon && !has_run).then_some("never began"),
            ("interrupted", false) if lost_its_runner && self.spend(|kill| hits(kill, Victim::Runner)) => {
                Some("runner killed")
            }
            // A pane may have several jobs in its queue.
            ("interrupted", true) if self.kills.iter().any(|kill| hits(kill, Victim::PaneRunner)) => {
                lost_its_runner.then_some("pane's runner killed")
            }
            // The next daemon cannot tell whose runner it was that died unseen.
            ("interrupted", _) if says(error, "when the daemon started") => {
                let is_unseen =
                    |kill: &Kill| matches!(kill.victim, Victim::Runner | Victim::PaneRunner) && kill.after <= end;
                (lost_its_daemon && !has_run && self.kills.iter().any(is_unseen))
                    .then_some("never began, for all that is known")
            }
            ("failed", false) if job["error_kind"] == "crashed" && says(error, "signal 9") => {
                let agent = self.agents.get(token).cloned();
                self.spend(|kill| {
                    hits(kill, Victim::Agent) && agent.as_ref().is_none_or(|agent| *agent == kill.process)
                })
                .then_some("agent killed")
            }
            ("failed", true) if says(error, "has exited") => {
                let was_dead = |kill: &Kill| kill.is(Victim::PaneProgram, served(job)) && kill.after <= end;
                self.kills.iter().any(was_dead).then_some("refused by a dead pane")
            }
            ("failed", true) if job["stopReason"] == "exited" || says(error, "could not be confirmed") => {
                self.spend(|kill| hits(kill, Victim::PaneProgram)).then_some("pane's program killed")
            }
            _ => None,
        }
    }

    pub(super) fn kills_of(&self, job: &Value) -> Vec<&Kill> {
        self.kills.iter().filter(|kill| kill.served.as_deref() == Some(served(job))).collect()
    }

    /// Takes a kill that can end no second job.
    fn spend(&mut self, is_meant: impl Fn(&Kill) -> bool) -> bool {
        self.kills.iter().any(|kill| is_meant(kill) && self.spent.insert(kill.after))
    }
}

fn served(job: &Value) -> &str {
    job["pane"].as_str().or(job["conversation"].as_str()).unwrap_or_else(|| id_of(job))
}
