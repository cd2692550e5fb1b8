//! Tasks in the foreground, in the background and to many panes.

use crew_testkit::{assert_has, assert_says, run};

use super::*;

#[test]
fn a_pane_starts_in_its_callers_folder_and_environment_and_its_program_is_a_host() {
    with_panes(|crew| {
        crew.write("sub/keep", "");
        crew.write(crew.folder().join(".env"), "FROM_FILE=file");
        crew.cli(&["config", "set", "workers.agent.env.OWN", "own", "cols", "200"]).success();
        crew.cli(&["jobs"]).success();
        let variables = [("MINE", "mine"), ("CLAUDECODE", "1"), ("TERM", "dumb")];
        let seated = run(crew.prepare(&["pane", "seat", "--json", "AGENT", "--cwd", "sub"]).envs(variables)).json();
        assert_has!(seated, { "label": "agent", "cwd": crew.project.join("sub"), "state": "idle", "signal": "osc7501" });

        let shown = crew.cli(&["pane", "send", "agent", "echo $MINE $FROM_FILE $OWN ${CLAUDECODE-none} $TERM $PWD"]);
        assert_says(&shown.success().stdout, &["mine file own none xterm-256color /srv/project/sub"]);
        assert_says(&send(crew, "agent", "crew run --to fake hello-from-a-job")["output"], &["Done"]);
        assert_has!(crew.json(&["jobs"]), [{ "status": "done", "origin_depth": 1, "parent": null }]);
        assert_has!(rows(crew), [{ "id": seated["paneId"], "agentId": "agent", "status": "running", "cols": 200 }]);
    });
}

#[test]
fn a_call_returns_before_the_hosts_limit_and_a_cancel_notice_interrupts_the_turn() {
    with_panes(|crew| {
        let mut impatient = crew.mcp(&["--max-wait", "1"]);
        let pane = seat_for(&mut impatient, "agent");
        until(crew, &pane, |look| look["state"] == "idle");
        let returned = impatient.call("crew_send", &json!({ "pane": pane, "message": "await go; echo $((6 * 7))" }));
        assert_has!(returned, { "kind": "foreground", "outcome": "timeout", "settled": false, "state": "working" });
        assert_says(&returned["note"], &["Still working"]);
        crew.write("go", "");
        until(crew, &pane, |look| look["state"] == "idle");
        let rest = impatient.call("crew_send", &json!({ "pane": pane }));
        assert_has!(rest, { "outcome": "done", "exact": false, "output": "await go; echo $((6 * 7))\n42" });

        let mut host = crew.mcp(&[]);
        let pane = seat_for(&mut host, "agent");
        let call = host.begin_call("crew_send", &json!({ "pane": pane, "message": "echo $((6 * 8)); sleep 600" }));
        until_shown(crew, &pane, "48");
        host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": call } }));
        until(crew, &pane, |look| look["state"] == "idle");

        for (arguments, words) in [
            (json!({ "pane": pane, "keys": ["Dwon"] }), "unknown key `Dwon`"),
            (json!({ "pane": pane, "keys": ["y"], "message": "yes" }), "not both"),
            (json!({ "pane": pane, "message": "x".repeat((1 << 20) + 1) }), "limit of 1 MB"),
            (json!({ "pane": "", "message": "true" }), "no such pane"),
        ] {
            let refusal = host.call("crew_send", &arguments);
            assert_has!(refusal, { "code": "invalid" });
            assert_says(&refusal["error"], &[words]);
        }
    });
}

#[test]
fn background_jobs_queue_and_a_cancel_stops_only_its_own_turn() {
    with_panes(|crew| {
        let pane = seat(crew, "agent");
        let [first, withdrawn, last] = ["await go; echo $((6 * 7))", "echo never", "echo $((6 * 8)); sleep 600"]
            .map(|task| spawn(crew, &pane, task));
        assert_has!(crew.json(&["cancel", &withdrawn]), { "status": "cancelled" });
        assert_has!(crew.show(&first), { "status": "running", "liveness": "active", "pane": pane, "worker": "agent" });
        crew.write("go", "");
        assert_says(&crew.cli(&["wait", &first]).success().stdout, &["42"]);
        assert_has!(crew.show(&first), { "stopReason": "end_turn:osc7501", "receipt": { "access": "full", "changes": null } });

        until_shown(crew, &pane, "48");
        assert_has!(crew.json(&["cancel", &last]), { "status": "cancelled" });
        until(crew, &pane, |look| look["state"] == "idle");
        assert!(!crew.read("tasks").contains("never"));

        let late = text(&crew.json(&["pane", "send", "--detach", "--timeout", "5", &pane, "sleep 600"]), "jobId");
        assert_has!(crew.wait(&late), { "status": "timeout" });
        assert_has!(rows(crew), [{ "state": "working" }]);
        let dismissed = spawn(crew, &pane, "true");
        crew.cli(&["pane", "dismiss", &pane]).success();
        assert_has!(crew.show(&dismissed), { "status": "cancelled" });
    });
}

#[test]
fn a_dialog_holds_its_job_and_is_left_out_of_a_broadcast() {
    with_panes(|crew| {
        let (asking, free) = (seat(crew, "agent"), seat(crew, "agent"));
        let job = spawn(crew, &asking, "ask");
        assert_says(&crew.cli(&["wait", &job]).code(4).stderr, &["Enter would choose: No", "crew pane attach"]);
        // Hosts approve these in advance, so they must not reach the pane.
        for command in [&["message", &job, "y"][..], &["approve", &job], &["continue", &job, "y"]] {
            assert_says(&crew.cli(command).code(2).stderr, &["crew pane send"]);
        }
        assert_says(
            &crew.cli(&["pane", "send", &asking, "a task"]).code(3).stderr,
            &["Enter would choose: No", "Go on?"],
        );

        assert_says(&crew.cli(&["pane", "broadcast", "y"]).code(2).stderr, &["could answer a dialog"]);
        let delivery = crew.cli(&["pane", "broadcast", "--json", "echo $((6 * 7))"]).code(3).json();
        assert_has!(delivery, { "sent": [free], "refused": [{ "pane": asking, "state": "blocked" }] });
        until_shown(crew, &free, "42");
        assert_has!(crew.json(&["pane", "broadcast", "--to", &free, "true"]), { "sent": [free], "refused": [] });

        send(crew, &asking, "y");
        assert_says(&crew.wait_until(&job, |job| job["status"] == "done")["result"], &["chose y"]);
    });
}

#[test]
fn a_hook_from_the_settings_gives_an_exact_answer_that_is_cut_for_a_host_and_whole_for_a_person() {
    with_panes(|crew| {
        let profile = json!({ "env": { "HOOK": "{hook_command}" }, "rules": { "hooks": [{ "answer": "said" }] } });
        crew.set("workers.base.pane_profile", profile);
        crew.set("workers.agent.pane_profile", "base");
        let answer = "a long \"answer\"\n".repeat(4000);
        crew.write("payload", json!({ "said": answer }).to_string());
        let mut host = crew.mcp(&[]);
        let pane = seat_for(&mut host, "agent");

        let task = r#"eval "$(eval echo "$HOOK")" < payload"#;
        let reply = host.call("crew_send", &json!({ "pane": pane, "message": task }));
        assert_has!(reply, { "exact": true });
        assert!(reply.to_string().len() < 16_000);
        assert_says(&reply["note"], &[&format!("`crew pane send {pane}` prints it whole")]);
        assert_eq!(crew.cli(&["pane", "send", &pane]).success().stdout, answer);

        let lost = crew.cli(&["pane", "hook", "/no/such/socket", "{}"]).success();
        assert_eq!(lost.stdout + &lost.stderr, "");
    });
}
