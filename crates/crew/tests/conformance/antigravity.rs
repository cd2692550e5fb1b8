//! Antigravity, against a fake. The fake calls no model, so it has scenarios of its own.

use crew_testkit::fake_agy::{Build, STATE_FOLDER};
use crew_testkit::{World, sealed, wait_until};
use serde_json::{Value, json};

use crate::stage::{Caller, Job};

const SETTINGS: &str = ".gemini/antigravity-cli/settings.json";

fn enable(world: &World, build: Build) -> Caller<'_> {
    world.install_fake_agy(build);
    let crew = Caller::new(world, "agy");
    crew.crew(&["config", "set", "workers.agy.enabled", "true"]).success();
    crew
}

/// The prompts that the fake says its conversation has had.
fn history(job: &Job) -> Value {
    serde_json::from_str(job["result"].as_str().unwrap()).unwrap()
}

#[test]
fn is_off_until_enabled() {
    sealed(|world| {
        world.install_fake_agy(Build::Auto);
        let crew = Caller::new(world, "agy");
        assert_eq!(crew.crew(&["run", "--to", "agy", "hello"]).code(3).json()["code"], "disabled");
        assert_eq!(crew.crew(&["workers", "agy"]).json()[0]["available"], false);
        assert!(!world.home.join(STATE_FOLDER).exists(), "it was started");
    });
}

#[test]
fn holds_a_conversation_in_every_build() {
    sealed(|world| {
        for build in [Build::Argument, Build::Stream, Build::Acp] {
            let crew = enable(world, build);
            let first = format!("--help \"你好\" @file\r\nwrite {build:?}");
            let job = crew.done(&crew.start(&first, &[]));
            assert_eq!(world.read(format!("{build:?}")), "written\n");
            assert_eq!(job["tokens"], json!({ "input": 280, "output": 40, "reasoning": 10 }), "{job}");
            assert_eq!((&job["toolCalls"], &job["receipt"]["enforced_by"]), (&json!(1), &json!("sandbox")));

            crew.restart();
            let next = crew.done(&crew.follow(&job, "/plan", &[]));
            assert_eq!(history(&next)[0], first);
            assert!(history(&next)[1].as_str().unwrap().ends_with("/plan"), "{next}");
            assert_eq!(next["receipt"]["session"], job["receipt"]["session"]);

            let failed = crew.wait(&crew.follow(&next, "fail You have used up your quota", &[])).is("failed");
            assert!(failed["error_kind"] == "quota" && failed.error().contains("used up"), "{failed}");
            let crashed = crew.wait(&crew.follow(&failed, "exit", &[]));
            assert_eq!(crashed["error_kind"], "crashed", "{crashed}");

            let job = crew.done(&crew.start("hello", &[]));
            crew.restart();
            fs_err::remove_dir_all(world.home.join(STATE_FOLDER)).unwrap();
            let anew = crew.done(&crew.follow(&job, "after the history was lost", &[]));
            assert_ne!(anew["receipt"]["session"], job["receipt"]["session"]);

            let unknown = crew.crew(&["run", "--to", "agy:gemini-9", "hello"]).code(1).json();
            assert_eq!(unknown["error_kind"], "model", "{unknown:#}");
            let listed = crew.crew(&["workers", "agy"]).json();
            assert_eq!(
                (&listed[0]["version"], &listed[0]["models"][2]["id"]),
                (&json!(build.version()), &json!("claude-sonnet-4-6"))
            );
        }
    });
}

#[test]
fn without_a_sandbox_print_mode_refuses_what_it_cannot_ask_about() {
    sealed(|world| {
        world.disable_sandboxes();
        let crew = enable(world, Build::Stream);
        let (outside, extra) = (crew.new_folder("outside").join("file"), crew.new_folder("extra"));
        crew.crew(&["config", "set", "max_access", "full", "writable_paths", &json!([extra]).to_string()]).success();
        let write_outside = format!("write {}", outside.display());
        for (task, level) in [("write inside", "read-only"), (&write_outside, "workspace"), ("run ls", "workspace")] {
            let job = crew.wait(&crew.start(task, &["--access", level])).is("failed");
            assert!(job["error_kind"] == "denied" && !job.denied().is_empty(), "{job}");
        }
        assert!(!world.project.join("inside").exists() && !outside.exists());
        crew.done(&crew.start(&format!("write {}/file", extra.display()), &["--effort", "max"]));
        assert!(world.last_fake_agy_call().contains("--effort high"));
        crew.done(&crew.start(&write_outside, &["--access", "full"]));
        assert!(outside.exists());
        crew.crew(&["run", "--to", "agy:gemini-3.8-flash-low", "--effort", "max", "hello"]).success();

        let job = crew.start("write began\nhang", &[]);
        wait_until("the turn has begun", || world.project.join("began").exists());
        crew.crew(&["cancel", job.id()]).success();
        crew.wait(&job).is("cancelled");
        wait_until("it has ended", || world.processes_with("--output-format").is_empty());

        world.install_fake_agy(Build::Argument);
        assert!(crew.wait(&crew.start(&"long ".repeat(40_000), &[])).error().contains("at most 30000 bytes"));
        world.install_fake_agy(Build::Plain);
        assert!(crew.wait(&crew.start("hello", &[])).error().contains("agy update"));
    });
}

#[test]
fn without_a_sandbox_over_acp_a_person_decides_what_the_level_does_not_allow() {
    sealed(|world| {
        world.disable_sandboxes();
        let crew = enable(world, Build::Acp);
        let outside = crew.new_folder("outside").join("file");
        let task = format!("write inside\nmcp dsh-crew\nmcp other\nrun ls\nwrite {}", outside.display());
        let (job, asked) = crew.settle(&crew.start(&task, &["--can-delegate"]), "deny");
        assert!(asked.len() == 3 && job.denied() == asked.join("\n"), "{job}");
        assert!(world.project.join("inside").exists() && !outside.exists());

        world.install_fake_agy(Build::Auto);
        let job = crew.done(&crew.start("run ls", &["--effort", "max"]));
        assert_eq!((world.last_fake_agy_call().as_str(), &job["receipt"]["effort"]), ("mode auto", &json!("high")));
        let job = crew.wait(&crew.follow(&job, "write approved", &["--access", "read-only"])).is("needs_input");
        assert!(!world.project.join("approved").exists());
        crew.settle(&job, "approve").0.is("done");
        assert!(world.project.join("approved").exists());
    });
}

#[test]
fn without_a_sandbox_lax_settings_call_for_a_grant() {
    sealed(|world| {
        world.disable_sandboxes();
        let crew = enable(world, Build::Stream);
        world.write(world.home.join(SETTINGS), "\u{feff}{\"permissions\": {\"allow\": [\"read_file(*)\"]}}\r\n");
        crew.done(&crew.start("hello", &[]));
        for (settings, cause) in [
            (r#"{"toolPermission": "always-proceed"}"#, "always-proceed"),
            (r#"{"allowNonWorkspaceAccess": true}"#, "allowNonWorkspaceAccess"),
            ("{", "cannot be read"),
            (r#"{"permissions": {"allow": ["command(*)"]}}"#, "command(*)"),
        ] {
            world.write(world.home.join(SETTINGS), settings);
            let job = crew.wait(&crew.start("run ls", &[])).is("failed");
            assert!(job["code"] == "access" && job.error().contains(cause), "{job}");
            assert!(job.error().contains("workers.agy.access full"), "{job}");
        }

        crew.crew(&["config", "set", "workers.agy.access", "full"]).success();
        let job = crew.done(&crew.start("run ls", &[]));
        assert_eq!((&job["receipt"]["access"], &job["receipt"]["enforced_by"]), (&json!("full"), &Value::Null));
        assert_eq!(crew.wait(&crew.start("run ls", &["--access", "read-only"]))["code"], "access");
    });
}

#[test]
fn in_the_sandbox_it_runs_commands_unattended_whatever_its_settings() {
    sealed(|world| {
        world.write(world.home.join(SETTINGS), r#"{"allowNonWorkspaceAccess": true}"#);
        for build in [Build::Stream, Build::Acp] {
            let crew = enable(world, build);
            let job = crew.done(&crew.start("run ls\nwrite inside", &[]));
            assert_eq!((&job["receipt"]["enforced_by"], job.denied().as_str()), (&json!("sandbox"), ""));
            let outside = crew.new_folder("outside").join("file");
            crew.settle(&crew.start(&format!("write {}", outside.display()), &[]), "deny");
            assert!(!outside.exists());
        }
    });
}
