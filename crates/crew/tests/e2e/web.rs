//! The dashboard's server, without a browser: who gets in, and what its calls and sockets give.

use crew_testkit::{Step, Usage, Web, assert_has, assert_says, id_of, wait_until};
use serde_json::{Value, json};

use crate::dsh::with_dsh;
use crate::{script, shell, with_crew};

const JSON: &str = "Content-Type: application/json";
const SOCKETS: [&str; 3] = ["/api/feed", "/api/jobs/job-1/events", "/api/panes/pane-1"];

fn ids(jobs: &Value) -> Vec<&str> {
    jobs.as_array().unwrap_or_else(|| panic!("{jobs}")).iter().map(id_of).collect()
}

#[test]
fn the_login_code_is_not_on_the_browsers_command_line() {
    use std::os::unix::fs::PermissionsExt;
    with_crew(|crew| {
        let record = crew.root.join("arguments");
        crew.add_script("xdg-open", &format!("printf %s \"$*\" > {0}.tmp; mv {0}.tmp {0}", record.display()));
        let open_browser = || {
            _ = fs_err::remove_file(&record);
            let login = crew.json(&["web"]);
            wait_until("the browser to start", || record.exists());
            (login, crew.read(&record))
        };

        let (login, argument) = open_browser();
        let page = crew.folder().join("state/web-login.html");
        assert_eq!(argument, page.to_str().unwrap());
        assert_eq!(page.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_says(&crew.read(&page), &[&format!("content=\"0;url={}\"", login["url"].as_str().unwrap())]);

        crew.add_script("xdg-mime", "echo org.example.Browser.desktop");
        crew.write(crew.home.join(".local/share/flatpak/exports/share/applications/org.example.Browser.desktop"), "");
        let (login, argument) = open_browser();
        assert_eq!(argument, format!("http://{}/", login["address"].as_str().unwrap()));
    });
}

#[test]
fn only_a_person_gets_a_link_and_it_works_once() {
    with_crew(|crew| {
        let worker = crew.run_fake(&shell(script(), "crew web --no-open; crew web --stop"), &[]);
        assert_says(&worker["result"], &["The dashboard is for people", "exit status: 3"]);
        assert_eq!(crew.processes_with("web-server"), []);

        let login = crew.json(&["web", "--no-open"]);
        let web = Web::log_in(&login);
        assert_eq!(login["url"], format!("http://{}/#login={}", web.address, login["code"].as_str().unwrap()));
        assert!(web.address.starts_with("127.0.0.1:"));
        assert_eq!(web.post("/api/login", &json!({ "code": login["code"] })).status, 401);
        assert_eq!(web.post("/api/login", &json!({ "code": web.token })).status, 401);
        for secret in [&web.token, login["code"].as_str().unwrap()] {
            crew_testkit::run(crew.command("grep").args(["-rqD", "skip", secret]).arg(&crew.home)).code(1);
        }

        assert_has!(crew.json(&["web", "--stop"]), { "stopped": true });
        wait_until("the server to go", || crew.processes_with("web-server").is_empty());
        assert_eq!(crew.web().address, web.address);
        assert_eq!(web.post("/api/call", &json!({ "call": "status" })).status, 401);
    });
}

#[test]
fn requests_without_the_login_or_from_another_site_are_refused() {
    with_crew(|crew| {
        let web = crew.web();
        let (bearer, status) = (format!("Authorization: Bearer {}", web.token), r#"{"call":"status"}"#);
        let call = |headers: &[&str]| web.request("POST /api/call", headers, status).status;
        assert_eq!(call(&[&bearer, JSON]), 200);
        assert_eq!(call(&[JSON]), 401);
        assert_eq!(call(&[&format!("Cookie: token={}", web.token), JSON]), 401);
        assert_eq!(call(&[&bearer, "Content-Type: text/plain"]), 415);
        assert_eq!(call(&[&bearer, JSON, "Origin: http://127.0.0.1:1"]), 403);
        assert_eq!(call(&[&bearer, JSON, "Host: desk.test"]), 403);
        assert_eq!(web.request("GET /", &["Host: desk.test"], "").status, 403);
        assert_eq!(web.request("GET /api/call", &[&bearer], "").status, 405);
        assert_eq!(web.request("POST /api/login", &["Content-Type: text/plain"], "{}").status, 415);
        assert_eq!(web.request("POST /api/call", &[&bearer, JSON], &" ".repeat(8 * 1024 * 1024 + 1)).status, 413);

        let stranger = Web { address: web.address.clone(), token: "0".repeat(64) };
        for path in SOCKETS {
            assert_eq!(stranger.open(path, &format!("http://{}", web.address)).err(), Some(401));
            assert_eq!(web.open(path, "http://other.test").err(), Some(403));
        }

        crew.set("trustedHosts", r#"["desk.test"]"#);
        assert_eq!(call(&[&bearer, JSON, "Host: desk.test", "Origin: http://desk.test"]), 200);
        assert_eq!(call(&[JSON, "Host: desk.test"]), 401);
        let page = web.request("GET /", &[], "");
        assert_says(&page.head, &["200 OK", "default-src 'none'; script-src 'self'", "frame-ancestors 'none'"]);
    });
}

#[test]
fn each_login_lends_its_own_environment_and_a_repeated_dispatch_starts_one_job() {
    with_crew(|crew| {
        crew.write("sub/keep", "");
        let log_in = |marker: &str, folder: &str| {
            let mut command = crew.prepare(&["web", "--no-open", "--json"]);
            Web::log_in(&crew_testkit::run(command.env("MARKER", marker).current_dir(crew.project.join(folder))).json())
        };
        for (web, marker, folder) in [(log_in("first", ""), "first", ""), (log_in("second", "sub"), "second", "sub")] {
            let task = script().report_env("MARKER").prompt();
            let call =
                json!({ "call": "dispatch", "request_id": marker, "dispatch": { "worker": "fake", "task": task } });
            let job = web.call(&call);
            assert_eq!(web.call(&call)["id"], job["id"]);
            let cwd = crew.project.join(folder).canonicalize().unwrap();
            assert_has!(crew.wait(id_of(&job)), { "result": marker, "source": "web", "cwd": cwd });
        }
        assert_eq!(crew.fake_prompts().len(), 2);
    });
}

#[test]
fn keys_can_be_set_and_never_come_back() {
    with_crew(|crew| {
        let (web, secret) = (crew.web(), "sk-not-to-be-shown");
        let replies = [
            json!({ "call": "set_key", "name": "XAI_API_KEY", "value": secret }),
            json!({ "call": "configure", "changes": { "workers.fake.env": { "TOKEN": secret }, "limits.running": 5 } }),
            json!({ "call": "save_provider", "provider": { "id": "own", "base_url": "http://a.test", "api_key": secret } }),
            json!({ "call": "configure", "changes": { "workers.fake.env": { "TOKEN": "(hidden)" } } }),
            json!({ "call": "save_provider", "provider": { "id": "own", "name": "Own" } }),
        ]
        .map(|call| web.call(&call));
        assert!(!json!(replies).to_string().contains(secret));
        assert_says(&replies[3]["error"], &["hidden value"]);
        assert_has!(replies[4]["settings"], { "limits": { "running": 5 }, "custom_providers": [{ "name": "Own" }] });
        assert_eq!(crew.read(crew.folder().join("config.json")).matches(secret).count(), 2);
        crew.set("workers.fake.api_key_env", "XAI_API_KEY");
        let check = shell(script(), &format!("[ $XAI_API_KEY = {secret} ] && echo same"));
        assert_says(&crew.run_fake(&check, &[])["result"], &["same\n"]);
        assert_has!(web.call(&json!({ "call": "remove_provider", "id": "OWN" }))["settings"], { "custom_providers": [] });
    });
}

#[test]
fn the_feed_tells_of_changes_stalls_and_panes_and_a_pane_tells_of_its_state() {
    with_crew(|crew| {
        crew.set("stall_seconds", 1);
        crew.set("workers.shell.pane", r#"["sh"]"#);
        let (web, old) = (crew.web(), crew.run_fake(&script().say("old"), &[]));
        let mut feed = web.link("/api/feed");
        assert_has!(feed.wait_for(|_| true).unwrap(), { "type": "snapshot", "jobs": [{ "id": old["id"], "result": null }] });
        let job = crew.start_fake(&script().say("hi").wait_for_file("go"), &[]);
        feed.wait_for(|message| message["jobs"][0]["liveness"] == "stalled").unwrap();
        crew.write("go", "");
        assert_has!(feed.wait_for(|message| message["jobs"][0]["status"] == "done").unwrap(), { "jobs": [{ "id": job }] });

        let pane = web.call(&json!({ "call": "seat", "request_id": "1", "worker": "shell" }));
        feed.wait_for(|message| message["type"] == "panes").unwrap();
        let mut view = web.link(&format!("/api/panes/{}?cols=60&rows=20", id_of(&pane)));
        view.wait_for(|message| message["repaint"] == json!({ "cols": 60, "rows": 20 })).unwrap();
        view.send(&json!({ "type": "input", "text": "sleep 0.2; echo $((6 * 7))x\r" }));
        view.wait_for(|message| message["text"].as_str().is_some_and(|text| text.contains("42x"))).unwrap();
        view.wait_for(|message| message["condition"]["state"] == "idle").unwrap();
        view.send(&json!({ "type": "input", "text": "exit 7\r" }));
        assert_has!(view.wait_for(|message| message["type"] == "exited").unwrap(), { "condition": { "exitCode": 7 } });
        assert_has!(web.link(SOCKETS[1]).wait_for(|_| true).unwrap(), { "type": "refused" });

        crew.signal(crew.daemon_pid(), "KILL");
        assert!(feed.wait_for(|_| false).is_none());
        assert_eq!(ids(&web.link("/api/feed").wait_for(|_| true).unwrap()["jobs"]), [&job, id_of(&old)]);
    });
}

#[test]
fn a_search_takes_words_as_they_are_and_pages_through_the_store() {
    with_crew(|crew| {
        crew.write("a", "");
        crew.commit_all();
        let run = |task: &str| id_of(&crew.json(&["run", "--to", "fake", task])).to_owned();
        let (long, other) =
            (run(&format!("{} 100% Sure 测试 Über-[a]^", "padding ".repeat(100))), run("100 times sure"));
        let failed = crew.run_fake(&script().exit(1), &[]);
        let race = crew.json(&["race", "--to", "fake", "--to", "fake", "compete"]);
        let web = crew.web();
        let search = |mut terms: Value| {
            (terms["call"], terms["limit"]) = ("search".into(), 2.into());
            web.call(&terms)
        };
        assert_eq!(ids(&search(json!({ "text": " sure  100" }))), [&other, &long]);
        assert_eq!(ids(&search(json!({ "text": "100% 测试 FAKE üBER-[a]^" }))), [&long]);
        assert_eq!(ids(&search(json!({ "text": "s?re" }))), [""; 0]);
        // Every stored record has this as a key.
        assert_eq!(ids(&search(json!({ "text": "timeout_seconds" }))), [""; 0]);
        assert_eq!(ids(&search(json!({ "statuses": ["failed", "running"] }))), [id_of(&failed)]);
        assert_eq!(ids(&search(json!({ "before": other, "worker": "fake" }))), [&long]);
        assert_has!(search(json!({ "race": race["jobs"][0]["race"] })), [{ "task": "compete" }, { "task": "compete" }]);
        assert_eq!(ids(&search(json!({ "race": "unknown" }))), [""; 0]);
        let next = crew.json(&["continue", id_of(&failed), "again"]);
        assert_has!(search(json!({ "statuses": ["failed"] })), [{ "continued_by": next["id"] }]);
        assert_says(&web.call(&json!({ "call": "show", "job": long }))["task"], &["100% Sure 测试"]);
    });
}

#[test]
fn tokens_add_up_by_worker_and_local_day() {
    with_dsh(|crew| {
        crew.model.script("count", [Step::text("ok").usage(Usage { input: 700, output: 30, cached: 0 })]);
        let (web, job) = (crew.web(), crew.json(&["run", "@@count"]));
        let began: jiff::Timestamp = job["startedAt"].as_str().unwrap().parse().unwrap();
        for hours in [-12, 0, 14] {
            let day = jiff::tz::offset(hours).to_datetime(began).date().to_string();
            let usage = web.call(&json!({ "call": "usage", "days": 2, "offset_minutes": i32::from(hours) * 60 }));
            assert_has!(usage, [{ "day": day, "worker": "dsh", "input": 700, "output": 30 }]);
        }
    });
}

#[test]
fn a_diff_is_whole_or_is_said_to_be_cut() {
    with_crew(|crew| {
        let web = crew.web();
        let diff_of = |command| {
            let job = crew.run_fake(&script().run(["sh", "-c", command]), &[]);
            web.call(&json!({ "call": "diff", "job": id_of(&job) }))
        };
        let small = diff_of("echo one > small");
        assert!(small["patch"].as_str().unwrap().ends_with("+one\n") && small["truncated"] == false, "{small}");
        let large = diff_of("printf '%3000000s' x > large");
        assert_eq!((large["patch"].as_str().unwrap().len(), &large["truncated"]), (2 << 20, &json!(true)));
    });
}
