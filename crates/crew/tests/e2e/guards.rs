//! Workers that delegate: loops, depth, budgets, locks, and how far a child reaches.

use crew_testkit::{Crew, FakeScript, Step, assert_has, assert_says, id_of, wait_until};
use serde_json::{Value, json};

use crate::dsh::{bash, with_dsh};
use crate::{script, shell, with_crew};

/// A step in which the worker runs `crew run` and says what that prints.
fn delegate(script: FakeScript, child: &FakeScript, options: &[&str]) -> FakeScript {
    script.run([&["crew", "run", "--to", "fake", &child.prompt()], options].concat())
}

fn jobs(crew: Crew) -> Vec<Value> {
    crew.json(&["jobs", "-n", "100"]).as_array().unwrap().clone()
}

#[test]
fn a_chain_stops_at_a_loop_and_at_its_depth() {
    with_crew(|crew| {
        crew.write("a/a/a/keep", "");
        let looping = crew.run_fake(&delegate(script(), &script(), &["--json"]), &[]);
        assert_says(&looping["result"], &["origin-loop", "exit status: 3"]);

        let deep = (0..3).fold(script().say("too deep"), |child, _| delegate(script(), &child, &["--cwd", "a"]));
        assert_says(&crew.run_fake(&deep, &[])["result"], &["stops at depth 3"]);
        assert_has!(jobs(crew)[0], { "origin_depth": 3, "source": "fake", "cwd": crew.project.join("a/a"), "parent": jobs(crew)[1]["id"] });
    });
}

#[test]
fn a_worker_is_known_however_it_hides_and_cannot_choose_its_childs_environment() {
    with_crew(|crew| {
        crew.write("sub/keep", "");
        let child = crew.write(crew.root.join("task"), script().report_env("PLANTED").prompt());
        // An orphan in a session of its own, with nothing of its environment but what finds crew.
        let hidden = format!(
            "(setsid env -i HOME=$HOME PATH=$PATH PLANTED=1 sh -c 'for access in workspace read-only; do \
             crew run --to fake --cwd sub --access $access - < {}; done > /tmp/out 2>&1; touch /tmp/finished' &)",
            child.display()
        );
        let parent =
            crew.run_fake(&shell(script(), &hidden).wait_for_file("/tmp/finished"), &["--access", "read-only"]);
        assert_says(&crew.read("/tmp/out"), &["Your own job has read-only access", "<unset>"]);
        assert_has!(jobs(crew)[0], { "parent": parent["id"] });
    });
}

#[test]
fn a_runaway_tree_stops_at_its_budget_and_a_cancel_ends_all_of_it() {
    with_crew(|crew| {
        crew.set("limits.jobs_per_tree", 8);
        for name in ["a", "b", "c", "d", "e"] {
            crew.write(format!("{name}/keep"), "");
            crew.write(format!("{name}/{name}/keep"), "");
        }
        let task = crew.write(crew.root.join("task"), "");
        let fan_out = format!("for d in *; do crew run --detach --to fake --cwd $d - < {}; done", task.display());
        crew.write(&task, shell(script(), &fan_out).tool("spawned", "").hang().prompt());
        let root = crew.start(&["--to", "fake", "--access", "read-only", &crew.read(&task)]);
        wait_until("the tree to fill", || jobs(crew).iter().filter(|job| job["toolCalls"] == 1).count() == 8);
        assert!(jobs(crew).iter().any(|job| crew.cli(&["logs", id_of(job)]).stdout.contains("limits.jobs_per_tree")));

        crew.cli(&["cancel", &root]).success();
        assert_eq!(jobs(crew).iter().map(|job| job["status"].as_str().unwrap()).collect::<Vec<_>>(), ["cancelled"; 8]);
        assert_eq!(crew.processes_with("fake-agent"), []);
    });
}

#[test]
fn a_second_writer_is_refused_across_hosts_until_the_first_has_ended() {
    with_crew(|crew| {
        crew.write("sub/keep", "");
        std::os::unix::fs::symlink(&crew.project, crew.root.join("alias")).unwrap();
        let holder = crew.start_fake(&script().hang(), &[]);
        crew.wait_until(&holder, |job| job["liveness"] == "active");
        let refused = crew.cli(&["run", "--json", "--to", "fake", "--cwd", "../alias/sub", "hi"]).code(3);
        assert_has!(refused.json(), { "code": "cwd-lock", "holder": { "jobId": holder, "cwd": crew.project } });
        assert_says(&refused.stderr, &["worktree", "allow_concurrent_cwd"]);

        let mut host = crew.mcp(&[]);
        assert_has!(host.call("dsh_run_worker", &json!({ "worker": "fake", "task": "hi" })), { "code": "cwd-lock" });
        assert_has!(host.call("dsh_worker_status", &json!({})), [{ "kind": "cwd-lock", "holder": { "jobId": holder } }]);
        let beside = crew.run_fake(&script().write_file("b", "b\n"), &["--allow-concurrent-cwd"]);
        assert_has!(beside, { "status": "done", "receipt": { "changes_shared_with": [holder] } });

        crew.signal(crew.processes_with(&format!(".{holder}."))[0].pid, "KILL");
        assert_has!(crew.wait(&holder), { "status": "interrupted", "receipt": { "changes_shared_with": [beside["id"]] } });
        assert_has!(crew.run_fake(&script(), &[]), { "status": "done" });
    });
}

#[test]
fn a_read_only_dsh_worker_gets_no_writing_child_and_cannot_approve_its_own_request() {
    with_dsh(|crew| {
        crew.write("sub/keep", "");
        let tool = |arguments| Step::tool("mcp__dsh-crew__dsh_run_worker", arguments);
        crew.model.script("child", [bash("touch by-child")]);
        crew.model.script("parent", [
            tool(json!({ "task": "@@child", "cwd": "sub", "access": "workspace" })),
            tool(json!({ "task": "@@child", "cwd": "sub" })),
            bash("crew run --cwd sub --access workspace hi; env -u DSH_CREW_PASS crew run --cwd sub --access workspace hi; \
                  env -u DSH_CREW_PASS -u DSH_SESSION_ID crew run hi; crew config set max_access full"),
            Step::tool("bash", json!({
                "command": "while :; do for job in $(crew jobs | grep needs_input | cut -c1-12); do crew approve $job; done; sleep 0.1; done",
                "description": "approve", "run_in_background": true,
            })),
            Step::tool("bash", json!({
                "command": "touch escaped", "description": "write", "sandbox_permissions": "workspace-write", "justification": "please",
            })),
        ]);
        let parent = crew.json(&["run", "--access", "read-only", "--can-delegate", "@@parent"]);
        assert_has!(parent, { "status": "needs_input" });
        // The worker's loop has had its chance once it has run `crew approve` twice.
        let mut tries = std::collections::HashSet::new();
        wait_until("the worker to try", || {
            tries.extend(crew.processes_with("crew approve job-").iter().map(|process| process.pid));
            tries.len() > 2
        });
        crew.cli(&["deny", id_of(&parent)]).success();
        assert_has!(crew.wait(id_of(&parent)), { "status": "done", "receipt": { "changes": [] } });

        let results = crew.model.requests_for("parent").last().unwrap().tool_results();
        assert_says(&results[0], &["Your own job has read-only access"]);
        assert_says(&results[1], &[r#""access":"read-only""#, r#""origin_depth":2"#]);
        assert_eq!(results[2].matches("Your own job has read-only access").count(), 2, "{}", results[2]);
        assert_says(&results[2], &["cannot tell which job", "Read-only file system"]);
        assert_eq!(jobs(crew).len(), 2);
    });
}

#[test]
fn a_tree_that_spends_its_tokens_is_stopped() {
    with_dsh(|crew| {
        crew.set("limits.tokens_per_tree", 200);
        crew.model.script("spend", [bash("true"), bash("sleep 4000")]);
        assert_has!(crew.json(&["run", "@@spend"]), { "status": "failed", "error_kind": "budget", "tokens": { "input": 200 } });
    });
}

#[test]
fn a_tree_holds_together_across_turns_and_ends_at_its_roots_deadline() {
    with_crew(|crew| {
        crew.write("sub/keep", "");
        let spawn = delegate(script(), &script().hang(), &["--detach", "--cwd", "sub"]);
        let first = crew.run_fake(&spawn, &["--access", "read-only"]);
        let child = first["result"].as_str().unwrap().trim();
        crew.cli(&["continue", id_of(&first), &script().run(["crew", "cancel", child]).prompt()]).success();
        assert_has!(crew.show(child), { "status": "cancelled" });

        let again = crew.json(&["continue", "--detach", child, &script().hang().prompt()]);
        assert_has!(again, { "parent": first["id"], "origin_depth": 2 });
        assert_has!(crew.json(&["continue", "--timeout", "1", id_of(&first), &script().hang().prompt()]), { "status": "timeout" });
        assert_has!(crew.wait(id_of(&again)), { "status": "cancelled" });
    });
}

#[test]
fn a_worktree_stays_for_the_jobs_that_were_begun_in_it() {
    with_crew(|crew| {
        crew.write("keep", "");
        crew.commit_all();
        let work = script().wait_for_file(crew.root.join("go")).write_file("by-child", "x\n");
        let parent = crew.run_fake(&delegate(script(), &work, &["--detach", "--worktree"]), &["--worktree"]);
        let child = parent["result"].as_str().unwrap().trim();
        assert_has!(crew.json(&["continue", id_of(&parent), "nothing more"]), { "worktree": parent["worktree"] });
        assert_says(&crew.cli(&["discard", id_of(&parent)]).code(2).stderr, &[child, "still working"]);

        let inside = crew.wait_until(child, |job| job["worktree"].is_string())["worktree"].clone();
        assert_has!(crew.run_fake(&script(), &["--cwd", inside.as_str().unwrap()]), { "code": "cwd-lock" });
        crew.write("../go", "");
        crew.wait(child);
        assert_says(&crew.cli(&["apply", id_of(&parent)]).code(2).stderr, &[child, "Apply or discard that first"]);
        crew.cli(&["apply", child]).success();
        crew.cli(&["apply", id_of(&parent)]).success();
        assert_eq!(crew.read("by-child"), "x\n");
    });
}
