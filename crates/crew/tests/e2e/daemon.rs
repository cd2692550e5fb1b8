//! The daemon's own life: starting, dying, upgrading, idling, and keeping its state private.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use crew_testkit::{Crew, assert_has, assert_says, id_of, run, wait_until};

use crate::{script, with_crew};

fn daemons(crew: Crew) -> usize {
    crew.processes_with("daemon run").len()
}

#[test]
fn racing_clients_get_one_daemon_whose_state_is_private() {
    with_crew(|crew| {
        assert_has!(crew.json(&["daemon", "status"]), { "running": false });
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(
                    || assert_has!(crew.run_fake(&script().say("hi"), &["--access", "read-only"]), { "result": "hi" }),
                );
            }
        });
        wait_until("the losers to exit", || daemons(crew) == 1);
        assert_eq!(crew.json(&["jobs"]).as_array().unwrap().len(), 8);
        let mode = |path: &str| crew.folder().join(path).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode("state"), mode("state/daemon.sock")), (0o700, 0o600));
        // `limits.warm` is 4.
        wait_until("the oldest runtimes to close", || crew.runners().len() == 4);
    });
}

#[test]
fn an_idle_daemon_closes_its_runtimes_and_exits() {
    with_crew(|crew| {
        crew.cli(&["config", "set", "warm_minutes", "0.01", "daemon_idle_seconds", "1"]).success();
        let job = crew.run_fake(&script().spawn_escapee().say("bye"), &[]);
        wait_until("everything to exit", || crew.processes().is_empty());
        assert_has!(crew.show(id_of(&job)), { "status": "done", "result": "bye" });
    });
}

#[test]
fn no_event_is_lost_or_repeated_however_often_the_daemon_dies() {
    with_crew(|crew| {
        let flood = (0..40).fold(script(), |script, round| script.emit(25, 500).tool(&format!("tool {round}"), "ok"));
        let job = crew.start_fake(&flood.wait_for_file("go").say("end"), &[]);
        std::thread::scope(|scope| {
            let follower = scope.spawn(|| crew.cli(&["logs", "--follow", "--json", &job]).success().stdout);
            for calls in [2, 10, 20, 30] {
                crew.wait_until(&job, |job| job["toolCalls"].as_u64() >= Some(calls));
                crew.signal(crew.daemon_pid(), "KILL");
            }
            crew.write("go", "");
            let events: Vec<serde_json::Value> =
                follower.join().unwrap().lines().map(|line| line.parse().unwrap()).collect();
            assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
            let text: String = events.iter().filter_map(|event| event["text"].as_str()).collect();
            let round = (0..25).map(|number| number.to_string() + "\n").collect::<String>();
            assert_eq!(text, round.repeat(40) + "end");
        });
        assert_has!(crew.show(&job), { "status": "done", "toolCalls": 40 });
        assert_eq!(crew.fake_prompts().len(), 1);
    });
}

#[test]
fn a_long_stream_is_read_whole_and_can_still_be_cancelled() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().emit(1_000_000, 200), &[]);
        let text = || crew.events(&job).iter().filter_map(|event| event["text"].as_str()).collect::<String>();
        wait_until("a second of it", || text().contains("\n200\n"));
        assert_has!(crew.json(&["cancel", &job]), { "status": "cancelled" });
        let text = text();
        assert!(text.lines().zip(0..).all(|(line, number)| line.parse() == Ok(number)));
        assert_eq!(crew.show(&job)["result"], text);
    });
}

#[test]
fn the_reply_that_ends_a_stream_counts_though_the_agent_exits_at_once() {
    with_crew(|crew| {
        let stream = || script().exit_after_reply().emit(100, 200);
        assert_has!(crew.run_fake(&stream(), &[]), { "status": "done" });
        let failed = crew.run_fake(&stream().fail(-32603, "Insufficient Balance"), &[]);
        assert_has!(failed, { "status": "failed", "error_kind": "quota" });
    });
}

#[test]
fn a_runner_starts_the_next_daemon_by_itself() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().wait_for_file("go").say("kept"), &[]);
        crew.wait_until(&job, |job| job["liveness"] == "active");
        let first = crew.daemon_pid();
        assert_says(&crew.cli(&["daemon", "stop"]).success().stdout, &["carry on"]);
        // `daemon status` starts none.
        wait_until("the next daemon", || crew.daemon_pid() != first);
        crew.write("go", "");
        assert_has!(crew.wait(&job), { "status": "done", "result": "kept" });
    });
}

#[test]
fn a_job_whose_runner_died_with_the_daemon_is_interrupted_and_not_run_again() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().hang(), &[]);
        wait_until("the prompt", || crew.fake_prompts().len() == 1);
        let (runner, daemon) = (crew.runners()[0].pid, crew.daemon_pid());
        crew.signal(runner, "STOP");
        crew.signal(daemon, "KILL");
        crew.signal(runner, "KILL");
        wait_until("everything to end", || crew.processes().is_empty());

        assert_has!(crew.show(&job), { "status": "interrupted", "receipt": { "changes": null } });
        assert_says(&crew.show(&job)["error"], &["runner was gone"]);
        assert_has!(crew.run_fake(&script().say("the lock is free"), &[]), { "status": "done" });
        assert_eq!(crew.fake_prompts().len(), 2);
    });
}

#[test]
fn a_job_whose_daemon_died_while_its_runner_started_says_that_nothing_ran_and_can_be_continued() {
    with_crew(|crew| {
        crew.commit_all();
        let earlier = crew.json(&["run", "--to", "fake", "an earlier turn"]);
        let sessionless = crew.json(&["run", "--to", "fake", "--worktree", "a turn that leaves no session"]);
        let forget = "record = json_remove(record, '$.progress.session')";
        crew.sql(&format!("UPDATE jobs SET {forget} WHERE id = '{}'", id_of(&sessionless)));
        crew.restart();
        // The daemon starts runners from its own file, and these never get as far as listening.
        let program = crew.bin.join("slow-crew");
        fs_err::copy(env!("CARGO_BIN_EXE_crew"), &program).unwrap();
        run(crew.command(&program).arg("jobs")).success();
        let modified = program.metadata().unwrap().modified().unwrap();
        crew.add_script("slow-crew", "exec /srv/bin/sleep 600");
        fs_err::File::open(&program).unwrap().file().set_modified(modified).unwrap();
        let fresh = crew.start(&["--to", "fake", "--worktree", "the first task"]);
        let next = crew.json(&["continue", "--detach", id_of(&earlier), "the second task"]);
        let noted = crew.json(&["continue", "--detach", id_of(&sessionless), "the third task"]);
        assert_says(&noted["note"], &["left no session"]);
        wait_until("the runners to be starting", || crew.processes_with("sleep 600").len() == 3);
        fs_err::remove_file(program).unwrap();
        crew.signal(crew.daemon_pid(), "KILL");

        for (job, task) in
            [(fresh.as_str(), "the first task"), (id_of(&next), "the second task"), (id_of(&noted), "the third task")]
        {
            assert_says(&crew.cli(&["wait", job]).code(1).stderr, &["Interrupted", "nothing ran", "Continue the job"]);
            assert!(crew.fake_prompts().iter().all(|prompt| !prompt.contains(task)));
            assert_has!(crew.show(job), { "receipt": { "changes": [] } });
            assert_says(&crew.cli(&["diff", job]).stderr, &["has no changes", "nothing ran"]);
            let continued = crew.json(&["continue", job, "go on"]);
            assert_has!(continued, { "status": "done" });
            assert_says(&continued["result"], &[task, "go on"]);
        }
    });
}

#[test]
fn a_runner_that_worked_and_died_unseen_is_not_said_to_have_run_nothing() {
    with_crew(|crew| {
        let earlier = crew.run_fake(&script(), &[]);
        let (runner, daemon) = (crew.runners()[0].pid, crew.daemon_pid());
        // The order waits in the warm runner's socket until the daemon can hear no more.
        crew.signal(runner, "STOP");
        let job =
            crew.json(&["continue", "--detach", id_of(&earlier), &script().write_file("work", "").hang().prompt()]);
        assert_has!(crew.show(id_of(&job)), { "liveness": "starting" });
        crew.signal(daemon, "STOP");
        crew.signal(runner, "CONT");
        wait_until("the work", || crew.project.join("work").exists());
        crew.signal(runner, "KILL");
        crew.signal(daemon, "KILL");
        assert_says(&crew.wait(id_of(&job))["error"], &["runner was gone", "where it stopped"]);
    });
}

#[test]
fn a_newer_binary_takes_over_and_an_older_client_does_not_undo_that() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().report_process().wait_for_file("go").say(" and ").report_process(), &[]);
        crew.wait_until(&job, |job| job["step"] == 1);
        let newer = crew.root.join("newer-crew");
        fs_err::copy(env!("CARGO_BIN_EXE_crew"), &newer).unwrap();
        fs_err::File::open(&newer).unwrap().file().set_modified(SystemTime::now() + Duration::from_mins(1)).unwrap();

        std::thread::scope(|scope| {
            let old_client = scope.spawn(|| crew.wait(&job));
            run(crew.command(&newer).arg("jobs")).success();
            assert_has!(crew.json(&["daemon", "status"]), { "program": newer, "running_jobs": 1 });
            crew.write("go", "");
            let answer = old_client.join().unwrap()["result"].as_str().unwrap().to_owned();
            assert!(answer.split_once(" and ").is_some_and(|(before, after)| before == after), "{answer}");
        });
        wait_until("the old build's idle runner to close", || crew.runners().is_empty());
        crew.restart();
        crew.cli(&["jobs"]).success();
        assert_has!(crew.json(&["daemon", "status"]), { "program": newer });

        fs_err::remove_file(&newer).unwrap();
        assert_has!(crew.run_fake(&script().say("back"), &[]), { "result": "back" });
    });
}

#[test]
fn a_job_gets_its_own_callers_environment_less_the_hosts_markers() {
    with_crew(|crew| {
        let report =
            script().report_env("FIRST").report_env("SECOND").report_env("CLAUDECODE").report_env("FROM_FILE").prompt();
        crew.write(crew.folder().join(".env"), "FROM_FILE=file\nSECOND=file");
        let ask = |name: &str| {
            run(crew.prepare(&["run", "--to", "fake", &report]).env(name, "value-to-forget").env("CLAUDECODE", "1"))
                .success()
                .stdout
        };
        assert_eq!(ask("FIRST"), "value-to-forgetfile<unset>file\n");
        assert_eq!(ask("SECOND"), "<unset>value-to-forget<unset>file\n");
        for pid in crew.runners().iter().map(|runner| runner.pid).chain([crew.daemon_pid()]) {
            assert!(!crew.read(format!("/proc/{pid}/environ")).contains("value-to-forget"));
        }
    });
}

#[test]
fn crew_home_may_be_deep_and_have_an_odd_name() {
    with_crew(|crew| {
        let deep = crew.root.join("a folder with 'quotes' 和中文/".repeat(5));
        crew.write(deep.join("config.json"), crew.read(crew.folder().join("config.json")));
        crew.set_env("CREW_HOME", &deep);
        assert_has!(crew.run_fake(&script().say("deep"), &[]), { "result": "deep" });
        assert!(deep.join("state/crew.db").exists() && !crew.folder().join("state").exists());
    });
}

#[test]
fn a_damaged_or_newer_store_is_named_and_left_alone() {
    with_crew(|crew| {
        crew.cli(&["jobs"]).success();
        crew.restart();
        let path = crew.folder().join("state/crew.db");
        let mut newer = fs_err::read(&path).unwrap();
        // The schema version, in the file's header.
        newer[63] = 99;
        for (contents, words) in [(newer, "newer crew"), (b"not a database".repeat(100), "move it aside")] {
            crew.write(&path, &contents);
            assert_says(&crew.cli(&["jobs"]).code(1).stderr, &["crew.db", words]);
            assert!(fs_err::read(&path).unwrap() == contents);
        }
    });
}

#[test]
fn stopping_the_daemon_right_after_a_dispatch_drops_no_job() {
    with_crew(|crew| {
        let rounds = "for round in 1 2 3 4 5 6 7 8; do job=$(crew run --detach --to fake hi); crew daemon stop; crew wait $job || exit; done";
        run(crew.command("sh").args(["-c", rounds])).success();
    });
}

#[test]
fn a_job_has_its_own_callers_umask() {
    with_crew(|crew| {
        let task = crate::shell(script(), "umask").prompt();
        let both = "umask 000; crew jobs --json >/dev/null; umask 077; crew run --to fake \"$0\"";
        assert_eq!(run(crew.command("sh").args(["-c", both, &task])).success().stdout, "0077\n");
    });
}

#[test]
fn a_daemon_that_is_killed_while_it_starts_is_started_again() {
    with_crew(|crew| {
        let lock = fs_err::File::open(crew.write(crew.folder().join("state/daemon.lock"), "")).unwrap().into_file();
        lock.lock().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| crew.cli(&["jobs"]).success());
            crew.signal(crew_testkit::wait_for("a daemon", || crew.processes_with("daemon run").pop()).pid, "KILL");
            lock.unlock().unwrap();
        });
    });
}

#[test]
fn a_process_whose_file_is_replaced_as_it_starts_does_its_work() {
    with_crew(|crew| {
        let line = "cp $0 ../crew; exec 3<../crew; rm ../crew; cp $0 ../crew; /proc/self/fd/3 run --to fake hi";
        assert_eq!(run(crew.command("sh").args(["-c", line, env!("CARGO_BIN_EXE_crew")])).success().stdout, "hi\n");
    });
}
