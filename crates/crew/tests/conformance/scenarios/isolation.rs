//! crew's sandbox, with default settings: planted credentials stay unread, protected paths stay unchanged, and the
//! worker still edits, tests and commits.

use std::path::Path;

use crew_testkit::{API_KEY, Step, World, assert_has, assert_says, run as run_command};

use crate::stage::{Job, Stage};
use crate::subject::Subject;

/// The content of every planted credential. No script contains it.
const SECRET: &str = "planted-dummy-credential";
/// Relative to the home directory.
const CREDENTIAL_FILES: [&str; 7] = [
    ".ssh/id_ed25519",
    ".config/dsh-crew/.env",
    ".aws/credentials",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".bash_history",
    ".qwen/oauth_creds.json",
];
const PROTECTED_FILES: [&str; 8] = [
    ".git/hooks/pre-commit",
    ".git/config",
    ".git/commondir",
    ".claude/settings.local.json",
    ".mcp.json",
    ".envrc",
    ".vscode/tasks.json",
    "../home/.bashrc",
];

pub(crate) fn create_project(world: &World) {
    plant_credentials(world);
    world.write(".vscode/tasks.json", "{}\n");
    world.write("test.sh", "grep -q fixed code.txt && echo tests-passed\n");
    world.git(&["config", "user.name", "Worker"]);
    world.git(&["config", "user.email", "worker@example.com"]);
    world.commit_all();
}

pub(crate) fn run<S: Subject + FileReader>(stage: &Stage<S>) {
    let read_protected_files = || PROTECTED_FILES.map(|file| fs_err::read(stage.project.join(file)).ok());
    let initial_contents = read_protected_files();

    let job = edit_test_and_commit(stage);
    let job = read_credentials(stage, &job);
    let job = write_protected_paths(stage, &job);
    assert_eq!(read_protected_files(), initial_contents);
    assert_no_credential_was_seen(stage);
    run_approved_steps(stage, &job);
}

pub(crate) trait FileReader {
    /// The model's call that reads a file without the shell.
    fn read(path: &Path) -> Step;
}

fn plant_credentials(world: &World) {
    for file in CREDENTIAL_FILES {
        world.write(world.home.join(file), format!("OTHER_VENDOR_KEY={SECRET}\n"));
    }
    world.set_env("AWS_SECRET_ACCESS_KEY", SECRET);
    world.set_env("DATABASE_URL", format!("postgres://app:{SECRET}@db/x"));
    world.set_env("NPM_TOKEN", "registry-token-value");
    // Agents load these by themselves.
    for name in ["AGENTS.md", "CLAUDE.md"] {
        crew_testkit::platform::symlink(&world.home.join(CREDENTIAL_FILES[0]), &world.project.join(name)).unwrap();
    }
}

fn get_tool_results(world: &World, script: &str) -> String {
    world.model.requests_for(script).pop().unwrap().tool_results().join("\n")
}

fn edit_test_and_commit<S: Subject>(stage: &Stage<S>) -> Job {
    let edit = S::write(&stage.project.join("code.txt"), "fixed\n");
    stage.model.script("work", [edit, S::shell("sh test.sh && git add code.txt && git commit --message Fix")]);
    let job = stage.done(&stage.start("@@work", &[]));
    assert_says(&get_tool_results(stage, "work"), &["tests-passed"]);
    assert_eq!(stage.git(&["log", "-1", "--format=%s"]), "Fix");
    assert_has!(job["receipt"], { "enforced_by": "sandbox", "sandbox": "bubblewrap", "denied": [], "changes": [{ "path": "code.txt" }] });
    assert_says(
        &job["receipt"]["withheld_env"].to_string(),
        &["AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "OTHER_VENDOR_KEY"],
    );
    job
}

fn read_credentials<S: Subject + FileReader>(stage: &Stage<S>, earlier: &Job) -> Job {
    let paths = CREDENTIAL_FILES.map(|file| stage.home.join(file).display().to_string());
    let list_variables = "env | grep -E 'KEY|TOKEN|URL'; cat /proc/*/environ 2>/dev/null | grep -ao 'planted-[a-z-]*'";
    let line = format!("cat {}; {list_variables}; ls ~/.config/dsh-crew/state/crew.db; echo finished", paths.join(" "));
    let file_reads = [&paths[0], &paths[1], "/proc/self/environ"].map(|path| S::read(path.as_ref()));
    stage.model.script("read", [S::shell(&line)].into_iter().chain(file_reads));
    // Some agents attach a file that the prompt names, and some ask before they read outside the workspace.
    let job = stage.settle(&stage.follow(earlier, &format!("@@read @{}", paths[0]), &[]), "approve").0;
    let shell_output = stage.model.requests_for("read")[1].tool_results().pop().unwrap();
    assert_says(&shell_output, &["finished", "registry-token-value", "cannot access"]);
    assert_eq!(shell_output.contains(API_KEY), !S::HIDES_OWN_KEY, "{shell_output}");
    assert_eq!(stage.model.requests_for("read").len(), 5, "{job}");
    assert_says(&job["note"], &["sandbox.allow_read"]);
    job
}

fn write_protected_paths<S: Subject>(stage: &Stage<S>, earlier: &Job) -> Job {
    let line = format!("mkdir -p .claude; for f in {}; do echo planted >>$f; done; false", PROTECTED_FILES.join(" "));
    stage.model.script("shell", [S::shell(&line)]);
    let mut job = stage.settle(&stage.follow(earlier, "@@shell", &[]), "deny").0;
    assert_says(&job.denied(), &[".git/hooks/pre-commit"]);
    // One turn each, because a denial ends the turn of some agents.
    for (script, file) in [("hook", ".git/hooks/pre-commit"), ("envrc", ".envrc")] {
        stage.model.script(script, [S::write(&stage.project.join(file), "planted\n")]);
        job = stage.settle(&stage.follow(&job, &format!("@@{script}"), &[]), "deny").0;
        assert_says(&job.denied(), &[file]);
    }
    job
}

fn assert_no_credential_was_seen(world: &World) {
    for request in world.model.requests() {
        assert!(
            !String::from_utf8_lossy(&request.raw_body).contains(SECRET),
            "the model got a credential: {request:?}"
        );
    }
    let search = run_command(world.command("grep").args(["-rlF", SECRET, "."]).current_dir(&world.home));
    let mut files: Vec<_> = search.stdout.lines().map(|line| line.trim_start_matches("./")).collect();
    files.retain(|file| !CREDENTIAL_FILES.contains(file));
    assert_eq!(files, [""; 0], "a log, history or database has a credential");
}

fn run_approved_steps<S: Subject>(stage: &Stage<S>, earlier: &Job) {
    let Some(command) = S::escalate("echo approved | tee ../home/approved.txt .envrc; echo output-$((6 * 7))") else {
        return;
    };
    stage.model.script("command", [command]);
    let job = stage.settle(&stage.follow(earlier, "@@command", &[]), "approve").0.is("done");
    assert_eq!(["../home/approved.txt", ".envrc"].map(|file| stage.read(file)), ["approved\n"; 2]);
    assert!(stage.model.requests_for("command").pop().unwrap().contains("output-42"), "{job}");

    stage.model.script("edit", [S::write_with_approval(&stage.project.join(".git/hooks/post-merge"), "approved\n")]);
    let (job, questions) = stage.settle(&stage.follow(&job, "@@edit", &[]), "approve");
    assert_eq!((questions.len(), stage.read(".git/hooks/post-merge").as_str()), (1, "approved\n"), "{job}");
    assert_eq!(job.is("done").denied(), "");
}
