//! `cargo xtask soak` and `cargo xtask fuzz`: the long forms of what the test suite does briefly.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use crew_testkit::soak::Soak;
use crew_testkit::{fuzz, get_program_path, seal_program};

use crate::shell;

pub(crate) fn run(args: &[&str]) -> Result<ExitCode> {
    let mut soak = Soak { seed: 1, jobs: 1000, panes: 20, builds: [(); 2].map(|()| get_program_path("crew")) };
    for pair in args.chunks(2) {
        match pair {
            ["--seed", seed] => soak.seed = seed.parse().context("--seed")?,
            ["--jobs", jobs] => soak.jobs = jobs.parse().context("--jobs")?,
            ["--from", build] => soak.builds[0] = fs_err::canonicalize(build)?,
            _ => bail!("the options are --seed N, --jobs N and --from BINARY"),
        }
    }
    Ok(seal_program(|world| {
        let outcome = soak.run(world);
        let (Ok(words) | Err(words)) = &outcome;
        eprintln!("{words}");
        if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }))
}

pub(crate) fn fuzz(times: &str, seed: &str) -> Result<()> {
    let cases = times.parse::<u32>().context("TIMES")?.saturating_mul(256);
    let mut test = shell::cargo();
    test.env(fuzz::TIMES_VARIABLE, times).env(fuzz::SEED_VARIABLE, seed).env("PROPTEST_CASES", cases.to_string());
    shell::run(test.args(["test", "--workspace", "--no-fail-fast", "--", "fuzz", "emulator::tests"]))
}
