//! A stand-in for Antigravity's command line. `crew_testkit::fake_agy` describes it.

#![expect(clippy::expect_used, clippy::print_stdout, clippy::print_stderr, reason = "a fake prints, and dies loudly")]

mod acp;
mod conversation;
mod print;

use std::{env, process};

use crew_testkit::fake_agy::{BUILD_VARIABLE, Build};

const MODELS: [&str; 3] = ["gemini-3.8-flash-high", "gemini-3.8-flash-low", "claude-sonnet-4-6"];

/// Each flag and subcommand with the first build that has it.
const HELP: [(Build, &str, &str); 14] = [
    (Build::Plain, "--add-dir", "Another folder of the workspace"),
    (Build::Plain, "--conversation", "Resume a conversation"),
    (Build::Plain, "--dangerously-skip-permissions", "Approve everything"),
    (Build::Stream, "--disable-slash-commands", "Take a leading slash as text"),
    (Build::Argument, "--effort", "Reasoning effort (low|medium|high)"),
    (Build::Stream, "--input-format", "Input format (text, stream-json)"),
    (Build::Auto, "--mode", "Execution mode (accept-edits, auto, plan)"),
    (Build::Plain, "--mode", "Execution mode (accept-edits, plan)"),
    (Build::Plain, "--model", "The model"),
    (Build::Argument, "--output-format", "Output format (text, json, stream-json)"),
    (Build::Plain, "--print", "Run one prompt"),
    (Build::Plain, "--print-timeout", "Time limit for print mode (default 5m0s)"),
    (Build::Acp, "acp", "Serve the Agent Client Protocol"),
    (Build::Plain, "models", "List the models"),
];

fn main() {
    let version = env::var(BUILD_VARIABLE).expect("a version");
    let build = Build::ALL.into_iter().find(|build| build.version() == version).expect("a known version");
    let known: Vec<_> = HELP.into_iter().filter(|(since, ..)| *since <= build).collect();
    let arguments: Vec<String> = env::args().skip(1).collect();
    conversation::log(&arguments);
    match arguments.first().map(String::as_str) {
        Some("--version") => println!("{version}"),
        Some("--help") => {
            // As long as the real one, which is more than an error's usual tail.
            let lines: Vec<_> = known.iter().map(|(_, name, text)| format!("  {name:32}{text:200}")).collect();
            let help = format!("Usage of agy:\n{}", lines.join("\n"));
            if build <= Build::Argument { eprintln!("{help}") } else { println!("{help}") }
        }
        Some("models") => println!("{}", MODELS.map(|model| format!("{model}\tA model")).join("\n")),
        Some("acp") if build >= Build::Acp => acp::serve(build),
        _ => {
            let (mut flags, mut words) = (Vec::new(), arguments.into_iter());
            while let Some(flag) = words.next() {
                if !known.iter().any(|(_, name, _)| *name == flag) {
                    eprintln!("flag provided but not defined: {flag}");
                    process::exit(2);
                }
                let is_switch = flag.starts_with("--d");
                flags.push((flag, if is_switch { String::new() } else { words.next().expect("the flag's value") }));
            }
            print::run(&flags);
        }
    }
}
