//! Killing processes at random, and upgrading crew halfway.

use std::{
    process, thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Run, STUCK, install};
use crate::{Process, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Victim {
    Daemon,
    Runner,
    Agent,
    Client,
    PaneRunner,
    PaneProgram,
}

#[derive(Clone, Debug)]
pub(super) struct Kill {
    pub(super) victim: Victim,
    pub(super) pid: u32,
    pub(super) process: String,
    /// The conversation or the pane that the process worked for.
    pub(super) served: Option<String>,
    /// It was a runner that no daemon had connected to, so that none knows of its death.
    pub(super) was_alone: bool,
    /// The signal was sent between these two moments.
    pub(super) after: Timestamp,
    pub(super) before: Timestamp,
}

impl Kill {
    pub(super) fn is(&self, victim: Victim, served: &str) -> bool {
        self.victim == victim && self.served.as_deref() == Some(served)
    }
}

/// Returns when the clients are done.
pub(super) fn wreak(soak: &Run, is_done: impl Fn() -> bool) {
    let mut random = fastrand::Rng::with_seed(soak.plan.seed);
    let (mut next, mut moved_at) = (0, Instant::now());
    while !is_done() {
        thread::sleep(Duration::from_millis(5));
        if moved_at.elapsed() > STUCK {
            eprintln!("a call hangs, with these processes: {:#?}", soak.crew.processes());
            process::exit(1);
        }
        let begun = soak.begun().min(soak.plan.jobs);
        if begun <= next {
            continue;
        }
        (next, moved_at) = (begun + random.usize(0..3), Instant::now());
        if soak.ledger().upgraded_at.is_none() && begun >= soak.plan.jobs / 2 {
            soak.ledger().upgraded_at = Some(Timestamp::now());
            install(&soak.crew, &soak.plan.builds[1]);
        }
        thread::sleep(Duration::from_millis(random.u64(0..150)));
        // The upgrade has to replace a living daemon, and the last one lives long enough to show a leak.
        let spares_daemon = matches!(begun * 20 / soak.plan.jobs, 10 | 16..);
        let pane = if random.bool() { Victim::PaneRunner } else { Victim::PaneProgram };
        let victim = [Victim::Daemon, Victim::Runner, Victim::Agent, Victim::Client, pane][random.usize(..5)];
        let pick = random.usize(..);
        if victim != Victim::Daemon || !spares_daemon {
            kill(soak, victim, pick);
        }
    }
}

fn kill(soak: &Run, victim: Victim, pick: usize) {
    let processes = soak.crew.processes();
    let parent_of = |child: &Process| processes.iter().find(|other| other.pid == child.parent);
    let daemon = fs_err::read_to_string(soak.crew.folder().join("state/daemon.pid")).unwrap_or_default();
    // A process that is being started looks like its parent for a moment.
    let is_itself = |found: &Process| match victim {
        Victim::Daemon => found.pid.to_string() == daemon,
        Victim::Client => found.parent == process::id(),
        _ => parent_of(found).is_none_or(|parent| parent.command != found.command),
    };
    let choice: Vec<_> = processes.iter().filter(|found| kind_of(found) == Some(victim) && is_itself(found)).collect();
    let Some(&chosen) = choice.get(pick % choice.len().max(1)) else { return };
    let served = std::iter::successors(Some(chosen), |child| parent_of(child)).find_map(served_by);
    let (pid, was_alone) = (chosen.pid, !has_connection(chosen.pid));
    let process = crate::fake::identify_process(&pid.to_string());
    // Held throughout, so that whoever sees the death finds it noted.
    let mut ledger = soak.ledger();
    let after = Timestamp::now();
    // It may have exited by itself meanwhile.
    if run(soak.crew.command("sh").args(["-c", &format!("kill -KILL {pid}")])).status.success() {
        ledger.kills.push(Kill { victim, pid, process, served, was_alone, after, before: Timestamp::now() });
    }
}

fn kind_of(process: &Process) -> Option<Victim> {
    Some(match process.command.split(' ').collect::<Vec<_>>()[..] {
        [_, "daemon", "run"] => Victim::Daemon,
        [_, "runner", _] => Victim::Runner,
        [_, "pane", "run", _] => Victim::PaneRunner,
        [_, script] if script.ends_with("pane.sh") => Victim::PaneProgram,
        [program] if program.ends_with("fake-agent") => Victim::Agent,
        ["crew", ..] => Victim::Client,
        _ => return None,
    })
}

/// The conversation or the pane, if the process is a runner.
fn served_by(process: &Process) -> Option<String> {
    match process.command.split(' ').collect::<Vec<_>>()[..] {
        [_, "runner", key] => key.split('.').nth(1).map(str::to_owned),
        [_, "pane", "run", pane] => Some(pane.to_owned()),
        _ => None,
    }
}

/// A runner's socket is named after its process. The kernel lists it once for the listener, and once for each caller.
fn has_connection(runner: u32) -> bool {
    let sockets = fs_err::read_to_string("/proc/net/unix").expect("list sockets");
    sockets.lines().filter(|line| line.ends_with(&format!("/{runner}"))).count() > 1
}
