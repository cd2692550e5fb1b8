//! One client: a person at the command line and a host over MCP, by turns. It notes all that it is told.

use std::{path::PathBuf, sync::atomic::Ordering, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{CLIENTS, Run, Victim, says, token};
use crate::{FakeScript, Mcp, id_of, wait_for};

/// What a check leaves in its worktree.
pub(super) const LITTER: &str = "litter";

struct Client<'a> {
    soak: &'a Run<'a>,
    folder: PathBuf,
    host: Option<Mcp>,
    panes: Vec<String>,
    /// A job that is done, and has not been continued.
    continuable: Option<String>,
}

pub(super) fn work(soak: &Run, number: usize) {
    let folder = soak.folder(number);
    soak.crew.write(folder.join("README"), "A project.\n");
    soak.crew.git(&["init", "--quiet", &folder.to_string_lossy()]);
    let mut client = Client { soak, folder, host: None, panes: Vec::new(), continuable: None };
    client.panes = (number..soak.plan.panes).step_by(CLIENTS).map(|_| client.seat()).collect();
    loop {
        let number = soak.begun.fetch_add(1, Ordering::Relaxed);
        if number >= soak.plan.jobs {
            return;
        }
        client.play(&token(number), &mut fastrand::Rng::with_seed(soak.plan.seed << 32 | number as u64));
    }
}

impl Client<'_> {
    /// `None` when the client was killed before it had an answer.
    fn play(&mut self, token: &str, random: &mut fastrand::Rng) -> Option<()> {
        let pause = Duration::from_millis(random.u64(0..300));
        let task = |script: FakeScript| script.emit(20, 0).sleep(pause).tool("look", "ok").say(token).prompt();
        let (plain, writing) = (task(FakeScript::new()), task(FakeScript::new().write_file(token, "work")));
        let start = |client: &Self, task: &str, options: &[&str]| {
            Self::unlocked(|| client.cli(&[&["run", "--to", "fake", task], options].concat()))
        };
        let job = match random.u8(..12) {
            0 | 1 => start(self, &writing, &[])?,
            2 => start(self, &task(FakeScript::new().spawn_escapee()), &["--detach"])?,
            3 | 4 => self.tool("dsh_run_worker", &json!({ "worker": "fake", "task": plain, "access": "read-only" }))?,
            5 => {
                let job =
                    self.tool("dsh_spawn_worker", &json!({ "worker": "fake", "task": plain, "access": "read-only" }))?;
                let job = self.note(&job)?;
                self.tool("dsh_worker_result", &json!({ "job_id": job, "wait_seconds": 30 }))?
            }
            6 => {
                let check = format!("touch {LITTER}; sleep 0.2");
                let job = start(self, &writing, &["--detach", "--worktree", "--verify", &check])?;
                self.soak.apply(&self.see_through(&job)?);
                return Some(());
            }
            7 => {
                let slow = task(FakeScript::new().spawn_escapee().sleep(Duration::from_secs(2)));
                let job = self.note(&start(self, &slow, &["--detach"])?)?;
                self.soak.ledger().cancelled.insert(job.clone());
                std::thread::sleep(pause);
                self.cli(&["cancel", &job])?
            }
            8 => start(self, &task(FakeScript::new().ask_permission_silently("a step")), &["--detach"])?,
            9 if self.continuable.is_some() => {
                let earlier = self.continuable.take()?;
                Self::unlocked(|| self.cli(&["continue", &earlier, &plain]))?
            }
            _ => self.send(token, random)?,
        };
        let ended = self.see_through(&job)?;
        if ended["status"] == "done" && ended["worker"] == "fake" {
            self.continuable = Some(id_of(&ended).to_owned());
        }
        Some(())
    }

    fn cli(&self, args: &[&str]) -> Option<Value> {
        self.soak.cli(&self.folder, args)
    }

    fn tool(&mut self, name: &str, arguments: &Value) -> Option<Value> {
        let mut host = if let Some(host) = self.host.take() {
            host
        } else {
            let mut host = Mcp::start(self.soak.crew.prepare(&["mcp"]).current_dir(&self.folder));
            let hello = host.begin_initialize("test-host", &json!({}));
            self.hear(&mut host, hello)?;
            host.send(json!({ "method": "notifications/initialized" }));
            host
        };
        let call = host.begin_call(name, arguments);
        self.hear(&mut host, call)?;
        let result = host.result(call);
        host.passed_over.clear();
        self.host = Some(host);
        Some(result)
    }

    fn hear(&self, host: &mut Mcp, request: u64) -> Option<()> {
        let has_answered = host.answers(request);
        if !has_answered {
            self.soak.expect_killed(host.pid(), "crew mcp");
        }
        has_answered.then_some(())
    }

    /// The job of a client that was killed holds the folder until it ends, and no longer.
    fn unlocked(start: impl Fn() -> Option<Value>) -> Option<Value> {
        wait_for("the folder's lock", || {
            Some(start()).filter(|job| job.as_ref().is_none_or(|job| job["code"] != "cwd-lock"))
        })
    }

    /// Gives the job's id.
    fn note(&self, job: &Value) -> Option<String> {
        self.soak.expect(job["id"].is_string(), || format!("a call failed: {job}"));
        let id = job["id"].as_str()?.to_owned();
        let earlier = self.soak.ledger().told.insert(id.clone(), job.clone());
        if let Some(earlier) = earlier {
            self.soak.expect_same_ending(&earlier, job);
        }
        Some(id)
    }

    fn see_through(&self, job: &Value) -> Option<Value> {
        let id = self.note(job)?;
        loop {
            let Some(job) = self.cli(&["wait", &id]) else { continue };
            self.note(&job)?;
            if job["status"] != "needs_input" {
                return Some(job);
            }
            // This may come too late, for a job that has been killed since.
            self.cli(&["approve", &id]);
        }
    }

    fn seat(&self) -> String {
        wait_for("a pane", || {
            let began = Timestamp::now();
            let seated = self.cli(&["pane", "seat", "shell"])?;
            let was_hit = self.soak.has_killed(|kill| {
                kill.before >= began
                    && match kill.victim {
                        Victim::PaneRunner => says(&seated["error"], "has gone"),
                        Victim::PaneProgram => says(&seated["error"], "exited at once"),
                        _ => false,
                    }
            });
            self.soak.expect(seated["paneId"].is_string() || was_hit, || format!("no kill explains {seated}"));
            seated["paneId"].as_str().map(str::to_owned)
        })
    }

    fn send(&mut self, token: &str, random: &mut fastrand::Rng) -> Option<Value> {
        let place = random.usize(..self.panes.len());
        loop {
            let pane = self.panes[place].clone();
            let sent = self.cli(&["pane", "send", "--detach", &pane, token])?;
            if let Some(job) = sent["jobId"].as_str() {
                return Some(json!({ "id": job }));
            }
            let was_hit =
                self.soak.has_killed(|kill| kill.is(Victim::PaneRunner, &pane) || kill.is(Victim::PaneProgram, &pane));
            self.soak.expect(was_hit, || format!("no kill in {pane} explains {sent}"));
            self.cli(&["pane", "dismiss", &pane]);
            self.panes[place] = self.seat();
        }
    }
}
