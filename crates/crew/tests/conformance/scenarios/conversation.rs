//! One conversation through its life: an edit, follow-ups, steering, a restart and a cancel.

use crew_testkit::{Gate, Step, Usage, wait_until};
use serde_json::json;

use crate::stage::{Job, Stage};
use crate::subject::{Chore, Subject};

pub(crate) fn play<S: Subject>(stage: &Stage<S>) {
    stage.keeping_settings(|| {
        let job = edits_and_counts_tokens(stage);
        let job = remembers_in_a_follow_up(stage, &job);
        let job = takes_prompts_as_text(stage, job);
        let job = is_steered(stage, &job);
        let job = resumes_after_a_restart(stage, &job);
        cancels_with_no_process_left(stage, &job);
    });
}

fn edits_and_counts_tokens<S: Subject>(stage: &Stage<S>) -> Job {
    let write = S::write(&stage.project.join("note.txt"), "héllo\n").usage(Usage { input: 700, output: 30, cached: 0 });
    let answer = Step::text("I wrote the note.").usage(Usage { input: 50, output: 7, cached: 600 });
    stage.model.script("edit", [write, answer]);
    let job = stage.done(&stage.start("The code word is tangerine. @@edit", &[]));

    assert_eq!(stage.read("note.txt"), "héllo\n");
    assert_eq!(job["result"], "I wrote the note.");
    assert_eq!(job["tokens"], json!({ "input": 1350, "output": 37, "reasoning": 0 }), "{job}");
    assert_eq!((&job["step"], &job["toolCalls"]), (&json!(2), &json!(1)), "{job}");
    let receipt = &job["receipt"];
    assert_eq!(receipt["worker"], Stage::<S>::worker());
    assert_eq!((&receipt["access"], &receipt["enforced_by"]), (&json!("workspace"), &json!(S::ENFORCED_BY)));
    assert_eq!(receipt["changes"], json!([{ "path": "note.txt", "status": "added", "added": 1, "removed": 0 }]));
    assert!(receipt["session"].is_string() && job.denied().is_empty(), "{job}");
    let called = stage.model.requests_for("edit")[0].model().to_owned();
    assert!(receipt["model"].as_str().is_some_and(|model| model.contains(&called)), "{called} was called: {job}");
    job
}

fn remembers_in_a_follow_up<S: Subject>(stage: &Stage<S>, earlier: &Job) -> Job {
    let job = recalls(stage, earlier, "again");
    assert_eq!(job["tokens"], json!({ "input": 100, "output": 20, "reasoning": 0 }), "only its own turn: {job}");
    job
}

/// Has the next turn show that it is in the same session, with the first turn in its history.
fn recalls<S: Subject>(stage: &Stage<S>, earlier: &Job, script: &str) -> Job {
    let job = stage.done(&stage.follow(earlier, &format!("What was the word? @@{script}"), &[]));
    assert_eq!(job["result"], format!("FINAL-{script}"));
    assert_eq!(job["receipt"]["session"], earlier["receipt"]["session"]);
    let request = stage.model.requests_for(script).remove(0);
    assert!(request.contains("tangerine") && request.contains("I wrote the note."));
    job
}

fn takes_prompts_as_text<S: Subject>(stage: &Stage<S>, mut job: Job) -> Job {
    stage.write("private.txt", "the contents of a file\n");
    let prompts = [
        ("dash", "--help - \"double\" 'single' `tick` $(touch expanded) $HOME \\n {{x}}\r\n你好，世界 @@dash\r\n\tend"),
        ("slash", "/compact @@slash"),
        ("bang", "!touch expanded @@bang"),
        ("file", "@private.txt is only a name. @@file"),
    ];
    for (script, prompt) in prompts {
        job = stage.done(&stage.follow(&job, prompt, &[]));
        assert_eq!(job["result"], format!("FINAL-{script}"), "{job}");
        let request = stage.model.requests_for(script).remove(0);
        let texts = request.user_texts();
        assert!(texts.iter().any(|text| text.contains(prompt)), "{prompt:?} arrived as {:?}", texts.last());
        assert_eq!(request.contains("the contents of a file"), script == "file" && S::ATTACHES_FILES);
    }
    assert!(!stage.project.join("expanded").exists());
    job
}

/// The words reach the model within the same job: at its next step, or else as the job's next prompt.
fn is_steered<S: Subject>(stage: &Stage<S>, earlier: &Job) -> Job {
    const WORDS: &str = "Use tabs, not spaces.";
    let gate = Gate::new();
    let reply = Step::from_request(|request| Step::text(if request.contains(WORDS) { "heard" } else { "not yet" }));
    stage.model.script("steer", [S::write(&stage.project.join("steered.txt"), "x\n").after(&gate), reply]);
    let job = stage.follow(earlier, "@@steer", &[]);
    gate.wait_for_arrivals(1);
    stage.crew(&["message", job.id(), WORDS]).success();
    gate.open();
    let job = stage.done(&job);
    assert_eq!(job["result"], "heard", "{job}");
    job
}

fn resumes_after_a_restart<S: Subject>(stage: &Stage<S>, earlier: &Job) -> Job {
    stage.restart();
    recalls(stage, earlier, "resumed")
}

fn cancels_with_no_process_left<S: Subject>(stage: &Stage<S>, earlier: &Job) {
    stage.write("linger.sh", "setsid sleep 86001 &\nsleep 86002\n");
    stage.model.script("linger", [Stage::<S>::chore(Chore::Run, "sh linger.sh")]);
    let job = stage.follow(earlier, "@@linger", &[]);
    if !S::UNASKED.contains(&Chore::Run) {
        stage.wait(&job).is("needs_input");
        stage.crew(&["approve", job.id()]).success();
    }
    let sleeping = || stage.processes().iter().filter(|process| process.command.starts_with("sleep 8600")).count();
    wait_until("both commands run", || sleeping() == 2);
    stage.crew(&["cancel", job.id()]).success();
    stage.wait(&job).is("cancelled");
    wait_until("both commands have ended", || sleeping() == usize::from(S::IS_SERVER));
}
