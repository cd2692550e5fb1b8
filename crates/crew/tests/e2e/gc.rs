//! `crew gc` and the `retention_days` setting.

use std::path::PathBuf;

use crew_testkit::{Crew, assert_has, assert_says, id_of, run, wait_until};
use serde_json::{Value, json};

use crate::{script, shell, with_crew};

fn age(crew: Crew, jobs: &[&Value], days: u32) {
    for job in jobs {
        let ended_at = format!("strftime('%FT%TZ', 'now', '-{days} days')");
        let id = id_of(job);
        crew.sql(&format!(
            "UPDATE jobs SET record = json_set(record, '$.progress.ended_at', {ended_at}) WHERE id = '{id}'"
        ));
    }
}

fn is_stored(crew: Crew, job: &Value) -> bool {
    crew.show(id_of(job))["id"].is_string()
}

#[test]
fn jobs_are_kept_for_ever_until_the_setting_says_otherwise() {
    with_crew(|crew| {
        crew.commit_all();
        let [old, recent, resumed] = [(); 3].map(|()| crew.run_fake(&script().say("hi"), &[]));
        let unapplied = crew.run_fake(&script().write_file("a", "work"), &["--worktree"]);
        crew.cli(&["continue", id_of(&resumed), "again"]).success();
        age(crew, &[&old, &resumed, &unapplied], 4000);
        age(crew, &[&recent], 6);
        crew.restart();
        assert_has!(crew.json(&["gc"]), { "jobs": 0, "older_than_days": null });
        assert_says(&crew.cli(&["gc"]).success().stdout, &["Every job stays", "retention_days"]);
        assert!(is_stored(crew, &old));

        assert_says(&crew.cli(&["config", "set", "retention_days", "0"]).code(2).stderr, &["from 1 to 3650"]);
        crew.set("retention_days", 7);
        wait_until("the old job to go", || !is_stored(crew, &old));
        assert!([&recent, &resumed, &unapplied].iter().all(|job| is_stored(crew, job)));
        assert_has!(crew.json(&["gc"]), { "jobs": 0, "older_than_days": 7, "kept_unapplied": [id_of(&unapplied)] });
    });
}

#[test]
fn gc_frees_what_its_dry_run_counts_and_spares_running_and_unapplied_work() {
    with_crew(|crew| {
        crew.commit_all();
        let state = crew.folder().join("state");
        let large = crew.run_fake(&script().long_line(2 << 20).write_file("in-place", "x"), &[]);
        let unapplied = crew.run_fake(&script().write_file("a", "work"), &["--worktree"]);
        let nested = "git init -q sub; cd sub; echo x >f; git add f; git -c user.name=T -c user.email=t@example.com commit -qm x";
        let applied = crew.run_fake(&shell(script(), nested), &["--worktree"]);
        let history = PathBuf::from(crew.json(&["apply", id_of(&applied)])["commits"].as_str().unwrap());
        let remains =
            ["crew.old.log", "drivers/chat/1.json", "workspaces/tmp/left/file", "workspaces/worktrees/half/tree/file"];
        let remains = remains.map(|path| crew.write(state.join(path), "left"));
        let running =
            crew.start_fake(&script().write_file("b", "b\n").say("begun").wait_for_file(crew.root.join("go")), &[]);
        crew.wait_until(&running, |job| job["step"] == 1);

        let counted = crew.json(&["gc", "--older-than", "0", "--dry-run"]);
        assert_has!(counted, { "jobs": 2, "kept_unapplied": [id_of(&unapplied)], "freed_bytes": { "logs": 4, "chats": 4, "leftovers": 8 } });
        assert!(is_stored(crew, &large) && remains.iter().all(|file| file.exists()));
        crew.cli(&["diff", id_of(&large)]).success();

        let mut done = crew.json(&["gc", "--older-than", "0"]);
        assert!(done["freed_bytes"]["database"].take().as_u64() > Some(3 << 20));
        assert!(done["freed_bytes"]["snapshots"].as_u64() > Some(0));
        done["dry_run"] = true.into();
        assert_eq!(done, counted);
        assert!(state.join("crew.db").metadata().unwrap().len() < 1 << 20);
        assert!(!is_stored(crew, &large) && remains.iter().all(|file| !file.exists()) && history.exists());
        crew.write(crew.root.join("go"), "");
        assert_has!(crew.wait(&running), { "status": "done", "receipt": { "changes": [{ "path": "b", "added": 1 }] } });
        assert_says(&crew.cli(&["diff", id_of(&unapplied)]).success().stdout, &["+work"]);

        crew.cli(&["gc", "--unapplied"]).code(2);
        let everything = ["gc", "--older-than", "0", "--unapplied"];
        let words = crew.cli(&[&everything[..], &["--dry-run"]].concat()).success().stdout;
        assert_says(&words, &["Would delete jobs: 2", "Would discard", id_of(&unapplied), "of histories"]);
        assert_has!(crew.json(&everything), { "jobs": 2, "discarded": [id_of(&unapplied)], "kept_unapplied": [] });
        assert_eq!((crew.json(&["jobs"]), crew.git(&["worktree", "list"]).lines().count()), (json!([]), 1));
        let files = run(crew.command("sh").args(["-c", "find $0/workspaces -type f -size +0"]).arg(&state));
        assert_eq!((files.stdout.as_str(), crew.read("sub/f").as_str()), ("", "x\n"));
    });
}

#[test]
fn an_old_worktree_stays_while_another_jobs_work_in_it_is_recent() {
    with_crew(|crew| {
        crew.write("sub/keep", "");
        crew.commit_all();
        let work = script().write_file("by-guest", "").prompt();
        let delegating =
            crew.run_fake(&script().run(["crew", "run", "--to", "fake", "--cwd", "sub", &work]), &["--worktree"]);
        let child = crew.json(&["jobs"])[0].take();
        // A person can send a job there too, once the worktree's own job has ended.
        let ended = crew.run_fake(&script().write_file("own", ""), &["--worktree"]);
        let visitor = crew.json(&["run", "--to", "fake", "--cwd", ended["worktree"].as_str().unwrap(), &work]);
        assert_has!(visitor, { "status": "done" });

        let gc = ["gc", "--older-than", "7", "--unapplied"];
        age(crew, &[&delegating, &ended], 30);
        assert_has!(crew.json(&gc), { "jobs": 0, "discarded": [] });
        for guest in [&child, &visitor] {
            assert!(PathBuf::from(guest["cwd"].as_str().unwrap()).join("by-guest").exists());
        }
        age(crew, &[&child, &visitor], 30);
        assert_has!(crew.json(&gc), { "jobs": 4, "discarded": [id_of(&ended), id_of(&delegating)] });
    });
}

#[test]
fn a_worker_cannot_delete_history() {
    with_crew(|crew| {
        let earlier = crew.run_fake(&script().say("hi"), &[]);
        assert_says(
            &crew.run_fake(&shell(script(), "crew gc --older-than 0"), &[])["result"],
            &["A worker cannot delete history"],
        );
        assert!(is_stored(crew, &earlier));
    });
}
