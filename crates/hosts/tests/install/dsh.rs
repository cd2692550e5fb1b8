//! The plugin in DSH's profiles.

use crew_hosts::{Error, Host, State};
use serde_json::{Value, json};

use crate::Home;

const NAME: &str = "dsh-crew-plugin";
const WEB: &str = ".dsh/profiles/web/package.json";
const PATCHES: &str = ".dsh/profiles/web/cordis.patch.yml";
const PACKAGE: &str = ".dsh/profiles/node_modules/dsh-crew-plugin";
const OLD: [&str; 4] = ["@zseven-w/dsh-crew", "@dshworks/dsh-crew", "dsh-agent-selector", "dsh-ecc"];

fn manifest(plugins: &[&str]) -> String {
    let dependencies: serde_json::Map<_, _> = plugins.iter().map(|name| ((*name).to_owned(), "1.0.0".into())).collect();
    let bundles = [&["base"], plugins].concat();
    format!("{:#}\n", json!({ "dependencies": dependencies, "dsh": { "profile": { "bundles": bundles } } }))
}

fn bundles(home: &Home) -> Value {
    home.json(WEB)["dsh"]["profile"]["bundles"].clone()
}

fn refusal(home: &Home) -> String {
    Host::Dsh.plan_install(&home.context).err().unwrap().to_string()
}

#[test]
fn profiles_share_one_package_until_the_last_is_uninstalled() {
    let mut home = Home::with(".dsh/profiles/mine/package.json", manifest(&["other"]).replace('\n', "\r\n"));
    let before = home.snapshot();
    home.install(Host::Dsh);
    assert_eq!(bundles(&home), json!(["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app", NAME]));
    assert_eq!(home.json(&format!("{PACKAGE}/crew.json"))["program"], json!(home.context.crew));
    for name in ["absent", "../..", ""] {
        home.context.dsh.profile = Some(name.to_owned());
        assert!(refusal(&home).contains("has no profile"));
    }
    home.context.dsh.profile = Some("mine".to_owned());
    home.install(Host::Dsh);
    home.uninstall(Host::Dsh);
    assert_eq!(Host::Dsh.state(&home.context), State::NotInstalled);
    assert!(home.path(PACKAGE).join("index.js").exists());

    home.install(Host::Dsh);
    home.context.dsh.profile = None;
    home.uninstall(Host::Dsh);
    assert_eq!(home.snapshot(), before);
}

#[test]
fn an_upgrade_leaves_exactly_this_versions_files() {
    let home = Home::with(WEB, manifest(&[]));
    let before = home.snapshot();
    home.install(Host::Dsh);
    let installed = home.snapshot();
    home.write(&format!("{PACKAGE}/index.js"), "an earlier version");
    home.write(&format!("{PACKAGE}/web/gone.js"), "");
    assert!(matches!(Host::Dsh.state(&home.context), State::Stale { reasons } if reasons.len() == 2));
    home.install(Host::Dsh);
    assert_eq!((home.snapshot(), Host::Dsh.state(&home.context)), (installed, State::Current));
    home.lose_record();
    home.uninstall(Host::Dsh);
    assert_eq!(home.snapshot(), before);
}

#[test]
fn a_copy_from_dsh_plugin_add_is_left_to_dsh() {
    let home = Home::with(WEB, manifest(&[NAME]));
    let before = home.snapshot();
    assert_eq!(Host::Dsh.state(&home.context), State::Current);
    assert!(home.install(Host::Dsh).contains(concat!("web add ./dsh-crew-plugin-", env!("CARGO_PKG_VERSION"), ".tgz")));
    assert!(home.uninstall(Host::Dsh).contains("dsh plugin --profile web remove"));
    assert_eq!(home.snapshot(), before);
}

#[test]
fn old_plugins_are_replaced_only_when_asked_and_their_settings_fill_the_gaps() {
    let mut home = Home::with(WEB, manifest(&[&OLD[..], &["other"]].concat()));
    let selector = json!({ "defaultTarget": "claude-code", "codexModel": "gpt-x", "claudeModel": "deepseek-v4-pro", "wbCustomModel": "" });
    home.write(".dsh/agent-selector/config.json", format!("\u{feff}{selector}"));
    let patches = "- id: another\n  disabled: !!js process.env.OFF\n- id: dsh-crew\n  config:\n    cols: 120\n    rows: 50\n    graceMs: -1\n    agents:\n      - { id: codex, args: [--yolo] }\n      - { id: claude, enabled: false }\n      - { id: aider, command: aider, args: [-v], label: Aider, accent: red, env: { KEY: sk-secret } }\n";
    home.write(PATCHES, patches.replace('\n', "\r\n"));
    fs_err::write(&home.context.settings_file, "{\n  // mine\n  \"rows\": 40\n}\n").unwrap();
    let before = home.snapshot();
    assert!(matches!(Host::Dsh.plan_install(&home.context), Err(Error::OldPlugins { plugins, .. }) if plugins == OLD));

    home.context.dsh.replace = true;
    let diff = Host::Dsh.plan_install(&home.context).unwrap().diff().unwrap();
    assert!(diff.contains("gpt-x") && !diff.contains("sk-secret"), "{diff}");
    let notes = home.install(Host::Dsh);
    assert!(notes.contains("one: rows, graceMs, agents.aider.accent, claudeModel."), "{notes}");
    assert_eq!(bundles(&home), json!(["base", "other", NAME]));
    let settings = home.context.settings_file.to_str().unwrap();
    let workers = json!({
        "codex": { "pane": ["codex", "--yolo"], "model": "gpt-x" },
        "claude": { "pane": [] },
        "aider": { "pane": ["aider", "-v"], "label": "Aider", "env": { "KEY": "sk-secret" } },
    });
    assert_eq!(
        home.json(settings),
        json!({ "rows": 40, "cols": 120, "default_target": "claude-code", "workers": workers })
    );
    assert!(home.read(settings).contains("// mine"));
    home.uninstall(Host::Dsh);
    assert_eq!(home.snapshot(), before);

    home.install(Host::Dsh);
    home.edit(WEB, "\"base\",", "\"base\", \"later\",");
    home.uninstall(Host::Dsh);
    assert_eq!(bundles(&home), json!([&["base", "later", "other"], &OLD[..]].concat()));

    home.write(PATCHES, "- insert: [{ id: x, name: dsh-agent-selector }]");
    assert!(refusal(&home).contains("cordis.patch.yml: it inserts dsh-agent-selector"));
}
