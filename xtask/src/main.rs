//! Repository chores, one module each.

#![expect(clippy::print_stderr, reason = "chores report to the person who runs them")]

mod agents;
mod bench;
mod cross;
mod demo;
mod dist;
mod fixture;
mod lint;
mod shell;
mod soak;
mod test;
mod tools;

use std::{env, process::ExitCode};

use anyhow::{Result, bail};

const USAGE: &str = "\
Usage: cargo xtask CHORE

  agents         Install the pinned agents and the tools that the tests need
  test [ARGS]    Install, build and run every test; ARGS go to `cargo nextest run`
  lint           Check formatting, lints and types, in Rust and JavaScript
  cross [CRATE]  Lint the product, or some crates, for macOS and Windows
  dist [--check] Build the packages, and check that they install
  wine [ARGS]    Build for Windows, and run the smoke test under Wine
  soak           Run 1,000 jobs and 20 panes while killing crew's processes: [--seed N] [--jobs N] [--from BINARY]
  fuzz [TIMES [SEED]]  Run the parsers' tests with TIMES (100) as many cases
  fixture [BINARY]     Write the store that later versions must open, for this schema
  demo           Run a real job against a scripted model, with no key
  bench [GROUP]  Measure the release build beside its peers";

fn main() -> Result<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["agents"] => agents::install()?,
        ["test", extra @ ..] => test::run(extra)?,
        ["soak", options @ ..] => return soak::run(options),
        ["fuzz", rest @ ..] if rest.len() <= 2 => {
            soak::fuzz(rest.first().unwrap_or(&"100"), rest.get(1).unwrap_or(&"0"))?
        }
        ["fixture", binary @ ..] if binary.len() <= 1 => return fixture::run(binary.first().copied()),
        ["demo"] => return demo::run(),
        ["bench", groups @ ..] => return bench::run(groups),
        ["cross", packages @ ..] => cross::run(packages)?,
        ["dist", options @ ..] => return dist::run(options),
        ["wine", extra @ ..] => return cross::wine::run(extra),
        ["lint"] => lint::run()?,
        [] | ["help" | "--help" | "-h"] => eprintln!("{USAGE}"),
        _ => bail!("`{}` is not a chore\n\n{USAGE}", args.join(" ")),
    }
    Ok(ExitCode::SUCCESS)
}
