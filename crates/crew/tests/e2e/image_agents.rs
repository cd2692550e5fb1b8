//! Images through the real agents, and through the fake Antigravity.

use crew_testkit::fake_agy::Build;
use crew_testkit::pictures::{base64, plain, summary};
use crew_testkit::{Agent, Crew, Request, Step, assert_has, assert_says};
use serde_json::{Value, json};

use crate::with_crew;

/// Writes `shot.png`, and returns it as a model request would hold it.
fn shoot(crew: Crew) -> String {
    let image = plain(64, 48, [200, 30, 30], "png");
    crew.write("shot.png", &image);
    crew.model.script("see", [Step::text("A red box.")]);
    base64(&image)
}

/// Has `provider` describe the image. Returns the result, and the model request that held the image's bytes.
fn describe(crew: Crew, provider: &str) -> (Value, Request) {
    let bytes = shoot(crew);
    let result = crew.json(&["image", "describe", "shot.png", "@@see"]);
    assert_has!(result, { "text": format!("A red box.\n\n(provider: {provider})") });
    let job = crew.show(result["job_id"].as_str().unwrap());
    assert_has!(job, { "receipt": { "access": "read-only", "images": [{ "given_as": "native" }] } });
    let request = crew.model.requests_for("see").pop().unwrap();
    assert!(request.contains(&bytes), "{provider} sent other bytes");
    (result, request)
}

fn generate(crew: Crew, provider: &str, call: Step) {
    crew.model.draws(&plain(32, 16, [0, 0, 255], "png"));
    crew.model.script("draw", [call]);
    assert_has!(crew.json(&["image", "generate", "@@draw", "-o", "art.webp"]), { "provider": provider, "ok": true });
    assert_eq!(summary(&fs_err::read(crew.project.join("art.webp")).unwrap()), "webp 32x16 [0, 0, 255]");
}

fn lacks(request: &Request, tools: &[&str]) {
    let offered = request.tool_names();
    assert!(offered.iter().all(|tool| !tools.contains(tool)), "{offered:?}");
}

#[test]
fn dsh_sees_with_flash_and_pro_gets_a_transcription() {
    with_crew(|crew| {
        crew.install(Agent::Dsh);
        crew.set("default_tier", "pro");
        let (result, request) = describe(crew, "deepseek");
        assert_has!(result, { "model": "deepseek-flash", "passed_over": null });
        lacks(&request, &["bash", "write"]);

        let bytes = shoot(crew);
        let job = crew.json(&["run", "--tier", "flash", "--image", "shot.png", "@@flash"]);
        assert_has!(job, { "status": "done", "receipt": { "images": [{ "given_as": "native" }] } });
        assert!(crew.model.requests_for("flash")[0].contains(&bytes));

        let job = crew.json(&["run", "--image", "shot.png", "@@pro"]);
        let given = json!({ "path": "/srv/project/shot.png", "given_as": "transcription", "provider": "deepseek" });
        assert_has!(job, { "status": "done", "model": "deepseek-v4-pro", "receipt": { "images": [given] } });
        let request = &crew.model.requests_for("pro")[0];
        assert!(request.contains("<image>\nFINAL\n</image>") && !request.contains(&bytes));

        // A task would go to the fake agent now. An image goes only to a provider.
        crew.set("failover.dsh", json!(["fake"]));
        crew.set("enabled", false);
        crew.set("custom_providers", json!([{ "id": "own", "type": "cli", "vision_command": "echo mine" }]));
        crew.set("vision_provider", "deepseek, own");
        crew.model.script("broke", [Step::error(402, "Insufficient Balance")]);
        let result = crew.json(&["image", "describe", "shot.png", "@@broke"]);
        assert_has!(result, { "provider": "own", "passed_over": [{ "provider": "deepseek" }] });
        assert_says(&result["passed_over"][0]["reason"], &["Insufficient Balance"]);
    });
}

#[test]
fn an_older_dsh_sees_with_its_vision_model() {
    with_crew(|crew| {
        crew.install(Agent::OldestDsh);
        assert_has!(describe(crew, "deepseek").0, { "model": "deepseek-v4-flash-vision-exp" });
    });
}

#[test]
fn claude_code_sees_when_deepseek_cannot() {
    with_crew(|crew| {
        crew.install(Agent::Claude);
        let (result, request) = describe(crew, "claude-code");
        assert_has!(result, { "passed_over": [{ "provider": "deepseek" }] });
        assert_says(&result["model"], &["haiku"]);
        lacks(&request, &["Bash", "Read", "WebFetch", "Write"]);
    });
}

#[test]
fn codex_sees_and_draws() {
    with_crew(|crew| {
        crew.install(Agent::Codex);
        // Codex offers its image tool only on a ChatGPT plan, or to a provider that sends this header.
        let config = crew.home.join(".codex/config.toml");
        let header = "http_headers = { x-openai-actor-authorization = \"dummy\" }\nwire_api";
        crew.write(&config, crew.read(&config).replace("wire_api", header));
        crew.set("workers.codex.model", "gpt-5.5");
        crew.set("vision_model", "haiku");
        let (result, request) = describe(crew, "codex");
        assert_has!(result, { "model": "gpt-5.5" });
        lacks(&request, &["exec_command"]);
        generate(crew, "codex", Step::tool_in("image_gen", "imagegen", json!({ "prompt": "a fox" })));
    });
}

#[test]
fn grok_sees_and_draws() {
    with_crew(|crew| {
        crew.install(Agent::Grok);
        describe(crew, "grok");
        generate(crew, "grok", Step::tool("image_gen", json!({ "prompt": "a fox", "aspect_ratio": "1:1" })));
        lacks(&crew.model.requests_for("draw")[0], &["run_terminal_command", "write", "web_fetch"]);

        // The last call's file is still in Grok's folder.
        crew.model.script("claim", [Step::text("Saved it.")]);
        let failed = crew.cli(&["image", "generate", "@@claim", "-o", "claimed.png"]).code(1);
        assert_says(&failed.stderr, &["grok: It made no image", "Saved it."]);
        assert!(!crew.project.join("claimed.png").exists());
    });
}

#[test]
fn antigravity_sees_and_draws_in_both_modes() {
    with_crew(|crew| {
        crew.set("workers.agy.enabled", true);
        let bytes = shoot(crew);
        for (build, seen) in [(Build::Stream, "view_file"), (Build::Acp, bytes.as_str())] {
            crew.install_fake_agy(build);
            let asked = crew.cli(&["image", "describe", "shot.png", build.version(), "--provider", "agy"]).success();
            assert_says(&asked.stdout, &[seen]);
            let name = format!("{build:?}.png");
            crew.cli(&["image", "generate", "no step", "-o", &name, "--provider", "agy"]).code(1);
            crew.cli(&["image", "generate", "draw /srv/project/shot.png", "-o", &name, "--provider", "agy"]).success();
            assert_eq!(base64(&fs_err::read(crew.project.join(name)).unwrap()), bytes);
        }
    });
}
