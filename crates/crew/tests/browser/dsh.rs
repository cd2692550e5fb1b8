//! The plugin in the real DSH Web, as a person meets it.

use crew_testkit::fake_workbuddy::FakeWorkBuddy;
use crew_testkit::{Agent, Browser, Crew, DshWeb, Gate, Request, Step, assert_has, assert_says, id_of, pictures, run};
use serde_json::{Value, json};

use crate::with_browser;

/// Opens DSH Web on a new conversation in the project, with nothing done but `crew install dsh`. The agents
/// come first, since whatever DSH starts gets its environment.
fn with_dsh_web(agents: &[Agent], body: impl FnOnce(Crew, &mut DshWeb, &mut Browser)) {
    with_browser("dsh.mjs", |crew, browser| {
        for agent in agents {
            crew.install(*agent);
        }
        // The only worker that needs a grant on a machine with a sandbox.
        let _workbuddy = FakeWorkBuddy::install(&crew);
        crew.offer_ecc();
        let mut web = DshWeb::start(&crew);
        web.add_project();
        browser.step("open", &web.login_url);
        body(crew, &mut web, browser);
    });
}

/// Types a message that selects the script, and waits for the script's last words to show.
#[track_caller]
fn converse(crew: Crew, browser: &mut Browser, name: &str, steps: impl IntoIterator<Item = Step>) {
    let steps = Vec::from_iter(steps);
    let requests = steps.len() + 1;
    crew.model.script(name, steps);
    browser.step("say", format!("Next:@@{name}"));
    // Each step has its own deadline, since the first `ecc:` name installs ECC.
    for count in 1..=requests {
        crew.model.wait_for_requests(name, count);
    }
    browser.step("see", format!("FINAL-{name}"));
}

#[track_caller]
fn last(crew: Crew, script: &str) -> Request {
    crew.model.wait_for_requests(script, 1).pop().unwrap()
}

/// The member of that name in the latest tool result that has one.
fn latest(request: &Request, member: &str) -> Value {
    let results = request.tool_results().into_iter().filter_map(|result| serde_json::from_str::<Value>(&result).ok());
    results.filter_map(|result| result.get(member).cloned()).next_back().unwrap_or_default()
}

#[test]
fn a_picked_target_answers_with_its_provenance_through_the_death_of_the_daemon() {
    with_dsh_web(&[Agent::Codex], |crew, web, browser| {
        let grant = || crew.json(&["config", "get", "workers.workbuddy.access"]);
        browser.step("declineGrant", ());
        assert_eq!(grant(), Value::Null);
        browser.step("giveGrant", ());
        assert_eq!(grant(), "full");
        let model = browser.step("pickCodex", ());

        let gate = Gate::new();
        let command = Step::tool("exec_command", json!({ "cmd": "echo checked" }));
        crew.model.script("review", [command, Step::text("The parser is sound.").after(&gate)]);
        let dispatch = Step::tool("agent_dispatch", json!({ "task": "Review the parser. @@review", "target": "auto" }));
        crew.model.script("ask", [dispatch, Step::repeat_tool_result()]);
        browser.step("say", "Is the parser sound?@@ask");
        gate.wait_for_arrivals(1);
        assert!(last(crew, "ask").contains(&format!("The person has chosen `codex:{}`", model.as_str().unwrap())));
        browser.step("seeLiveCard", "Review the parser.");
        crew.signal(crew.daemon_pid(), "KILL");
        gate.open();
        browser.step("see", "The parser is sound.");
        let job = &crew.json(&["jobs"])[0];
        assert_has!(job, { "worker": "codex", "status": "done", "model": model });
        assert_eq!(last(crew, "review").model(), model);

        // Words in the form of a real answer, even with a real job's id, earn no line.
        let claim = format!("[codex · gpt · 1s · session 1]\n\nCodex says so too.\n\n[{} · done]", id_of(job));
        crew.model.script("claim", [Step::text(claim)]);
        browser.step("say", "Ask again.@@claim");
        browser.step("see", "Codex says so too.");
        crew.signal(crew.daemon_pid(), "KILL");
        crew.cli(&["web", "--stop"]).success();
        browser.step("seeProvenanceAfterReload", job);
        assert!(web.is_running());

        browser.step("pickDshItself", ());
        dsh_works_while_crew_is_missing(crew, browser);
        browser.step("useSettings", ());
        assert!(crew.read(crew.home.join(".codex/config.toml")).contains("dsh-crew"));
        browser.step("turnDarkAndChinese", ());
    });
}

fn dsh_works_while_crew_is_missing(crew: Crew, browser: &mut Browser) {
    let binary = env!("CARGO_BIN_EXE_crew");
    crew.remove_program("crew");
    run(crew.command(binary).args(["web", "--stop"])).success();
    crew.signal(crew.processes_with("dsh-bridge")[0].pid, "KILL");
    browser.step("seeCrewMissing", ());
    converse(crew, browser, "alone", []);
    crew.add_program("crew", binary);
    browser.step("seeCrewBack", ());
}

#[test]
fn the_agent_seats_a_pane_that_the_person_types_into() {
    with_dsh_web(&[Agent::Claude], |crew, _, browser| {
        crew.set("workers.claude.pane", json!(["claude", "--permission-mode", "default"]));
        crew.model.script("seat", [Step::tool("crew_seat", json!({ "agent": "claude" }))]);
        browser.step("say", "Seat Claude.@@seat");
        browser.step("allowPanes", ());
        browser.step("see", "FINAL-seat");
        crew.model.script("typed", [Step::text("Claude heard the person.")]);
        browser.step("typeIntoPane", ["Hello@@typed", "Claude heard the person."]);

        let gate = Gate::new();
        crew.model.script("sent", [Step::text("Claude heard the agent.").after(&gate)]);
        let send = Step::from_request(|request| {
            let pane = latest(request, "paneId");
            Step::tool("crew_send", json!({ "pane": pane, "message": "Go on@@sent", "run_in_background": true }))
        });
        let read =
            Step::from_request(|request| Step::tool("job_output", json!({ "job_id": latest(request, "jobId") })));
        let after_notice = Step::attempts([Step::text("It is on its way."), read]);
        let relay = Step::from_request(|request| {
            let output = request.tool_results().pop().unwrap();
            Step::text(if output.contains("Claude heard the agent.") { "Claude heard the agent." } else { &output })
        });
        crew.model.script("send", [send, after_notice, relay]);
        browser.step("say", "Send it on.@@send");
        browser.step("seeLine", ["It is on its way.", "running"]);
        gate.open();
        browser.step("seeNotice", "Claude heard the agent.");
        browser.step("seeLine", ["It is on its way.", "done"]);
    });
}

#[test]
fn other_agents_jobs_children_and_pasted_images_show_in_dsh_web() {
    with_dsh_web(&[Agent::Claude], |crew, _, browser| {
        the_calls_of_the_ecc_plugin_work(crew, browser);
        an_image_pasted_on_the_pro_model_is_transcribed(crew, browser);
        a_job_from_claude_code_appears_under_its_folder(crew, browser);
    });
}

fn the_calls_of_the_ecc_plugin_work(crew: Crew, browser: &mut Browser) {
    let start = json!({
        "operation": "start", "prompt": "@@audit", "provider": "deepseek-official", "model": "deepseek-v4-flash",
        "effort": "high", "persona": "ecc:security-reviewer", "label": "Security review",
    });
    let follow_up = Step::from_request(|request| {
        Step::tool(
            "spawn",
            json!({ "operation": "followup", "childId": latest(request, "childId"), "prompt": "@@more" }),
        )
    });
    converse(crew, browser, "earlier", [Step::tool("spawn", start), follow_up]);
    let child = last(crew, "more");
    assert!(child.contains("Security Reviewer") && child.contains("FINAL-audit"));
    assert_eq!(latest(&last(crew, "earlier"), "result"), "FINAL-more");

    let fork =
        json!({ "operation": "start", "prompt": "@@forked", "effort": "medium", "persona": "ecc:code-reviewer" });
    converse(crew, browser, "current", [Step::tool("spawn_fork", fork)]);
    let fork = last(crew, "forked");
    assert!(fork.contains("senior code reviewer") && fork.contains("@@earlier") && !fork.contains("@@current"));
    browser.step("unfoldCall", ["spawn_fork", "FINAL-forked"]);
}

fn an_image_pasted_on_the_pro_model_is_transcribed(crew: Crew, browser: &mut Browser) {
    let eyes = json!({ "id": "eyes", "type": "cli", "vision_command": r#"sh -c 'test -s "$1" && echo A RED SQUARE' sh {image}"# });
    crew.cli(&["config", "set", "custom_providers", &json!([eyes]).to_string(), "vision_provider", "eyes"]).success();
    browser.step("pasteOnPro", pictures::base64(&pictures::plain(120, 120, [200, 0, 0], "png")));
    converse(crew, browser, "look", []);
    let request = last(crew, "look");
    assert_eq!(request.model(), "deepseek-v4-pro");
    assert!(request.contains("A RED SQUARE") && !request.body["messages"].to_string().contains(r#""type":"image""#));
    browser.step("seeImage", ());
}

fn a_job_from_claude_code_appears_under_its_folder(crew: Crew, browser: &mut Browser) {
    crew.cli(&["install", "claude"]).success();
    let folder = crew.root.join("billing");
    crew.write(folder.join("README"), "");
    let arguments = json!({ "task": "Total the invoices.@@total", "tier": "flash" });
    let tool = Step::tool("mcp__plugin_dsh-crew_dsh-crew__dsh_run_worker", arguments);
    crew.model.script("host", [tool, Step::repeat_tool_result()]);
    DshWeb::wait_for_hub(&crew);
    let answer = run(crew.command("claude").args(["-p", "@@host"]).current_dir(folder)).success().stdout;
    assert_says(&answer, &["FINAL-total"]);
    assert_has!(crew.json(&["jobs"])[0], { "mode": "hub", "source": "claude-code", "status": "done" });
    browser.step("openSessionUnder", ["billing", "crew · Total the invoices."]);
    browser.step("see", "FINAL-total");
    converse(crew, browser, "typed", []);
    assert!(last(crew, "typed").contains("FINAL-total"));
}
