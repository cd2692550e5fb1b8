//! Ordinary development commands in a sandbox, with crew's package cache.

use std::io::Write;

use crew_core::{Access, SandboxKind};
use crew_workspace::Outcome;

use crate::fixture::{BACKENDS, Fixture};

/// Toolchain managers need their real directories, because the fixture has a scratch home.
fn create_fixture(kind: SandboxKind) -> Fixture {
    let mut fixture = Fixture::new(kind);
    for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        let default = std::env::home_dir().unwrap().join(default).display().to_string();
        fixture.environment.set(name, std::env::var(name).unwrap_or(default));
    }
    fixture
}

fn run_with_cache(fixture: &Fixture, access: Access, line: &str) -> Outcome {
    let level =
        if access == Access::ReadOnly { crew_workspace::Access::ReadOnly } else { crew_workspace::Access::Workspace };
    let workspaces = fixture.open_workspaces();
    let mut cache = workspaces.package_cache(&fixture.project, level).unwrap();
    workspaces.redirect_cargo_target(&mut cache, &fixture.project, level).unwrap();
    let mut policy = fixture.create_policy(access).unwrap();
    policy.allow_writing(&cache.folders).unwrap();
    fixture.run_with_variables(&fixture.confine(policy), &cache.variables, line)
}

#[test]
fn the_network_is_reachable() {
    for kind in BACKENDS {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        std::thread::spawn(move || server.accept().unwrap().0.write_all(b"hello"));
        let line =
            format!(r#"python3 -c 'import socket; print(socket.create_connection(("127.0.0.1", {port})).recv(5))'"#);
        assert_eq!(run_with_cache(&create_fixture(kind), Access::ReadOnly, &line).tail, "b'hello'\n");
    }
}

#[test]
fn test_runners_work_with_the_users_settings() {
    for kind in BACKENDS {
        let fixture = create_fixture(kind);
        fixture.run_unconfined(r#"
            mkdir src ~/.cargo; printf '[env]\nFROM_CONFIG = "yes"\n' >~/.cargo/config.toml
            printf '[package]\nname = "p"\nedition = "2021"\n[lib]\ndoctest = false\n[workspace]\n' >Cargo.toml
            echo '#[test] fn t() { assert_eq!(env!("FROM_CONFIG"), "yes"); }' >src/lib.rs
            echo update-notifier=false >~/.npmrc; echo '{"scripts": {"test": "node --test a.test.js"}}' >package.json
            echo 'require("node:test")("t", () => {})' >a.test.js
            printf 'import unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(1, 1)\n' >test_a.py"#);
        let commands =
            [("cargo test --offline", "1 passed"), ("npm test", "pass 1"), ("python3 -m unittest", "Ran 1 test")];
        for access in [Access::Workspace, Access::ReadOnly] {
            for (line, expected) in commands {
                let outcome = run_with_cache(&fixture, access, line);
                assert!(outcome.passed() && outcome.tail.contains(expected), "{kind} {access} {}", outcome.tail);
            }
        }
    }
}

#[test]
fn settings_planted_in_the_cache_do_not_last() {
    let fixture = Fixture::new(SandboxKind::Bubblewrap);
    fixture.run_unconfined("mkdir ~/.cargo; echo mine >~/.cargo/config.toml");
    let plant = "cd $CARGO_HOME; echo x >>config.toml; rm config.toml; echo planted | tee config config.toml";
    assert!(run_with_cache(&fixture, Access::ReadOnly, plant).passed());
    assert_eq!(run_with_cache(&fixture, Access::ReadOnly, "cat $CARGO_HOME/config*").tail, "mine\n");
}

#[test]
fn no_process_outlives_a_confined_command() {
    for kind in BACKENDS {
        let fixture = Fixture::new(kind);
        // An orphan in a session of its own holds a lock for as long as it lives.
        let line =
            "(setsid flock held sh -c 'touch ready; sleep 1000' &); until test -e ready; do sleep 0.01; done; exit 3";
        assert_eq!(fixture.run(&fixture.confine_at(Access::Workspace), line).exit_code, Some(3));
        fixture.run_unconfined("flock -n held true");
    }
}
