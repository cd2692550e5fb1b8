//! A disk that fills up, and a store that is damaged.

use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crew_testkit::{Crew, assert_has, assert_says, id_of, run, wait_for, wait_until};
use serde_json::Value;

use crate::{script, shell, with_crew};

/// A world in which crew's state has a small disk to itself.
fn with_small_disk(body: impl FnOnce(Crew)) {
    with_crew(|crew| {
        crew.add_system_program("mount");
        let options = ["-n", "-t", "tmpfs", "-o", "size=16m,mode=700,X-mount.mkdir", "tmpfs"];
        run(crew.command("mount").args(options).arg(crew.folder().join("state"))).success();
        body(crew);
    });
}

/// Gives the file that takes up the space.
fn fill_disk(crew: Crew) -> PathBuf {
    let filler = crew.folder().join("state/filler");
    assert_eq!(fs_err::write(&filler, vec![1; 16 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    filler
}

/// Until its next try, the daemon still reports the fault.
fn once_stored(crew: Crew, job: &str) -> Value {
    wait_for("the job to be stored", || Some(crew.wait(job)).filter(|job| job["id"].is_string()))
}

#[test]
fn a_full_disk_refuses_new_jobs_and_holds_results_until_there_is_room() {
    with_small_disk(|crew| {
        crew.commit_all();
        let earlier = crew.run_fake(&script().say("earlier"), &[]);
        let go = crew.root.join("go");
        let task = script().say("begun").wait_for_file(&go).write_file("work.txt", "work").tool("t", "ok").say("kept");
        let jobs = [&[][..], &["--worktree"]].map(|options| crew.start_fake(&task, options));
        let endless = crew.start_fake(&script().spawn_escapee().say("begun").hang(), &["--access", "read-only"]);
        for job in jobs.iter().chain([&endless]) {
            crew.wait_until(job, |job| job["step"] == 1);
        }
        let worktree = PathBuf::from(crew.show(&jobs[1])["worktree"].as_str().unwrap());
        crew.write(worktree.join("work.txt"), "room");

        let (filler, daemon) = (fill_disk(crew), crew.daemon_pid());
        let refused = crew.cli(&["run", "--to", "fake", "--access", "read-only", "never"]).code(1);
        assert_says(&refused.stderr, &["full", "Free some disk space"]);
        crew.write(&go, "");
        assert_says(&crew.cli(&["wait", &jobs[0]]).code(1).stderr, &["Free some disk space", &jobs[0]]);
        assert_says(&crew.cli(&["message", &endless, "hello"]).code(1).stderr, &["Free some disk space"]);
        crew.cli(&["cancel", &endless]);
        wait_until("the cancelled job to stop", || crew.processes_with(crew_testkit::FakeScript::ESCAPEE).is_empty());
        assert_has!(crew.show(id_of(&earlier)), { "result": "earlier" });

        fs_err::remove_file(filler).unwrap();
        for job in &jobs {
            assert_has!(once_stored(crew, job), { "status": "done", "result": "kept" });
        }
        assert_has!(once_stored(crew, &endless), { "status": "cancelled" });
        fs_err::remove_file(crew.project.join("work.txt")).unwrap();
        crew.cli(&["apply", &jobs[1]]).success();
        assert_eq!((crew.read("work.txt").as_str(), crew.daemon_pid(), crew.fake_prompts().len()), ("work", daemon, 4));
    });
}

#[test]
fn the_user_is_recognized_when_no_file_can_be_created() {
    with_small_disk(|crew| {
        let job = crew.start_fake(&script().say("begun").hang(), &[]);
        crew.wait_until(&job, |job| job["step"] == 1);
        let state = crew.folder().join("state");
        run(crew.command("mount").args(["-n", "-o", "remount,nr_inodes=1000"]).arg(&state)).success();
        let error = (0..).find_map(|index| fs_err::write(state.join(format!("filler-{index}")), "").err()).unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_has!(crew.show(&job), { "status": "running" }));
            }
        });
        assert_has!(crew.json(&["cancel", &job]), { "status": "cancelled" });
    });
}

#[test]
fn a_result_outlasts_a_daemon_that_cannot_start_and_gc_makes_room_without_one() {
    with_small_disk(|crew| {
        let job = crew.start_fake(&script().say("begun").wait_for_file("go").say(" and kept"), &[]);
        crew.wait_until(&job, |job| job["step"] == 1);
        let cache = crew.write(crew.folder().join("state/workspaces/cache/unused/packages"), vec![1; 4 << 20]);
        fill_disk(crew);
        crew.signal(crew.daemon_pid(), "KILL");
        crew.write("go", "");
        assert_says(&crew.cli(&["jobs"]).code(1).stderr, &["No space left", "crew gc"]);

        crew.cli(&["gc"]).success();
        assert!(!cache.exists());
        assert_has!(once_stored(crew, &job), { "status": "done", "result": "begun and kept" });
    });
}

#[test]
fn a_running_job_survives_a_damaged_store_and_its_replacement() {
    with_crew(|crew| {
        crew.commit_all();
        let go = crew.root.join("go");
        let task = script().write_file("work.txt", "work").say("begun").wait_for_file(&go).say(" and kept");
        let job = crew.start_fake(&task, &["--worktree"]);
        crew.wait_until(&job, |job| job["step"] == 1);

        // Every page but the first, while no daemon is there to hold them in memory.
        let (runner, path) = (crew.runners()[0].pid, crew.folder().join("state/crew.db"));
        crew.signal(runner, "STOP");
        crew.signal(crew.daemon_pid(), "KILL");
        wait_until("the daemon to go", || crew.processes_with("daemon run").is_empty());
        crew.sql("PRAGMA wal_checkpoint(TRUNCATE)");
        let mut file = fs_err::OpenOptions::new().write(true).open(&path).unwrap();
        file.seek(SeekFrom::Start(4096)).unwrap();
        file.write_all(&vec![0xaa; fs_err::read(&path).unwrap().len() - 4096]).unwrap();
        let damaged = fs_err::read(&path).unwrap();
        crew.signal(runner, "CONT");
        crew.write(&go, "");
        assert_says(&crew.cli(&["wait", &job]).code(1).stderr, &["crew.db", "move it aside", "crew daemon stop"]);

        run(crew.command("sh").args(["-c", "mv \"$0\"* ..; crew daemon stop"]).arg(&path)).success();
        let ended = once_stored(crew, &job);
        assert_has!(ended, { "status": "done", "result": "begun and kept", "receipt": { "changes": [{ "path": "work.txt" }] } });
        assert_says(&ended["note"], &["store was replaced"]);
        assert_says(&crew.cli(&["diff", &job]).success().stdout, &["+work"]);
        crew.cli(&["apply", &job]).success();
        assert_eq!((crew.read("work.txt").as_str(), crew.fake_prompts().len()), ("work", 1));
        assert!(fs_err::read(crew.root.join("crew.db")).unwrap() == damaged);
    });
}

/// Puts a backup, or nothing, in the store's place while jobs are running.
fn replace_store(crew: Crew, backup: Option<&Path>) {
    let (runners, store) = (crew.runners(), crew.folder().join("state/crew.db"));
    for runner in &runners {
        crew.signal(runner.pid, "STOP");
    }
    crew.signal(crew.daemon_pid(), "KILL");
    wait_until("the daemon to go", || crew.processes_with("daemon run").is_empty());
    run(crew.command("sh").args(["-c", "rm \"$0\"*"]).arg(&store)).success();
    if let Some(backup) = backup {
        fs_err::copy(backup, store).unwrap();
    }
    for runner in &runners {
        crew.signal(runner.pid, "CONT");
    }
}

#[test]
fn an_escalation_outlasts_an_older_backup_and_none_begins_from_a_lost_task() {
    with_crew(|crew| {
        crew.cli(&["config", "set", "escalate_on_failure", "true", "escalation", r#"["fake", "fake:large"]"#])
            .success();
        let task =
            "test -e first && me=second || me=first; touch $me; until [ -e ../$me ]; do sleep 0.05; done; echo $me";
        let start = || crew.start_fake(&shell(script(), task), &["--verify", "test -e second"]);
        let reach = |attempt: &str| wait_until(attempt, || crew.project.join(attempt).exists());

        let (job, backup) = (start(), crew.root.join("backup.db"));
        reach("first");
        crew.sql(&format!("VACUUM INTO '{}'", backup.display()));
        crew.write("../first", "");
        reach("second");
        replace_store(crew, Some(&backup));
        crew.write("../second", "");
        assert_has!(crew.wait(&job), {
            "status": "done", "result": "second\n", "escalated": true,
            "receipt": { "attempts": [{ "error_kind": "verify" }, { "model": "large", "status": "done" }] },
        });

        run(crew.command("rm").args(["first", "second", "../first"])).success();
        let job = start();
        reach("first");
        replace_store(crew, None);
        crew.write("../first", "");
        let ended = crew.wait(&job);
        assert_has!(ended, { "status": "failed", "error_kind": "verify", "receipt": { "attempts": [{}] } });
        assert_says(&ended["note"], &["No other worker takes it over"]);
        assert_eq!(crew.fake_prompts().len(), 3);
    });
}

#[test]
fn a_backup_from_during_a_worktrees_setup_does_not_say_that_nothing_ran() {
    with_crew(|crew| {
        crew.commit_all();
        let (go, backup) = (crew.root.join("go"), crew.root.join("backup.db"));
        crew.set("worktree_setup", format!("until [ -e {} ]; do sleep 0.05; done", go.display()));
        let job = crew.start_fake(&script(), &["--worktree"]);
        crew.wait_until(&job, |job| job.to_string().contains("until [ -e"));
        crew.sql(&format!("VACUUM INTO '{}'", backup.display()));
        crew.write(go, "");
        assert_has!(crew.wait(&job), { "status": "done" });
        crew.restart();
        // No dead runner's socket is there to cast doubt.
        assert_eq!(fs_err::read_dir(crew.folder().join("state/runners")).unwrap().count(), 0);
        let restore = r#"rm "$1"*; cp "$0" "$1""#;
        run(crew.command("sh").args(["-c", restore]).arg(backup).arg(crew.folder().join("state/crew.db"))).success();
        assert_says(&crew.wait(&job)["error"], &["runner was gone"]);
    });
}

#[test]
fn a_damaged_row_is_named_as_damage_and_leaves_other_jobs_readable() {
    with_crew(|crew| {
        let [bad, good] = ["bad", "good"].map(|word| crew.run_fake(&script().say(word), &[]));
        crew.sql(&format!("UPDATE jobs SET record = json_remove(record, '$.plan') WHERE id = '{}'", id_of(&bad)));
        assert_says(&crew.cli(&["show", id_of(&bad)]).code(1).stderr, &["crew.db", "damaged"]);
        assert_has!(crew.show(id_of(&good)), { "result": "good" });
    });
}
