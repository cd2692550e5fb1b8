//! The dashboard, as a person uses it.

use crew_testkit::{Agent, Crew, FakeScript, Gate, Step, assert_has, assert_says, id_of, wait_until};
use serde_json::{Value, json};

use crate::with_browser;

const STEPS: &str = "dashboard.mjs";

pub(crate) fn login_link(crew: Crew) -> Value {
    crew.json(&["web", "--no-open"])["url"].take()
}

fn latest_job(crew: Crew) -> Value {
    crew.show(id_of(&crew.json(&["jobs"])[0]))
}

#[test]
fn a_job_goes_from_the_form_to_an_applied_diff_and_a_race_to_its_winner() {
    with_browser(STEPS, |crew, browser| {
        crew.install(Agent::Dsh);
        crew.write("greeting.txt", "hello\n");
        crew.commit_all();
        let gate = Gate::new();
        let edit = Step::tool("bash", json!({ "command": "echo goodbye > greeting.txt", "description": "Edit" }));
        crew.model.script("edit", [edit, Step::text("It says **goodbye** now.").after(&gate)]);

        browser.step("logIn", login_link(crew));
        browser.step("startJob", json!({ "task": "Part politely @@edit", "verify": "grep -n goodbye greeting.txt" }));
        gate.open();
        browser.step("review", ());
        assert_eq!(crew.read("greeting.txt"), "hello\n");
        browser.step("apply", ());
        assert_eq!(crew.read("greeting.txt"), "goodbye\n");
        let first = latest_job(crew);
        assert_has!(first, { "worker": "dsh", "tier": "pro", "worktree_settled": "applied" });

        browser.step("continueJob", json!({ "task": "Once more @@again", "answer": "FINAL-again" }));
        assert_has!(latest_job(crew), { "continued_from": first["id"], "turn": 2 });

        browser.step("race", FakeScript::new().write_file("raced.txt", "won\n").say("Written.").prompt());
        assert_eq!(crew.read("raced.txt"), "won\n");
    });
}

#[test]
fn a_person_steps_in_and_the_page_catches_up_after_the_daemon_is_killed() {
    with_browser(STEPS, |crew, browser| {
        browser.step("logIn", login_link(crew));
        let asking = FakeScript::new().ask_permission("rm -rf build").ask_permission("git push").say(" at last");
        let job = crew.start_fake(&asking, &["--access", "read-only"]);
        browser.step("approveThenDeny", &job);
        let ended = crew.wait(&job);
        assert_has!(ended, { "status": "done", "result": "reject at last" });
        assert_says(&ended["receipt"]["denied"][0], &["git push"]);
        assert_says(&crew.cli(&["logs", &job]).stdout, &["Result allow\n"]);

        let counting = FakeScript::new().say("Ready\n").wait_for_file("go").emit(300, 200);
        let job = crew.start_fake(&counting.wait_for_file("killed").emit(400, 0).hang(), &[]);
        browser.step("watch", json!({ "job": job, "text": "Ready" }));
        crew.write("go", "");
        browser.step("seeInTranscript", "20");
        crew.signal(crew.daemon_pid(), "KILL");
        crew.write("killed", "");
        let numbers: Vec<_> = (0..300).chain(0..400).collect();
        assert_eq!(browser.step("readNumbersUpTo", 399), json!(numbers));

        browser.step("messageThenCancel", "Keep it short");
        assert_has!(crew.show(&job), { "status": "cancelled" });

        let orphan = crew.start_fake(&FakeScript::new().say("Working").hang(), &[]);
        browser.step("watch", json!({ "job": orphan, "text": "Working" }));
        for runner in crew.runners() {
            crew.signal(runner.pid, "KILL");
        }
        browser.step("continueOrphan", &orphan);
        assert_has!(latest_job(crew), { "continued_from": orphan });

        browser.step("filter", json!({ "text": job, "found": job }));
    });
}

#[test]
fn claude_code_is_typed_into_and_two_panes_get_one_broadcast() {
    with_browser(STEPS, |crew, browser| {
        crew.install(Agent::Claude);
        crew.set("workers.claude.pane", json!(["claude", "--permission-mode", "default"]));
        crew.set("workers.shell.pane", json!(["bash", "--norc"]));
        crew.model.script("typed", [Step::text("你好, ANSWER-typed")]);

        browser.step("logIn", login_link(crew));
        browser.step("seat", ());
        browser.step("typeIntoClaude", json!({ "text": "Say hello @@typed", "answer": "你好, ANSWER-typed" }));
        assert!(crew.model.requests_for("typed")[0].contains("Say hello @@typed"));

        browser.step("broadcast", json!({ "message": "touch told # @@both", "answer": "FINAL-both" }));
        wait_until("the shell to get the broadcast", || crew.project.join("told").exists());

        browser.step("reloadRepaints", ());
        let sizes = || crew.json(&["pane", "list"])["panes"][1]["cols"].take();
        let before = sizes();
        browser.step("interruptAndResize", ());
        wait_until("the pane to follow the window", || sizes() != before);

        // More than the server takes in one message, with a character of two halves at every place to cut it.
        let pasted = format!("a{}", "😀".repeat(300_000));
        let reader =
            format!("stty raw -echo; echo read''ing; head -c {} > pasted; stty sane; echo fin''ished", pasted.len());
        browser.step("paste", json!({ "reader": reader, "text": pasted }));
        assert_eq!(crew.read("pasted"), pasted);

        browser.step("dismiss", "shell");
        assert_has!(crew.json(&["pane", "list"]), { "panes": [{ "agentId": "claude" }] });
    });
}

#[test]
fn settings_take_effect_and_a_key_never_comes_back() {
    with_browser(STEPS, |crew, browser| {
        browser.step("logIn", login_link(crew));
        browser.step("limitRunningJobs", "1");
        let holder = crew.start_fake(&FakeScript::new().wait_for_file("go"), &["--access", "read-only"]);
        assert_has!(crew.run_fake(&FakeScript::new(), &[]), { "code": "budget" });
        crew.write("go", "");
        crew.wait(&holder);
        browser.step("limitRunningJobs", "");

        browser.step("setKey", json!({ "name": "PAID_KEY", "value": "sk-never-shown" }));
        crew.set("workers.fake.api_key_env", "PAID_KEY");
        crew.run_fake(&FakeScript::new().run(["sh", "-c", "echo $PAID_KEY > got"]), &[]);
        assert_eq!(crew.read("got"), "sk-never-shown\n");

        browser.step("testThenDisable", "fake");
        assert_has!(crew.run_fake(&FakeScript::new(), &[]), { "code": "disabled" });

        let config = crew.home.join(".codex/config.toml");
        browser.step("setHost", json!({ "host": "Codex", "press": "Install", "then": "Uninstall" }));
        assert_says(&crew.read(&config), &["mcp_servers"]);
        browser.step("setHost", json!({ "host": "Codex", "press": "Uninstall", "then": "Install" }));
        assert!(!config.exists());

        let profile = crew.home.join(".dsh/profiles/web/package.json");
        let old = json!({ "dependencies": { "dsh-ecc": "1.0.0" }, "dsh": { "profile": { "bundles": ["dsh-ecc"] } } });
        crew.write(&profile, old.to_string());
        browser.step("setHost", json!({ "host": "DeepSeek Harness", "press": "Install", "then": "Replace them" }));
        assert_eq!(crew.read(&profile), old.to_string());
        browser.step("setHost", json!({ "host": "DeepSeek Harness", "press": "Replace them", "then": "Uninstall" }));
        assert_has!(crew.read(&profile).parse::<Value>().unwrap(), { "dsh": { "profile": { "bundles": ["dsh-crew-plugin"] } } });

        crew.write("../shelf/agents/tidy.md", "---\nname: tidy\ndescription: Tidies up\n---\nBe tidy.\n");
        browser.step("addProviderAndLibrary", crew.root.join("shelf"));
        browser.step("switchLanguageAndTheme", ());
    });
}

#[test]
fn the_page_needs_its_login_and_keeps_agent_output_as_text() {
    with_browser(STEPS, |crew, browser| {
        crew.write("kept.txt", "kept\n");
        crew.commit_all();
        let link = login_link(crew);
        browser.step("refusals", &link);

        let markup = "<img src=x onerror=document.title=1>";
        let said = format!(
            "{markup}\n\n<script>document.title = 1</script>\n\n![pixel](/pixel.png) [run](javascript:document.title=1) \
             [docs](https://example.com/docs) `{markup}`\n\n{}",
            "*a _b ".repeat(8000)
        );
        let script = FakeScript::new().tool(markup, markup).write_file(markup, "<b>bold</b>\u{202e}\n").say(said);
        let job = crew.run_fake(&script, &[]);
        browser.step("hostileOutput", json!({ "job": job["id"], "markup": markup }));

        crew.cli(&["web", "--stop"]).success();
        browser.step("seeOffline", ());
    });
}
