//! The command line, in a pipe and on a terminal.

use crew_testkit::{assert_has, assert_says, id_of, run_with_input, wait_until};

use crate::{script, with_crew};

#[test]
fn bad_input_is_refused_with_its_cause_and_nothing_runs() {
    with_crew(|crew| {
        crew.write("file", "");
        for (args, words) in [
            (&["run", "--to", "fake", " \n"][..], "task is empty"),
            (&["run", "--to", "fake", "--cwd", "nowhere", "hi"], "nowhere does not exist"),
            (&["run", "--to", "fake", "--cwd", "file", "hi"], "is a file"),
            (&["run", "--to", "fak", "hi"], "did you mean `fake`?"),
            (&["run", "--to", "fake", "--timeout", "0", "hi"], "from 1 to 21600"),
            (&["show", "job-nope"], "no such job: job-nope"),
            (&["cancel", ""], "no such job"),
        ] {
            let refused = crew.cli(&[args, &["--json"]].concat()).code(2);
            assert_says(&refused.stderr, &["error:", words]);
            assert_has!(refused.json(), { "code": "invalid" });
        }
        let piped = |bytes: Vec<u8>| run_with_input(&mut crew.prepare(&["run", "--to", "fake", "-"]), bytes);
        assert_says(&piped(vec![b'x'; (1 << 20) + 1]).code(2).stderr, &["limit of 1 MB"]);
        assert_says(&piped(vec![0xff, 0xfe, b'h', 0]).code(2).stderr, &["not UTF-8"]);
        assert_has!(crew.json(&["jobs"]), []);

        let largest = "\u{1}".repeat(1 << 20);
        assert_eq!(piped(largest.clone().into_bytes()).success().stdout, largest + "\n");
    });
}

#[test]
fn broken_settings_name_their_place_and_leave_running_jobs_within_reach() {
    with_crew(|crew| {
        let job = crew.start_fake(&script().hang(), &[]);
        let path = crew.folder().join("config.json");
        let good = crew.read(&path);
        let broken = good.replacen('{', "{\n  // mine\n  \"defualt_tier\": \"pro\",\n", 1);
        crew.write(&path, &broken);

        assert_says(
            &crew.cli(&["run", "hi"]).code(2).stderr,
            &["config.json", "line 3, column 3", "did you mean `default_tier`?"],
        );
        crew.cli(&["config", "set", "warm_minutes", "5"]).code(2);
        assert_eq!(crew.read(&path), broken);
        assert_has!(crew.json(&["cancel", &job]), { "status": "cancelled" });

        crew.cli(&["config", "unset", "defualt_tier"]).success();
        assert_eq!(crew.cli(&["config", "set", "limits.running", "1"]).success().stdout, "limits.running = 1\n");
        assert_eq!(crew.cli(&["config", "get", "default_tier"]).success().stdout, "flash\n");
        crew.start_fake(&script().hang(), &[]);
        assert_has!(crew.run_fake(&script(), &["--access", "read-only"]), { "code": "budget", "limit": 1 });

        crew.set("workers.fake.env.SOME_KEY", "sk-private");
        assert!(!crew.cli(&["config"]).success().stdout.contains("sk-private"));
    });
}

#[test]
fn jobs_can_be_listed_shown_and_waited_for_by_a_prefix() {
    with_crew(|crew| {
        let task = script().think("hmm").say("looking").tool("grep", "a match").say("found it");
        let done = crew.run_fake(&task, &["--effort", "max"]);
        assert_has!(done, { "model": "small", "effort": "high", "receipt": { "enforced_by": "sandbox" } });
        let (id, prefix) = (id_of(&done), id_of(&done)[4..10].to_uppercase());
        assert_says(
            &crew.cli(&["show", &prefix]).success().stdout,
            &["Done", id, "workspace (sandbox: bubblewrap)", "found it"],
        );
        assert_says(
            &crew.cli(&["logs", &prefix]).success().stdout,
            &["hmm\nlooking\n", "grep", "Result a match\n", "found it\n"],
        );
        assert_says(&crew.cli(&["jobs"]).success().stdout, &["STATUS", id, "done"]);

        let slow = crew.start(&["--to", "fake:large", &script().hang().prompt()]);
        assert_has!(crew.cli(&["wait", "--json", "--any", id, &slow]).success().json(), { "jobs": [{ "status": "done" }, { "status": "running" }] });
        crew.cli(&["wait", "--timeout", "0", &slow]).code(1);
        assert_says(&crew.cli(&["continue", &slow, "more"]).code(2).stderr, &["still running"]);
        crew.cli(&["cancel", &slow]).success();
        crew.cli(&["wait", id, &slow]).code(1);
        assert_has!(crew.json(&["cancel", id]), { "status": "done" });
        assert_says(&crew.cli(&["completions", "bash"]).success().stdout, &["--worktree", "read-only"]);
    });
}

#[test]
fn a_prompt_arrives_byte_for_byte_and_a_pipe_gets_the_answer_as_it_is() {
    with_crew(|crew| {
        let task = "--help $(touch x) `id` \"q\" 修复\r\n\u{1b}[31m";
        let run = crew.cli(&["run", "--to", "fake", "--", task]).success();
        assert_eq!(run.stdout, format!("{task}\n"));
        assert!(!run.stderr.contains('\u{1b}') && !crew.cli(&["jobs"]).stdout.contains('\u{1b}'));
    });
}

#[test]
fn a_terminal_shows_progress_and_ctrl_c_cancels() {
    with_crew(|crew| {
        let task = script().tool("grep\u{1b}]0;owned\u{7}", "x").say("thinking").hang().prompt();
        let terminal = crew.tmux(["crew", "run", "--to", "fake", &task]);
        let screen = terminal.wait_for_text("fake · step 2");
        assert_says(&screen, &["Running job-", "grep\u{fffd}]0;owned"]);
        terminal.press(&["C-c"]);
        assert_eq!(terminal.wait_for_exit(), Some(1));
        assert_says(&terminal.screen(), &["Cancelled job-"]);
        assert_has!(crew.json(&["jobs"]), [{ "status": "cancelled" }]);

        // Only the command that started a job cancels it.
        let job = crew.start_fake(&script().say("x").hang(), &[]);
        let watcher = crew.tmux(["crew", "wait", &job]);
        watcher.wait_for_text("fake · step 1");
        watcher.press(&["C-c"]);
        wait_until("the watcher to exit", || {
            crew.processes_with("crew wait").iter().all(|process| process.command.contains("tmux"))
        });
        assert_has!(crew.show(&job), { "status": "running" });
    });
}
