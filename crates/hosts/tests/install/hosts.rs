//! What each host is given.

use crew_hosts::{Error, Host, State};
use serde_json::json;

use crate::{AGY_SERVERS, CLAUDE_SETTINGS, CODEX_CONFIG, GROK_CONFIG, Home};

const CLAUDE_SERVERS: &str = ".claude/skills/dsh-crew/.mcp.json";

fn install_all(home: &Home) -> String {
    Host::ALL.map(|host| home.install(host)).join("\n")
}

#[test]
fn every_host_starts_crew_by_its_exact_path_with_its_home() {
    let mut home = Home::new();
    home.context.crew = home.scratch.path().join(r#"a b\Users\n "中文" it's"#).join("crew");
    home.context.env.insert("CREW_HOME".into(), home.path("crew 家").into());
    install_all(&home);
    let (crew, crew_home) = (home.context.crew.to_str(), home.path("crew 家"));
    for name in [CLAUDE_SERVERS, AGY_SERVERS] {
        let entry = &home.json(name)["mcpServers"]["dsh-crew"];
        assert_eq!((entry["command"].as_str(), entry["env"]["CREW_HOME"].as_str()), (crew, crew_home.to_str()));
    }
    for name in [CODEX_CONFIG, GROK_CONFIG] {
        let entry = &home.toml(name)["mcp_servers"]["dsh-crew"];
        assert_eq!((entry["command"].as_str(), entry["env"]["CREW_HOME"].as_str()), (crew, crew_home.to_str()));
        assert!(entry["tool_timeout_sec"].as_integer().unwrap() > 3600);
    }
    let binary = home.json(".dsh/profiles/node_modules/dsh-crew-plugin/crew.json");
    assert_eq!(binary, json!({ "program": crew, "home": crew_home }));
    let rendered = home.snapshot().into_iter().filter(|(path, _)| !path.starts_with(home.path(".dsh")));
    for text in rendered.filter_map(|(_, text)| text) {
        assert!(!text.contains("{{"), "a placeholder is left in {text}");
    }
    home.context.crew = home.path("${HOME}/crew");
    assert!(matches!(Host::Claude.plan_install(&home.context), Err(Error::UnusablePath { .. })));
}

#[test]
fn only_the_named_tools_are_approved() {
    let mut home = Home::new();
    home.context.approved_tools.truncate(1);
    install_all(&home);
    let allowed = |name| home.json(name)["permissions"]["allow"].clone();
    assert_eq!(allowed(CLAUDE_SETTINGS), json!(["mcp__plugin_dsh-crew_dsh-crew__dsh_run_worker"]));
    assert_eq!(allowed(".gemini/antigravity-cli/settings.json"), json!(["mcp(dsh-crew/dsh_run_worker)"]));
    assert!(home.read(GROK_CONFIG).contains("[permission]\nallow = [\"MCPTool(dsh-crew__dsh_run_worker)\"]\n"));
    let codex = home.read(CODEX_CONFIG);
    let approvals: Vec<_> = codex.lines().filter(|line| line.contains("approv")).collect();
    assert_eq!(approvals, [r#"tools.dsh_run_worker.approval_mode = "approve""#]);
}

#[test]
fn variables_move_a_hosts_folder_and_each_folder_is_its_own_install() {
    let mut home = Home::new();
    home.write(".gemini/settings.json", "{}");
    assert!(!Host::ALL.iter().any(|host| host.is_present(&home.context)));
    for (host, variable, file) in [
        (Host::Claude, "CLAUDE_CONFIG_DIR", "settings.json"),
        (Host::Codex, "CODEX_HOME", "config.toml"),
        (Host::Grok, "GROK_HOME", "config.toml"),
    ] {
        home.install(host);
        let before = home.snapshot();
        home.context.env.insert(variable.into(), home.path(variable).into());
        assert_eq!(host.state(&home.context), State::NotInstalled);
        home.install(host);
        assert!(home.path(variable).join(file).is_file() && host.is_present(&home.context));
        home.uninstall(host);
        assert_eq!(home.snapshot(), before);
        home.context.env.insert(variable.into(), "".into());
        assert_eq!(host.state(&home.context), State::Current);
    }
}

#[test]
fn a_stale_install_says_why_and_installing_mends_it() {
    let mut home = Home::new();
    home.install(Host::Codex);
    home.context.crew.set_file_name("crew-2");
    home.edit(CODEX_CONFIG, "args", "enabled = false\nargs");
    home.edit(".codex/agents/ds-flash.toml", "55", "5");
    fs_err::remove_file(home.path(".codex/agents/ds-pro.toml")).unwrap();
    let State::Stale { reasons } = Host::Codex.state(&home.context) else { panic!("not stale") };
    assert!(reasons[0].ends_with("to mcp_servers.dsh-crew.command, mcp_servers.dsh-crew.enabled"), "{reasons:?}");
    assert!(reasons[1].contains("ds-flash.toml was edited") && reasons[2].ends_with("ds-pro.toml is missing"));
    home.install(Host::Codex);
    assert_eq!(Host::Codex.state(&home.context), State::Current);
    home.uninstall(Host::Codex);
    assert_eq!(home.snapshot().len(), 0);
}

#[test]
fn the_javascript_plugin_is_replaced_and_comes_back_on_uninstall() {
    let claude = json!({
        "theme": "dark",
        "enabledPlugins": { "dsh-crew@dsh-crew": true, "other@market": true },
        "extraKnownMarketplaces": { "dsh-crew": { "source": { "source": "directory", "path": "/src/dsh-crew" } } },
        "statusLine": { "type": "command", "command": "bash /src/dsh-crew/statusline/statusline.sh" },
    });
    let servers = json!({
        "theme": "dark",
        "mcpServers": { "dsh-crew": { "command": "node", "args": ["/src/server.mjs"], "env": { "KEY": "k" } } },
    });
    let plugins = json!({ "theme": "dark", "plugins": { "dsh-crew@dsh-crew": [{ "installPath": "/src/dsh-crew" }] } });
    let files = [
        (CLAUDE_SETTINGS, &claude),
        (".claude.json", &servers),
        (".claude/plugins/installed_plugins.json", &plugins),
        (AGY_SERVERS, &servers),
    ];
    let home = Home::with(GROK_CONFIG, "[mcp_servers.dsh-crew]\ncommand = \"node\"\nargs = [\"/src/server.mjs\"]\n");
    for (name, settings) in files {
        home.write(name, format!("{settings:#}"));
    }
    let before = home.snapshot();
    assert_eq!(install_all(&home).matches("JavaScript plugin").count(), 4);
    assert!(!home.snapshot().into_values().flatten().any(|text| text.contains("/src/")));
    assert_eq!(home.json(CLAUDE_SETTINGS)["enabledPlugins"], json!({ "other@market": true }));
    assert_eq!(home.json(AGY_SERVERS)["mcpServers"]["dsh-crew"]["env"], json!({ "KEY": "k" }));
    for host in Host::ALL {
        home.uninstall(host);
    }
    assert_eq!(home.snapshot(), before);

    install_all(&home);
    for (name, _) in files {
        home.edit(name, "dark", "light");
    }
    home.uninstall(Host::Claude);
    home.uninstall(Host::Agy);
    for (name, settings) in files {
        let mut expected = settings.clone();
        expected["theme"] = "light".into();
        assert_eq!(home.json(name), expected);
    }
}

#[test]
fn a_status_line_that_the_user_sets_later_is_theirs() {
    for command in ["mine", "crew statusline | cut -c-40"] {
        let home = Home::new();
        home.install(Host::Claude);
        let mut settings = home.json(CLAUDE_SETTINGS);
        let line = json!({ "type": "command", "command": command });
        settings["statusLine"] = line.clone();
        home.write(CLAUDE_SETTINGS, settings.to_string());
        assert_eq!(Host::Claude.state(&home.context) == State::Current, command != "mine");
        home.install(Host::Claude);
        home.uninstall(Host::Claude);
        assert_eq!(home.json(CLAUDE_SETTINGS), json!({ "statusLine": line }));
    }
}

#[test]
fn groks_built_in_status_line_is_left_alone() {
    let line = "[ui.status_line]\ntype = 'builtin'\n";
    let home = Home::with(GROK_CONFIG, line);
    home.install(Host::Grok);
    assert!(home.read(GROK_CONFIG).starts_with(line) && !home.read(GROK_CONFIG).contains("statusline"));
}

#[test]
fn settings_that_claude_code_would_ignore_are_pointed_out() {
    let home = Home::with(CLAUDE_SETTINGS, "{\n  // mine\n}\n");
    let expected = "settings.json:2:3: Claude Code ignores this file";
    assert!(home.install(Host::Claude).contains(expected));
    assert!(matches!(Host::Claude.state(&home.context), State::Unreadable { error } if error.contains(expected)));
    home.edit(CLAUDE_SETTINGS, "// mine", "");
    assert_eq!(Host::Claude.state(&home.context), State::Current);
}

#[test]
fn an_earlier_registration_comes_back_with_the_current_key() {
    let text = "[mcp_servers.dsh-crew]\ncommand = \"node\"\nargs = [\"server.mjs\"]\nenv = { KEY = \"OLD\" }\n";
    let mut home = Home::with(CODEX_CONFIG, text);
    home.context.env.insert("CREW_HOME".into(), home.path("crew").into());
    home.install(Host::Codex);
    home.edit(CODEX_CONFIG, "\"OLD\"", "\"NEW\"");
    home.uninstall(Host::Codex);
    let entry = &home.toml(CODEX_CONFIG)["mcp_servers"]["dsh-crew"];
    assert_eq!((entry["command"].as_str(), entry["env"]["KEY"].as_str()), (Some("node"), Some("NEW")));
    assert!(entry["env"].get("CREW_HOME").is_none());
}

#[test]
fn a_status_line_is_crews_by_its_exact_name_or_the_record() {
    for theirs in ["crewai statusline", "screw statusline"] {
        let settings = json!({ "statusLine": { "type": "command", "command": theirs } });
        let mut home = Home::with(CLAUDE_SETTINGS, settings.to_string());
        for name in ["crew-1", "crew-2"] {
            home.context.crew.set_file_name(name);
            home.install(Host::Claude);
            assert!(home.read(CLAUDE_SETTINGS).contains(&format!("{name}' statusline --beside '{theirs}'\"")));
        }
        assert_eq!(home.uninstall(Host::Claude), "");
        assert_eq!(home.json(CLAUDE_SETTINGS), settings);
    }
}

#[test]
fn a_status_line_that_cannot_be_unwired_is_pointed_out() {
    for theirs in ["", "mine.sh", "node /x/claude-hud/dist/index.js"] {
        let home = Home::with(CLAUDE_SETTINGS, json!({ "statusLine": { "command": theirs } }).to_string());
        home.install(Host::Claude);
        let mut settings = home.json(CLAUDE_SETTINGS);
        let command = format!("{} 2>/dev/null", settings["statusLine"]["command"].as_str().unwrap());
        settings["statusLine"]["command"] = command.as_str().into();
        home.write(CLAUDE_SETTINGS, settings.to_string());
        assert_eq!(Host::Claude.state(&home.context), State::Current);
        assert!(home.uninstall(Host::Claude).contains("still runs `crew statusline`"), "{command}");
    }
}

#[test]
fn keys_added_to_crews_status_line_stay() {
    let home = Home::new();
    home.install(Host::Claude);
    home.edit(CLAUDE_SETTINGS, "\"refreshInterval\"", "\"padding\": 2, \"refreshInterval\"");
    home.uninstall(Host::Claude);
    assert_eq!(home.json(CLAUDE_SETTINGS), json!({ "statusLine": { "type": "command", "command": "", "padding": 2 } }));
}
