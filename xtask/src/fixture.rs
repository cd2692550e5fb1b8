//! `cargo xtask fixture`: a store with one job of each kind, and what crew said of them, for later versions to open.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use crew_testkit::{Agent, Crew, FakeScript, Step, get_program_path, id_of, pins, seal_program, wait_until};
use serde_json::{Value, json};

pub(crate) fn run(binary: Option<&str>) -> Result<ExitCode> {
    let binary = binary.map_or_else(|| Ok(get_program_path("crew")), fs_err::canonicalize)?;
    ensure!(binary.ends_with("crew"), "the binary has to be named `crew`");
    Ok(seal_program(|world| match write(Crew::new(world, binary)) {
        Ok(path) => {
            eprintln!("Wrote {} and its .json.", path.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }))
}

fn write(crew: Crew) -> Result<PathBuf> {
    fill(crew);
    let listed = crew.json(&["jobs", "--limit", "100"]);
    let ids = listed.as_array().into_iter().flatten().map(id_of);
    let jobs: Vec<Value> = ids.map(|id| json!({ "job": crew.show(id), "events": crew.events(id) })).collect();

    // One more is left unfinished, as by a power cut.
    crew.restart();
    let unfinished = crew.start_fake(&FakeScript::new().say("under way").hang(), &[]);
    crew.wait_until(&unfinished, |job| job["step"] == 1);
    let own: Vec<_> = crew.runners().iter().map(|runner| runner.pid).chain([crew.daemon_pid()]).collect();
    for signal in ["STOP", "KILL"] {
        for pid in &own {
            crew.signal(*pid, signal);
        }
    }
    wait_until("crew's processes to go", || crew.processes().is_empty());

    let store = crew.folder().join("state/crew.db");
    let schema = crew_testkit::compact_store(&store);
    let said = serde_json::to_string_pretty(&json!({ "unfinished": unfinished, "jobs": jobs }))? + "\n";
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let both = format!("{}{said}", String::from_utf8_lossy(&fs_err::read(&store)?));
    for private in [&checkout, &pins::cache()] {
        ensure!(!both.contains(&*private.to_string_lossy()), "the fixture would name {}", private.display());
    }
    let path = checkout.join(format!("crates/crew/tests/stores/schema-{schema}.db"));
    fs_err::create_dir_all(path.with_file_name(""))?;
    fs_err::copy(store, &path)?;
    fs_err::write(path.with_extension("json"), said)?;
    Ok(path)
}

fn fill(crew: Crew) {
    let script = FakeScript::new;
    crew.write(".claude/agents/reviewer.md", "---\nname: reviewer\ndescription: Reviews\n---\nBe strict.\n");
    crew.commit_all();

    let first = crew.json(&["run", "--to", "fake", "--persona", "reviewer", "the code word is 海象"]);
    crew.json(&["continue", id_of(&first), &script().think("hm").tool("look", "ok").say("second turn").prompt()]);
    crew.run_fake(&script().say("forked"), &["--fork", id_of(&first)]);
    crew.run_fake(&script().write_file("a.txt", "a\n").say("checked"), &["--verify", "echo wrong; false"]);
    crew.run_fake(&script().fail(-32603, "You exceeded your current quota"), &[]);
    crew.run_fake(&script().hang(), &["--timeout", "1"]);
    crew.json(&["race", "--to", "fake:small", "--to", "fake:large", &script().write_file("c.txt", "c\n").prompt()]);
    let isolated = crew.run_fake(&script().write_file("b.txt", "b\n").say("apart"), &["--worktree"]);
    crew.cli(&["apply", id_of(&isolated)]).success();

    let asking = crew.start_fake(&script().ask_permission("a step").hang(), &[]);
    crew.wait(&asking);
    crew.cli(&["deny", &asking]).success();
    crew.cli(&["cancel", &asking]);

    let mut host = crew.mcp(&[]);
    host.call("dsh_worker_config", &json!({ "default_tier": "pro" }));
    crew.install(Agent::Dsh);
    crew.model.script("greet", [Step::text("hello")]);
    host.call("dsh_run_worker", &json!({ "task": "@@greet" }));
    host.hang_up();
}
