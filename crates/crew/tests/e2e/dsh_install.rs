//! Both ways to put the plugin into the real DSH.

use crew_hosts::DSH_PLUGIN_FILES;
use crew_testkit::{Agent, Crew, DshWeb, assert_has, assert_says, run, wait_for};
use serde_json::{Value, json};

use crate::with_crew;

const MANIFEST: &str = "../home/.dsh/profiles/web/package.json";

fn dsh_plugin(crew: Crew, arguments: &[&str]) {
    run(crew.command("dsh").args(["plugin", "--profile", "web"]).args(arguments)).success();
}

/// Packs `files` as npm would, and has DSH install that.
fn add_package(crew: Crew, name: &str, files: &[(&str, &str)]) {
    for (file, text) in files {
        crew.write(format!("{name}/package/{file}"), text);
    }
    let archive = format!("{}/{name}.tgz", crew.project.display());
    run(crew.command("tar").args(["-czf", &archive, "-C", name, "package"])).success();
    dsh_plugin(crew, &["add", &archive]);
}

fn add_empty_plugin(crew: Crew, name: &str) {
    let manifest = json!({ "name": name, "version": "1.0.0", "dsh": { "bundle": { "patch": "./patch.yml" } } });
    add_package(crew, name, &[("package.json", &manifest.to_string()), ("patch.yml", "[]")]);
}

fn bundles(crew: Crew) -> Vec<Value> {
    let manifest: Value = serde_json::from_str(&crew.read(MANIFEST)).unwrap();
    manifest["dsh"]["profile"]["bundles"].as_array().unwrap()[2..].to_vec()
}

/// What `crew doctor` says of the seams, once that is as wanted.
fn seams(crew: Crew, is_wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    wait_for("the doctor's word on the seams", || {
        let mut findings = crew.json(&["doctor"])["findings"].as_array()?.clone();
        findings.retain(|finding| finding["group"] == "plugin in DSH");
        is_wanted(&findings).then_some(findings)
    })
}

#[test]
fn the_installer_replaces_an_old_plugin_and_outlasts_a_later_package() {
    with_crew(|crew| {
        crew.install(Agent::OldestDsh);
        assert_says(
            &crew.cli(&["install", "dsh"]).code(2).stdout,
            &["0.1.2-rc.1", "0.2.1-rc.2 or later", "pip install"],
        );
        assert_has!(crew.json(&["install", "all"]), { "ok": true, "hosts": [{ "host": "dsh", "skipped": true }] });

        crew.install(Agent::Dsh);
        crew.install_pnpm();
        add_empty_plugin(crew, "dsh-ecc");
        assert_says(&crew.cli(&["install", "dsh"]).code(2).stdout, &["loads dsh-ecc", "--replace"]);
        assert_says(&crew.cli(&["install", "dsh", "--replace", "--dry-run"]).success().stdout, &["would change"]);
        assert_eq!(bundles(crew), ["dsh-ecc"]);
        let terminal = crew.tmux(["crew", "install", "dsh"]);
        terminal.wait_for_text("[y/N]");
        terminal.press(&["y", "Enter"]);
        terminal.wait_for_exit();
        add_empty_plugin(crew, "later");
        assert_eq!(bundles(crew), ["dsh-crew-plugin", "later"]);

        // One seam's fault leaves DSH and the other seams running.
        crew.write(
            "../home/.dsh/profiles/node_modules/dsh-crew-plugin/web/index.js",
            "throw new Error('a scripted fault')",
        );
        let web = DshWeb::start_as_it_is(&crew);
        let findings =
            seams(crew, |findings| findings.len() == 1 && findings[0]["detail"].to_string().contains("scripted fault"));
        assert_has!(findings[0], { "subject": "web: web", "ok": false });
        web.prompt(&web.create_session(), "@@alive");
        crew.model.wait_for_requests("alive", 1);

        crew.cli(&["uninstall", "dsh"]).success();
        assert_eq!(bundles(crew), ["later", "dsh-ecc"]);
        assert!(!crew.home.join(".dsh/profiles/node_modules").exists());
    });
}

#[test]
fn the_package_serves_the_dashboard_only_behind_the_login_of_dsh() {
    with_crew(|crew| {
        crew.install(Agent::Dsh);
        crew.install_pnpm();
        add_package(crew, "crew", DSH_PLUGIN_FILES);
        assert_says(&seams(crew, |_| true)[0]["detail"], &["has not reported yet", "cannot run crew"]);
        let mut web = DshWeb::start_as_it_is(&crew);
        seams(crew, |findings| findings.len() == 1 && findings[0]["ok"] == true);

        let json = |body| vec!["--json", body];
        let socket = [
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
        ];
        let socket: Vec<_> = socket.iter().flat_map(|header| ["--header", header]).collect();
        let routes = [
            ("/browser/index.js", vec![], "200"),
            ("/assets/components.js", vec![], "200"),
            ("/bridge/target", json(r#"{"sessionId": "one"}"#), "200"),
            ("/bridge/set_target", json(r#"{"sessionId": "one", "target": "nobody"}"#), "400"),
            ("/bridge/jobs", json("{"), "400"),
            ("/bridge/seams", json("{}"), "404"),
            ("?/api/login", json("{}"), "404"),
            ("?/api/call", vec!["--data", r#"{"call": "status"}"#], "415"),
            ("?/api/call", json(r#"{"call": "status"}"#), "200"),
            ("?/api/jobs/job-absent/events", socket, "101"),
        ];
        let status = |mut curl: std::process::Command, path: &str, options: &[&str]| {
            curl.args(["--output", "/dev/null", "--write-out", "%{http_code}"]).args(options);
            run(curl.arg(format!("{}/_dsh/crew{path}", web.address))).stdout
        };
        for (path, options, _) in &routes {
            assert_eq!(status(web.curl(), path, options), "401", "{path}");
            let foreign = [&["--header", "Origin: http://127.0.0.1:1"], &options[..]].concat();
            assert_eq!(status(web.curl_logged_in(), path, &foreign), "403", "{path}");
        }
        assert_has!(crew.json(&["web", "--stop"]), { "stopped": false });
        // The second time round, the server that the plugin logged in to is gone.
        for _ in 0..2 {
            for (path, options, expected) in &routes {
                assert_eq!(status(web.curl_logged_in(), path, options), *expected, "{path}");
            }
            assert_has!(crew.json(&["web", "--stop"]), { "stopped": true });
        }
        assert!(web.is_running());

        web.kill();
        let old = seams(crew, |findings| findings[0]["ok"].is_null());
        assert_says(&old[0]["detail"], &["every seam was up at its last report, 20", "cannot run crew"]);
    });
}
