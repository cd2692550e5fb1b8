//! Users' files come to no harm.

use crew_hosts::{Error, Host, State};
use serde_json::json;

use crate::{AGY_SERVERS, CLAUDE_SETTINGS, CODEX_CONFIG, GROK_CONFIG, Home, snapshot};

const JSON: &str = r#"{
    // 我的设置
    "permissions": {
        "allow": [
            "Bash(ls)", // safe
            "Read"
        ]
    },
    "mcpServers": {
        "other": { "command": "other", "timeout": 1e3 }
    },
    "apiKey": "sk-SECRET"
}
"#;

const STRICT_JSON: &str = r#"{
    "permissions": {
        "allow": [
            "Bash(ls)"
        ]
    },
    "env": { "我的": "\u4e2d", "KEY": "sk-SECRET" },
    "apiKeyHelper": "echo sk-SECRET"
}
"#;

const TOML: &str = r#"# 我的设置
features.a = true
model = 'mine'   # the best
features.b = 0x10

[mcp_servers.other]
command = "other"
env = { TOKEN = "sk-SECRET" }

[permission]
allow = [
    "Bash(ls)", # safe
    "Read", # also safe
]

[[hooks]]
since = 2024-01-01
# old_key = "sk-SECRET"
"#;

const SHARED: [(Host, &str, &str); 4] = [
    (Host::Claude, CLAUDE_SETTINGS, STRICT_JSON),
    (Host::Codex, CODEX_CONFIG, TOML),
    (Host::Grok, GROK_CONFIG, TOML),
    (Host::Agy, AGY_SERVERS, JSON),
];

/// The text as people save it.
fn forms(text: &str) -> [String; 6] {
    [
        text.to_owned(),
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")),
        text.replacen('\n', "\r\n", 3),
        text.replace("    ", "\t"),
    ]
}

#[test]
fn installing_twice_changes_nothing_and_uninstalling_restores_every_byte() {
    for (host, name, text) in SHARED {
        let blanks = ["", "\n", "\u{feff}"].map(String::from);
        for form in forms(text).into_iter().chain(blanks).map(Some).chain([None]) {
            let home = form.as_ref().map_or_else(Home::new, |form| Home::with(name, form));
            let before = home.snapshot();
            assert_eq!(host.state(&home.context), State::NotInstalled);
            assert!(host.plan_uninstall(&home.context).unwrap().changes.is_empty());

            home.install(host);
            assert_eq!(host.state(&home.context), State::Current, "{host} {form:?}");
            let installed = snapshot(home.scratch.path());
            assert_eq!(home.install(host), "");
            assert_eq!(snapshot(home.scratch.path()), installed);

            home.uninstall(host);
            assert_eq!(home.snapshot(), before);
            assert_eq!(host.state(&home.context), State::NotInstalled);
        }
    }
}

#[test]
fn an_install_keeps_every_line_in_order_with_its_ending() {
    for (host, name, text) in SHARED {
        for form in forms(text) {
            let home = Home::with(name, &form);
            home.install(host);
            let installed = home.read(name).replace(',', "");
            let mut rest = installed.as_str();
            for line in form.replace(',', "").split_inclusive('\n') {
                rest = rest.split_once(line).unwrap_or_else(|| panic!("{line:?} is lost from {installed}")).1;
            }
            if form.matches('\n').count() == form.matches("\r\n").count() {
                assert_eq!(installed.matches('\n').count(), installed.matches("\r\n").count());
            }
        }
    }
}

#[test]
fn later_edits_outlast_an_upgrade_and_an_uninstall() {
    for (host, name, text) in SHARED {
        for form in forms(text) {
            for is_upgraded in [false, true] {
                let mut home = Home::with(name, &form);
                home.install(host);
                home.edit(name, "Bash(ls)", "Bash(pwd)");
                if is_upgraded {
                    home.context.crew.set_file_name("crew-2");
                    home.install(host);
                }
                home.uninstall(host);
                assert_eq!(home.read(name), form.replace("Bash(ls)", "Bash(pwd)"), "{host}");
            }
        }
    }
}

#[test]
fn an_uninstall_needs_no_record() {
    for (host, name, text) in SHARED {
        let home = Home::with(name, text);
        home.install(host);
        home.lose_record();
        assert_eq!(host.state(&home.context), State::Current);
        home.uninstall(host);
        assert_eq!(home.snapshot().into_values().flatten().collect::<Vec<_>>(), [text]);
    }
}

#[test]
fn a_rule_that_the_user_already_had_is_not_taken_away() {
    let home = Home::with(GROK_CONFIG, "[permission]\nallow = ['MCPTool(dsh-crew__dsh_run_worker)']\n");
    home.install(Host::Grok);
    home.edit(GROK_CONFIG, "[permission]", "model = 'x'\n[permission]");
    home.uninstall(Host::Grok);
    let config = home.toml(GROK_CONFIG);
    let rules: Vec<_> = config["permission"]["allow"].as_array().unwrap().iter().map(|rule| rule.as_str()).collect();
    assert_eq!(rules, [Some("MCPTool(dsh-crew__dsh_run_worker)")]);
}

#[test]
fn additions_to_crews_entry_last_until_it_is_uninstalled() {
    let mut home = Home::with(CODEX_CONFIG, "model = 'x'\n");
    home.install(Host::Codex);
    home.edit(CODEX_CONFIG, r#""mcp", "#, r#""mcp", "--tools", "all", "#);
    home.edit(CODEX_CONFIG, "tool_timeout_sec", "# slow disk\nstartup_timeout_sec = 30\ntool_timeout_sec");
    assert_eq!(Host::Codex.state(&home.context), State::Current);
    let edited = home.read(CODEX_CONFIG);
    home.context.crew.set_file_name("crew-2");
    home.install(Host::Codex);
    assert_eq!(home.read(CODEX_CONFIG).replace("crew-2", "crew"), edited);
    home.uninstall(Host::Codex);
    assert_eq!(home.read(CODEX_CONFIG), "model = 'x'\n# slow disk\n");
}

#[test]
fn every_way_to_write_a_table_is_understood() {
    for text in [
        "mcp_servers = { other = { command = 'x' } }\npermission = { allow = [] }\n",
        "mcp_servers.other.command = 'x'\npermission.allow = ['Read']\nmodel = 'y'\n",
        "[mcp_servers]\nother = { command = 'x' }\n[permission]\nallow = [\n  'Read' # mine\n]",
    ] {
        let home = Home::with(GROK_CONFIG, text);
        home.install(Host::Grok);
        let config = home.toml(GROK_CONFIG);
        assert_eq!(config["mcp_servers"]["other"]["command"].as_str(), Some("x"));
        assert_eq!(config["mcp_servers"]["dsh-crew"]["args"][0].as_str(), Some("mcp"));
        assert_eq!(home.read(GROK_CONFIG).contains("'Read', # mine"), text.contains("mine"));
    }
    let home = Home::with(AGY_SERVERS, r#"{"mcpServers":{"dead":{}},"mcpServers":null}"#);
    home.install(Host::Agy);
    assert_eq!(home.json(AGY_SERVERS)["mcpServers"]["dsh-crew"]["args"], json!(["mcp", "--max-wait", "3600"]));
}

#[test]
fn a_bad_file_is_named_and_stops_the_whole_host() {
    let cases: [(Host, &str, &[u8], &str); 7] = [
        (Host::Claude, CLAUDE_SETTINGS, "{\r\n  \"中\": 1 \"b\": 2\r\n}".as_bytes(), "settings.json:2:9: "),
        (Host::Claude, CLAUDE_SETTINGS, b"\n[]", "settings.json:2:1: Expected a JSON object"),
        (Host::Claude, CLAUDE_SETTINGS, br#"{"permissions": {"allow": "Read"}}"#, "`allow` must be a list"),
        (Host::Codex, CODEX_CONFIG, b"\xef\xbb\xbfa = 1\nb = = 2\n", "config.toml:2:5: "),
        (Host::Codex, CODEX_CONFIG, b"a = 1\n# caf\xe9\n", "config.toml:2:6: the file is not saved as UTF-8"),
        (Host::Grok, GROK_CONFIG, b"[[mcp_servers]]\n", "`mcp_servers` must hold keys and values"),
        (Host::Agy, ".gemini/antigravity-cli/settings.json", b"{'a': 1}", "settings.json:1:2: "),
    ];
    for (host, name, bytes, expected) in cases {
        let home = Home::with(name, bytes);
        let before = snapshot(home.scratch.path());
        let error = host.plan_install(&home.context).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(snapshot(home.scratch.path()), before);
    }
    let home = Home::with(CODEX_CONFIG, "a = ");
    assert!(matches!(Host::Codex.state(&home.context), State::Unreadable { error } if error.contains("toml:1:5")));
}

#[test]
fn a_file_that_changed_after_planning_is_not_overwritten() {
    let home = Home::with(CODEX_CONFIG, "a = 1\n");
    let plan = Host::Codex.plan_install(&home.context).unwrap();
    home.write(CODEX_CONFIG, "a = 2\n");
    let before = home.snapshot();
    assert!(matches!(plan.apply(), Err(Error::Raced { .. })));
    assert_eq!(home.snapshot(), before);
}

#[test]
fn a_file_in_the_way_is_backed_up_and_comes_back() {
    let home = Home::with(".grok/agents/ds-pro.md", "my own");
    home.write(GROK_CONFIG, TOML);
    let plan = Host::Grok.plan_install(&home.context).unwrap();
    assert!(plan.notes[0].contains("ds-pro.md"));
    let backup = plan.apply().unwrap().backup.unwrap();
    assert_eq!(fs_err::read_to_string(backup.join("agents/ds-pro.md")).unwrap(), "my own");
    assert_eq!(fs_err::read_to_string(backup.join("config.toml")).unwrap(), TOML);

    home.edit(".grok/agents/ds-flash.md", "inherit", "mine");
    assert!(home.uninstall(Host::Grok).contains("ds-flash.md was edited, so it stays"));
    assert!(home.read(".grok/agents/ds-flash.md").contains("mine"));
    assert_eq!(home.read(".grok/agents/ds-pro.md"), "my own");
    assert_eq!(Host::Grok.state(&home.context), State::NotInstalled);
}

#[test]
fn the_diff_shows_crews_settings_and_no_secret() {
    let one_line =
        r#"{"key":"sk-SECRET","mcpServers":{"a":{"args":["sk-SECRET"]},"dsh-crew":{"headers":{"K":"sk-SECRET"}}}}"#;
    for (host, name, text) in SHARED.into_iter().chain([(Host::Agy, AGY_SERVERS, one_line)]) {
        let home = Home::with(name, text);
        home.write(".codex/agents/ds-pro.toml", "key = 'sk-SECRET'");
        let install = host.plan_install(&home.context).unwrap().diff().unwrap();
        home.install(host);
        let uninstall = host.plan_uninstall(&home.context).unwrap().diff().unwrap();
        for (diff, sign) in [(install, '+'), (uninstall, '-')] {
            assert!(!diff.contains("SECRET"), "{diff}");
            assert!(diff.lines().any(|line| line.starts_with(sign) && line.contains("--max-wait")), "{diff}");
        }
    }
}

#[test]
fn the_diff_hides_secrets_in_what_it_replaces() {
    let home = Home::with(CLAUDE_SETTINGS, r#"{"statusLine":{"type":"command","command":"TOKEN=SECRET usage.sh"}}"#);
    home.write(".claude.json", r#"{"mcpServers":{"dsh-crew":{"command":"env","args":["KEY=SECRET","node"]}}}"#);
    home.write(CODEX_CONFIG, "[mcp_servers.dsh-crew]\ncommand = 'env' # SECRET\nargs = ['KEY=SECRET']\n");
    home.write(".codex/agents/ds-pro.toml", "# Written by `crew install`\nkey = 'SECRET'\n");
    for (host, expected) in [(Host::Claude, "… statusline --beside '…'"), (Host::Codex, "--max-wait")] {
        let install = host.plan_install(&home.context).unwrap().diff().unwrap();
        home.install(host);
        for diff in [install, host.plan_uninstall(&home.context).unwrap().diff().unwrap()] {
            assert!(!diff.contains("SECRET") && diff.contains(expected), "{diff}");
        }
    }
}

#[test]
fn a_comment_that_occurs_twice_stays_twice() {
    let text = "# ----\n# work\n# ----\n[a]\n# model = 'o3'\nx = 1\n\n# ----\n# parked\n# ----\n# model = 'o3'\n";
    let home = Home::with(CODEX_CONFIG, text);
    home.install(Host::Codex);
    home.edit(CODEX_CONFIG, "x = 1", "x = 2");
    home.uninstall(Host::Codex);
    assert_eq!(home.read(CODEX_CONFIG), text.replace("x = 1", "x = 2"));
}

#[test]
fn a_file_with_crews_mark_is_never_an_original() {
    let name = ".codex/skills/dsh-on/SKILL.md";
    let home = Home::with(name, "# Written by `crew install`\nfor another host\n");
    home.install(Host::Codex);
    home.uninstall(Host::Codex);
    assert!(!home.path(name).exists());
}

#[test]
fn a_damaged_file_with_nothing_to_remove_blocks_nothing() {
    for bytes in [&br#"{"/src/dsh-crew":"cut \ud83d"}"#[..], br#"{"numStartups":"#, b"{\"a\":\"\xe4\xb8"] {
        let home = Home::with(".claude.json", bytes);
        let before = home.snapshot();
        home.install(Host::Claude);
        assert_eq!(home.uninstall(Host::Claude), "");
        assert_eq!(home.snapshot(), before);
    }
    let home = Home::with(".claude.json", r#"{"mcpServers":{"dsh-crew":{"command":"node"}}}"#);
    home.install(Host::Claude);
    home.write(".claude.json", "{");
    assert!(home.uninstall(Host::Claude).contains("uninstall again"));
    assert!(!home.path(CLAUDE_SETTINGS).exists());
    home.write(".claude.json", r#"{"a":1}"#);
    home.uninstall(Host::Claude);
    assert_eq!(home.json(".claude.json")["mcpServers"]["dsh-crew"]["command"], "node");
}

#[test]
fn the_diff_of_a_large_file_has_only_what_changes() {
    let diff = |projects: usize| {
        let projects: serde_json::Map<_, _> = (0..projects)
            .map(|n| (format!("/p/{n}"), json!({ "history": vec![json!({ "display": "h" }); 10] })))
            .collect();
        let state = json!({ "mcpServers": { "dsh-crew": { "command": "node" } }, "projects": projects });
        let home = Home::with(".claude.json", format!("{state:#}"));
        let diff = Host::Claude.plan_install(&home.context).unwrap().diff().unwrap();
        assert!(diff.contains(".claude.json") && !diff.contains("history"));
        diff.lines().count()
    };
    assert_eq!(diff(1000), diff(1));
}

#[test]
fn a_fuzzed_file_is_refused_untouched_or_comes_back_byte_for_byte() {
    for (host, name, text) in SHARED {
        crew_testkit::fuzz::bytes(60, &[text], |bytes| {
            let home = Home::with(name, bytes);
            if let Ok(plan) = host.plan_install(&home.context) {
                plan.apply().unwrap();
                // Claude Code's own reader is stricter than the editor.
                let state = host.state(&home.context);
                assert!(state == State::Current || format!("{state:?}").contains("ignores this file"), "{state:?}");
                home.uninstall(host);
            }
            assert_eq!(
                fs_err::read(home.path(name)).unwrap().escape_ascii().to_string(),
                bytes.escape_ascii().to_string()
            );
        });
    }
}
