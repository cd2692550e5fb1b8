//! The image tools with custom providers: the order, the cache, bad input, and where they may write.

use crew_testkit::pictures::{base64, plain, summary};
use crew_testkit::{API_KEY, Crew, Response, Step, assert_has, assert_says, wait_until};
use serde_json::{Value, json};

use crate::{script, shell, with_crew};

const RED: [u8; 3] = [255, 0, 0];

fn api(crew: Crew, id: &str, path: &str) -> Value {
    let base_url = format!("{}/{path}/", crew.model.url());
    json!({ "id": id, "type": "api", "base_url": base_url, "api_key": API_KEY, "models": ["eye"], "imagegen_model": "brush" })
}

fn command(id: &str, template: &str) -> Value {
    json!({ "id": id, "type": "cli", "models": ["m"], "vision_command": template, "imagegen_command": template })
}

/// Makes these the only providers, in this order.
fn provide(crew: Crew, providers: &[Value]) {
    let ids = providers.iter().map(|provider| provider["id"].clone()).collect::<Value>().to_string();
    let custom = json!(providers).to_string();
    let pairs = ["custom_providers", &custom, "vision_provider", &ids, "imagegen_provider", &ids];
    crew.cli(&[&["config", "set", "workers.dsh.enabled", "false"], &pairs[..]].concat()).success();
}

fn read(crew: Crew, name: &str) -> String {
    summary(&fs_err::read(crew.project.join(name)).unwrap())
}

#[test]
fn providers_are_tried_in_order_and_answers_are_cached() {
    with_crew(|crew| {
        let image = plain(8, 4, RED, "png");
        crew.write("截图 1.JPG", &image);
        crew.model.route("/down/chat/completions", |_| Response::new(200, "text/html", "<html>Sign in</html>"));
        crew.model.script("see", [Step::text("<think>hm</think>A red bar.")]);
        let broken = command("broken", "sh -c 'echo half; echo $DEEPSEEK_API_KEY >&2; exit 7'");
        provide(crew, &[api(crew, "portal", "down"), broken, api(crew, "good", "v1")]);
        crew.set("workers.dsh.enabled", true);
        crew.set("vision_provider", "portal, codex, broken, good");

        let first = crew.json(&["image", "describe", "截图 1.JPG", "@@see"]);
        let order = ["deepseek", "portal", "codex", "broken"].map(|name| json!({ "provider": name }));
        assert_has!(first, { "text": "A red bar.\n\n(provider: good)", "model": "eye", "cached": false, "passed_over": order });
        for (place, words) in
            ["not installed", "other than JSON", "not on the PATH", "code 7: [redacted]"].iter().enumerate()
        {
            assert_says(&first["passed_over"][place]["reason"], &[words]);
        }
        let sent = &crew.model.requests_for("see")[1];
        assert!(sent.contains(&format!("data:image/png;base64,{}", base64(&image))) && sent.api_key() == Some(API_KEY));

        crew.restart();
        crew.write("copy", &image);
        let again = crew.mcp(&[]).call("describe_image", &json!({ "image_path": "copy", "question": "@@see" }));
        assert_has!(again, { "ok": true, "text": first["text"], "cached": true, "passed_over": order });
        assert_eq!(crew.cli(&["image", "describe", "copy", "@@see"]).success().stdout, "A red bar.\n");
        assert_eq!(crew.model.requests_for("see").len(), 2, "only the first call asked");

        let is_cached = |question| crew.json(&["image", "describe", "copy", question])["cached"] == true;
        assert!(!is_cached("@@see again"), "another question");
        crew.set("vision_provider", "good:other");
        assert!(!is_cached("@@see") && is_cached("@@see"), "another model");
        crew.set("vision_provider", "grok, good:other");
        assert!(!is_cached("@@see"), "a provider that has not been tried comes first");
        crew.write("copy", plain(8, 4, [0; 3], "png"));
        assert!(!is_cached("@@see"), "another image");

        crew.set("vision_provider", "off");
        let before = crew.model.requests().len();
        assert_says(
            &crew.cli(&["image", "describe", "copy", "--provider", "good"]).code(3).stderr,
            &["no image leaves"],
        );
        assert_has!(crew.run_fake(&script(), &["--image", "copy"]), { "code": "disabled" });
        assert_eq!(crew.model.requests().len(), before);
    });
}

#[test]
fn a_command_gets_arguments_and_bad_input_reaches_no_provider() {
    with_crew(|crew| {
        crew.add_script("see", r#"cp "$1" /srv/project/seen; printf '%s|%s' "$2" "$3""#);
        provide(crew, &[command("own", "see {image} {question} {model}")]);
        let wide = plain(2500, 5, RED, "png");
        let mut bomb = plain(1, 1, RED, "gif");
        bomb[6..10].fill(0xff);
        for (name, bytes) in [("page.png", b"<html>".as_slice()), ("cut.png", &wide[..60]), ("bomb.gif", &bomb)] {
            crew.write(name, bytes);
        }
        for (name, words) in [
            ("page.png", "not a PNG"),
            ("cut.png", "damaged"),
            ("bomb.gif", "over the limit"),
            ("none", "does not exist"),
        ] {
            assert_says(&crew.cli(&["image", "describe", name]).code(2).stderr, &[name, words]);
        }
        assert_says(&crew.run_fake(&script(), &["--image", "page.png"])["error"], &["not a PNG"]);
        assert!(!crew.project.join("seen").exists());

        crew.write("wide", wide);
        let question = "{model} $(touch /tmp/ran) `touch /tmp/ran`; \"it's\"\n你好";
        assert_eq!(crew.cli(&["image", "describe", "wide", question]).success().stdout, format!("{question}|m\n"));
        assert_eq!(read(crew, "seen"), "png 2000x4 [255, 0, 0]");
        assert!(!std::path::Path::new("/tmp/ran").exists());

        // The fake agent does not say that it takes images.
        let job = crew.json(&["run", "--to", "fake", "--image", "wide", "look"]);
        assert_has!(job, { "receipt": { "images": [{ "given_as": "transcription", "provider": "own" }] } });
        assert_says(&job["result"], &["look", "<image>\nTranscribe this image"]);
    });
}

#[test]
fn success_means_that_this_call_made_a_sound_image() {
    with_crew(|crew| {
        crew.write("/tmp/stock", plain(6, 3, RED, "webp"));
        crew.add_script("draw", r#"cp /tmp/stock "$1"; printf '%s|%s' "$2" "$3" > /tmp/asked"#);
        let [idle, page] =
            [command("idle", "echo {output}"), command("page", r#"sh -c 'echo "<html>" > "$1"' sh {output}"#)];
        crew.model.route("/none/images/generations", |_| Response::json(200, &json!({ "data": [] })));
        let failing = [idle, page, api(crew, "empty", "none")];
        provide(crew, &failing);
        crew.write("old.png", "mine");
        let failed = crew.cli(&["image", "generate", "a fox", "-o", "old.png", "--overwrite"]).code(1);
        assert_says(&failed.stderr, &["idle: Its command wrote nothing", "is not a PNG", "empty: It sent no image"]);
        crew.cli(&["image", "generate", "a fox", "-o", "new/a.png"]).code(1);
        assert_eq!((crew.read("old.png").as_str(), fs_err::read_dir(&crew.project).unwrap().count()), ("mine", 1));

        provide(
            crew,
            &[&failing[..], &[command("own", "draw {output} {prompt} {size}"), api(crew, "api", "v1")]].concat(),
        );
        assert_says(&crew.cli(&["image", "generate", "a fox", "-o", "old.png"]).code(2).stderr, &["--overwrite"]);
        let made = crew.json(&["image", "generate", "a {size} fox", "-o", "old.png", "--overwrite", "--size", "16:9"]);
        assert_has!(made, { "provider": "own", "width": 6, "passed_over": [{}, {}, {}] });
        assert_eq!([read(crew, "old.png"), crew.read("/tmp/asked")], ["png 6x3 [255, 0, 0]", "a {size} fox|16:9"]);

        crew.model.draws(&plain(4, 2, RED, "png"));
        crew.cli(&["image", "generate", "a fox", "-o", "new/a.GIF", "--provider", "api", "--size", "64X32"]).success();
        assert_eq!(read(crew, "new/a.GIF"), "gif 4x2 [255, 0, 0]");
        let asked = crew.model.requests().pop().unwrap();
        assert_eq!(*asked.body, json!({ "model": "brush", "prompt": "a fox", "n": 1, "size": "64x32" }));

        let link = json!({ "data": [{ "url": format!("{}/file", crew.model.url()) }] });
        crew.model.route("/v1/images/generations", move |_| Response::json(200, &link));
        crew.model.route("/file", |_| Response::new(200, "text/plain", plain(5, 5, RED, "png")));
        crew.cli(&["image", "generate", "a fox", "-o", "b.webp", "--provider", "api"]).success();
        assert_eq!(read(crew, "b.webp"), "webp 5x5 [255, 0, 0]");
        assert_eq!(crew.model.requests().pop().unwrap().api_key(), None, "a link gets no key");
        assert_eq!(fs_err::read_dir(crew.folder().join("state/images/calls")).unwrap().count(), 0);
    });
}

#[test]
fn a_caller_writes_only_where_it_may() {
    with_crew(|crew| {
        provide(crew, &[api(crew, "api", "v1")]);
        crew.model.draws(&plain(4, 2, RED, "png"));
        crew.write("/srv/outside/kept.png", "mine");
        for (link, target) in
            [("out", "/srv/outside"), ("file.png", "/srv/outside/kept.png"), ("dangling.png", "/srv/outside/a.png")]
        {
            crew_testkit::run(crew.command("ln").args(["-s", target, link])).success();
        }
        let mut host = crew.mcp(&[]);
        let mut generate =
            |path| host.call("generate_image", &json!({ "prompt": "x", "output_path": path, "overwrite": true }));
        for path in [
            "/srv/outside/a.png",
            "../outside/a.png",
            "out/a.png",
            "file.png",
            "dangling.png",
            "no/../../outside/a.png",
        ] {
            assert_has!(generate(path), { "code": "access" });
        }
        assert!(crew.model.requests().is_empty(), "nothing is paid for");
        assert_says(&generate("art/a.png")["text"], &["image saved: /srv/project/art/a.png (1 KB, provider: api)"]);

        let installed = crew.json(&["install", "codex", "--dry-run"]).to_string();
        assert!(installed.contains("describe_image") && !installed.contains("generate_image"), "{installed}");

        let line = "umask 027; crew image generate x -o own.png >&2; ls -l own.png";
        assert_says(&crew_testkit::run(crew.command("sh").args(["-c", line])).success().stdout, &["-rw-r-----"]);

        let worker = |path: &str, access| {
            let steps = shell(script(), &format!("crew image generate x -o {path} 2>&1"));
            crew.run_fake(&steps, &["--access", access])["result"].clone()
        };
        assert_says(&worker("b.png", "read-only"), &["read-only access"]);
        assert_says(&worker("out/b.png", "workspace"), &["is outside /srv/project"]);
        assert_says(&worker("b.png", "workspace"), &["Generated"]);
        assert_eq!((crew.read("file.png").as_str(), fs_err::read_dir("/srv/outside").unwrap().count()), ("mine", 1));
    });
}

#[test]
fn a_cancelled_call_ends_its_command() {
    with_crew(|crew| {
        provide(crew, &[command("slow", "sleep 4321")]);
        let mut host = crew.mcp(&[]);
        let id = host.begin_call("generate_image", &json!({ "prompt": "x", "output_path": "a.png" }));
        wait_until("the command to start", || !crew.processes_with("sleep 4321").is_empty());
        host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
        wait_until("it to end", || crew.processes_with("sleep 4321").is_empty() && crew.runners().is_empty());
    });
}

#[test]
fn the_doctor_tests_each_custom_provider() {
    with_crew(|crew| {
        let says =
            |words| move |_: &_| Response::json(200, &json!({ "choices": [{ "message": { "content": words } }] }));
        crew.model.route("/sees/chat/completions", says("Green."));
        crew.model.route("/blind/chat/completions", says("What image?"));
        crew.model.route("/locked/chat/completions", |_| Response::json(401, &json!({ "error": "bad key" })));
        let [sees, blind, locked, mut gone] = ["sees", "blind", "locked", "gone"].map(|id| api(crew, id, id));
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        gone["base_url"] = format!("http://{closed}").into();
        provide(crew, &[sees, blind, locked, gone, command("own", "echo green"), command("piped", "cat {image} | wc")]);
        let report = crew.cli(&["--json", "doctor"]).code(1).json();
        for (id, ok, words) in [
            ("sees", json!(true), "authenticated, and it saw"),
            ("blind", json!(null), "may not see images"),
            ("locked", json!(false), "not authenticated"),
            ("gone", json!(false), "not reachable"),
            ("own", json!(true), "its command ran"),
            ("piped", json!(false), "is not read by a shell"),
        ] {
            let finding = report["findings"].as_array().unwrap().iter().find(|found| found["subject"] == id).unwrap();
            assert_eq!(finding["ok"], ok, "{finding}");
            assert_says(&finding["detail"], &[words]);
        }
    });
}
