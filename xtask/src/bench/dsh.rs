//! DSH jobs, beside acpx driving the same DSH in the same sandbox.

use std::process::{Command, Stdio};

use crew_testkit::{Agent, Crew, Gate, Step, id_of, run as finish, wait_until};

use super::measure::{Figure, compare, median, percentile, proc_number, time, time_command};

const FAN_OUT: usize = 8;

pub(super) fn run(crew: Crew) {
    crew.install(Agent::Dsh);
    crew.install(Agent::Acpx);
    let acpx = |args: &[&str]| {
        let mut command = crew.command("acpx");
        command.args(["--agent", "dsh --profile acp", "--format", "quiet"]).args(args);
        command
    };
    let answer = |command: &mut Command| time_command(command, "FINAL-quick");

    let theirs = median(5, || answer(&mut acpx(&["exec", "@@quick"])));
    compare("New DSH job", median(21, || answer(&mut crew.prepare(&["run", "@@quick"]))), "`acpx exec`", theirs);

    let first = crew.json(&["run", "@@quick"]);
    let ours = median(11, || answer(&mut crew.prepare(&["continue", id_of(&first), "@@quick"])));
    crew.restart();
    finish(&mut acpx(&["sessions", "new"])).success();
    let theirs = median(11, || answer(&mut acpx(&["prompt", "@@quick"])));
    finish(&mut acpx(&["sessions", "close"])).success();
    compare("Next turn of a DSH conversation", ours, "`acpx prompt`", theirs);

    let (our_time, our_memory) = fan_out(crew, || crew.prepare(&["run", "--allow-concurrent-cwd", "@@held"]));
    let (their_time, their_memory) = fan_out(crew, || acpx(&["exec", "@@held"]));
    compare("8 DSH jobs from cold, until all reach the model", our_time, "acpx", their_time);
    compare("Memory of all their processes (PSS)", our_memory, "acpx", their_memory);
}

/// The medians of three rounds.
fn fan_out(crew: Crew, command: impl Fn() -> Command) -> (Figure, Figure) {
    let round = |_| {
        crew.restart();
        wait_until("a cold start", || crew.processes().is_empty());
        let gate = Gate::new();
        crew.model.script("held", [Step::text("released").after(&gate)]);
        let mut callers = Vec::new();
        let millis = time(|| {
            callers.extend((0..FAN_OUT).flat_map(|_| command().stdout(Stdio::null()).stderr(Stdio::null()).spawn()));
            gate.wait_for_arrivals(FAN_OUT);
        });
        let kilobytes: f64 =
            crew.processes().iter().map(|process| proc_number(process.pid, "smaps_rollup", "Pss")).sum();
        gate.open();
        assert!(callers.iter_mut().all(|caller| caller.wait().is_ok_and(|status| status.success())));
        (millis, kilobytes / 1024.0)
    };
    let (times, sizes) = (0..3).map(round).unzip();
    (percentile(times, 50), Figure::Megabytes(percentile(sizes, 50).value()))
}
