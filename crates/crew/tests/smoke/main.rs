//! What each operating system does in its own way, with the real binary and the fake agent. It needs no namespaces.

#![cfg(test)]

mod place;
#[cfg(windows)]
mod windows;

use crew_testkit::{
    FakeScript, Mcp, assert_has, assert_says, get_program_path, run, run_with_input, wait_for, wait_until,
};
use serde_json::{Value, json};

use crate::place::{Place, program, tool};

/// Starts an orphan that holds the file `held`.
fn leave_orphan() -> FakeScript {
    FakeScript::new().run(tool(&["leave", "hold", "held"]))
}

/// Puts the fake agent behind a script of the system's shell.
fn wrap_agent(place: &Place) {
    let agent = program("fake-agent");
    let (name, text) = if cfg!(windows) {
        ("agent.cmd", format!("@echo off\r\n\"{agent}\" %*\r\n"))
    } else {
        ("agent", format!("#!/bin/sh\n\"{agent}\" \"$@\"\n"))
    };
    fs_err::write(place.home.join(name), text).unwrap();
    crew_testkit::platform::make_executable(&place.home.join(name)).unwrap();
    place.set("workers.fake.command", &json!([place.home.join("agent"), "--ignore", "a \"b\" & %PATH% ^"]));
    place.set("workers.fake.state_paths", &json!(["~/.fake-agent"]));
}

#[test]
fn a_job_runs_and_its_changes_and_check_are_measured() {
    let place = Place::new();
    place.set("max_access", &json!("full"));
    place.set("workers.fake.env", &json!({ "GREETING": "你好 \"%PATH%\"" }));
    let script = FakeScript::new().write_file("a folder/新.txt", "text\n").report_env("GREETING");
    let check = format!("\"{}\" \"a b\" && echo second", program("fake-tool"));
    let job = place.run(&script, &["--access", "full", "--verify", &check]);
    assert_has!(job, { "status": "done", "result": "你好 \"%PATH%\"", "cwd": place.project });
    assert_says(&job["receipt"]["verify"]["tail"], &[r#"["a b"]"#, "second"]);
    assert_says(&place.cli(&["diff", crew_testkit::id_of(&job)]).success().stdout, &["a folder/", "+text"]);
    let failed = place.run(&FakeScript::new().say("ok"), &["--access", "full", "--verify", "exit 7"]);
    assert_has!(failed, { "status": "failed", "receipt": { "verify": { "exit_code": 7 } } });
}

#[test]
fn chinese_text_stays_whole_through_every_pipe() {
    let place = Place::new();
    place.set("max_access", &json!("full"));
    // Longer than any pipe's buffer, in units of an odd length, so that reads end inside characters.
    let task = "修复“测试”😀\r\n!".repeat(20_000);
    let check = format!("\"{}\" 检查通过", program("fake-tool"));
    let mut crew = place.command(get_program_path("crew"));
    let answer = run_with_input(crew.args(["run", "--to", "fake", "--access", "full", "--verify", &check, "-"]), &task);
    assert_eq!(answer.success().stdout, format!("{task}\n"));
    let job = place.json(&["show", crew_testkit::id_of(&place.json(&["jobs"])[0])]);
    assert_says(&job["receipt"]["verify"]["tail"], &["检查通过"]);
    assert_says(&place.run(&FakeScript::new().stderr("内存不足").exit(1), &[])["error"], &["内存不足"]);
}

#[test]
fn a_check_below_full_access_is_confined_or_refused() {
    let place = Place::new();
    let (check, prompt) =
        (format!("\"{}\" write made text", program("fake-tool")), FakeScript::new().say("ok").prompt());
    let outcome = place.json(&["run", "--to", "fake", "--access", "read-only", "--verify", &check, &prompt]);
    assert!(!place.project.join("made").exists());
    if cfg!(windows) {
        assert_says(&outcome.to_string(), &["full access"]);
    } else {
        assert_has!(outcome, { "receipt": { "verify": { "exit_code": 1 } } });
        assert_has!(place.run(&FakeScript::new().say("ok"), &["--verify", &check]), { "status": "done" });
    }
}

#[test]
fn a_cancel_ends_the_tree_of_a_wrapped_agent() {
    let place = Place::new();
    wrap_agent(&place);
    // Asking after it starts it as a job does.
    assert_has!(place.json(&["workers", "fake"]), [{ "available": true, "models": [{ "id": "small" }, { "id": "large" }] }]);
    let job = place.start(&leave_orphan().run(tool(&["hold", "child"])), &[]);
    for file in ["held", "child"] {
        place.wait_until_held(file, true);
    }
    place.cli(&["cancel", &job]).success();
    assert_has!(place.json(&["wait", &job]), { "status": "cancelled" });
    for file in ["held", "child"] {
        place.wait_until_held(file, false);
    }
}

#[test]
fn nothing_outlives_a_killed_runner() {
    let place = Place::new();
    place.set("max_access", &json!("full"));
    let check = format!("\"{}\" hold held", program("fake-tool"));
    for (script, options) in
        [(leave_orphan().hang(), &[][..]), (FakeScript::new().say("ok"), &["--access", "full", "--verify", &check])]
    {
        let before = place.json(&["jobs"]).as_array().map(|_| place.runners()).unwrap();
        let job = place.start(&script, options);
        place.wait_until_held("held", true);
        place.runners().into_iter().filter(|runner| !before.contains(runner)).for_each(|runner| place.kill(runner));
        assert_has!(place.json(&["wait", &job]), { "status": "interrupted" });
        place.wait_until_held("held", false);
    }
}

#[test]
fn an_orphan_is_still_its_worker_and_ends_with_the_turn() {
    let place = Place::new();
    // The project is read-only for this worker. Its parent is a temporary directory.
    let crew = program("crew");
    let asks = tool(&[
        "leave",
        "after",
        "ask",
        "../answer",
        &crew,
        "--json",
        "run",
        "--to",
        "fake",
        "--access",
        "workspace",
        "hi",
    ]);
    let job = place.start(
        &FakeScript::new().run(asks).run(tool(&["leave", "hold", "../held"])).wait_for_file("end"),
        &["--access", "read-only"],
    );
    place.wait_until_held("../held", true);
    place.touch("ask");
    let answer: Value =
        wait_for("the answer", || serde_json::from_slice(&fs_err::read(place.project.join("../answer")).ok()?).ok());
    assert!(answer["id"].is_null() && answer["code"] != "unavailable", "{answer}");
    place.touch("end");
    assert_has!(place.json(&["wait", &job]), { "status": "done" });
    place.wait_until_held("../held", false);
}

#[test]
fn a_job_outlives_a_killed_daemon() {
    let place = Place::new();
    let job = place.start(&leave_orphan().wait_for_file("go").say("finished"), &[]);
    place.wait_until_held("held", true);
    let daemon = place.daemon();
    // A host that ends a tree by its parents would otherwise take the runner too.
    assert!(!crew_platform::lineage(place.runners()[0]).unwrap().contains(&daemon));
    place.kill(daemon);
    wait_until("the runner to start a daemon", || place.daemon() != daemon);
    place.touch("go");
    assert_has!(place.json(&["wait", &job]), { "status": "done", "result": "finished" });
}

#[test]
fn a_pane_answers_and_is_dismissed() {
    let place = Place::new();
    place.set("workers.shout", &json!({ "pane": tool(&["shout"]) }));
    let pane = place.cli(&["pane", "seat", "shout"]).success().stdout.trim().to_owned();
    let shows = |text: &str| place.cli(&["pane", "peek", &pane]).stdout.contains(text);
    wait_until("the prompt", || shows("ready"));
    place.cli(&["pane", "send", &pane, "quiet words"]).success();
    wait_until("the answer", || shows("QUIET WORDS"));
    let top = place.json(&["pane", "list"])["panes"][0]["pid"].as_u64().unwrap().try_into().unwrap();
    place.cli(&["pane", "dismiss", &pane]).success();
    wait_until("the program to end", || crew_platform::lineage(top).is_none());
}

#[test]
fn a_host_is_registered_with_a_command_that_serves_tools() {
    let place = Place::new();
    place.cli(&["install", "claude"]).success();
    let settings: Value =
        serde_json::from_slice(&fs_err::read(place.home.join(".claude/skills/dsh-crew/.mcp.json")).unwrap()).unwrap();
    let registered = settings["mcpServers"]["dsh-crew"]["command"].as_str().unwrap();
    assert_eq!(std::path::Path::new(registered), crew_platform::real_path(&get_program_path("crew")));
    let mut host = Mcp::start(place.command(registered).arg("mcp"));
    host.initialize("test-host", &json!({}));
    let job = host.call("dsh_run_worker", &json!({ "worker": "fake", "task": FakeScript::new().say("回答").prompt() }));
    assert_has!(job, { "status": "done", "result": "回答" });
}

#[test]
fn with_git_a_worktree_is_applied() {
    let place = Place::new();
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    for arguments in [&["init"][..], &["commit", "--allow-empty", "--message=Start"]] {
        run(place.command("git").args(identity).args(arguments)).success();
    }
    let job = place.run(&FakeScript::new().write_file("a/b.txt", "text\n").say("ok"), &["--worktree"]);
    assert!(!place.project.join("a").exists());
    place.cli(&["apply", crew_testkit::id_of(&job)]).success();
    assert_eq!(fs_err::read_to_string(place.project.join("a/b.txt")).unwrap(), "text\n");
}
