//! The soak: several clients drive jobs and panes while crew's processes are killed at random and its binary is
//! replaced. Then everything that the clients were told is compared with what happened.
//!
//! The seed fixes each job and the order of the kills. Where a kill lands depends on timing.

mod apply;
mod audit;
mod chaos;
mod client;
mod endings;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use self::chaos::{Kill, Victim};
use crate::{Crew, World, run};

const CLIENTS: usize = 4;
/// When no job has begun for this long, a call is hanging.
const STUCK: Duration = Duration::from_mins(3);

/// Notes each line that it is given, and says it back.
const PANE_PROGRAM: &str = r#"
report() { printf '\e]7501;state=%s\e\\' "$1"; }
report idle
while read -r task; do
    echo "$task" >> "$HOME/typed"
    report working; sleep 0.1; echo "heard $task"; report done
done
"#;

#[derive(Clone, Debug)]
pub struct Soak {
    pub seed: u64,
    pub jobs: usize,
    pub panes: usize,
    /// The binary to begin with, and the one that replaces it halfway.
    pub builds: [PathBuf; 2],
}

struct Run<'a> {
    plan: &'a Soak,
    crew: Crew<'a>,
    begun: AtomicUsize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// Each acknowledged job as its client last saw it.
    told: BTreeMap<String, Value>,
    cancelled: BTreeSet<String>,
    /// The jobs whose worktree a client has seen to.
    settled: BTreeSet<String>,
    kills: Vec<Kill>,
    upgraded_at: Option<Timestamp>,
    faults: usize,
}

impl Soak {
    /// Gives a summary either way. Each fault is printed as it is found.
    pub fn run(&self, world: &World) -> Result<String, String> {
        let run = Run {
            plan: self,
            crew: Crew::new(world, install(world, &self.builds[0])),
            begun: AtomicUsize::new(0),
            ledger: Mutex::default(),
        };
        run.crew.set("workers.shell.pane", json!(["bash", world.write(world.root.join("pane.sh"), PANE_PROGRAM)]));
        run.crew.set("limits.panes", self.panes * 10);
        run.crew.set("maxPanesPerSession", self.panes * 10);
        // For a request whose client was killed.
        run.crew.set("question_timeout_seconds", 10);
        thread::scope(|scope| {
            let run = &run;
            let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || client::work(run, number))).collect();
            chaos::wreak(run, || clients.iter().all(thread::ScopedJoinHandle::is_finished));
        });
        let summary = audit::audit(&run);
        let faults = run.ledger().faults;
        if faults == 0 { Ok(summary) } else { Err(format!("{faults} faults, listed above\n{summary}")) }
    }
}

impl Run<'_> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("lock the ledger")
    }

    fn begun(&self) -> usize {
        self.begun.load(Ordering::Relaxed)
    }

    fn expect(&self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds {
            // At once, since a test that runs out of time never gets to its summary.
            eprintln!("{}", fault());
            self.ledger().faults += 1;
        }
    }

    fn has_killed(&self, is_meant: impl Fn(&Kill) -> bool) -> bool {
        self.ledger().kills.iter().any(is_meant)
    }

    /// `None` when the command was killed before it had an answer.
    fn cli(&self, folder: &Path, args: &[&str]) -> Option<Value> {
        let finished = run(self.crew.prepare(&[&["--json"], args].concat()).current_dir(folder));
        if finished.status.code().is_some() {
            return Some(finished.json());
        }
        self.expect_killed(finished.pid, &finished);
        None
    }

    fn expect_killed(&self, client: u32, name: impl std::fmt::Display) {
        let was_killed = self.has_killed(|kill| kill.victim == Victim::Client && kill.pid == client);
        self.expect(was_killed, || format!("a client died by itself: {name}"));
    }

    fn folder(&self, client: usize) -> PathBuf {
        self.crew.project.join(format!("client-{client}"))
    }
}

/// As a package manager does: a new file takes the place of the one that is running.
fn install(world: &World, build: &Path) -> PathBuf {
    let (staged, installed) = (world.root.join("crew.new"), world.root.join("crew"));
    run(world.command("cp").arg(build).arg(&staged)).success();
    fs_err::rename(staged, &installed).expect("install crew");
    installed
}

/// What tells one job's task from all others. It is also the job's answer.
fn token(number: usize) -> String {
    format!("task-{number}-end")
}

/// The last token in a text, since a prompt may begin with earlier turns.
fn token_in(text: &str) -> Option<&str> {
    let rest = &text[text.rfind("task-")?..];
    Some(&rest[..rest.find("-end")? + "-end".len()])
}

fn says(text: &Value, words: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(words))
}
