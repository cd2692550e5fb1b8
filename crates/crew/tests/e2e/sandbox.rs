//! crew's sandbox around the fake agent, which never asks, and around verify commands.

use crew_testkit::{Crew, assert_has, assert_says, id_of};
use serde_json::json;

use crate::{script, shell, with_crew};

fn plant_credentials(crew: Crew) {
    crew.write(crew.home.join(".ssh/id"), "planted-key");
    crew.set_env("CLOUD_TOKEN", "planted-token");
    crew.commit_all();
}

fn assert_confined(crew: Crew, backend: &str) {
    plant_credentials(crew);
    let line = "cat ~/.ssh/id; env | grep CLOUD; touch ../outside; echo x | tee inside .envrc .git/hooks/pre-commit";
    let job = crew.run_fake(&shell(script(), line), &["--verify", "cat ~/.ssh/id || printenv CLOUD_TOKEN"]);
    assert_has!(job["receipt"], { "enforced_by": "sandbox", "sandbox": backend, "changes": [{ "path": "inside" }] });
    assert_has!(job, { "error_kind": "verify", "receipt": { "withheld_env": ["CLOUD_TOKEN", "DEEPSEEK_API_KEY"] } });
    assert!(!job.to_string().contains("planted-"), "{job:#}");
    assert!(["../outside", ".envrc", ".git/hooks/pre-commit"].iter().all(|path| !crew.project.join(path).exists()));
    assert_says(&job["receipt"]["denied"].to_string(), &[".envrc"]);
    assert_says(&job["error"], &["/.ssh", "`sandbox.allow_read`", "CLOUD_TOKEN", "`sandbox.allow_env`"]);
    assert_has!(crew.json(&["workers", "fake"])[0], { "enforced_by": "sandbox", "sandbox": backend });
}

#[test]
fn bubblewrap_confines_the_agent_and_the_verify_command() {
    with_crew(|crew| assert_confined(crew, "bubblewrap"));
}

#[test]
fn landlock_confines_them_without_bubblewrap() {
    with_crew(|crew| {
        crew.remove_program("bwrap");
        assert_confined(crew, "landlock");
    });
}

#[test]
fn settings_apply_to_the_next_turn_of_a_warm_agent() {
    with_crew(|crew| {
        plant_credentials(crew);
        crew.write(crew.home.join("notes"), "notes");
        let prompt = shell(script(), "cat ~/.ssh/id ~/notes 2>/dev/null; env | grep -o ^CLOUD_TOKEN; true").prompt();
        let job = crew.json(&["run", "--to", "fake", &prompt]);
        assert_eq!(job["result"], "notes");
        crew.set("sandbox", json!({ "allow_read": ["~/.ssh/id"], "deny_read": ["~/notes"], "allow_env": ["CLOUD_*"] }));
        assert_eq!(crew.json(&["continue", id_of(&job), &prompt])["result"], "planted-keyCLOUD_TOKEN\n");
    });
}

#[test]
fn invalid_settings_are_rejected_with_their_key() {
    with_crew(|crew| {
        let too_many = json!(vec!["/a"; 1001]);
        for (key, value) in [
            ("deny_read", json!(["relative"])),
            ("allow_read", json!(["~/*/a"])),
            ("allow_env", json!(["A=b"])),
            ("deny_read", too_many),
        ] {
            let key = format!("sandbox.{key}");
            assert_says(&crew.cli(&["config", "set", &key, &value.to_string()]).code(2).stderr, &[&key]);
        }
    });
}

#[test]
fn a_job_cannot_write_the_home_directory_or_run_in_a_hidden_one() {
    with_crew(|crew| {
        plant_credentials(crew);
        let run_in = |directory: &str, access: &str| {
            crew.run_fake(&script(), &["--cwd", crew.home.join(directory).to_str().unwrap(), "--access", access])
        };
        assert_says(&run_in("", "workspace")["error"], &["contains the home directory", "read-only"]);
        for directory in [".ssh", ".config/dsh-crew/state"] {
            assert_says(&run_in(directory, "read-only")["error"], &["is hidden from workers"]);
        }
        assert_eq!(crew.fake_prompts(), [""; 0]);
        assert_eq!(run_in("", "read-only")["status"], "done");
    });
}

#[test]
fn a_workers_read_rules_apply_to_its_child_jobs_and_images() {
    with_crew(|crew| {
        plant_credentials(crew);
        crew_testkit::platform::symlink(&crew.home.join(".ssh/id"), &crew.project.join("link.png")).unwrap();
        for arguments in ["run --to fake --access read-only --cwd ~/.ssh hi", "image describe link.png"] {
            let job = crew.run_fake(&shell(script(), &format!("crew {arguments}")), &[]);
            assert_says(&job["result"], &["is hidden from workers"]);
        }
    });
}

#[test]
fn without_a_sandbox_an_acp_worker_needs_full_access() {
    with_crew(|crew| {
        crew.disable_sandboxes();
        let job = crew.run_fake(&script(), &[]);
        assert_has!(job, { "status": "failed", "code": "unavailable" });
        assert_says(&job["error"], &["install bubblewrap", "--access full"]);
        assert_eq!(crew.fake_prompts(), [""; 0]);
        assert_says(&crew.cli(&["workers", "fake"]).stdout, &["Needs full access"]);

        crew.set("workers.fake.access", "full");
        assert_has!(crew.run_fake(&script(), &[]), { "status": "done", "receipt": { "access": "full", "enforced_by": null } });
    });
}
