//! Who reaches which pane, and what the settings allow.

use crew_testkit::{assert_has, assert_says};

use super::*;
use crate::{script, shell};

#[test]
fn a_host_reaches_only_its_own_panes_and_a_person_all() {
    with_panes(|crew| {
        crew.cli(&["config", "set", "maxPanesPerSession", "1", "limits.panes", "2"]).success();
        let (mut own, mut other) = (crew.mcp(&[]), crew.mcp(&[]));
        let pane = seat_for(&mut own, "agent");
        assert_has!(own.call("crew_seat", &json!({ "agent": "agent" })), { "code": "budget", "limit": 1 });
        let persons = seat(crew, "agent");
        assert_says(&other.call("crew_seat", &json!({ "agent": "agent" }))["error"], &["limits.panes"]);

        assert_has!(other.call("crew_list", &json!({})), { "available": ["agent"], "panes": [] });
        for tool in ["crew_send", "crew_peek", "crew_dismiss"] {
            for name in [&pane, &persons, "agent"] {
                assert_says(&other.call(tool, &json!({ "pane": name }))["error"], &["no such pane"]);
            }
        }
        assert_has!(rows(crew), [{ "id": pane, "cwd": crew.project }, { "id": persons, "sessionId": null }]);

        let job = own.call("crew_send", &json!({ "pane": pane, "message": "await go", "run_in_background": true }));
        assert_has!(other.call("dsh_worker_cancel", &json!({ "job_id": job["jobId"] })), { "code": "access" });
        crew.write("go", "");

        own.call("dsh_worker_config", &json!({ "enabled": false }));
        assert_has!(own.call("crew_send", &json!({ "pane": pane, "message": "true" })), { "code": "disabled" });
        assert_has!(send(crew, &pane[5..], "true"), { "outcome": "done" });
        assert_has!(own.call("crew_dismiss", &json!({ "pane": pane })), { "closed": true });
        seat_for(&mut other, "agent");
    });
}

#[test]
fn a_worker_gets_no_pane_by_asking_or_by_its_sockets() {
    with_panes(|crew| {
        let pane = seat(crew, "agent");
        for command in ["list", "seat agent", "send agent true", "peek agent", "broadcast true", "dismiss agent"] {
            let job = crew.run_fake(&shell(script(), &format!("crew pane {command} 2>&1")), &[]);
            assert_says(&job["result"], &["A worker gets no panes", "exit status: 3"]);
        }

        let send = json!({ "send": {
            "request_id": "1", "input": { "message": "touch reached" }, "until": "2999-01-01T00:00:00Z", "follow": true,
        } });
        crew.write("call", format!("{send}\n"));
        let folder = crew.folder().join("state/panes");
        let knock =
            |socket: &str| format!("socat -t 30 - UNIX:{} < call 2>/dev/null | wc -c", folder.join(socket).display());
        let sockets = [format!("{pane}/socket"), runner_of(crew, &pane).to_string()];
        for socket in &sockets {
            assert!(folder.join(socket).exists());
            let job = crew.run_fake(&shell(script(), &format!("echo heard $({}) bytes", knock(socket))), &[]);
            assert_says(&job["result"], &["heard 0 bytes"]);
        }
        // The pane's own program may only give hooks.
        let inside = super::send(crew, &pane, &format!("echo heard $({}) bytes", knock(&sockets[0])));
        assert_says(&inside["output"], &["heard 0 bytes"]);
        assert!(!crew.read("tasks").contains("touch reached"));
    });
}

#[test]
fn the_settings_hide_the_tools_and_name_what_is_wrong_with_a_member() {
    with_panes(|crew| {
        let mut host = crew.mcp(&[]);
        let pane = seat_for(&mut host, "agent");
        let tools = |host: &mut Mcp| {
            let mut all = host.request("tools/list", &json!({}))["result"]["tools"].as_array().unwrap().clone();
            all.retain(|tool| text(tool, "name").starts_with("crew_") && tool["name"] != "crew_library");
            Value::from(all)
        };
        assert_has!(tools(&mut host), [
            { "name": "crew_list", "annotations": { "readOnlyHint": true } },
            { "name": "crew_seat", "annotations": null },
            { "name": "crew_send", "annotations": null, "inputSchema": { "properties": { "run_in_background": {} } } },
            { "name": "crew_peek", "annotations": { "readOnlyHint": true } },
            { "name": "crew_dismiss", "annotations": null },
        ]);
        crew.set("enableRunInBackground", false);
        assert!(!tools(&mut host).to_string().contains("run_in_background"));
        let background = json!({ "pane": pane, "message": "true", "run_in_background": true });
        assert_has!(host.call("crew_send", &background), { "code": "disabled" });

        crew.set("workers.codex.pane_profile.rules.working", "(");
        crew.set("workers.grok.enabled", false);
        let unavailable = host.call("crew_list", &json!({}))["unavailable"].take();
        assert_has!(unavailable, [{ "agent": "claude" }, { "agent": "codex" }, { "agent": "grok" }]);
        for (place, words) in
            ["not on the PATH", "`workers.codex.pane_profile.rules.working`", "switched off"].into_iter().enumerate()
        {
            assert_says(&unavailable[place]["reason"], &[words]);
        }
        assert_says(&crew.cli(&["pane", "seat", "dsh"]).code(2).stderr, &["`workers.dsh.pane` is not set"]);
        assert_says(&crew.cli(&["config", "set", "cols", "1"]).code(2).stderr, &["2 to 1000 columns"]);

        crew.set("tools", false);
        assert_has!(tools(&mut host), []);
        assert_has!(host.call("crew_peek", &json!({ "pane": pane })), { "code": "disabled" });
        assert_has!(send(crew, &pane, "true"), { "outcome": "done" });
    });
}
