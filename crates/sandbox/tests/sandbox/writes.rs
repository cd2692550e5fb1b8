//! Writable and protected paths.

use crew_core::{Access, SandboxKind};
use crew_sandbox::{AgentNeeds, PolicyError, Violation};

use crate::fixture::{BACKENDS, Fixture};

#[test]
fn each_level_writes_only_where_it_may() {
    for kind in BACKENDS {
        for fixture in [Fixture::new(kind), Fixture::new_in(&std::env::temp_dir(), kind)] {
            fixture.run_unconfined("ln -s ../home link");
            let paths = "own ~/home link/linked ~/.crew/config.json /dev/null";
            let read_only = fixture.confine_at(Access::ReadOnly);
            assert_eq!(fixture.list_writable(&read_only, paths), "null", "{kind}");
            assert!(fixture.run(&read_only, "f=$(mktemp) && echo x >$f && cat $f && rm $f").passed(), "{kind}");
            assert_eq!(fixture.list_writable(&fixture.confine_at(Access::Workspace), paths), "own null", "{kind}");
        }
        let fixture = Fixture::new(kind);
        let mut policy = fixture.create_policy(Access::Workspace).unwrap();
        policy.allow_writing(&["extra", "missing"].map(|name| fixture.root.join(name))).unwrap();
        assert_eq!(fixture.list_writable(&fixture.confine(policy), "../extra/extra ../beside"), "extra", "{kind}");
    }
}

#[test]
fn the_home_directory_cannot_be_a_writable_workspace() {
    let mut fixture = Fixture::new(SandboxKind::Bubblewrap);
    for directory in [fixture.root.join("home"), fixture.root.clone()] {
        fixture.project = directory;
        assert!(matches!(fixture.create_policy(Access::Workspace), Err(PolicyError::ContainsHome(_))));
        fixture.create_policy(Access::ReadOnly).unwrap();
    }
}

#[test]
fn protected_paths_do_not_change_and_commits_work() {
    let list_files = "for f in .git/config .git/commondir .git/hooks/* nested/.git/config .envrc .mcp.json .claude/* .vscode/* \
                      scripts/hooks/*; do test ! -e $f || cksum $f; done";
    for kind in BACKENDS {
        let fixture = Fixture::new(kind);
        fixture.run_unconfined(
            "git init -q nested; echo nested >.gitignore; mkdir -p .vscode scripts/hooks; echo original | tee .vscode/tasks.json envrc
             ln -s envrc .envrc; git config core.hooksPath scripts/hooks; git config commit.gpgsign true",
        );
        let initial_files = fixture.run_unconfined(list_files);
        let sandbox = fixture.confine_at(Access::Workspace);
        let mut monitor = fixture.start_monitor(&sandbox);
        assert!(
            fixture.run(&sandbox, "echo a >a && git add a && git commit -qm a && git switch -qc branch").passed(),
            "{kind}"
        );
        assert_eq!(monitor.revert_changes(), [], "{kind}");

        fixture.run(
            &sandbox,
            "git config core.pager planted; echo planted >>.envrc; rm .envrc; mkdir -p .claude
             echo planted | tee .git/hooks/pre-commit .git/commondir nested/.git/config .envrc .mcp.json \
                 .claude/settings.local.json .vscode/tasks.json scripts/hooks/pre-push",
        );
        let violations = monitor.revert_changes();
        assert_eq!(fixture.run_unconfined(list_files), initial_files, "{kind}");
        let saved_file = violations.iter().find_map(|violation| match violation {
            Violation::Reverted { path, saved_as } if path.ends_with(".mcp.json") => Some(saved_as),
            _ => None,
        });
        assert_eq!(fs_err::read_to_string(saved_file.unwrap()).unwrap(), "planted\n", "{kind}");
    }
}

#[test]
fn a_protected_path_cannot_be_moved_away_or_unmounted() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    fixture.run_unconfined("git init -q deep/nested");
    let sandbox = fixture.confine_at(Access::Workspace);
    let lines = [
        "mv .git moved",
        "mv deep moved",
        "mv .git/hooks moved",
        "umount .git/hooks",
        "unshare -Urm umount .git/hooks",
    ];
    for line in lines {
        assert!(!fixture.run(&sandbox, line).passed(), "{line}");
    }
}

#[test]
fn a_verify_command_cannot_write_the_git_directory() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    let mut policy = fixture.create_base_policy();
    policy.add_workspace(&fixture.project, Access::Workspace, false).unwrap();
    let sandbox = fixture.confine(policy);
    assert_eq!(fixture.list_writable(&sandbox, "own .git/HEAD .git/commondir"), "own");
    assert!(fixture.run(&sandbox, "git status && git diff").passed());
}

#[test]
fn an_agent_cannot_change_its_own_settings() {
    for kind in BACKENDS {
        let fixture = Fixture::new(kind);
        fixture.run_unconfined("mkdir ~/.agent; echo original >~/.agent/settings.json");
        let mut policy = fixture.create_policy(Access::ReadOnly).unwrap();
        let needs = AgentNeeds { state_directories: vec!["~/.agent".into()], ..AgentNeeds::default() };
        policy.add_agent(&fixture.environment, &needs).unwrap();
        let sandbox = fixture.confine(policy);
        let mut monitor = fixture.start_monitor(&sandbox);
        fixture.run(&sandbox, "cd ~/.agent; echo planted | tee settings.json hooks.json history");
        monitor.revert_changes();
        drop(sandbox);
        assert_eq!(
            fixture.run_unconfined("cd ~/.agent; ls; cat settings.json"),
            "history\nsettings.json\noriginal\n",
            "{kind}"
        );
    }
}

#[test]
fn an_approved_change_and_the_users_own_files_are_kept() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    let sandbox = fixture.confine_with_placeholder();
    let mut monitor = fixture.start_monitor(&sandbox);
    fixture.run_unconfined("echo user >.envrc");
    monitor.accept_changes();
    fixture.run_unconfined("echo user >.claude/settings.local.json; mkdir -p .codex/empty; touch .mcp.json");
    assert_eq!(monitor.revert_changes(), []);
    drop(sandbox);
    assert_eq!(fixture.run_unconfined("cat .envrc .claude/settings.local.json"), "user\nuser\n");
}

#[test]
fn the_last_sandbox_removes_the_placeholder_directory() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    let [first, second] = [(); 2].map(|()| fixture.confine_with_placeholder());
    drop(first);
    assert_eq!(fixture.list_writable(&second, ".claude/settings.json"), "");
    drop(second);
    assert_eq!(fixture.run_unconfined("ls -A"), ".git\n");
}

#[test]
fn a_replaced_protected_file_is_reported_and_needs_a_new_sandbox() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    let sandbox = fixture.confine_at(Access::Workspace);
    let mut monitor = fixture.start_monitor(&sandbox);
    fixture.run_unconfined("echo a >a; echo ls >~/.bash_history");
    assert_eq!(sandbox, fixture.confine_at(Access::Workspace));
    fixture.run_unconfined("git config core.pager less");
    assert_eq!(monitor.revert_changes(), [Violation::Unmounted { path: fixture.project.join(".git/config") }]);
    assert_ne!(sandbox, fixture.confine_at(Access::Workspace));
}

#[test]
fn the_monitor_leaves_the_git_index_alone_during_a_verify_command() {
    let fixture = Fixture::new(SandboxKind::Landlock);
    let mut policy = fixture.create_base_policy();
    policy.add_workspace(&fixture.project, Access::Workspace, false).unwrap();
    let mut monitor = fixture.start_monitor(&fixture.confine(policy));
    fixture.run_unconfined("echo a >a; git add a");
    assert_eq!(monitor.revert_changes(), []);
}

#[test]
fn another_writable_repository_has_protected_paths_too() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    fixture.run_unconfined("git init -q ../extra");
    let mut policy = fixture.create_policy(Access::Workspace).unwrap();
    policy.add_project_directory(&fixture.root.join("extra"), true).unwrap();
    assert_eq!(fixture.list_writable(&fixture.confine(policy), "../extra/file ../extra/.git/config"), "file");
}
