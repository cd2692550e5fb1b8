//! The chat driver, against the scripted model: an endpoint from the settings, and WorkBuddy's custom models.

use crew_testkit::{API_KEY, Crew, Gate, Response, Step, Usage, assert_has, assert_says, id_of};
use serde_json::{Value, json};

use crate::with_crew;

const FILE_KEY: &str = "sk-kept-in-the-models-file";

fn add_endpoint(crew: Crew, url: &str) {
    crew.set_env("CHAT_LOGIN", API_KEY);
    crew.set("workers.chat", json!({ "driver": "chat", "url": url, "api_key_env": "CHAT_LOGIN", "model": "m1" }));
}

fn ask(crew: Crew, to: &str, task: &str) -> Value {
    crew.json(&["run", "--to", to, task])
}

fn stream(events: &[Value]) -> Response {
    let events: Vec<_> = events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect();
    Response::new(200, "text/event-stream", events.concat())
}

#[test]
fn a_conversation_streams_and_keeps_its_history() {
    with_crew(|crew| {
        add_endpoint(crew, &format!("{}/v1/", crew.model.url()));
        crew.model.require_key(API_KEY);
        let gate = Gate::new();
        let usage = Usage { input: 50, output: 7, cached: 600 };
        crew.model.script("first", [Step::text("你好, and goodbye").pause_midway(&gate).usage(usage)]);
        let task = "/help @file\r\n@@first";
        let job = crew.start(&["--to", "chat", "--effort", "max", task]);
        crew_testkit::wait_until("the first half shows", || json!(crew.events(&job)).to_string().contains("你好"));
        crew.cli(&["message", &job, "More, please @@more"]).success();
        gate.open();
        let receipt = json!({ "model": "m1", "effort": "high", "enforced_by": "no-tools" });
        let tokens = json!({ "input": 750, "output": 27 });
        assert_has!(crew.wait(&job), { "status": "done", "result": "FINAL-more", "tokens": tokens, "receipt": receipt });

        crew.model.script("stuck", [Step::never()]);
        let stuck = crew.json(&["continue", "--detach", &job, "@@stuck"]);
        crew.model.wait_for_requests("stuck", 1);
        assert_has!(crew.json(&["cancel", id_of(&stuck)]), { "status": "cancelled" });

        crew.restart();
        let job = crew.json(&["continue", id_of(&stuck), "@@again"]);
        let request = crew.model.requests_for("again").remove(0);
        let said = [task, "你好, and goodbye", "More, please @@more", "FINAL-more", "@@stuck\n\n@@again"];
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages: Vec<_> = roles.zip(said).map(|(role, text)| json!({ "role": role, "content": text })).collect();
        assert_has!(request.body, { "messages": messages, "reasoning_effort": "high", "tools": null });

        fs_err::remove_dir_all(crew.folder().join("state/drivers/chat")).unwrap();
        assert_has!(crew.json(&["continue", id_of(&job), "@@lost"]), { "status": "done" });
        assert!(crew.model.requests_for("lost")[0].contains("FINAL-more"), "the transcript takes its place");

        crew.model.route("/v1/models", |_| Response::json(200, &json!({ "data": [{ "id": "m2" }, { "id": "m1" }] })));
        assert_has!(crew.json(&["workers", "chat"]), [{ "available": true, "models": [{ "id": "m1" }, { "id": "m2" }] }]);
    });
}

#[test]
fn each_fault_has_its_kind() {
    with_crew(|crew| {
        add_endpoint(crew, crew.model.url());
        let fails = |task: &str, kind: &str, words: &str| {
            let job = ask(crew, "chat", task);
            assert_has!(job, { "status": "failed", "error_kind": kind });
            assert_says(&job["error"], &[words]);
        };
        for (step, kind, words) in [
            (Step::error(401, format!("{API_KEY} is revoked")), "auth", "[redacted] is revoked. Set CHAT_LOGIN"),
            (Step::status(402), "quota", "Top up"),
            (Step::status(429), "rate_limit", "scripted 429"),
            (Step::error(404, "No such model"), "model", "No such model"),
            (Step::text("Half an answer").cut_short(), "network", "broke off"),
            (Step::tool("bash", json!({})), "model", "this worker has none"),
            (Step::text(""), "model", "empty answer"),
        ] {
            crew.model.script("fault", [step]);
            fails("@@fault", kind, words);
        }

        let half = json!({ "choices": [{ "delta": { "content": "Half" } }] });
        let moved = vec![("location".to_owned(), format!("{}/moved?x=1", crew.model.url()))];
        for (response, kind, words) in [
            (stream(std::slice::from_ref(&half)), "network", "before the model had finished"),
            (stream(&[half.clone(), json!({ "error": { "code": 429, "message": "Slow" } })]), "rate_limit", "Slow"),
            (stream(&[half, json!({ "choices": [{ "finish_reason": "length" }] })]), "model", "limit of tokens"),
            (Response::json(200, &json!({ "error": { "message": "Invalid API key" } })), "auth", "Invalid API key"),
            (Response::json(200, &json!({ "code": 1113, "msg": "Insufficient balance" })), "quota", "balance"),
            (Response::new(200, "text/html", "<h1>Welcome</h1>"), "other", "other than JSON"),
            (Response::new(200, "text/event-stream", "data: x".repeat(2_500_000)), "model", "16 MB"),
            (Response::new(200, "application/json", " ".repeat(17_000_000)), "model", "16 MB"),
            (Response { status: 307, headers: moved, body: Vec::new() }, "network", "/moved, and"),
        ] {
            crew.model.route("/chat/completions", move |_| response.clone());
            fails("hello", kind, words);
        }
        assert!(crew.model.requests().iter().all(|request| request.path != "/moved"));

        add_endpoint(crew, &format!("{}/v1", crew.model.url()));
        crew.set_env("CREW_HTTP_SILENCE_SECONDS", "1");
        for step in [Step::never(), Step::text("Half an answer").pause_midway(&Gate::new())] {
            crew.model.script("silent", [step]);
            fails("@@silent", "network", "sent nothing for 1s");
        }
        crew.remove_env("CHAT_LOGIN");
        fails("hello", "auth", "Set CHAT_LOGIN");
        crew.set("workers.chat.url", "localhost:1");
        assert_has!(ask(crew, "chat", "hello"), { "code": "invalid" });
    });
}

#[test]
fn a_strict_server_that_does_not_stream_is_understood() {
    with_crew(|crew| {
        add_endpoint(crew, crew.model.url());
        crew.model.route("/chat/completions", |request| {
            match ["stream_options", "reasoning_effort"].iter().find(|field| request.body.get(field).is_some()) {
                Some(field) => Response::json(400, &json!({ "error": format!("Unknown parameter: {field}") })),
                None => {
                    Response::json(200, &json!({ "model": "m1-0901", "choices": [{ "message": { "content": "Hi" } }] }))
                }
            }
        });
        let job = crew.json(&["run", "--to", "chat", "--effort", "low", "hello"]);
        assert_has!(job, { "result": "Hi", "receipt": { "model": "m1-0901", "effort": null } });
    });
}

#[test]
fn the_jobs_proxy_is_used_except_for_loopback() {
    with_crew(|crew| {
        let (url, proxied) = (crew.model.url(), "http://models.test/v1/chat/completions");
        add_endpoint(crew, url);
        // The daemon starts without a proxy.
        assert_has!(ask(crew, "chat", "hello"), { "status": "done" });
        crew.set_env("HTTP_PROXY", url);
        assert_has!(ask(crew, "chat", "hello"), { "status": "done" });
        add_endpoint(crew, proxied);
        assert_has!(ask(crew, "chat", "hello"), { "status": "done" });
        crew.set_env("no_proxy", "models.test");
        assert_has!(ask(crew, "chat", "hello"), { "error_kind": "network" });
        let paths: Vec<_> = crew.model.requests().into_iter().map(|request| request.path).collect();
        assert_eq!(paths, ["/chat/completions", "/chat/completions", proxied]);
    });
}

#[test]
fn workbuddys_custom_models_answer_and_keep_their_keys() {
    with_crew(|crew| {
        assert_says(&ask(crew, "workbuddy-custom", "hello")["error"], &["models.json does not exist"]);
        let (file, url) = (crew.home.join(".workbuddy-ai/models.json"), crew.model.url());
        crew.set_env("PLACE", url);
        crew.set_env("MINE", FILE_KEY);
        let models = json!([
            { "id": "plain", "url": format!("{url}/v1/chat/completions"), "apiKey": FILE_KEY, "temperature": 0.5 },
            { "id": "r1", "name": "Deep", "url": "${PLACE}/v1", "apiKey": "${MINE}", "api": "openai-responses",
              "supportsReasoning": true },
            { "id": "unset", "url": url, "apiKey": "${ABSENT}" },
            { "id": "foreign", "url": url, "api": "anthropic-messages" },
        ]);
        crew.model.require_key(FILE_KEY);
        let said = format!("<think>Hm</think>\n\nYour key is {FILE_KEY}");
        crew.model.script("think", [Step::text(said).paced(40, std::time::Duration::from_millis(5))]);
        let saved = format!("\u{feff}{:#}\n", json!({ "models": models })).replace('\n', "\r\n");
        for (contents, to, sent) in [
            (
                models.to_string(),
                "workbuddy-custom",
                json!({ "model": "plain", "temperature": 0.5, "reasoning_effort": null }),
            ),
            (
                saved,
                "workbuddy-custom:deep",
                json!({ "model": "r1", "reasoning": { "effort": "low" }, "store": false }),
            ),
        ] {
            crew.write(&file, contents);
            let job = crew.json(&["run", "--to", to, "--effort", "low", "@@think"]);
            assert_has!(job, { "result": "Your key is [redacted]", "tokens": { "input": 100, "output": 20 } });
            assert_has!(crew.model.requests().pop().unwrap().body, sent);
            let events = crew.events(id_of(&job));
            assert!(events.iter().any(|event| event["type"] == "thought" && event["text"] == "Hm"), "{events:?}");
            assert!(!json!(events).to_string().contains(FILE_KEY));
        }

        crew.model.script("echo", [Step::error(401, format!("Bad key {FILE_KEY}"))]);
        for (model, kind, words) in [
            ("custom-local:plain", "auth", "Bad key [redacted]"),
            ("unset", "auth", "needs ABSENT"),
            ("foreign", "model", "`anthropic-messages`"),
            ("plian", "model", "did you mean `plain`"),
        ] {
            let job = ask(crew, &format!("workbuddy-custom:{model}"), "@@echo");
            assert_has!(job, { "error_kind": kind });
            assert_says(&job["error"], &[words]);
        }
        let listed = crew.json(&["workers", "workbuddy-custom"]);
        assert_has!(listed[0]["models"][1], { "id": "r1", "efforts": ["low", "medium", "high"] });

        crew.write(&file, format!(r#"[{{"id": "plain", "apiKey": {FILE_KEY}"#));
        let error = ask(crew, "workbuddy-custom", "hello")["error"].to_string();
        assert!(error.contains("models.json is not JSON") && !error.contains(FILE_KEY), "{error}");
    });
}
