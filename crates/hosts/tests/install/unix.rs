//! Links, permissions, and the status line as a real shell reads it.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crew_hosts::{Error, Host, State};
use serde_json::json;

use crate::{CLAUDE_SETTINGS, CODEX_CONFIG, Home};

fn set_mode(path: &Path, mode: u32) {
    fs_err::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs_err::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn links_and_permissions_are_kept_and_copies_are_private() {
    for exists in [true, false] {
        let home = Home::with("dotfiles/codex.toml", "a = 1\n");
        let target = home.path("dotfiles/codex.toml");
        set_mode(&target, 0o664);
        if !exists {
            fs_err::remove_file(&target).unwrap();
        }
        fs_err::create_dir(home.path(".codex")).unwrap();
        symlink("../dotfiles/codex.toml", home.path(CODEX_CONFIG)).unwrap();
        let before = home.snapshot();
        let backup = Host::Codex.plan_install(&home.context).unwrap().apply().unwrap().backup;
        assert!(home.read("dotfiles/codex.toml").contains("dsh-crew"));
        assert_eq!(mode(&target), if exists { 0o664 } else { 0o600 });
        assert_eq!(backup.map(|folder| mode(&folder.join("config.toml"))), exists.then_some(0o600));
        assert_eq!(mode(&home.context.state_dir.join("hosts/codex.json")), 0o600);
        home.uninstall(Host::Codex);
        assert!(home.path(CODEX_CONFIG).is_symlink());
        assert_eq!(home.read(CODEX_CONFIG), if exists { "a = 1\n" } else { "" });
        assert!(home.snapshot().keys().all(|path| before.contains_key(path) || *path == target));
    }
}

#[test]
fn a_file_that_was_moved_and_linked_back_is_emptied() {
    for (host, name, empty) in [
        (Host::Codex, CODEX_CONFIG, ""),
        (Host::Codex, ".codex/agents/ds-pro.toml", ""),
        (Host::Claude, CLAUDE_SETTINGS, "{}\n"),
    ] {
        let home = Home::new();
        home.install(host);
        fs_err::rename(home.path(name), home.path("moved")).unwrap();
        symlink(home.path("moved"), home.path(name)).unwrap();
        home.uninstall(host);
        assert!(home.path(name).is_symlink());
        assert_eq!(home.read(name), empty);
    }
}

#[test]
fn hosts_can_share_a_skills_folder() {
    for order in [[Host::Codex, Host::Agy], [Host::Agy, Host::Codex]] {
        let home = Home::with("skills/mine/SKILL.md", "mine");
        for folder in [".codex", ".gemini/config"] {
            fs_err::create_dir_all(home.path(folder)).unwrap();
            symlink(home.path("skills"), home.path(folder).join("skills")).unwrap();
        }
        let before = home.snapshot();
        assert_eq!([Host::Codex, Host::Agy].map(|host| home.install(host)), ["", ""]);
        assert_eq!(order.map(|host| host.state(&home.context)), [State::Current, State::Current]);
        assert_eq!(order.map(|host| home.uninstall(host)), ["", ""]);
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
fn a_read_only_file_or_a_failed_write_leaves_everything_as_it_was() {
    let home = Home::with(CODEX_CONFIG, "a = 1\n");
    // The skills are written last, and no folder can be made where a broken link is.
    symlink("unmounted", home.path(".codex/skills")).unwrap();
    let before = home.snapshot();
    let apply = || Host::Codex.plan_install(&home.context).unwrap().apply();
    assert!(matches!(apply(), Err(Error::Io(_))));
    set_mode(&home.path(CODEX_CONFIG), 0o444);
    assert!(matches!(apply(), Err(Error::ReadOnly { .. })));
    assert_eq!(home.snapshot(), before);
    assert_eq!(Host::Codex.state(&home.context), State::NotInstalled);
}

#[test]
fn a_program_on_the_path_makes_its_host_present() {
    let mut home = Home::with("bin/grok", "");
    set_mode(&home.path("bin/grok"), 0o755);
    home.context.env.insert("PATH".into(), home.path("bin").into());
    assert_eq!(Host::ALL.map(|host| host.is_present(&home.context)), [false, false, true, false, false]);
}

/// Installs beside the user's command, and returns what the wired command prints.
///
/// In crew's place is a script that prints its arguments, and in claude-hud's one that runs its extra command.
fn status_line_beside(theirs: Option<&str>) -> String {
    let odd = r#"a b\c "中" it's $x `y` *"#;
    let mut home = Home::with(&format!("{odd}/crew"), "#!/bin/sh\nprintf '<%s>' \"${CREW_HOME##*/}\" \"$@\"");
    home.context.crew = home.path(&format!("{odd}/crew"));
    set_mode(&home.context.crew, 0o755);
    home.context.env.insert("CREW_HOME".into(), home.path("it's $here").into());
    let hud = r#"[ "$CLAUDE_HUD_ALLOW_EXTRA_CMD $# $1" = "1 2 --extra-cmd" ] && printf hud && sh -c "$2""#;
    home.write("claude-hud/statusline.mjs", hud);
    home.write("claude-hud/dist/index.js", hud);
    let settings = match theirs {
        Some(command) => json!({ "statusLine": { "type": "command", "command": command, "padding": 2 } }),
        None => json!({ "theme": "dark" }),
    };
    home.write(CLAUDE_SETTINGS, settings.to_string());
    home.install(Host::Claude);
    assert_eq!(Host::Claude.state(&home.context), State::Current);
    let wired = home.json(CLAUDE_SETTINGS)["statusLine"]["command"].as_str().unwrap().to_owned();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &wired]).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &home.context.home);
    let output = shell.output().unwrap();

    if !theirs.is_some_and(|command| command.contains("worker-segment")) {
        home.lose_record();
    }
    home.uninstall(Host::Claude);
    assert_eq!(home.json(CLAUDE_SETTINGS), settings);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn the_status_line_survives_the_shell_in_every_arrangement() {
    assert_eq!(status_line_beside(None), "<it's $here><statusline>");
    for theirs in [
        "jq -r '\"[\\(.model.display_name)]\"' | sed \"s/$HOME/~/\"\necho '中' # mine",
        "node ~/claude-hud/statusline.mjs --extra-cmd mine",
        "node ~/claude-hud/statusline.mjs | cut -c-80",
    ] {
        assert_eq!(status_line_beside(Some(theirs)), format!("<it's $here><statusline><--beside><{theirs}>"));
    }
    for hud in [
        r#"'/bin/sh' "$HOME/claude-hud/statusline.mjs""#,
        r#"sh -c 'plugin_dir=$(echo "$HOME/claude-hud/" | awk '"'"'{ print }'"'"'); exec "sh" "${plugin_dir}dist/index.js"'"#,
        r#"sh -c 'exec sh "$HOME/claude-hud/dist/index.js" --extra-cmd "bash /src/statusline/worker-segment.sh"'"#,
    ] {
        assert_eq!(status_line_beside(Some(hud)), "hud<it's $here><statusline><--hud>");
    }
}
