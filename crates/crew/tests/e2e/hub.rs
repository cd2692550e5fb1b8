//! Hub mode: jobs inside the real DSH Web. It is slow to start, so each test goes through many cases.

use crew_testkit::{Agent, Crew, DshWeb, Gate, Step, assert_has, assert_says, id_of, wait_for, wait_until};
use serde_json::{Value, json};

use crate::dsh::bash;
use crate::with_crew;

fn with_hub(body: impl FnOnce(Crew, &mut DshWeb)) {
    with_crew(|crew| body(crew, &mut DshWeb::start_hub(&crew)));
}

fn session_of(job: &Value) -> &str {
    job["sessionId"].as_str().unwrap()
}

/// What the script's only tool call gave.
fn output_of(crew: Crew, script: &str) -> String {
    crew.model.wait_for_requests(script, 2);
    crew.model.requests_for(script)[1].tool_results().pop().unwrap()
}

fn is_running(crew: Crew, command: &str) -> bool {
    crew.processes().iter().any(|process| process.command == command)
}

#[test]
fn a_job_is_a_session_with_its_preset_persona_skills_forks_and_images() {
    with_hub(|crew, _| {
        let job = runs_on_its_tier_without_a_dsh_of_its_own(crew);
        forks_and_takes_personas(crew, &job);
        waits_for_subagents_and_ends_background_work(crew);
        fails_with_the_same_kinds(crew);
        takes_images_and_skills(crew);
    });
}

fn runs_on_its_tier_without_a_dsh_of_its_own(crew: Crew) -> Value {
    crew.remove_program("dsh");
    crew.remove_env("DEEPSEEK_API_KEY");
    let job = crew.json(&["run", "--tier", "pro", "--effort", "medium", "the code word is walrus @@first"]);
    assert_has!(job, { "status": "done", "mode": "hub", "model": "deepseek-v4-pro", "effort": "high", "note": null });
    let request = &crew.model.requests_for("first")[0];
    assert_has!(request.body, { "model": "deepseek-v4-pro", "output_config": { "effort": "high" } });
    assert!(crew.processes_with("crew keep").is_empty(), "the runner owns no process");
    let tools = request.tool_names();
    let has = |name: &str| tools.contains(&name);
    assert!(has("bash") && has("subagent"), "{tools:?}");
    assert!(!["agent_dispatch", "spawn", "ask_user_question", "schedule_create"].into_iter().any(has), "{tools:?}");
    assert_has!(crew.json(&["workers", "dsh"]), [{
        "available": true,
        "models": [{ "id": "deepseek-flash", "efforts": ["off", "low", "high", "max"] }, { "id": "deepseek-v4-pro" }],
    }]);
    job
}

fn forks_and_takes_personas(crew: Crew, job: &Value) {
    let fork = crew.json(&["run", "--fork", id_of(job), "@@forked"]);
    assert_has!(fork, { "status": "done", "mode": "hub", "receipt": { "fork": { "by": "vendor" } } });
    assert!(fork["sessionId"] != job["sessionId"] && crew.model.requests_for("forked")[0].contains("walrus"));

    crew.write(
        ".claude/agents/poet.md",
        "---\nname: poet\ndescription: Rhymes\ntools: Read, Bash\n---\nAnswer in {{rhyme}}.\n",
    );
    crew.model.script("poem", [Step::tool("write", json!({ "file_path": "poem", "content": "x" }))]);
    assert_has!(crew.json(&["run", "--persona", "poet", "@@poem"]), { "status": "done", "persona": "project:poet" });
    let request = &crew.model.requests_for("poem")[0];
    assert!(request.body["system"].to_string().contains("Answer in {{rhyme}}."));
    assert!(!request.tool_names().iter().any(|tool| *tool == "write" || *tool == "subagent"));
    assert!(!crew.project.join("poem").exists());

    // `minimal` has a shell that stays open, and a system prompt that takes no persona.
    let mut host = crew.mcp(&[]);
    let settings = host.call("dsh_worker_config", &json!({ "preset_flash": "minimal" }));
    assert_has!(settings, { "hub_reachable": true, "mode": "auto", "preset_flash": "minimal" });
    crew.model.script("small", [Step::tool("bash", json!({ "command": "sleep 4100 & echo one > small" }))]);
    let small = host.call("dsh_run_worker", &json!({ "task": "@@small", "tier": "flash", "persona": "poet" }));
    assert_has!(small, { "status": "done", "mode": "hub" });
    let request = &crew.model.requests_for("small")[0];
    assert!(!request.tool_names().contains(&"read") && request.contains("Answer in {{rhyme}}."));
    wait_until("the shell's command to end", || !is_running(crew, "sleep 4100"));
    crew.model.script("smaller", [Step::tool("bash", json!({ "command": "echo two > small; cat small" }))]);
    assert_has!(crew.json(&["continue", id_of(&small), "--access", "read-only", "@@smaller"]), { "status": "done" });
    assert_says(&output_of(crew, "smaller"), &["Read-only file system", "one"]);

    host.call("dsh_worker_config", &json!({ "preset_flash": "minimall" }));
    let unknown = host.call("dsh_run_worker", &json!({ "task": "@@unknown", "tier": "flash" }));
    assert_says(&unknown["error"], &["no preset `minimall`", "standard", "preset_flash"]);
}

fn takes_images_and_skills(crew: Crew) {
    crew.write("shot.png", crew_testkit::pictures::plain(40, 30, [0, 90, 200], "png"));
    let seen = crew.json(&["run", "--image", "shot.png", "@@look"]);
    assert_has!(seen, { "status": "done", "receipt": { "images": [{ "given_as": "native" }] } });
    assert!(crew.model.requests_for("look")[0].contains("base64"));
    let read = crew.json(&["run", "--tier", "pro", "--image", "shot.png", "@@read"]);
    assert_has!(read, { "status": "done", "receipt": { "images": [{ "given_as": "transcription" }] } });

    crew.write(
        "skilled/.claude/skills/knots/SKILL.md",
        "---\nname: knots\ndescription: Ties knots\n---\nUse a bowline.\n",
    );
    crew.model.script("skill", [Step::tool("skill", json!({ "name": "knots" }))]);
    crew.cli(&["run", "--cwd", "skilled", "@@skill"]).success();
    assert_says(&output_of(crew, "skill"), &["Use a bowline."]);
}

fn waits_for_subagents_and_ends_background_work(crew: Crew) {
    let gate = Gate::new();
    let background = json!({ "command": "sleep 4101", "description": "a step", "run_in_background": true });
    let subagent = Step::tool("subagent", json!({ "description": "Help", "prompt": "@@helper" }));
    crew.model.script("parent", [Step::tool("bash", background), subagent, Step::text("Waiting.")]);
    crew.model.script("helper", [Step::text("@@reported").after(&gate)]);
    let job = crew.start(&["@@parent"]);
    wait_until("the parent to rest", || crew.cli(&["logs", &job]).stdout.contains("Waiting."));
    gate.open();
    let job = crew.wait(&job);
    assert_has!(job, { "status": "done", "result": "FINAL-reported", "tokens": { "output": 100 } });
    assert!(!crew.model.requests_for("helper")[0].tool_names().contains(&"agent_dispatch"));
    assert!(!is_running(crew, "sleep 4101"));

    crew.model.script("doomed", [Step::tool("subagent", json!({ "description": "Help", "prompt": "@@stuck" }))]);
    crew.model.script("stuck", [bash("sleep 4102")]);
    let doomed = crew.start(&["@@doomed"]);
    wait_until("the subagent's command", || is_running(crew, "sleep 4102"));
    assert_has!(crew.json(&["cancel", &doomed]), { "status": "cancelled" });
    wait_until("that command to end", || !is_running(crew, "sleep 4102"));
    assert_has!(crew.json(&["continue", &doomed, "@@after"]), { "status": "done", "note": null });
}

fn fails_with_the_same_kinds(crew: Crew) {
    for (kind, status, remedy) in [("auth", 401, "DSH Web"), ("quota", 402, "Top up"), ("model", 400, "another model")]
    {
        crew.model.script(kind, [Step::error(status, "No.")]);
        let job = crew.json(&["run", &format!("@@{kind}")]);
        assert_has!(job, { "status": "failed", "error_kind": kind });
        assert_says(&job["error"], &["No.", remedy]);
    }
    assert_has!(crew.json(&["run", "--to", "dsh:no-such-model", "@@none"]), { "error_kind": "model" });
}

#[test]
fn a_session_is_its_jobs_while_that_runs_and_a_persons_afterwards() {
    with_hub(|crew, web| {
        commands_and_tools_call_as_the_job(crew, web);
        a_person_adds_to_a_turn_or_stops_it(crew, web);
        a_persons_own_turn_is_not_the_jobs(crew, web);
    });
}

fn commands_and_tools_call_as_the_job(crew: Crew, web: &DshWeb) {
    let socket = crew.folder().join(format!("state/hubs/{}", web.pid()));
    let hello = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}"#;
    let probes = [
        "crew --json run --to fake --access read-only as-the-job".to_owned(),
        "env -u DSH_CREW_PASS crew --json run --to fake --access workspace wider".to_owned(),
        "env -u DSH_CREW_PASS -u DSH_SESSION_ID crew --json run --to fake unnamed".to_owned(),
        format!(
            "(printf '\\n%s\\n' '{hello}'; sleep 0.5) | socat - UNIX:{} 2>/dev/null; echo knocked",
            socket.display()
        ),
    ];
    crew.model.script("probe", probes.iter().map(|probe| bash(probe)));
    let job = crew.json(&["run", "--access", "read-only", "@@probe"]);
    let results = crew.model.requests_for("probe").pop().unwrap().tool_results();
    assert_says(&results[0], &["as-the-job", id_of(&job), "done"]);
    assert_says(&results[1], &["access", "read-only"]);
    assert_says(&results[2], &["cannot tell which job"]);
    assert_eq!(results[3].trim(), "knocked");
    assert_eq!(crew.fake_prompts().len(), 1);

    let call = Step::tool("mcp__dsh-crew__dsh_run_worker", json!({ "task": "handed on", "worker": "fake" }));
    crew.model.script("delegates", [call.clone()]);
    let parent = crew.json(&["run", "--can-delegate", "@@delegates"]);
    assert_says(&output_of(crew, "delegates"), &["handed on", r#""status":"done""#]);
    assert_has!(crew.json(&["jobs"])[0], { "worker": "fake", "parent": parent["id"] });
    wait_until("its tool server to end", || crew.processes_with("crew mcp").is_empty());
    crew.model.script("again", [call]);
    crew.cli(&["continue", id_of(&parent), "@@again"]).success();
    assert_says(&output_of(crew, "again"), &[r#""status":"done""#]);

    crew.model.script("hidden", [Step::tool("agent_dispatch", json!({ "task": "as a host", "target": "fake" }))]);
    crew.cli(&["run", "@@hidden"]).success();
    assert_says(&output_of(crew, "hidden"), &["unknown tool"]);
}

/// Starts a job whose model is held at its first step.
fn held(crew: Crew, script: &str, step: Step) -> (Gate, Value) {
    let gate = Gate::new();
    crew.model.script(script, [step.after(&gate)]);
    let job = crew.start(&[&format!("@@{script}")]);
    gate.wait_for_arrivals(1);
    (gate, crew.wait_until(&job, |job| job["sessionId"].is_string()))
}

fn a_person_adds_to_a_turn_or_stops_it(crew: Crew, web: &DshWeb) {
    let (gate, job) = held(crew, "steered", bash("true"));
    let content = json!([{ "type": "text", "text": "turn left @@turned" }]);
    web.call(
        "session/prompt",
        &json!({ "requestId": "a", "sessionId": session_of(&job), "mode": "steer", "content": content }),
    );
    gate.open();
    let job = crew.wait(id_of(&job));
    assert_has!(job, { "status": "done", "result": "FINAL-turned", "note": "A person added to this turn in DSH Web." });
    assert!(crew.events(id_of(&job)).iter().any(|event| event["type"] == "message"));

    crew.set("escalate_on_failure", true);
    let (_gate, job) = held(crew, "stopped", Step::text("Never said."));
    web.call("session/cancel", &json!({ "sessionId": session_of(&job) }));
    assert_has!(crew.wait(id_of(&job)), { "status": "cancelled", "receipt": { "attempts": [{ "status": "cancelled" }] } });
}

fn a_persons_own_turn_is_not_the_jobs(crew: Crew, web: &DshWeb) {
    let ((gate, job), theirs) = (held(crew, "own", Step::text("The job's answer.")), Gate::new());
    crew.model.script("theirs", [bash("echo pass=$DSH_CREW_PASS."), Step::error(400, "Their failure").after(&theirs)]);
    web.prompt(session_of(&job), "@@theirs");
    gate.open();
    let job = crew.wait(id_of(&job));
    assert_has!(job, { "status": "done", "result": "The job's answer.", "step": 1, "toolCalls": 0, "note": null });
    assert_says(&output_of(crew, "theirs"), &["pass=."]);
    assert!(crew.model.requests_for("theirs")[0].tool_names().contains(&"ask_user_question"));

    // The next turn waits for theirs, and can be cancelled meanwhile without touching it.
    let waiting = crew.json(&["continue", "--detach", id_of(&job), "@@never"]);
    assert_has!(crew.json(&["cancel", id_of(&waiting)]), { "status": "cancelled" });
    let next = crew.json(&["continue", "--detach", id_of(&job), "@@next"]);
    theirs.open();
    assert_has!(crew.wait(id_of(&next)), { "status": "done", "result": "FINAL-next", "sessionId": job["sessionId"] });
    assert!(crew.model.requests_for("never").is_empty());
}

#[test]
fn jobs_outlive_the_daemon_and_end_with_their_runner_or_dsh_web() {
    with_hub(|crew, web| {
        let (gate, job) = held(crew, "slow", Step::text("The code word is walrus."));
        let daemon = crew.daemon_pid();
        crew.signal(daemon, "KILL");
        wait_until("the next daemon", || crew.daemon_pid() != daemon);
        gate.open();
        assert_has!(crew.wait(id_of(&job)), { "status": "done", "mode": "hub", "result": "The code word is walrus." });
        assert_eq!(crew.model.requests_for("slow").len(), 1);

        // DSH Web holds the session, so the mode does not move it.
        crew.set("mode", "standalone");
        crew.set("max_access", "full");
        crew.model.script("long", [bash("setsid sleep 4103 & sleep 4104")]);
        let ends_with = |victim: &dyn Fn() -> u32| {
            let next = crew.json(&["continue", "--detach", "--access", "full", id_of(&job), "@@long"]);
            wait_until("the commands", || is_running(crew, "sleep 4103") && is_running(crew, "sleep 4104"));
            crew.signal(victim(), "KILL");
            assert_has!(crew.wait(id_of(&next)), { "status": "interrupted", "mode": "hub", "sessionId": job["sessionId"] });
            wait_until("the commands to end", || crew.processes_with("sleep 410").is_empty());
        };
        ends_with(&|| crew.runners()[0].pid);
        ends_with(&|| crew.processes_with("hub-gate")[0].pid);
        DshWeb::wait_for_hub(&crew);
        ends_with(&|| web.pid());
        web.kill();

        crew.set("mode", "hub");
        let refusal = wait_for("the gate to close", || {
            Some(crew.json(&["workers", "dsh"])).filter(|dsh| dsh[0]["installed"] == false)
        });
        assert_says(&refusal[0]["reason"], &["no DSH Web"]);
        assert_says(&crew.cli(&["run", "@@refused"]).code(3).stderr, &["dsh web", "crew config set mode auto"]);
        assert_has!(crew.mcp(&[]).call("dsh_worker_config", &json!({})), { "hub_reachable": false });

        crew.set("mode", "auto");
        let alone = crew.json(&["continue", id_of(&job), "@@alone"]);
        assert_has!(alone, { "status": "done", "mode": "standalone", "sessionId": job["sessionId"], "note": null });
        assert!(crew.model.requests_for("alone")[0].contains("walrus"));

        // A DSH Web with another home cannot open the session.
        crew.set_env("DSH_HOME", crew.root.join("other-dsh").to_str().unwrap());
        crew.install(Agent::Dsh);
        let other = DshWeb::start_hub(&crew);
        let moved = crew.json(&["continue", id_of(&job), "@@moved"]);
        assert_has!(moved, { "status": "done", "mode": "hub" });
        assert_says(&moved["note"], &["given the transcript"]);
        assert!(crew.model.requests_for("moved")[0].contains("walrus"));

        let (_gate, last) = held(crew, "last", Step::text("Never said."));
        crew.signal(other.pid(), "TERM");
        assert_has!(crew.wait(id_of(&last)), { "status": "interrupted", "error_kind": "crashed" });
    });
}
