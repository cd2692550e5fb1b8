//! `crew mcp`, driven line by line.

use crew_testkit::{FakeScript, Mcp, assert_has, assert_says, id_of, wait_until};
use serde_json::{Value, json};

use crate::{script, with_crew};

fn on_fake(task: &FakeScript) -> Value {
    json!({ "worker": "fake", "access": "read-only", "task": task.prompt() })
}

#[test]
fn both_handshakes_and_the_tool_list_need_no_daemon() {
    with_crew(|crew| {
        let listed = crew.mcp(&[]).request("tools/list", &json!({}))["result"]["tools"].clone();
        assert!(listed.to_string().len() < 14_000, "hosts pay for the list on every turn");
        assert_has!(listed[0], { "name": "dsh_run_worker", "inputSchema": {
            "type": "object", "required": ["task"], "properties": { "tier": { "type": "string", "enum": ["flash", "pro"] } },
        } });

        let mut modern = Mcp::start(&mut crew.prepare(&["mcp", "--tools", "workers"]));
        let meta = json!({ "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "test-host", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": {},
        } });
        assert_says(&modern.request("server/discover", &meta).to_string(), &["2026-07-28", "dsh-crew"]);
        assert_eq!(modern.request("tools/list", &meta)["result"]["tools"][0], listed[0]);
        modern.hang_up();
        assert!(!crew.folder().join("state").exists());
        assert_says(&crew.cli(&["mcp", "--tools", "wrokers"]).code(2).stderr, &["did you mean `workers`?"]);
    });
}

#[test]
fn a_blocking_call_reports_progress_and_a_cancel_notice_cancels_its_job() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        let call = host.begin_call("dsh_run_worker", &on_fake(&script().tool("grep", "x").say("more").hang()));
        let progress =
            host.next(|message| message["params"]["message"].as_str().is_some_and(|line| line.contains("step 2")));
        assert_has!(progress, { "method": "notifications/progress", "params": { "progressToken": "progress" } });
        let job = host.call("dsh_worker_status", &json!({}))[0]["id"].clone();

        // Giving up a mere wait leaves the job alone.
        let wait = host.begin_call("dsh_worker_result", &json!({ "job_id": job, "wait_seconds": 100 }));
        host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": wait } }));
        assert_has!(host.call("dsh_worker_result", &json!({ "job_id": job, "wait_seconds": 1 })), { "status": "running" });
        host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": call } }));
        assert_has!(crew.wait(job.as_str().unwrap()), { "status": "cancelled", "source": "test-host" });
    });
}

#[test]
fn a_job_outlives_its_call_and_its_host() {
    with_crew(|crew| {
        let task = on_fake(&script().wait_for_file("go").say("late"));
        let mut impatient = crew.mcp(&["--max-wait", "1"]);
        let returned = impatient.call("dsh_run_worker", &task);
        assert_has!(returned, { "status": "running" });
        assert_says(&returned["note"], &["dsh_worker_result"]);

        let (mut killed, mut leaving) = (crew.mcp(&[]), crew.mcp(&[]));
        killed.begin_call("dsh_run_worker", &task);
        leaving.begin_call("dsh_run_worker", &task);
        wait_until("the prompts", || crew.fake_prompts().len() == 3);
        drop(killed);
        leaving.hang_up();
        crew.write("go", "");

        let mut next = crew.mcp(&[]);
        assert_has!(next.call("dsh_worker_status", &json!({})), []);
        let ids: Vec<_> = next
            .call("dsh_worker_status", &json!({ "all": true }))
            .as_array()
            .unwrap()
            .iter()
            .map(|job| job["id"].clone())
            .collect();
        let all = next.call("dsh_worker_result", &json!({ "job_ids": ids, "wait": "all", "wait_seconds": 50 }));
        assert_has!(all, { "jobs": [{ "result": "late" }, { "result": "late" }, { "result": "late" }] });

        let mut follow_up = json!({ "job_id": returned["id"], "text": "mine now" });
        assert_has!(next.call("dsh_worker_continue", &follow_up), { "code": "access" });
        follow_up["adopt"] = true.into();
        assert_has!(next.call("dsh_worker_continue", &follow_up), { "result": "mine now", "continued_from": returned["id"] });
    });
}

#[test]
fn one_wait_covers_many_jobs_and_returns_at_the_first_end_or_question() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        let [hung, quick, asks] =
            [script().hang(), script().wait_for_file("one"), script().wait_for_file("two").ask_permission("x")]
                .map(|task| host.call("dsh_spawn_worker", &on_fake(&task))["id"].clone());
        let first = host.begin_call("dsh_worker_result", &json!({ "job_ids": [hung, quick], "wait_seconds": 50 }));
        crew.write("one", "");
        assert_has!(host.result(first), { "jobs": [{ "status": "running" }, { "status": "done" }] });
        let second = host
            .begin_call("dsh_worker_result", &json!({ "job_ids": [hung, asks], "wait": "all", "wait_seconds": 50 }));
        crew.write("two", "");
        assert_has!(host.result(second), { "jobs": [{ "status": "running" }, { "status": "needs_input" }] });
        assert_has!(host.call("dsh_worker_cancel", &json!({ "job_id": asks })), { "status": "cancelled", "question": null });
    });
}

#[test]
fn a_lease_cancels_a_job_that_nobody_asks_after() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        let mut task = on_fake(&script().hang());
        task["lease_seconds"] = 2.into();
        let held = host.begin_call("dsh_run_worker", &task);
        let held_job = host.next(|message| message["method"] == "notifications/progress")["params"]["message"]
            .as_str()
            .unwrap()[..12]
            .to_owned();
        let forgotten = host.call("dsh_spawn_worker", &task);
        wait_until("the lease to run out", || crew.json(&["daemon", "status"])["running_jobs"] == 1);
        assert_has!(crew.show(id_of(&forgotten)), { "status": "cancelled", "stopReason": "lease_expired" });
        crew.cli(&["cancel", &held_job]).success();
        assert_has!(host.result(held), { "stopReason": "cancelled" });
    });
}

#[test]
fn a_session_changes_its_own_settings_and_loosens_nothing() {
    with_crew(|crew| {
        crew.set("tier_policy", "flash-only");
        let (mut host, mut other) = (crew.mcp(&[]), crew.mcp(&[]));
        let task = on_fake(&script().say("ran"));
        let off = host.call("dsh_worker_config", &json!({ "enabled": false, "origin_depth_limit": 2 }));
        assert_has!(off, { "enabled": false, "tier_policy": "flash-only", "origin": { "depth": 0, "depth_limit": 2 } });
        crew.restart();
        assert_has!(host.call("dsh_run_worker", &task), { "code": "disabled" });
        assert_has!(other.call("dsh_run_worker", &task), { "result": "ran" });

        for looser in
            [json!({ "tier_policy": "auto" }), json!({ "origin_depth_limit": 9 }), json!({ "flash_model": "pro" })]
        {
            assert_has!(host.call("dsh_worker_config", &looser), { "code": "access" });
        }
        assert_has!(host.call("dsh_worker_config", &json!({ "max_access": "full" })), { "code": "invalid" });
        assert_has!(host.call("dsh_worker_config", &json!({ "reset": true })), { "enabled": true, "origin_depth_limit": 3 });
        assert_has!(host.call("dsh_run_worker", &task), { "result": "ran" });
    });
}

#[test]
fn a_tool_reaches_no_further_than_its_host_and_says_what_is_wrong() {
    with_crew(|crew| {
        let elsewhere = crew.write(crew.root.join("elsewhere/keep"), "").with_file_name("");
        std::os::unix::fs::symlink(&elsewhere, crew.project.join("link")).unwrap();
        let mut host = crew.mcp(&[]);
        for (arguments, code, words) in [
            (json!({ "cwd": "link" }), "access", "allowed_roots"),
            (json!({ "access": "full" }), "access", "max_access"),
            (json!({ "teir": "pro" }), "invalid", "did you mean `tier`?"),
            (json!({ "timeout_seconds": "soon" }), "invalid", "timeout_seconds"),
            (json!({ "task": "x".repeat(2 << 20) }), "invalid", "1 MB"),
        ] {
            let mut call = json!({ "worker": "fake", "task": "hi" });
            call.as_object_mut().unwrap().extend(arguments.as_object().unwrap().clone());
            let refusal = host.call("dsh_run_worker", &call);
            assert_has!(refusal, { "code": code });
            assert_says(&refusal["error"], &["Refused", words]);
        }
        assert_says(&host.call("dsh_worker_result", &json!({ "job_id": "job-invented" }))["error"], &["no such job"]);
        crew.set("allowed_roots", json!([elsewhere]));
        assert_has!(host.call("dsh_run_worker", &json!({ "worker": "fake", "task": "hi", "cwd": "link" })), { "status": "done" });

        // An editor starts its servers anywhere, with nothing, and names the project as a root.
        let mut editor = Mcp::start(
            crew.prepare(&["mcp"]).current_dir("/").env_clear().env("HOME", &crew.home).env("PATH", &crew.bin),
        );
        editor.initialize("editor", &json!({ "roots": {} }));
        let call = editor.begin_call("dsh_run_worker", &json!({ "worker": "fake", "task": "hi" }));
        let asked = editor.next(|message| message["method"] == "roots/list");
        editor.send(json!({ "id": asked["id"], "result": { "roots": [{ "uri": format!("file://{}", crew.project.display()) }] } }));
        assert_has!(editor.result(call), { "status": "done", "cwd": crew.project });
    });
}

#[test]
fn long_results_fit_and_can_be_read_whole() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        let long = format!("head {} tail", "\"引号\"\n".repeat(8000));
        let ids: Vec<_> = (0..30)
            .map(|_| {
                host.call("dsh_spawn_worker", &json!({ "worker": "fake", "access": "read-only", "task": long }))["id"]
                    .clone()
            })
            .collect();
        let many = host.call("dsh_worker_result", &json!({ "job_ids": ids, "wait": "all", "wait_seconds": 50 }));
        let one = host.call("dsh_worker_result", &json!({ "job_id": ids[0] }));
        let status = host.call("dsh_worker_status", &json!({}));
        assert!([&many, &one, &status].iter().all(|result| result.to_string().len() < 16_000));
        assert_says(&many["jobs"][29]["result"], &["head", "bytes left out", "tail"]);
        assert_says(&one["note"], &["offset"]);

        let (mut whole, mut offset) = ("h".to_owned(), json!(1));
        while !offset.is_null() {
            let page = host.call("dsh_worker_result", &json!({ "job_id": ids[0], "offset": offset }));
            whole += page["result"].as_str().unwrap();
            offset = page["next_offset"].clone();
        }
        assert_eq!(whole, long);
    });
}

#[test]
fn the_log_and_the_mailbox_follow_a_running_job() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        let task = script().say("I will ").say("look.").tool("grep", "a match").wait_for_file("go").say("Done.");
        let job = host.call("dsh_spawn_worker", &on_fake(&task))["id"].clone();
        let mail = host.call("dsh_worker_messages", &json!({ "job_id": job, "wait_seconds": 30 }));
        assert_has!(mail, { "messages": [{ "text": "I will look." }], "closed": false });
        crew.write("go", "");
        crew.wait(job.as_str().unwrap());
        let rest = host.call("dsh_worker_messages", &json!({ "job_id": job, "after": mail["next_cursor"] }));
        assert_has!(rest, { "messages": [{ "text": "Done." }], "closed": true });
        assert_has!(host.call("dsh_worker_log", &json!({ "job_id": job, "tail": 4 })), { "events": [
            { "type": "tool_result", "output": "a match" }, { "type": "step" }, { "type": "text" }, { "type": "ended", "status": "done" },
        ] });
    });
}

#[test]
fn a_probe_proves_a_tool_call_on_the_real_dsh() {
    crate::dsh::with_dsh(|crew| {
        let mut host = crew.mcp(&[]);
        assert_has!(host.call("dsh_worker_probe", &json!({})), { "status": "ok", "tool_call_verified": false });
        // The probe's task is fixed, so the script is named in the instructions that DSH adds to it.
        crew.write(crew.home.join(".dsh/AGENTS.md"), "@@probe");
        crew.model.script("probe", [crate::dsh::bash("cat probe.txt"), crew_testkit::Step::repeat_tool_result()]);
        assert_has!(host.call("dsh_worker_probe", &json!({ "tier": "pro" })), { "tool_call_verified": true, "model": "deepseek-v4-pro" });
    });
}

#[test]
fn a_request_that_cannot_be_read_is_mended_or_refused_with_its_cause() {
    with_crew(|crew| {
        let mut host = crew.mcp(&[]);
        // With the id last, as the TypeScript SDK writes it.
        let mut send = |id: u64, task: &[u8]| {
            let opening =
                br#"{"method":"tools/call","params":{"name":"dsh_run_worker","arguments":{"worker":"fake","task":"#;
            host.send_line(&[opening, task, format!(r#"}}}},"jsonrpc":"2.0","id":{id}}}"#).as_bytes()].concat());
            host.response(id).to_string()
        };
        assert_says(&send(101, br#""cut \ud83d here""#), &["done", "cut \u{fffd} here"]);
        assert_says(&send(102, b"\"cut \xe4\xb8 there\""), &["done", "cut \u{fffd} there"]);
        let long = json!("x\"}{\\".repeat(3 << 20)).to_string();
        assert_says(&send(103, long.as_bytes()), &["limit of 16 MB", "in a file"]);
        assert_says(
            &send(104, ["[".repeat(200), "]".repeat(200)].concat().as_bytes()),
            &["cannot be read", "recursion"],
        );
        assert_says(&send(105, br#""still here""#), &["done", "still here"]);
        assert_eq!(crew.fake_prompts().len(), 3);
    });
}
