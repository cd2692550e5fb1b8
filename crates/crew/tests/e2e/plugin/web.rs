//! What only DSH Web has: a target for each conversation, presets, pasted images and a stop button.

use crew_testkit::fake_workbuddy::FakeWorkBuddy;
use crew_testkit::{Crew, DshWeb, Gate, Request, Step, assert_has, assert_says, id_of, pictures, wait_for, wait_until};
use serde_json::{Value, json};

use super::{bridge, last, parsed, read_job, results, seams, using};
use crate::{script, with_crew};

const REMINDER: &str = "The person has chosen `fake:large` for the message above only";
const RETRACTION: &str = "No target is chosen now";

/// Sends a message, and gives the request that follows its script's last call.
fn say(crew: Crew, web: &DshWeb, session: &str, name: &str, steps: Vec<Step>) -> Request {
    let count = steps.len() + 1;
    crew.model.script(name, steps);
    web.prompt(session, &format!("@@{name}"));
    crew.model.wait_for_requests(name, count).pop().unwrap()
}

fn reminders(request: &Request) -> usize {
    request.user_texts().iter().filter(|text| text.contains(REMINDER)).count()
}

fn retractions(request: &Request) -> usize {
    request.user_texts().concat().matches(RETRACTION).count()
}

fn choose(crew: Crew, session: &str, target: &str, grant: bool) -> Value {
    bridge(crew, "set_target", &json!({ "sessionId": session, "target": target, "grant": grant }))
}

#[test]
fn targets_presets_and_images_work_in_dsh_web() {
    with_crew(|crew| {
        let web = DshWeb::start(&crew);
        a_target_holds_for_its_conversation(crew, &web);
        the_minimal_preset_keeps_a_persona_and_has_no_jobs(crew, &web);
        a_text_only_model_gets_a_transcription_or_a_failure(crew, &web);
        a_native_childs_follow_up_is_a_job_of_dshs(crew, &web);
        the_hubs_state_follows_its_gate(crew);
        let seams = seams(crew, "web");
        assert!(seams.as_object().unwrap().values().all(|seam| seam["state"] == "up"), "{seams}");
    });
}

fn a_target_holds_for_its_conversation(crew: Crew, web: &DshWeb) {
    let (session, other) = (web.create_session(), web.create_session());
    assert_says(&choose(crew, &session, "fak", false)["error"]["error"], &["did you mean `fake`?"]);
    assert_has!(choose(crew, &session, "fake:large", false), { "ok": { "target": "fake:large" } });
    assert_eq!(reminders(&say(crew, web, &session, "hello", vec![])), 1);
    let auto = |task: &str| Step::tool("agent_dispatch", json!({ "task": task, "target": "auto" }));
    assert_eq!(reminders(&say(crew, web, &session, "sent", vec![auto("hi")])), 2);
    assert_says(&results(crew, "sent")[0], &["[fake:large · large · "]);
    let elsewhere = say(crew, web, &other, "other", vec![]);
    assert_eq!((reminders(&elsewhere), retractions(&elsewhere)), (0, 0));

    crew.model.script("stopped", [auto(&script().hang().prompt())]);
    web.prompt(&session, "@@stopped");
    let jobs = |session: &str| bridge(crew, "jobs", &json!({ "sessionId": session }))["ok"].take();
    let running = wait_for("the second job", || jobs(&session).get(1).cloned());
    web.call("session/cancel", &json!({ "sessionId": session }));
    assert_has!(crew.wait(id_of(&running["job"])), { "status": "cancelled" });

    crew.restart();
    assert_has!(jobs(&session), [{ "turn": 2, "job": { "status": "done", "worker": "fake" } }, { "turn": 3 }]);
    assert!(last(crew, "sent").contains(jobs(&session)[0]["callId"].as_str().unwrap()));
    assert_eq!(jobs(&other), json!([]));
    assert_has!(bridge(crew, "target", &json!({ "sessionId": session })), { "ok": { "target": "fake:large" } });

    // Forks inherit the reminders, and not the target.
    let fork = Step::tool("spawn_fork", json!({ "operation": "start", "prompt": "@@child" }));
    assert_eq!(retractions(&say(crew, web, &session, "parent", vec![fork])), 0);
    let copy = web.call("session/fork", &json!({ "sessionId": session }));
    for fork in [last(crew, "child"), say(crew, web, copy["sessionId"].as_str().unwrap(), "copy", vec![])] {
        assert!(reminders(&fork) > 0);
        assert_eq!(retractions(&fork), 1);
    }

    assert_has!(choose(crew, &session, "", false), { "ok": { "target": "" } });
    for name in ["cleared", "still_cleared"] {
        let request = say(crew, web, &session, name, vec![]);
        assert_eq!((reminders(&request), retractions(&request)), (4, 1), "{name}");
    }
}

fn a_native_childs_follow_up_is_a_job_of_dshs(crew: Crew, web: &DshWeb) {
    let follow_up = |prompt: Option<&'static str>| {
        using(
            "childId",
            "spawn",
            move |id| json!({ "operation": "followup", "childId": id, "prompt": prompt, "run_in_background": prompt.is_some() }),
        )
    };
    let (slow, never) = (Gate::new(), Gate::new());
    crew.model.script("slow", [Step::text("SLOW-ANSWER").after(&slow)]);
    crew.model.script("never", [Step::text("unheard").after(&never)]);
    let steps = [
        Step::tool("spawn", json!({ "operation": "start", "prompt": "@@quick" })),
        follow_up(Some("@@slow")),
        follow_up(None),
        read_job(),
        follow_up(Some("@@never")),
        using("jobId", "job_kill", |id| json!({ "job_id": id })),
        follow_up(None),
    ];
    crew.model.script("family", steps);
    web.prompt(&web.create_session(), "@@family");
    crew.model.wait_for_requests("family", 3);
    slow.open();
    crew.model.wait_for_requests("family", 8);
    let [_, _, waited, read, _, _, killed] = &results(crew, "family")[..] else { panic!() };
    assert_has!(parsed(waited), { "status": "done", "result": "SLOW-ANSWER" });
    assert_says(read, &["SLOW-ANSWER", "completed"]);
    assert_has!(parsed(killed), { "status": "cancelled" });
    never.open();
}

fn the_hubs_state_follows_its_gate(crew: Crew) {
    crew.remove_program("crew");
    crew.signal(crew.processes_with("hub-gate")[0].pid, "KILL");
    wait_until("the closed gate's report", || seams(crew, "web")["hub"]["state"] == "failed");
    crew.add_program("crew", env!("CARGO_BIN_EXE_crew"));
    wait_until("the open gate's report", || seams(crew, "web")["hub"]["state"] == "up");
}

fn the_minimal_preset_keeps_a_persona_and_has_no_jobs(crew: Crew, web: &DshWeb) {
    const ROLE: &str = "You are PLOVER, and {{this}} is no template.";
    crew.write(".claude/agents/plover.md", format!("---\ndescription: Reads\ntools: Read\n---\n{ROLE}\n"));
    for preset in ["minimal", "standard", "ptc", "cordis"] {
        let created = web.call("session/create", &json!({ "workspaceId": web.add_project(), "agentPreset": preset }));
        let spawn = json!({ "operation": "start", "prompt": format!("@@{preset}_child"), "persona": "plover" });
        let mut steps = vec![if preset == "ptc" {
            Step::tool(
                "run_code",
                json!({ "code": format!("return await tools.spawn({spawn})"), "description": "Spawn" }),
            )
        } else {
            Step::tool("spawn", spawn)
        }];
        if preset == "minimal" {
            steps.push(Step::tool(
                "agent_dispatch",
                json!({ "task": "hi", "target": "fake", "run_in_background": true }),
            ));
        }
        say(crew, web, created["sessionId"].as_str().unwrap(), preset, steps);
        assert_says(&results(crew, preset)[0], &[&format!("FINAL-{preset}_child")]);
        let child = last(crew, &format!("{preset}_child"));
        assert!(child.contains(ROLE) && !child.tool_names().contains(&"bash"), "{preset}: {:?}", child.tool_names());
    }
    assert_says(
        &parsed(&results(crew, "minimal")[1])["note"],
        &["background jobs cannot be used", "dsh_worker_result"],
    );
}

fn a_text_only_model_gets_a_transcription_or_a_failure(crew: Crew, web: &DshWeb) {
    crew.add_script("eyes", r#"test -s "$1" && echo A RED SQUARE"#);
    let eyes = json!({ "id": "eyes", "type": "cli", "vision_command": "eyes {image}" });
    crew.cli(&["config", "set", "custom_providers", &json!([eyes]).to_string(), "vision_provider", "eyes"]).success();
    let session = web.create_session();
    let paste = |model: &str, name: &str, colour: u8| {
        web.call(
            "session/selectModel",
            &json!({ "sessionId": session, "provider": "deepseek-official", "model": model }),
        );
        let data = pictures::base64(&pictures::plain(40, 40, [colour, 0, 0], "png"));
        let content = json!([{ "type": "text", "text": format!("@@{name}") }, { "type": "image", "mediaType": "image/png", "data": data }]);
        web.call(
            "session/prompt",
            &json!({ "requestId": name, "sessionId": session, "mode": "queue", "content": content }),
        );
        crew.model.wait_for_requests(name, 1).pop().unwrap()
    };
    assert!(!paste("deepseek-flash", "seen", 250).contains("A RED SQUARE"));
    let read = paste("deepseek-v4-pro", "read", 200);
    assert!(read.model() == "deepseek-v4-pro" && read.contains("A RED SQUARE") && !read.contains("base64"));
    crew.set("vision_provider", "off");
    assert_says(
        &paste("deepseek-v4-pro", "unread", 150).user_texts().concat(),
        &["could not be read", "vision_provider"],
    );
}

#[test]
fn a_target_that_cannot_be_confined_takes_a_grant_once() {
    with_crew(|crew| {
        let app = FakeWorkBuddy::install(&crew);
        crew.set("workers.workbuddy.enabled", false);
        assert_says(&choose(crew, "one", "workbuddy", true)["error"]["error"], &["switched off"]);
        crew.set("workers.workbuddy.enabled", true);
        let asked = choose(crew, "one", "workbuddy", false);
        assert_has!(asked, { "ok": { "target": "", "needsGrant": { "worker": "workbuddy", "label": "WorkBuddy" } } });
        assert!(asked["ok"]["needsGrant"]["reason"].as_str().is_some_and(|reason| !reason.is_empty()));
        assert_eq!(choose(crew, "one", "workbuddy", true)["ok"], json!({ "target": "workbuddy" }));
        assert_eq!(choose(crew, "two", "workbuddy", false)["ok"], json!({ "target": "workbuddy" }));

        // The grant serves a session that may write, and no other.
        let dispatch = |mode: &str| {
            let caller = json!({ "sessionId": "one", "folder": crew.project, "mode": mode });
            let call =
                json!({ "caller": caller, "config": {}, "name": "agent_dispatch", "arguments": { "task": "hello" } });
            bridge(crew, "tool", &call)["ok"]["job"]["ids"]["crewJobId"].as_str().unwrap().to_owned()
        };
        assert_has!(crew.wait(&dispatch("read-only")), { "status": "failed" });
        let job_id = dispatch("workspace-write");
        app.finish(&app.start(), Ok("hi"));
        assert_has!(crew.wait(&job_id), { "status": "done" });
    });
}
