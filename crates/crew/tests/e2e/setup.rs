//! `crew install`, `crew uninstall` and `crew doctor` as commands. The hosts crate tests what becomes of each file.

use crew_testkit::{Crew, Step, assert_has, assert_says, platform, run};
use serde_json::{Value, json};

use crate::dsh::{bash, with_dsh};
use crate::with_crew;

fn finding(report: &Value, group: &str, subject: &str) -> Value {
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["group"] == group && finding["subject"] == subject).cloned().unwrap_or_default()
}

fn read_json(crew: Crew, path: &str) -> Value {
    serde_json::from_str(&crew.read(crew.home.join(path))).unwrap()
}

#[test]
fn an_install_is_shown_without_secrets_then_made_once_and_undone() {
    with_crew(|crew| {
        assert_says(&crew.cli(&["install", "all"]).code(2).stderr, &["No host"]);
        let original = "{ \"env\": { \"TOKEN\": \"hunter2\" }, \"model\": \"opus\" }\r\n";
        let settings = crew.write(crew.home.join(".claude/settings.json"), original);
        let broken = crew.write(crew.home.join(".codex/config.toml"), "model = \"a\"\nkey = \n");

        for options in [&[][..], &["--json"]] {
            let shown = crew.cli(&[&["install", "Claude", "--dry-run"], options].concat()).success().stdout;
            assert!(shown.contains("dsh_run_worker") && !shown.contains("hunter2"), "{shown}");
        }
        assert!(crew.read(&settings) == original && !crew.folder().join("state").exists());

        let first = crew.cli(&["install", "all"]).code(2).stdout;
        assert_says(
            &first,
            &["Claude Code: installed", "Backup: ", "Codex: failed", "config.toml:2:7", "Restart Claude Code."],
        );
        assert!(!crew.home.join(".grok").exists());
        let offered = crew.mcp(&[]).request("tools/list", &json!({}))["result"]["tools"].take();
        let rules = offered.as_array().unwrap().iter().filter_map(|tool| tool["name"].as_str());
        let rules = rules
            .filter(|name| name.starts_with("dsh_") || ["crew_library", "describe_image"].contains(name))
            .map(|name| format!("mcp__plugin_dsh-crew_dsh-crew__{name}"));
        assert_has!(read_json(crew, ".claude/settings.json"), { "permissions": { "allow": rules.collect::<Vec<_>>() } });

        crew.write(&broken, "");
        assert_has!(crew.json(&["install", "all"]), { "ok": true, "hosts": [{ "host": "claude", "files": [] }, { "host": "codex" }] });
        assert_says(
            &crew.cli(&["uninstall", "all"]).success().stdout,
            &["Claude Code: uninstalled", "Codex: uninstalled"],
        );
        assert_eq!([crew.read(&settings), crew.read(&broken)], [original, ""]);
        assert_eq!(crew.processes(), []);
    });
}

#[test]
fn the_registered_path_is_a_link_that_an_upgrade_keeps() {
    with_crew(|crew| {
        let link = crew.write(crew.root.join("工具 box/keep"), "").with_file_name("crew");
        platform::symlink(env!("CARGO_BIN_EXE_crew").as_ref(), &link).unwrap();
        let on_path = crew.bin.join("crew");
        for (typed, registered) in
            [("crew", &on_path), ("../工具 box/crew", &link), (env!("CARGO_BIN_EXE_crew"), &on_path)]
        {
            run(crew.command("env").args([typed, "install", "agy"])).success();
            assert_has!(read_json(crew, ".gemini/config/mcp_config.json"), { "mcpServers": { "dsh-crew": { "command": registered } } });
        }
    });
}

#[test]
fn a_copy_in_the_cache_of_npx_or_uvx_is_not_registered() {
    with_crew(|crew| {
        for cache in [".npm/_npx/1a2b/node_modules/.bin", ".cache/uv/archive-v0/1a2b/bin"] {
            let link = crew.write(crew.home.join(cache).join("keep"), "").with_file_name("crew");
            platform::symlink(env!("CARGO_BIN_EXE_crew").as_ref(), &link).unwrap();
            assert_says(&run(crew.command(&link).args(["install", "agy"])).code(2).stdout, &["temporary copy"]);
            assert!(!crew.home.join(".gemini").exists());
        }
    });
}

#[test]
fn the_server_gives_instructions_and_keeps_its_main_tools_in_sight() {
    with_crew(|crew| {
        let mut server = crew_testkit::Mcp::start(&mut crew.prepare(&["mcp"]));
        let greeting = server.initialize("test-host", &json!({}));
        assert_eq!(greeting["result"]["serverInfo"]["name"], "dsh-crew");
        let tools = server.request("tools/list", &json!({}))["result"]["tools"].take();
        let tools = tools.as_array().unwrap();
        let in_sight: Vec<_> = tools
            .iter()
            .filter(|tool| tool["_meta"]["anthropic/alwaysLoad"] == true)
            .map(|tool| &tool["name"])
            .collect();
        assert_eq!(in_sight, ["dsh_run_worker", "dsh_spawn_worker", "dsh_worker_result"]);

        let words =
            greeting["result"]["instructions"].as_str().unwrap().split(|c: char| !c.is_alphanumeric() && c != '_');
        let named: Vec<_> = words.filter(|word| word.starts_with("dsh_")).collect();
        assert!(
            named.len() > 3 && named.iter().all(|name| tools.iter().any(|tool| tool["name"] == *name)),
            "{named:?}"
        );
    });
}

#[test]
fn the_doctor_reports_each_file_and_host_with_its_fix() {
    with_crew(|crew| {
        crew.set("workers.dsh.enabled", false);
        crew.cli(&["install", "claude", "codex"]).success();
        crew.write(crew.home.join(".grok/config.toml"), "");
        let report = crew.cli(&["doctor", "--json"]).success().json();
        assert_has!(finding(&report, "hosts", "codex"), { "ok": true });
        assert_has!(finding(&report, "workers", "fake"), { "ok": true });
        assert_says(&finding(&report, "hosts", "grok")["detail"], &["crew install grok"]);
        assert_says(&finding(&report, "hosts", "agy")["detail"], &["not found"]);

        fs_err::remove_file(crew.home.join(".codex/agents/ds-pro.toml")).unwrap();
        crew.write(crew.home.join(".claude/settings.json"), "{\n  \"a\": }");
        crew.write(crew.folder().join("config.json"), r#"{"default_teir": "pro"}"#);
        crew.write(crew.folder().join(".env"), "DEEPSEEK_API_KEY: sk-secret");
        let report = crew.cli(&["doctor", "--json"]).code(1).json();
        for (group, subject, words) in [
            ("setup", "settings", ["config.json", "did you mean `default_tier`"]),
            ("setup", "keys", ["line 1", "NAME=value"]),
            ("hosts", "claude", ["settings.json:2:", "correct the file"]),
            ("hosts", "codex", ["ds-pro.toml is missing", "crew install codex"]),
        ] {
            assert_has!(finding(&report, group, subject), { "ok": false });
            assert_says(&finding(&report, group, subject)["detail"], &words);
        }
        assert!(!report.to_string().contains("sk-secret"));
        crew.cli(&["uninstall", "codex"]).success();
    });
}

#[test]
fn the_smoke_test_and_the_probes_run_real_jobs() {
    with_dsh(|crew| {
        // The test job's task names no script, so the user's instructions to DSH do.
        crew.write(crew.home.join(".dsh/AGENTS.md"), "@@probe");
        crew.model.script("probe", [bash("cat probe.txt"), Step::repeat_tool_result()]);
        let passed = crew.cli(&["doctor", "--smoke"]).success().stdout;
        assert_says(&passed, &["answered and used a tool (path: standalone, deepseek-flash, job-"]);
        assert!(passed.ends_with("\nsmoke test passed — configuration OK\n"), "{passed}");
        assert_has!(crew.json(&["jobs"]), [{ "worker": "dsh", "status": "done" }]);

        crew.model.require_key("another-key");
        let failed = crew.cli(&["doctor", "--smoke"]).code(1).stdout;
        assert_says(&failed, &["DEEPSEEK_API_KEY", "path: standalone", "smoke test failed"]);
        let report = crew.cli(&["doctor", "--probe", "--json"]).code(1).json();
        assert_has!(finding(&report, "test jobs", "dsh"), { "ok": false });
        assert_says(&finding(&report, "test jobs", "fake")["detail"], &["answered without reading"]);
    });
}
