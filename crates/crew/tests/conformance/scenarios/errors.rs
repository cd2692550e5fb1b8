//! Each kind of error, with the agent's own message and a remedy. `denied` is among the access scenarios.

use std::thread;

use crew_testkit::Step;

use crate::stage::{Job, Stage};
use crate::subject::Subject;

pub(crate) fn play<S: Subject>(stage: &Stage<S>) {
    // Agents wait between their retries of these two, so they run beside the rest.
    let job = thread::scope(|scope| {
        scope.spawn(|| {
            let step = Step::error(429, "Too many requests from this key").retry_after(1);
            fails_as(&alone(stage, "rate_limit", step), "rate_limit", "Wait a little");
        });
        scope.spawn(|| {
            let step = Step::text("An answer that breaks off").cut_short();
            fails_as(&alone(stage, "network", step), "network", "Check the connection");
        });
        fails_and_goes_on(stage)
    });
    survives_a_crash(stage, &job);
    if S::KNOWS_ITS_MODELS {
        let job = stage.crew(&["run", "--to", &format!("{}:no-such-model", Stage::<S>::worker()), "@@unknown"]).json();
        assert_eq!(job["error_kind"], "model", "{job:#}");
        assert!(job["error"].as_str().unwrap().contains("no-such-model"), "{job:#}");
        assert!(stage.model.requests_for("unknown").is_empty());
    }
}

/// Runs a one-step script where no other job's lock is in its way.
fn alone<S: Subject>(stage: &Stage<S>, script: &str, step: Step) -> Job {
    stage.model.script(script, [step]);
    let folder = stage.new_folder(script);
    let apart = if S::IS_SERVER { ["--access", "read-only"] } else { ["--cwd", folder.to_str().unwrap()] };
    stage.wait(&stage.start(&format!("@@{script}"), &apart))
}

#[track_caller]
fn fails_as(job: &Job, kind: &str, words: &str) {
    assert!(job["status"] == "failed" && job["error_kind"] == kind, "expected {kind}: {job}");
    assert!(job.error().contains(words), "expected {words:?}: {job}");
}

/// The errors that no retry mends, one after the other in one conversation.
fn fails_and_goes_on<S: Subject>(stage: &Stage<S>) -> Job {
    let mut job = alone(stage, "auth", Step::error(401, "This key was revoked"));
    fails_as(&job, "auth", "This key was revoked");
    assert!(stage.model.requests_for("auth").len() <= 3, "a bad key was retried at length");
    for (kind, status, message, remedy) in [
        ("quota", 402, "Insufficient balance on this account", "Top up"),
        ("model", 400, "This request is malformed", "choose another model"),
    ] {
        stage.model.script(kind, [Step::error(status, message)]);
        job = stage.wait(&stage.follow(&job, &format!("@@{kind}"), &[]));
        fails_as(&job, kind, message);
        fails_as(&job, kind, remedy);
    }
    job
}

fn survives_a_crash<S: Subject>(stage: &Stage<S>, earlier: &Job) {
    stage.model.script("crash", [Step::never()]);
    let job = stage.follow(earlier, "@@crash", &[]);
    stage.model.wait_for_requests("crash", 1);
    S::crash(stage);
    let job = stage.wait(&job);
    fails_as(&job, S::CRASH, "the job");
    assert_eq!(stage.done(&stage.follow(&job, "@@recovered", &[]))["result"], "FINAL-recovered");
}
