//! What each kind of caller may read, and how the daemon tells them apart.

use crew_testkit::{Crew, assert_has, assert_says, id_of, run, run_with_input};
use serde_json::{Value, json};

use crate::{script, shell, with_crew};

/// One line of the local protocol, with no credential and no proof.
fn format_call(request: &Value) -> String {
    let build = json!({ "version": "0.0.0", "modified_ms": 0, "path": "" });
    json!({ "build": build, "origin": { "by_person": true }, "request": request }).to_string()
}

/// A shell command that sends each line of its input to the daemon, and prints the replies.
fn format_sender(crew: Crew) -> String {
    let socket = crew.folder().join("state/public/daemon.sock");
    format!(
        "while read -r call; do printf '%s\\n' \"$call\" | socat -t 20 - UNIX-CONNECT:{},shut-none; done",
        socket.display()
    )
}

fn create_job_requests(job: &str) -> Vec<Value> {
    let dispatch = |dispatch| json!({ "dispatch": { "request_id": "new", "dispatch": dispatch, "environment": {} } });
    vec![
        json!({ "task": { "job": job } }),
        json!({ "wait": { "jobs": [job], "all": true, "with_progress": false } }),
        json!({ "events": { "job": job, "after": 0 } }),
        json!({ "last_events": { "job": job, "count": 9 } }),
        json!({ "snapshots": { "job": job } }),
        json!({ "patch": { "job": job, "environment": {} } }),
        json!({ "cancel": { "job": job } }),
        json!({ "message": { "job": job, "text": "hi" } }),
        json!({ "answer": { "job": job, "answer": "deny" } }),
        json!({ "settle": { "job": job, "settlement": "discarded", "environment": {} } }),
        dispatch(json!({ "task": "hi", "continues": job })),
        dispatch(json!({ "task": "hi", "fork": job })),
    ]
}

fn create_global_requests() -> Vec<Value> {
    vec![
        json!({ "search": { "limit": 9 } }),
        json!({ "feed": { "latest": 9 } }),
        json!({ "usage": { "days": 1, "offset_minutes": 0 } }),
        json!("status"),
        json!({ "pane": { "list": { "environment": {} } } }),
        json!({ "dispatch": { "request_id": "known", "dispatch": { "task": "hi" }, "environment": {} } }),
    ]
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap_or_else(|_| panic!("expected JSON lines: {text}"))).collect()
}

fn send_as_worker(crew: Crew, requests: &[Value]) -> Vec<Value> {
    crew.write("calls", requests.iter().map(|request| format_call(request) + "\n").collect::<String>());
    let job = crew.run_fake(&shell(script(), &format!("{} < calls", format_sender(crew))), &[]);
    let replies = parse_lines(job["result"].as_str().unwrap());
    assert_eq!(replies.len(), requests.len(), "{replies:#?}");
    replies
}

#[test]
fn a_worker_cannot_read_a_foreign_job_or_tell_that_it_exists() {
    with_crew(|crew| {
        let foreign = crew.run_fake(&script().say("private"), &[]);
        let foreign_id = id_of(&foreign);
        crew.sql("UPDATE jobs SET request_id = 'known'");
        for id in [foreign_id, &foreign_id[..foreign_id.len() - 1], "job-uuuuuuuu"] {
            for reply in send_as_worker(crew, &create_job_requests(id)) {
                let expected = format!("no such job: {id}. `crew jobs` and `dsh_worker_status` list the jobs.");
                assert_eq!(reply, json!({ "err": { "refused": { "error": expected, "code": "invalid" } } }));
            }
        }
        for reply in send_as_worker(crew, &create_global_requests()) {
            assert_has!(reply, { "err": { "refused": { "code": "access" } } });
        }
    });
}

#[test]
fn a_worker_lists_its_conversation_and_descendants_behind_newer_foreign_jobs() {
    with_crew(|crew| {
        crew.write("child/grandchild/keep", "");
        let start_child = |task: &str, cwd: &str| script().run(["crew", "run", "--to", "fake", "--cwd", cwd, task]);
        let first = crew.run_fake(&start_child(&start_child("the grandchild", "grandchild").prompt(), "child"), &[]);
        let descendants = crew.json(&["jobs", "-n", "2"]);
        for _ in 0..3 {
            crew.run_fake(&script(), &[]);
        }
        let elsewhere = crew.write(crew.root.join("elsewhere/keep"), "");
        let running = crew.start_fake(&script().hang(), &["--cwd", elsewhere.parent().unwrap().to_str().unwrap()]);

        let calls =
            [(true, 3), (false, 3)].map(|(all, limit)| format_call(&json!({ "jobs": { "all": all, "limit": limit } })));
        let read_task = format_call(&json!({ "task": { "job": &id_of(&descendants[0])[4..10] } }));
        crew.write("calls", format!("{}\n{read_task}\n", calls.join("\n")));
        let task = shell(script(), &format!("{} < calls", format_sender(crew)));
        let second = crew.json(&["continue", id_of(&first), &task.prompt()]);
        let replies = parse_lines(second["result"].as_str().unwrap());

        let [grandchild, child] = [0, 1].map(|index| json!({ "id": descendants[index]["id"] }));
        assert_has!(replies[0]["ok"], {
            "jobs": [{ "id": second["id"] }, grandchild, child, { "id": first["id"] }],
            "locks": [{ "jobId": second["id"] }],
        });
        assert_has!(replies[1]["ok"]["jobs"], [grandchild, child]);
        assert_has!(replies[2], { "ok": "the grandchild" });
        assert_has!(crew.mcp(&[]).call("dsh_worker_result", &json!({ "job_id": running })), { "status": "running" });
    });
}

#[test]
fn a_caller_without_a_proof_can_make_no_request() {
    with_crew(|crew| {
        let asking = crew.run_fake(&script().ask_permission("sudo"), &[]);
        let job = id_of(&asking);
        let mut requests = [create_job_requests(job), create_global_requests()].concat();
        requests.extend([json!({ "jobs": { "all": true, "limit": 9 } }), json!({ "configure": { "change": {} } })]);
        requests.extend([json!("called_jobs"), json!({ "login": { "environment": {} } }), json!("stop")]);
        let calls: String = requests.iter().map(|request| format_call(request) + "\n").collect();
        let sent = run_with_input(crew.command("sh").args(["-c", &format_sender(crew)]), calls);
        let replies = parse_lines(&sent.stdout);
        assert_eq!(replies.len(), requests.len());
        for reply in replies {
            assert_says(&reply["err"]["refused"]["error"], &["outside every sandbox", "hint:"]);
        }

        let approve_in = |options: &[&str]| run(crew.command("bwrap").args(options).args(["crew", "approve", job]));
        assert_says(&approve_in(&["--ro-bind", "/", "/"]).code(3).stderr, &["outside every sandbox", "MCP tools"]);
        assert_has!(crew.show(job), { "status": "needs_input" });
        // A PID namespace is no sandbox, although the caller's pid differs from the one that the daemon sees.
        approve_in(&["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc"]).success();
        assert_has!(crew.wait(job), { "status": "done", "receipt": { "denied": [] } });
    });
}
