//! Timing, memory, and the table that they are printed in.

use std::fmt::Display;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crew_testkit::{Crew, run};

/// A measured amount.
#[derive(Clone, Copy)]
pub(super) enum Figure {
    Millis(f64),
    Megabytes(f64),
}

impl Figure {
    pub(super) fn value(self) -> f64 {
        let (Self::Millis(value) | Self::Megabytes(value)) = self;
        value
    }
}

impl Display for Figure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let unit = if matches!(self, Self::Millis(_)) { "ms" } else { "MB" };
        write!(formatter, "{:.*} {unit}", usize::from(self.value() < 20.0), self.value())
    }
}

#[expect(clippy::print_stdout, reason = "the table is the chore's result")]
pub(super) fn heading<const COLUMNS: usize>(names: [&str; COLUMNS]) {
    println!();
    cells(names);
    cells(["---"; COLUMNS]);
}

/// A row whose ratio says how many times crew's figure goes into the other.
pub(super) fn compare(work: &str, crew: Figure, peer: &str, theirs: Figure) {
    let (ours, other) = (crew.value(), theirs.value());
    let ratio =
        if ours <= other { format!("{:.1}× less", other / ours) } else { format!("{:.2}× more", ours / other) };
    row(work, crew, format_args!("{peer}: {theirs}"), ratio);
}

pub(super) fn row(work: &str, crew: impl Display, peer: impl Display, ratio: impl Display) {
    cells([&work as &dyn Display, &crew, &peer, &ratio]);
}

#[expect(clippy::print_stdout, reason = "the table is the chore's result")]
pub(super) fn cells(cells: impl IntoIterator<Item = impl Display>) {
    println!("| {} |", cells.into_iter().map(|cell| cell.to_string()).collect::<Vec<_>>().join(" | "));
}

pub(super) fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

/// The time that a command takes to succeed with `answer` in its output.
pub(super) fn time_command(command: &mut Command, answer: &str) -> f64 {
    time(|| {
        let finished = run(command).success();
        assert!(finished.stdout.contains(answer), "expected `{answer}` from {finished}");
    })
}

/// The median of `runs` samples, after one that warms the caches.
pub(super) fn median(runs: usize, mut sample: impl FnMut() -> f64) -> Figure {
    sample();
    percentile((0..runs).map(|_| sample()).collect(), 50)
}

/// As [`median`] for each of several sides, which take turns so that all meet the same load.
pub(super) fn medians<const SIDES: usize>(runs: usize, mut sides: [&mut dyn FnMut() -> f64; SIDES]) -> [Figure; SIDES] {
    let rounds: Vec<_> = (0..=runs).map(|_| sides.each_mut().map(|sample| sample())).collect();
    std::array::from_fn(|side| percentile(rounds[1..].iter().map(|round| round[side]).collect(), 50))
}

pub(super) fn percentile(mut millis: Vec<f64>, percent: usize) -> Figure {
    millis.sort_by(f64::total_cmp);
    Figure::Millis(millis[millis.len() * percent / 100])
}

/// A line of a file in `/proc/PID`, such as `Pss` in `smaps_rollup`.
pub(super) fn proc_number(pid: u32, file: &str, name: &str) -> f64 {
    let text = fs_err::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).unwrap_or(0.0)
}

pub(super) fn resident(pid: u32) -> Figure {
    Figure::Megabytes(proc_number(pid, "status", "VmRSS") / 1024.0)
}

/// Commits this many small source files, a hundred to a folder.
pub(super) fn fill_repository(crew: Crew, folder: &Path, files: usize) {
    for number in 0..files {
        crew.write(
            folder.join(format!("src/{}/{number}.rs", number / 100)),
            format!("fn f{number}() {{}}\n").repeat(40),
        );
    }
    for step in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Start"]] {
        crew.git(&[&["-C", &folder.to_string_lossy(), "-c", "gc.auto=0"], step].concat());
    }
}
