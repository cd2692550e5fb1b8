//! Receipts, checks, worktrees and races.

use std::path::Path;

use crew_testkit::{Step, assert_has, assert_says, fake_agent_path, id_of, run_with_input, wait_until};
use serde_json::json;

use crate::dsh::{bash, with_dsh};
use crate::{script, shell, with_crew};

#[test]
fn a_receipt_holds_the_jobs_own_changes_in_a_dirty_tree() {
    with_crew(|crew| {
        crew.write("kept.txt", "one\n");
        crew.write("gone.txt", "old\n");
        crew.commit_all();
        crew.write("kept.txt", "one\nmine\n");
        crew.write("untracked.txt", "mine\n");
        let work = "echo theirs >> kept.txt; git rm -q gone.txt; printf '\\0' > 'odd 名.bin'; \
                    git -c user.name=w -c user.email=w@example.invalid commit -qm work; \
                    printf '#!/bin/sh\\ntouch /srv/hooked' > .git/hooks/post-index-change; chmod +x .git/hooks/*";
        let job = crew.run_fake(&shell(script(), work), &[]);
        assert_has!(job["receipt"]["changes"], [
            { "path": "gone.txt", "status": "deleted", "removed": 1 },
            { "path": "kept.txt", "status": "modified", "added": 1, "removed": 0 },
            { "path": "odd 名.bin", "status": "added", "added": null },
        ]);
        let patch = crew.cli(&["diff", id_of(&job)]).success().stdout;
        assert!(!crew.root.join("hooked").exists());
        run_with_input(crew.command("git").args(["apply", "--reverse"]), patch).success();
        assert_eq!((crew.read("kept.txt"), crew.read("gone.txt")), ("one\nmine\n".to_owned(), "old\n".to_owned()));
        assert_says(&crew.cli(&["apply", id_of(&job)]).code(2).stderr, &["had no worktree"]);
    });
}

#[test]
fn a_check_overrules_the_worker_and_runs_confined() {
    with_crew(|crew| {
        let check = "touch artefact ../outside; echo 1 test failed; exit 7";
        let job = crew.cli(&["run", "--json", "--to", "fake", "--verify", check, "All tests pass."]).code(1).json();
        assert_has!(job, {
            "status": "failed", "error_kind": "verify", "result": "All tests pass.",
            "receipt": { "changes": [], "verify": { "command": check, "passed": false, "exit_code": 7 } },
        });
        assert_says(&job["receipt"]["verify"]["tail"], &["1 test failed"]);
        assert!(crew.project.join("artefact").exists() && !crew.root.join("outside").exists());

        let passed = crew.run_fake(&script().write_file("fix", "x\n"), &["--verify", "test -f fix"]);
        assert_has!(passed, { "status": "done", "receipt": { "verify": { "passed": true }, "changes": [{ "path": "fix" }] } });
        // A check is no way around the guards.
        assert_says(
            &crew.run_fake(&script(), &["--verify", "crew daemon stop"])["receipt"]["verify"]["tail"],
            &["A worker cannot"],
        );
    });
}

#[test]
fn a_check_that_hangs_or_floods_ends_with_its_job() {
    with_crew(|crew| {
        let flooding = crew.run_fake(&script(), &["--verify", "yes", "--timeout", "5"]);
        assert_has!(flooding, { "status": "timeout", "receipt": { "verify": { "passed": false, "exit_code": null } } });
        assert!(flooding.to_string().len() < 20_000);

        crew.set("max_access", "full");
        let hung = crew.start_fake(&script(), &["--access", "full", "--verify", "setsid sleep 4004 & sleep 4005"]);
        wait_until("the check", || crew.processes().iter().any(|process| process.command == "sleep 4004"));
        crew.signal(crew.processes_with(&format!(".{hung}."))[0].pid, "KILL");
        wait_until("the check to end", || crew.processes_with("sleep 400").is_empty());
    });
}

#[test]
fn a_worktree_starts_from_the_present_state_and_is_applied_as_uncommitted_changes() {
    with_crew(|crew| {
        crew.write("app/main.txt", "1\n2\n3\n");
        crew.write(".gitignore", ".env\n");
        crew.write(".worktreeinclude", ".env\n");
        crew.commit_all();
        crew.write("app/main.txt", "1\n2\ndirty\n");
        crew.write("app/.env", "local\n");
        crew.set("worktree_setup", "echo set-up > setup.txt");
        let work = shell(script(), "cat main.txt .env setup.txt; sed -i 1s/1/one/ main.txt");
        let job = crew.run_fake(&work, &["--cwd", "app", "--worktree", "--verify", "touch left-by-check"]);
        assert_has!(job, { "result": "1\n2\ndirty\nlocal\nset-up\n", "receipt": { "changes": [{ "path": "app/main.txt" }] } });
        assert_eq!(crew.read("app/main.txt"), "1\n2\ndirty\n");
        let next = crew.json(&["continue", id_of(&job), &script().write_file("more.txt", "more\n").prompt()]);
        assert_eq!(next["worktree"], job["worktree"]);

        assert_says(&crew.cli(&["apply", id_of(&job)]).code(2).stderr, &["Later turns", id_of(&next)]);
        assert_says(&crew.cli(&["diff", id_of(&next)]).success().stdout, &["+one", "+more"]);

        crew.write("app/main.txt", "mine\n2\ndirty\n");
        assert_has!(crew.cli(&["apply", "--json", id_of(&next)]).code(3).json(), { "conflicts": ["app/main.txt"] });
        assert!(!crew.project.join("app/more.txt").exists());
        crew.write("app/main.txt", "1\n2\ndirty\nlater\n");
        let writer = crew.start_fake(&script().hang(), &[]);
        assert_has!(crew.json(&["apply", id_of(&next)]), { "code": "cwd-lock" });
        crew.cli(&["cancel", &writer]).success();

        assert_has!(crew.mcp(&[]).call("dsh_worker_apply", &json!({ "job_id": next["id"] })), { "applied": true, "files": 2 });
        assert_eq!(crew.read("app/main.txt"), "one\n2\ndirty\nlater\n");
        assert_eq!(crew.git(&["status", "--short"]).trim(), "M app/main.txt\n?? app/more.txt");
        assert!(!Path::new(job["worktree"].as_str().unwrap()).exists());
        assert_has!(crew.show(id_of(&next)), { "worktree": null, "worktree_settled": "applied" });
        assert_says(&crew.cli(&["diff", id_of(&job)]).success().stdout, &["+one"]);

        // The conversation goes on in a new worktree, from the state that the working tree has now.
        let later = crew.json(&["continue", id_of(&job), &shell(script(), "cat main.txt").prompt()]);
        assert_has!(later, { "result": "one\n2\ndirty\nlater\n", "worktree_settled": "unchanged" });
        assert_eq!(crew.git(&["worktree", "list"]).lines().count(), 1);
    });
}

#[test]
fn failed_isolation_fails_the_job_and_unapplied_work_stays_until_it_is_discarded() {
    with_crew(|crew| {
        let write = script().write_file("work.txt", "work\n");
        assert_says(&crew.run_fake(&write, &["--worktree"])["error"], &["not in a git repository"]);
        crew.git(&["init", "-q"]);
        crew.set("worktree_setup", "echo no network; false");
        assert_says(&crew.run_fake(&write, &["--worktree"])["error"], &["no network", "worktree_setup"]);
        assert!(crew.fake_prompts().is_empty() && crew.git(&["worktree", "list"]).lines().count() == 1);

        crew.cli(&["config", "unset", "worktree_setup"]).success();
        let job = crew.start_fake(&write.say("written").hang(), &["--worktree"]);
        let worktree =
            crew.wait_until(&job, |job| job["step"].as_u64() > Some(0))["worktree"].as_str().unwrap().to_owned();
        wait_until("the work", || Path::new(&worktree).join("work.txt").exists());
        assert_says(&crew.cli(&["discard", &job]).code(2).stderr, &["still working"]);
        crew.signal(crew.processes_with(&format!(".{job}."))[0].pid, "KILL");
        assert_says(&crew.cli(&["wait", &job]).code(1).stderr, &["Interrupted", &format!("crew apply {job}")]);
        assert_says(&crew.cli(&["diff", &job]).success().stdout, &["+work"]);

        crew.cli(&["discard", &job]).success();
        assert!(!Path::new(&worktree).exists() && !crew.project.join("work.txt").exists());
        assert_says(&crew.cli(&["apply", &job]).code(2).stderr, &["discarded already"]);
    });
}

#[test]
fn sixteen_real_workers_in_worktrees_of_one_repository_all_apply() {
    with_dsh(|crew| {
        let lines = |word: &str| (1..=16).map(|number| format!("{word} {number}\n")).collect::<Vec<_>>().concat();
        crew.write("list.txt", lines("todo"));
        crew.commit_all();
        let jobs: Vec<_> = (1..=16)
            .map(|number| {
                crew.model.script(
                    &format!("w{number}"),
                    [bash(&format!("sed -i {number}s/todo/done/ list.txt")), Step::text("ok")],
                );
                crew.start(&["--worktree", &format!("@@w{number}")])
            })
            .collect();
        std::thread::scope(|scope| {
            for job in &jobs {
                scope.spawn(move || {
                    assert_has!(crew.wait(job), { "status": "done", "receipt": { "changes": [{ "added": 1 }], "changes_shared_with": null } });
                    crew.cli(&["apply", job]).success();
                });
            }
        });
        assert_eq!(crew.read("list.txt"), lines("done"));
        assert_eq!(crew.git(&["worktree", "list"]).lines().count(), 1);
    });
}

#[test]
fn a_race_compares_its_entries_and_can_stop_at_the_first_that_passes() {
    with_crew(|crew| {
        crew.write("keep", "");
        crew.commit_all();
        for name in ["right", "wrong", "slow"] {
            crew.set(
                &format!("workers.{name}"),
                json!({ "driver": "acp", "command": [fake_agent_path()], "env": { "WHO": name } }),
            );
        }
        let task = shell(script(), "test $WHO = slow && sleep 4006; echo $WHO > answer").prompt();
        let race = |more: &[&str]| {
            crew.cli(
                &[&["race", "--to", "wrong", "--to", "right", "--verify", "grep right answer", &task], more].concat(),
            )
        };

        let table = race(&[]).success().stdout;
        let rows: Vec<_> = table.lines().collect();
        assert_says(rows[1], &["right:small", "done", "passed", "1 file +1 -0"]);
        assert_says(rows[2], &["wrong:small", "failed"]);

        let first = race(&["--to", "slow", "--first", "--json"]).success().json();
        let slow = first["jobs"].as_array().unwrap().iter().find(|job| job["worker"] == "slow").unwrap();
        assert_has!(slow, { "status": "cancelled" });
        crew.cli(&["apply", first["winner"].as_str().unwrap()]).success();
        assert_eq!(crew.read("answer"), "right\n");

        assert_says(&race(&["--to", "nobody"]).code(2).stderr, &["no worker `nobody`"]);
        assert_has!(crew.json(&["daemon", "status"]), { "running_jobs": 0 });
    });
}

#[test]
fn what_a_check_does_to_a_worktree_is_not_applied() {
    with_crew(|crew| {
        crew.write("mine", "mine\n");
        crew.write(".gitignore", "*.log\n");
        crew.commit_all();
        let check = ["--worktree", "--verify", "rm mine; mv work moved; touch check.log"];
        assert_has!(crew.run_fake(&script(), &check), { "status": "done", "worktree_settled": "unchanged", "note": null });
        let job = crew.run_fake(&script().write_file("work", "work\n"), &check);
        crew.cli(&["apply", id_of(&job)]).success();
        assert_eq!(crew.git(&["status", "--short"]).trim(), "?? work");

        let huge = crew.run_fake(&shell(script(), "head -c 17000000 /dev/zero > work"), &check);
        assert_says(&huge["note"], &["not all undone", "content of work"]);
    });
}

#[test]
fn what_a_worktree_lacks_or_cannot_apply_is_told() {
    with_crew(|crew| {
        crew.write(".gitignore", "report\nlink\n");
        crew.write(".worktreeinclude", "link\n");
        crew.commit_all();
        crew_testkit::run(crew.command("ln").args(["-s", "../home", "link"])).success();
        crew.set("worktree_setup", "mkdir made");
        let reader = crew.run_fake(&script(), &["--worktree", "--access", "read-only"]);
        assert_has!(reader, { "status": "done", "worktree_settled": "unchanged" });
        assert_says(&reader["note"], &["`worktree_setup` was skipped", "not copied: link"]);

        let job = crew.run_fake(&script().write_file("report", "found\n"), &["--worktree", "--verify", "true"]);
        assert_says(&job["note"], &["ignored files", ": report"]);
        assert!(Path::new(job["worktree"].as_str().unwrap()).join("report").exists());

        let installer = shell(script(), "echo node_modules >> .gitignore; mkdir node_modules; touch node_modules/a");
        let job = crew.run_fake(&installer, &[]);
        assert_has!(job["receipt"]["changes"], [{ "path": ".gitignore" }]);
        assert_says(&job["note"], &["leave out", "node_modules/"]);
    });
}

#[test]
fn a_setup_that_was_interrupted_is_begun_again() {
    with_crew(|crew| {
        crew.write("keep", "");
        crew.commit_all();
        crew.set("worktree_setup", "touch half; sleep 4007");
        let job = crew.start(&["--to", "fake", "--worktree", "Begin."]);
        wait_until("the setup", || crew.processes().iter().any(|process| process.command == "sleep 4007"));
        crew.signal(crew.processes_with(&format!(".{job}."))[0].pid, "KILL");
        crew.cli(&["wait", &job]).code(1);
        assert!(crew.json(&["apply", &job])["applied"].is_null());

        crew.set("worktree_setup", "touch ready");
        let next = crew.json(&["continue", &job, &shell(script(), "ls; touch work").prompt()]);
        assert_has!(next, { "result": "keep\nready\n" });
        crew.cli(&["apply", id_of(&next)]).success();
        assert_eq!(crew.git(&["status", "--short"]).trim(), "?? work");
    });
}

#[test]
fn escalation_blames_the_worker_neither_for_a_checks_files_nor_for_a_mistyped_check() {
    with_crew(|crew| {
        crew.set("escalate_on_failure", true);
        crew.set("escalation", json!(["fake", "fake:large"]));
        let work = shell(script(), "test -f first && touch second; touch first");
        let job = crew.run_fake(&work, &["--verify", "echo x >> artefact; test -f second"]);
        assert_has!(job, { "status": "done", "receipt": { "changes": [{ "path": "first" }, { "path": "second" }] } });
        assert!(!crew.cli(&["diff", id_of(&job)]).success().stdout.contains("artefact"));

        let mistyped = crew.run_fake(&script(), &["--verify", "pytset"]);
        assert_has!(mistyped, { "error_kind": "verify", "receipt": { "attempts": [{}] } });
        assert_says(&mistyped["error"], &["could not be run", "Correct the command"]);
        assert_has!(crew.run_fake(&script(), &["--verify", "./unwritten"]), { "receipt": { "attempts": [{}, {}] } });
    });
}

#[test]
fn a_host_cannot_apply_changes_outside_the_jobs_folder() {
    with_crew(|crew| {
        crew.write("app/a", "");
        crew.commit_all();
        crew.set("max_access", "full");
        let job = crew
            .run_fake(&shell(script(), "touch inside ../outside"), &["--cwd", "app", "--worktree", "--access", "full"]);
        // With another writer in the repository, but not in the job's folder.
        crew.write("lib/l", "");
        let writer = crew.start_fake(&script().hang(), &["--cwd", "lib"]);
        let refused = crew.mcp(&[]).call("dsh_worker_apply", &json!({ "job_id": job["id"] }));
        assert_says(&refused.to_string(), &["outside the job's folder: outside."]);
        assert!(!crew.project.join("app/inside").exists());
        crew.cli(&["cancel", &writer]).success();
        crew.cli(&["apply", id_of(&job)]).success();
        assert!(crew.project.join("outside").exists());
    });
}

#[test]
fn a_job_sets_off_pruning() {
    with_crew(|crew| {
        let cache = crew.home.join(".config/dsh-crew/state/workspaces/cache/never-used");
        crew.write(cache.join("package"), "");
        crew.start_fake(&script().hang(), &[]);
        wait_until("the cache to go", || !cache.exists());
    });
}
