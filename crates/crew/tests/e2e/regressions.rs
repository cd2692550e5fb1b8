//! Faults that similar tools are known for, and that no feature's own tests would show.

use std::time::Duration;

use crew_testkit::{Agent, Gate, Step, assert_has, assert_says, fake_agent_path, id_of, wait_until};
use serde_json::json;

use crate::{script, shell, with_crew};

#[test]
fn a_lock_ends_with_its_job_in_every_way_but_not_with_the_daemon() {
    with_crew(|crew| {
        let hung = || {
            let job = crew.start_fake(&script().say("begun").hang(), &[]);
            crew.wait_until(&job, |job| job["step"] == 1);
            job
        };
        // Each of these needs the lock that the one before it held.
        assert_has!(crew.run_fake(&script().exit(1), &[]), { "status": "failed" });
        assert_has!(crew.run_fake(&script().hang(), &["--timeout", "1"]), { "status": "timeout" });
        assert_has!(crew.json(&["cancel", &hung()]), { "status": "cancelled" });
        let holder = hung();
        crew.signal(crew.daemon_pid(), "KILL");
        assert_has!(crew.run_fake(&script(), &[]), { "code": "cwd-lock" });
        crew.signal(crew.processes_with(&format!(".{holder}."))[0].pid, "KILL");
        assert_has!(crew.wait(&holder), { "status": "interrupted" });
        assert_has!(crew.run_fake(&script(), &[]), { "status": "done" });
    });
}

#[test]
fn the_last_words_of_a_dying_agent_do_not_replace_why_it_was_stopped() {
    with_crew(|crew| {
        for (status, timeout) in [("cancelled", "600"), ("timeout", "5")] {
            let task = script().ignore_cancel().say("begun").wait_for_file(status).stderr("Invalid API key").exit(1);
            let (job, cancels) =
                (crew.start_fake(&task, &["--timeout", timeout]), crew.fake_calls("session/cancel").len());
            crew.wait_until(&job, |job| job["step"] == 1 || job["status"] != "running");
            std::thread::scope(|scope| {
                scope.spawn(|| (status == "cancelled").then(|| crew.cli(&["cancel", &job])));
                wait_until("the stop", || {
                    crew.fake_calls("session/cancel").len() > cancels || crew.show(&job)["status"] != "running"
                });
                crew.write(status, "");
            });
            assert_has!(crew.wait(&job), { "status": status, "stopReason": status });
        }
    });
}

#[test]
fn a_process_that_has_the_id_of_a_dead_runner_or_daemon_is_left_alone() {
    with_crew(|crew| {
        let mut stranger = crew.command("sleep").arg("600").spawn().unwrap();
        let (pid, state) = (stranger.id().to_string(), crew.folder().join("state"));
        let sockets = ["runners", "panes"].map(|folder| crew.write(state.join(folder).join(&pid), ""));
        crew.write(state.join("daemon.pid"), &pid);
        assert_has!(crew.run_fake(&script(), &[]), { "status": "done" });
        crew.restart();
        assert!(stranger.try_wait().unwrap().is_none() && sockets.iter().all(|socket| !socket.exists()));
        stranger.kill().and_then(|()| stranger.wait()).unwrap();
    });
}

#[test]
fn characters_that_arrive_in_pieces_stay_whole() {
    with_crew(|crew| {
        let trickle =
            r#"while IFS= read -r -n1 -d '' byte; do printf %s "$byte"; [[ $byte < $'\x80' ]] || sleep 0.01; done"#;
        let piped = format!("export LC_ALL=C; {} | {trickle}", fake_agent_path().display());
        crew.set("workers.fake.command", json!(["bash", "-c", piped]));
        crew.set("workers.fake.state_paths", json!(["~/.fake-agent"]));
        assert_has!(crew.run_fake(&script().say("修复 😀"), &[]), { "result": "修复 😀" });
    });
}

#[test]
fn a_host_sees_its_blocking_jobs_and_is_told_of_cuts_bad_waits_and_every_setting() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        let job = host.call("dsh_run_worker", &json!({ "worker": "fake", "task": "长".repeat(1000) }));
        let listed = host.call("dsh_worker_status", &json!({}));
        assert!(listed[0]["id"] == job["id"] && listed[0]["task"].as_str().unwrap().ends_with("长…"), "{listed}");
        let refusal = host.call("dsh_worker_result", &json!({ "job_id": id_of(&job), "wait_seconds": "abc" }));
        assert_says(&refusal["error"], &["Refused", "wait_seconds"]);

        let tools = host.request("tools/list", &json!({}))["result"]["tools"].take();
        let config = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "dsh_worker_config").unwrap();
        for setting in config["inputSchema"]["properties"].as_object().unwrap().keys() {
            assert_says(include_str!("../../../hosts/assets/commands/config.md"), &[&format!("`{setting}`")]);
        }
    });
}

#[test]
fn a_workers_tool_server_with_no_environment_in_another_folder_keeps_its_parent_and_workspace() {
    with_crew(|crew| {
        crew.write("sub/keep", "");
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "bare", "version": "1" } });
        let call = json!({ "name": "dsh_run_worker", "arguments": { "worker": "fake", "task": "hi", "cwd": "sub" } });
        let lines = [
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
            json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
        ];
        crew.write(crew.root.join("calls"), lines.map(|line| line.to_string() + "\n").concat());
        let host = "cd /; { cat /srv/calls; until grep -qs '\"id\":2' /tmp/replies; do sleep 0.05; done; } \
            | env -i HOME=$HOME /srv/bin/crew mcp > /tmp/replies";
        let parent = crew.run_fake(&shell(script(), host), &["--access", "read-only"]);
        assert_says(&crew.read("/tmp/replies"), &[r#"\"result\":\"hi\""#]);
        assert_has!(crew.show(id_of(&crew.json(&["jobs"])[0])), {
            "parent": parent["id"], "origin_depth": 2, "cwd": crew.project.join("sub"), "receipt": { "access": "read-only" },
        });
    });
}

#[test]
fn a_worktree_has_the_unpushed_commits_and_the_edits_of_the_callers_branch() {
    with_crew(|crew| {
        crew.write("file", "pushed\n");
        crew.commit_all();
        crew.git(&["clone", "--quiet", "--bare", ".", "../origin.git"]);
        crew.git(&["remote", "add", "--fetch", "origin", "../origin.git"]);
        crew.git(&["switch", "--quiet", "--create", "topic"]);
        crew.write("file", "unpushed\n");
        crew.commit_all();
        crew.write("file", "unpushed\ndirty\n");
        let job = crew.run_fake(&shell(script(), "git rev-parse HEAD; git show HEAD:file; cat file"), &["--worktree"]);
        assert_eq!(job["result"], format!("{}\nunpushed\nunpushed\ndirty\n", crew.git(&["rev-parse", "topic"])));
        assert_eq!(
            [crew.git(&["branch", "--show-current"]), crew.git(&["status", "--short"]).trim().to_owned()],
            ["topic", "M file"]
        );
    });
}

#[test]
fn claude_code_that_exits_with_half_an_answer_has_failed() {
    with_crew(|crew| {
        crew.install(Agent::Claude);
        let gate = Gate::new();
        crew.model.script("cut", [Step::text("half and half").paced(2, Duration::ZERO).pause_midway(&gate)]);
        let job = crew.start(&["--to", "claude", "@@cut"]);
        wait_until("the first half", || crew.cli(&["logs", &job]).stdout.contains("half"));
        let mut found = crew.processes_with("--input-format").into_iter();
        crew.signal(found.find(|process| !process.command.contains(" keep ")).unwrap().pid, "TERM");
        assert_has!(crew.wait(&job), { "status": "failed", "error_kind": "crashed" });
    });
}
