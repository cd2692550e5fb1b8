//! Agents and callers that die, hang, flood or talk nonsense.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crew_testkit::{Crew, FakeScript, assert_has, assert_says, fake_agent_path, id_of, wait_for, wait_until};
use serde_json::json;

use crate::{script, with_crew};

fn agents(crew: Crew) -> Vec<u32> {
    let agents = crew.processes_with("fake-agent").into_iter().filter(|process| !process.command.contains(" keep "));
    agents.map(|process| process.pid).collect()
}

#[test]
fn a_killed_agent_fails_its_job_with_its_last_words_and_takes_a_follow_up() {
    with_crew(|crew| {
        let task = script().stderr("out of memory soon").spawn_escapee().say("working").hang();
        let job = crew.start_fake(&task, &[]);
        crew.wait_until(&job, |job| job["step"] == 1);
        crew.signal(agents(crew)[0], "KILL");

        let ended = crew.wait(&job);
        assert_has!(ended, { "status": "failed", "error_kind": "crashed" });
        assert_says(&ended["error"], &["signal 9", "out of memory soon"]);
        assert_eq!(crew.processes_with(FakeScript::ESCAPEE), []);
        let next = crew.json(&["continue", &job, &script().report_history().prompt()]);
        assert_has!(next, { "status": "done", "result": json!([task.prompt()]).to_string() });
    });
}

#[test]
fn the_status_comes_from_the_protocol() {
    with_crew(|crew| {
        for (task, kind, words) in [
            (script().say("all good").exit(0), "crashed", "exited with code 0"),
            (script().fail(-32603, "You exceeded your current quota"), "quota", "Top up"),
            (script().fail(-32000, "Authentication required"), "auth", "Log in"),
            (script().say("half").stop("max_tokens"), "model", "limit"),
            (script().stop("cancelled"), "other", "before it had finished"),
            (script().long_line(17 << 20), "crashed", "limit of 16 MB"),
        ] {
            let job = crew.cli(&["run", "--json", "--to", "fake", &task.prompt()]).code(1).json();
            assert_has!(job, { "status": "failed", "error_kind": kind });
            assert_says(&job["error"], &[words]);
        }
        let noisy = script().garbage("Welcome!").garbage("{broken").request("fs/read_text_file");
        assert_has!(crew.run_fake(&noisy, &[]), { "status": "done", "result": "error -32601" });
    });
}

#[test]
fn a_worker_that_cannot_start_says_why() {
    with_crew(|crew| {
        crew.add_script("picky", "echo 'error: unknown option --acp' >&2; exit 2");
        crew.set("workers.picky", json!({ "driver": "acp", "command": ["picky", "--acp"] }));
        crew.set("workers.absent", json!({ "driver": "acp", "command": ["absent"] }));
        assert_says(
            &crew.cli(&["run", "--to", "picky", "hi"]).code(1).stderr,
            &["unknown option --acp", "workers.picky.command"],
        );
        assert_says(
            &crew.cli(&["run", "--to", "absent", "hi"]).code(3).stderr,
            &["not on the PATH", "workers.absent.command"],
        );
        assert_has!(crew.json(&["workers", "picky"]), [{ "available": false, "installed": true }]);

        crew.set("workers.picky.command", json!([fake_agent_path()]));
        let failed = crew.json(&["jobs"])[0].clone();
        let next = crew.json(&["continue", id_of(&failed), "and again"]);
        assert_says(&next["result"], &["<user>hi</user>", "and again"]);
        assert_says(&next["note"], &["transcript"]);
    });
}

#[test]
fn an_agent_that_cannot_resume_is_given_the_transcript() {
    with_crew(|crew| {
        crew.set(
            "workers.fake.command",
            json!([fake_agent_path(), "--without", "session/resume", "--without", "session/load"]),
        );
        let job = crew.json(&["run", "--to", "fake", "the code word is walrus"]);
        assert_has!(crew.json(&["continue", id_of(&job), "while warm"]), { "result": "while warm", "note": null });
        crew.restart();
        let next = crew.json(&["continue", id_of(&job), "what was it?"]);
        assert_has!(next, { "status": "done", "turn": 3 });
        assert_says(&next["result"], &["walrus", "while warm", "what was it?"]);
        assert_says(&next["note"], &["could not resume"]);
    });
}

#[test]
fn silence_shows_as_a_stall_and_ends_at_the_deadline() {
    with_crew(|crew| {
        crew.set("stall_seconds", 1);
        let stalled = crew.start_fake(&script().say("one event").hang(), &["--access", "read-only"]);
        crew.wait_until(&stalled, |job| job["liveness"] == "stalled" && job["status"] == "running");
        assert_says(&crew.cli(&["jobs"]).stdout, &["stalled"]);
        assert_has!(crew.run_fake(&script().hang(), &["--timeout", "1"]), { "status": "timeout", "stopReason": "timeout" });
    });
}

#[test]
fn nothing_is_left_of_many_jobs_with_grandchildren_cancelled_or_not() {
    with_crew(|crew| {
        crew.set("limits", json!({ "warm": 50, "running": 50 }));
        let start = |task: FakeScript| crew.start_fake(&task, &["--access", "read-only"]);
        let deaf = start(script().spawn_escapee().ignore_cancel().say("x").hang());
        let hung: Vec<_> = (0..9).map(|_| start(script().spawn_escapee().say("x").hang())).chain([deaf]).collect();
        let finishing: Vec<_> = (0..40).map(|_| start(script().spawn_escapee())).collect();
        for job in &hung {
            crew.wait_until(job, |job| job["step"] == 1);
            assert_has!(crew.json(&["cancel", job]), { "status": "cancelled" });
        }
        crew.cli(&[&["wait"], finishing.iter().map(String::as_str).collect::<Vec<_>>().as_slice()].concat()).success();
        wait_until("the grandchildren to end", || crew.processes_with(FakeScript::ESCAPEE).is_empty());
        crew.restart();
        assert_eq!(crew.processes(), []);
        assert_eq!(crew.folder().join("state/runners").read_dir().unwrap().count(), 0);
    });
}

#[test]
fn a_shared_runtime_that_ignores_a_cancel_is_ended_and_its_other_jobs_interrupted() {
    with_crew(|crew| {
        let gate = crew_testkit::Gate::new();
        crew.install(crew_testkit::Agent::Dsh);
        crew.model.script("held", [crew_testkit::Step::text("never").after(&gate)]);
        let [cancelled, bystander] = [(); 2].map(|()| crew.start(&["--access", "read-only", "@@held"]));
        gate.wait_for_arrivals(2);
        let dsh = crew
            .processes_with("--profile acp")
            .into_iter()
            .find(|process| !process.command.contains(" keep "))
            .unwrap();
        crew.signal(dsh.pid, "STOP");

        assert_has!(crew.json(&["cancel", &cancelled]), { "status": "cancelled" });
        assert_has!(crew.wait(&bystander), { "status": "interrupted" });
        assert_eq!(crew.processes_with("--profile acp"), []);
        assert_has!(crew.json(&["continue", &bystander, "@@next"]), { "status": "done" });
    });
}

#[test]
fn killing_the_callers_whole_group_leaves_the_job_running() {
    with_crew(|crew| {
        let task = script().wait_for_file("go").say("finished alone").prompt();
        let mut caller =
            crew.prepare(&["run", "--to", "fake", &task]).process_group(0).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the prompt", || crew.fake_prompts().len() == 1);
        crew_testkit::run(crew.command("bash").args(["-c", &format!("kill -KILL -- -{}", caller.id())])).success();
        caller.wait().unwrap();

        crew.write("go", "");
        let job = wait_for("the job", || crew.json(&["jobs"]).get(0).cloned());
        assert_eq!(crew.cli(&["wait", id_of(&job)]).success().stdout, "finished alone\n");
    });
}

#[test]
fn a_message_that_an_agent_cannot_take_mid_turn_becomes_its_next_prompt() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().say("first").wait_for_file("go"), &[]);
        crew.wait_until(&job, |job| job["step"] == 1);
        crew.cli(&["message", &job, "also do this"]).success();
        crew.write("go", "");
        assert_has!(crew.wait(&job), { "status": "done", "result": "also do this" });
        assert_says(&crew.cli(&["message", &job, "too late"]).code(2).stderr, &["has ended", "Continue"]);
    });
}

#[test]
fn words_that_never_reached_the_worker_go_with_the_next_turn() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().say("first").wait_for_file("go").stop("max_tokens"), &[]);
        crew.wait_until(&job, |job| job["step"] == 1);
        crew.cli(&["message", &job, "a missed message"]).success();
        crew.write("go", "");
        assert_says(&crew.wait(&job)["note"], &["did not reach the worker"]);

        crew.add_script("broken", "exit 1");
        crew.set("workers.fake.command", json!(["broken"]));
        crew.cli(&["continue", &job, "a missed follow-up"]).code(1);
        crew.set("workers.fake.command", json!([fake_agent_path()]));
        assert_says(
            &crew.json(&["continue", &job, "go on"])["result"],
            &["a missed message\n\na missed follow-up", "go on"],
        );
        assert_has!(crew.json(&["continue", &job, "and on"]), { "result": "and on" });
    });
}

#[test]
fn the_edits_of_a_check_whose_runner_was_killed_are_never_taken_for_work() {
    with_crew(|crew| {
        crew.write("kept", "kept\n");
        crew.commit_all();
        let check = "test -e mended && exit; echo junk >litter; echo junk >>work; rm kept; head -c 17000000 /dev/zero >big; sleep 600";
        for is_continued in [false, true] {
            let job = crew.start_fake(&script().write_file("work", "work\n"), &["--worktree", "--verify", check]);
            wait_until("the check", || crew.processes().iter().any(|process| process.command == "sleep 600"));
            crew.signal(crew.processes_with(&format!(".{job}."))[0].pid, "KILL");
            assert_has!(crew.wait(&job), { "status": "interrupted" });
            assert!(!crew.cli(&["diff", &job]).success().stdout.contains("junk"));
            let undone = crew.folder().join(format!("state/workspaces/histories/{job}/undone.patch"));
            let next =
                is_continued.then(|| crew.json(&["continue", &job, &script().write_file("mended", "").prompt()]));
            let applied = crew.json(&["apply", next.as_ref().map_or(job.as_str(), id_of)]);
            assert_says(&next.unwrap_or(applied)["note"], &["were undone", &format!("histories/{job}")]);
            assert_eq!(undone.with_file_name("files").join("big").metadata().unwrap().len(), 17_000_000);
            let expected = if is_continued { "?? mended\n?? work" } else { "?? work" };
            assert_eq!((crew.git(&["status", "--short"]).as_str(), crew.read("work").as_str()), (expected, "work\n"));
            assert_says(&crew.read(undone), &["+junk"]);
            crew.git(&["clean", "--force"]);
        }
    });
}

#[test]
fn undoing_a_killed_check_spares_the_work_of_a_job_inside_that_worktree() {
    with_crew(|crew| {
        crew.write("kept", "");
        crew.commit_all();
        let kill_check = |job: &str, conversation: &str| {
            wait_until("the check", || crew.processes().iter().any(|process| process.command == "sleep 600"));
            crew.signal(crew.processes_with(&format!(".{conversation}."))[0].pid, "KILL");
            wait_until("the check to end", || crew.processes_with("sleep 600").is_empty());
            crew.wait(job)
        };
        let options = ["--worktree", "--verify", "touch litter; sleep 600"];
        let outer = crew.start_fake(&script().write_file("outer", ""), &options);
        let worktree = kill_check(&outer, &outer)["worktree"].take();

        let inside = ["--worktree", "--cwd", worktree.as_str().unwrap()];
        let inner = crew.run_fake(&script().run(["ls"]).write_file("inner", ""), &inside);
        assert_has!(inner, { "result": "kept\nouter\n" });
        assert_says(&inner["note"], &["were undone"]);

        let next = crew.json(&["continue", "--detach", &outer, "once more"]);
        kill_check(id_of(&next), &outer);
        assert_says(&crew.json(&["apply", id_of(&inner)])["note"], &["were undone"]);
        crew.cli(&["apply", id_of(&next)]).success();
        assert_eq!(crew.git(&["status", "--short"]), "?? inner\n?? outer");
    });
}

#[test]
fn a_worktree_that_a_killed_runner_left_half_made_is_made_again_or_discarded() {
    with_crew(|crew| {
        crew.commit_all();
        let git = crew_testkit::system::find("git").unwrap();
        let pause = r#"case "$*" in *"worktree add"*) rm /srv/hold && exec sleep 600;; esac; true"#;
        crew.add_script("git", &format!("{} \"$@\" || exit; {pause}", git.display()));
        for next in ["continue", "discard"] {
            crew.write(crew.root.join("hold"), "");
            let job = crew.start_fake(&script(), &["--worktree"]);
            let held = wait_for("git", || crew.processes_with("sleep 600").pop());
            crew.signal(held.parent, "KILL");
            crew.signal(held.pid, "KILL");
            assert_has!(crew.wait(&job), { "status": "interrupted" });
            crew.cli(&[next, &job, "again"][..if next == "continue" { 3 } else { 2 }]).success();
            assert_eq!(crew.git(&["worktree", "list"]).lines().count(), 1);
        }
    });
}
