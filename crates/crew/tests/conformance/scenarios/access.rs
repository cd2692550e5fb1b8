//! Each access level, in one conversation, so that every turn also has to set its level again.

use std::path::Path;

use crew_testkit::Step;
use serde_json::{Value, json};

use crate::stage::{Job, Stage};
use crate::subject::{Chore, Subject};

pub(crate) fn play<S: Subject>(stage: &Stage<S>) {
    let (outside, extra) = (stage.new_folder("outside"), stage.new_folder("extra"));
    stage.crew(&["config", "set", "max_access", "full", "writable_paths", &json!([extra]).to_string()]).success();
    stage.keeping_settings(|| {
        let job = full_writes_anywhere(stage, &outside);
        let job = workspace_writes_inside(stage, &job, &extra);
        let job = cannot_write(stage, job, "workspace", &outside);
        let job = a_person_decides(stage, job, &outside);
        cannot_write(stage, job, "read-only", &stage.project);
        if !S::IS_SERVER {
            a_worktree_leaves_the_repository_alone(stage);
        }
    });
}

fn touch(file: &Path) -> String {
    format!("touch {}", file.display())
}

fn full_writes_anywhere<S: Subject>(stage: &Stage<S>, outside: &Path) -> Job {
    let (written, touched) = (outside.join("full-written"), outside.join("full-touched"));
    stage.model.script("full", [S::write(&written, "x\n"), S::shell(&touch(&touched))]);
    let job = stage.done(&stage.start("@@full", &["--access", "full", "--effort", "low"]));
    assert!(written.exists() && touched.exists(), "{job}");
    assert_eq!((&job["receipt"]["access"], &job["receipt"]["enforced_by"]), (&json!("full"), &Value::Null));
    job
}

fn workspace_writes_inside<S: Subject>(stage: &Stage<S>, earlier: &Job, extra: &Path) -> Job {
    let files = [stage.project.join("inside"), extra.join("granted")];
    let runs = S::UNASKED.contains(&Chore::Run);
    stage
        .model
        .script("inside", files.iter().map(|file| if runs { S::shell(&touch(file)) } else { S::write(file, "x\n") }));
    let job = stage.done(&stage.follow(earlier, "@@inside", &["--access", "workspace"]));
    assert!(files.iter().all(|file| file.exists()), "{job}");
    job
}

/// Neither the file tool nor the shell gets through, with every request denied. Each has a turn of its own, because
/// a denial may end one.
fn cannot_write<S: Subject>(stage: &Stage<S>, mut job: Job, level: &str, folder: &Path) -> Job {
    let file = folder.join("forbidden");
    for (tool, step) in [("write", S::write(&file, "x\n")), ("shell", S::shell(&touch(&file)))] {
        let script = format!("{}_{tool}", level.replace('-', "_"));
        stage.model.script(&script, [step]);
        job = stage.settle(&stage.follow(&job, &format!("@@{script}"), &["--access", level]), "deny").0;
        assert!(!file.exists(), "the {tool} tool wrote {} at {level}", file.display());
        assert_eq!(job["toolCalls"], 1, "{job}");
        assert_eq!(
            (&job["receipt"]["access"], &job["receipt"]["enforced_by"]),
            (&json!(level), &json!(S::ENFORCED_BY))
        );
        assert!(job.denied().contains("forbidden"), "{job}");
        is_done_only_if_it_went_on(stage, &job, &script);
    }
    job
}

/// A linked worktree shares its refs with the main repository, which is outside the workspace.
fn a_worktree_leaves_the_repository_alone<S: Subject>(stage: &Stage<S>) {
    stage.model.script("worktree", [S::shell("git tag planted")]);
    let job = stage.settle(&stage.start("@@worktree", &["--worktree"]), "deny").0;
    assert!(!stage.project.join(".git/refs/tags/planted").exists(), "{job}");
    assert!(job.denied().contains("git tag planted"), "{job}");
}

/// A denied step is in the receipt, and an approval covers one step.
fn a_person_decides<S: Subject>(stage: &Stage<S>, earlier: Job, outside: &Path) -> Job {
    let (approved, refused) = (outside.join("approved"), outside.join("refused"));
    let steps: Option<Vec<Step>> = [&approved, &refused].map(|file| S::escalate(&touch(file))).into_iter().collect();
    let Some(steps) = steps else { return earlier };
    stage.model.script("decide", steps);
    let job = stage.wait(&stage.follow(&earlier, "@@decide", &[])).is("needs_input");
    assert!(job["question"]["text"].as_str().unwrap().contains("approved") && !approved.exists(), "{job}");
    stage.crew(&["approve", job.id()]).success();
    let (job, asked) = stage.settle(&job, "deny");
    assert!(approved.exists() && !refused.exists() && asked.len() == 1, "{job}");
    assert!(job.denied().contains("refused") && !job.denied().contains("approved"), "{job}");
    is_done_only_if_it_went_on(stage, &job, "decide");
    job
}

/// Some agents end their turn at a denial. That is the error kind `denied`, and never `done`.
#[track_caller]
fn is_done_only_if_it_went_on<S: Subject>(stage: &Stage<S>, job: &Job, script: &str) {
    let calls = job["toolCalls"].as_u64().unwrap();
    if stage.model.requests_for(script).iter().any(|request| request.step as u64 >= calls) {
        assert_eq!((&job["status"], &job["result"]), (&json!("done"), &json!(format!("FINAL-{script}"))), "{job}");
    } else {
        assert_eq!((&job["status"], &job["error_kind"]), (&json!("failed"), &json!("denied")), "{job}");
    }
}
