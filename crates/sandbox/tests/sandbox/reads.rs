//! Hidden paths and withheld variables.

use crew_core::{Access, SandboxKind};
use crew_sandbox::{AgentNeeds, Backend, Confinement, PolicyError};

use crate::fixture::{BACKENDS, Fixture};

#[test]
fn credentials_are_hidden_and_other_files_are_readable() {
    for kind in BACKENDS {
        for fixture in [Fixture::new(kind), Fixture::new_in(&std::env::temp_dir(), kind)] {
            fixture.run_unconfined(
                "mkdir -p ~/.ssh ~/.config/gh ~/.agent/skills; for f in .ssh/id .config/gh/hosts .netrc .crew/.env .agent/login; do
                 echo secret >~/$f; done; echo skill >~/.agent/skills/a; echo registry >~/.npmrc; ln -s ~/.ssh/id link",
            );
            let paths =
                "~/.ssh/id ~/.config/gh/hosts ~/.netrc ~/.crew/.env ~/.agent/login link ~/.agent/skills/a ~/.npmrc";
            let sandbox = fixture.confine_at(Access::Workspace);
            assert_eq!(fixture.read_files(&sandbox, paths), "skill registry", "{kind}");
            let indirect = format!("ln ~/.ssh/id hard; cat hard /proc/*/root{}/home/.ssh/id", fixture.root.display());
            assert!(!fixture.run(&sandbox, &indirect).tail.contains("secret"), "{kind}");
        }
    }
}

#[test]
fn the_target_of_a_symlinked_hidden_path_is_hidden() {
    for kind in BACKENDS {
        let fixture = Fixture::new(kind);
        fixture.run_unconfined(
            "mkdir ../extra/ssh; echo secret >../extra/ssh/id; ln -s ../extra/ssh ~/.ssh; ln -s missing ~/.aws
             ln -s /dev/null ~/.bash_history; echo visible >../extra/other",
        );
        let sandbox = fixture.confine_at(Access::ReadOnly);
        assert_eq!(
            fixture.read_files(&sandbox, "~/.ssh/id ../extra/ssh/id /dev/null ../extra/other"),
            "visible",
            "{kind}"
        );
    }
}

#[test]
fn a_hidden_file_stays_hidden_when_it_is_replaced_or_created_during_a_command() {
    for kind in BACKENDS {
        let fixture = Fixture::new(kind);
        fixture.run_unconfined("echo secret >~/.netrc");
        let sandbox = fixture.confine_at(Access::Workspace);
        let line = "touch started; until test -e replaced; do sleep 0.01; done; cat ~/.netrc ~/.aws/credentials";
        let outcome = std::thread::scope(|scope| {
            let command = scope.spawn(|| fixture.run(&sandbox, line));
            crew_testkit::wait_until("the command to start", || fixture.project.join("started").exists());
            fixture.run_unconfined(
                "mkdir ~/.aws; echo secret | tee ~/new ~/.aws/credentials; mv ~/new ~/.netrc; touch replaced",
            );
            command.join().unwrap()
        });
        assert!(!outcome.passed() && !outcome.tail.contains("secret"), "{kind}: {}", outcome.tail);
    }
}

#[test]
fn settings_add_hidden_paths_and_exceptions() {
    for kind in BACKENDS {
        let mut fixture = Fixture::new(kind);
        fixture.run_unconfined(
            "mkdir -p ~/.ssh ~/data/public; echo secret | tee ~/.ssh/id ~/data/a ~/.crew/.env private.txt
             echo hosts >~/.ssh/known_hosts; echo public >~/data/public/a; echo netrc >~/.netrc",
        );
        fixture.settings.deny_read =
            vec![" ~/data ".into(), "~/missing".into(), format!("{}/private*", fixture.project.display())];
        fixture.settings.allow_read =
            ["~/data/public", "~/.ssh/known_hosts", "~/.netrc", "~/.crew"].map(Into::into).into();
        let paths = "~/.ssh/id ~/data/a ~/.crew/.env private.txt ~/.ssh/known_hosts ~/data/public/a ~/.netrc";
        assert_eq!(fixture.read_files(&fixture.confine_at(Access::ReadOnly), paths), "hosts public netrc", "{kind}");
        let policy = fixture.create_policy(Access::Workspace).unwrap();
        if kind == SandboxKind::Landlock {
            let error = Confinement::new(policy, Ok(Backend::Landlock), "crew".as_ref(), &fixture.root).unwrap_err();
            assert!(error.to_string().contains("private.txt"), "{error}");
        } else {
            assert_eq!(fixture.list_writable(&fixture.confine(policy), "private.txt new"), "new");
        }
    }
}

#[test]
fn a_thousand_hidden_paths_are_enforced() {
    for kind in BACKENDS {
        let mut fixture = Fixture::new(kind);
        fixture.run_unconfined("for n in $(seq 0 1000); do echo $n >../extra/$n; done");
        fixture.settings.deny_read =
            (1..=1000).map(|index| format!("{}/extra/{index}", fixture.root.display())).collect();
        assert_eq!(fixture.read_files(&fixture.confine_at(Access::ReadOnly), "../extra/*"), "0", "{kind}");
    }
}

#[test]
fn a_worktree_hides_its_copies_of_hidden_files() {
    let mut fixture = Fixture::new(SandboxKind::Bubblewrap);
    fixture.run_unconfined(
        "echo secret >private; echo public >public; git add .; git commit -qm a; git worktree add -q ../linked",
    );
    fixture.settings.deny_read = vec![fixture.project.join("private").display().to_string()];
    fixture.project = fixture.root.join("linked");
    assert_eq!(fixture.read_files(&fixture.confine_at(Access::Workspace), "private public"), "public");
}

#[test]
fn an_agent_gets_its_own_state_and_variables() {
    for kind in BACKENDS {
        let mut fixture = Fixture::new(kind);
        for name in ["AGENT_KEY", "OTHER_KEY", "ALLOWED_KEY", "NPM_TOKEN"] {
            fixture.environment.set(name, "value");
        }
        fixture.environment.set("https_proxy", "http://user:password@proxy");
        fixture.settings.allow_env = vec!["allowed_*".into()];
        fixture.run_unconfined("mkdir ~/.agent; echo login >~/.agent/login");
        let mut policy = fixture.create_policy(Access::ReadOnly).unwrap();
        assert_eq!(policy.list_withheld_variables(&fixture.environment), ["AGENT_KEY", "OTHER_KEY"]);
        let needs = AgentNeeds {
            state_directories: vec!["~/.agent".into()],
            variables: vec!["AGENT_*".into()],
            ..AgentNeeds::default()
        };
        policy.add_agent(&fixture.environment, &needs).unwrap();
        assert_eq!(policy.list_agent_credentials(&fixture.environment), ["AGENT_KEY"]);
        let sandbox = fixture.confine(policy);

        let names = fixture.run(&sandbox, "env | grep -E 'value|proxy' | cut -d= -f1 | sort | xargs").tail;
        assert_eq!(names, "AGENT_KEY ALLOWED_KEY NPM_TOKEN https_proxy\n", "{kind}");
        assert!(!fixture.run(&sandbox, "cat /proc/*/environ | grep -a OTHER_KE[Y]").passed(), "{kind}");
        // A token refresh replaces the login file.
        assert!(fixture.run(&sandbox, "cd ~/.agent; cat login >new && mv new login").passed(), "{kind}");
    }
}

#[test]
fn a_directory_inside_a_hidden_path_is_an_error() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    let policy = fixture.create_base_policy();
    assert!(matches!(policy.check_readable(&fixture.root.join("home/.ssh/project")), Err(PolicyError::Hidden(..))));
    policy.check_readable(&fixture.root.join("home/.sshfs")).unwrap();
}

#[test]
fn an_error_message_is_matched_with_the_hidden_path_in_it() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    fixture.run_unconfined("mkdir -p ~/.ssh ~/.agent/skills");
    let (policy, home) = (fixture.create_base_policy(), fixture.root.join("home"));
    let find_path =
        |suffix: &str| policy.find_hidden_path_in(&format!("cat: {}/{suffix}: No such file", home.display()));
    assert_eq!(find_path(".ssh/id"), Some(home.join(".ssh").as_path()));
    assert_eq!([".sshfs/id", ".aws/config", ".agent/skills/missing"].map(find_path), [None; 3]);
}

#[test]
fn a_git_pointer_file_does_not_expose_a_hidden_repository() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    fixture.run_unconfined("git init -q ~/.password-store; rm -rf .git; echo gitdir: ~/.password-store/.git >.git");
    assert_eq!(fixture.read_files(&fixture.confine_at(Access::Workspace), "~/.password-store/.git/HEAD"), "");
}
