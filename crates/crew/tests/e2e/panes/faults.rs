//! Programs and viewers that misbehave, and crew's own processes dying.

use std::time::{Duration, SystemTime};

use crew_testkit::{assert_has, assert_says, run, wait_until};

use super::*;

/// Starts a process that leaves its session and its parent, and ignores what can be ignored.
const ESCAPE: &str = "(trap '' HUP TERM; setsid sleep 7777 </dev/null >/dev/null 2>&1 &)";

fn peak_megabytes(pid: u32) -> u64 {
    let status = fs_err::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[test]
fn a_turn_survives_the_daemons_death_and_its_upgrade_and_is_typed_once() {
    with_panes(|crew| {
        let mut host = crew.mcp(&[]);
        let (front, back) = (seat_for(&mut host, "agent"), seat(crew, "agent"));
        let call = host.begin_call("crew_send", &json!({ "pane": front, "message": "await go; echo $((6 * 7))" }));
        until(crew, &front, |look| look["state"] == "working");
        let job = spawn(crew, &back, "await go; echo $((6 * 8))");

        crew.signal(crew.daemon_pid(), "KILL");
        assert_has!(crew.show(&job), { "status": "running" });
        let newer = crew.root.join("newer-crew");
        fs_err::copy(env!("CARGO_BIN_EXE_crew"), &newer).unwrap();
        fs_err::File::open(&newer).unwrap().file().set_modified(SystemTime::now() + Duration::from_mins(1)).unwrap();
        run(crew.command(&newer).args(["pane", "list"])).success();
        assert_has!(crew.json(&["daemon", "status"]), { "program": newer, "panes": 2, "runners": [] });

        crew.write("go", "");
        assert_says(&host.result(call)["output"], &["42"]);
        assert_says(&crew.wait(&job)["result"], &["48"]);
        assert_eq!(crew.read("tasks").lines().count(), 2);
        assert_has!(host.call("crew_list", &json!({})), { "panes": [{ "id": front }] });

        // A daemon that the pane's program started would end with the pane.
        send(crew, &back, "crew daemon stop; crew jobs");
        let daemon = crew.daemon_pid();
        crew.cli(&["pane", "dismiss", &back]).success();
        assert_eq!(crew.daemon_pid(), daemon);
    });
}

#[test]
fn nothing_outlives_a_dismissal_or_a_killed_runner_and_the_daemon_then_exits() {
    with_panes(|crew| {
        crew.cli(&["config", "set", "graceMs", "2500", "daemon_idle_seconds", "1"]).success();
        let script = format!("{ESCAPE}; trap 'touch hung-up' HUP; trap '' TERM; echo up; while :; do sleep 0.1; done");
        add_program(crew, "stubborn", &script);
        assert_has!(crew.json(&["pane", "dismiss", &seat(crew, "stubborn")]), { "closed": true });
        assert!(crew.project.join("hung-up").exists());
        assert_eq!([crew.processes_with("7777"), crew.processes_with("stubborn")].concat(), []);

        let pane = seat(crew, "agent");
        let job = spawn(crew, &pane, &format!("{ESCAPE}; sleep 600"));
        wait_until("the escapee", || crew.processes_with("sleep 7777").len() == 1);
        crew.signal(runner_of(crew, &pane), "KILL");
        let ended = crew.wait(&job);
        assert_has!(ended, { "status": "interrupted" });
        assert_says(&ended["error"], &[&pane, "Seat a new pane"]);
        assert_has!(rows(crew), []);
        wait_until("everything to exit", || crew.processes().is_empty());
        assert_eq!(fs_err::read_dir(crew.folder().join("state/panes")).unwrap().count(), 0);
    });
}

#[test]
fn a_program_that_exits_or_never_paints_is_reported() {
    with_panes(|crew| {
        add_program(crew, "broken", r"printf 'bad \xff flag'; exit 3");
        assert_says(
            &crew.cli(&["pane", "seat", "broken"]).code(3).stderr,
            &["at once with code 3", "bad \u{fffd} flag"],
        );
        assert_has!(rows(crew), []);

        add_program(crew, "blank", "read -r; touch typed");
        let mut host = crew.mcp(&["--max-wait", "1"]);
        assert_has!(host.call("crew_seat", &json!({ "agent": "blank" })), { "state": "starting", "screen": "" });
        assert_says(&send(crew, "blank", "a task")["error"], &["not ready", "the screen is blank"]);
        assert!(!crew.project.join("typed").exists());

        let pane = seat(crew, "agent");
        assert_has!(send(crew, &pane, "kill -9 $$"), { "outcome": "exited", "status": "exited", "exitCode": 137 });
        assert_says(&send(crew, &pane, "true")["error"], &["has exited", "kill -9"]);
    });
}

#[test]
fn a_flood_and_a_stalled_viewer_cost_bounded_memory_and_hold_up_nobody() {
    with_panes(|crew| {
        let mut host = crew.mcp(&[]);
        let (flood, other) = (seat_for(&mut host, "agent"), seat(crew, "agent"));
        let viewer = crew.tmux(["sh", "-c", &format!("crew pane attach {flood}; true")]);
        wait_until("the viewer", || rows(crew)[0]["watchers"] == 1);
        let stalled =
            crew.processes().into_iter().find(|process| process.command.starts_with("crew pane attach")).unwrap();
        crew.signal(stalled.pid, "STOP");
        let watched = [runner_of(crew, &flood), crew.daemon_pid()];
        let before = watched.map(peak_megabytes);

        let endless_string = r"printf '\e]0;'; head -c 30000000 /dev/zero | tr '\0' x; printf '\a\xff\xfe'";
        let lines = r"yes $(printf %0110d 0) | head -n 30000";
        let redraws = r"yes $(printf %0110d 0) | tr '\n' '\r' | head -c 30000000";
        let task = format!("{endless_string}; {lines}; {redraws}; await go; echo; echo $((6 * 7))");
        let job = spawn(crew, &flood, &task);
        assert_says(&send(crew, &other, "echo $((6 * 8))")["output"], &["48"]);
        crew.write("go", "");
        assert_has!(crew.wait(&job), { "status": "done" });
        for (after, before) in watched.map(peak_megabytes).into_iter().zip(before) {
            assert!(after < before + 25, "memory grew from {before} to {after} MB");
        }
        let look = host.call("crew_peek", &json!({ "pane": flood, "lines": 100_000 }));
        assert!(look.to_string().len() < 16_000 && text(&look, "screen").ends_with("42"));

        crew.signal(stalled.pid, "CONT");
        viewer.wait_for_text("42");
    });
}

#[test]
fn a_task_that_was_typed_is_never_reported_as_refused() {
    with_panes(|crew| {
        // It opens a dialog between the paste and its Enter.
        let script =
            r"stty raw -echo; printf '\e]7501;state=idle\a'; head -c 4 >/dev/null; printf '\e]7501;state=blocked\a'";
        add_program(crew, "asking", &format!("{script}; exec sleep 600"));
        crew.set("workers.asking.pane_profile.rules.submit_delay_ms", 1000);
        for command in [&["send"][..], &["send", "--detach"], &["broadcast", "--to"]] {
            let pane = seat(crew, "asking");
            let ran = crew.cli(&[&["pane"], command, &[&pane, "task"]].concat()).code(1);
            assert_says(&(ran.stdout + &ran.stderr), &["could not be confirmed"]);
        }

        let pane = seat(crew, "agent");
        let mut send = crew.prepare(&["pane", "send", &pane, "echo $((6 * 7)); sleep 600"]);
        let sender = std::thread::spawn(move || run(&mut send));
        until_shown(crew, &pane, "42");
        crew.signal(runner_of(crew, &pane), "KILL");
        assert_says(&sender.join().unwrap().code(1).stderr, &["went away"]);
    });
}

#[test]
fn a_pane_has_its_own_callers_umask() {
    with_panes(|crew| {
        for (mask, shown) in [("000", "mask 0000"), ("077", "mask 0077"), ("022", "mask 0022")] {
            let seated = run(crew.command("sh").args(["-c", &format!("umask {mask}; crew pane seat agent")])).success();
            assert_says(&send(crew, seated.stdout.trim(), "echo mask $(umask)")["output"], &[shown]);
        }
    });
}

#[test]
fn a_task_that_died_with_the_daemon_does_not_make_its_pane_count_as_gone() {
    with_panes(|crew| {
        let pane = seat(crew, "agent");
        // The runner has forgotten a job by the time that the next one is done.
        let [unsent, queued, _] = [(); 3].map(|()| {
            let job = spawn(crew, &pane, "true");
            crew.wait(&job);
            job
        });
        // As a daemon leaves it that dies before sending the job, and as a backup has it that was made while it waited.
        for (job, events) in [(&unsent, 0), (&queued, 1)] {
            let early =
                format!("ended = FALSE, record = json_set(record, '$.progress', json_object('last_seq', {events}))");
            crew.sql(&format!("UPDATE jobs SET {early} WHERE id = '{job}'; DELETE FROM events WHERE job = '{job}'"));
        }
        crew.signal(crew.daemon_pid(), "KILL");
        assert_says(&crew.wait(&unsent)["error"], &["nothing ran", "Send the task again"]);
        let ended = crew.wait(&queued);
        assert_has!(ended, { "status": "interrupted", "receipt": { "changes": null } });
        assert_says(&ended["error"], &["may have run", &pane]);
        assert_has!(send(crew, &pane, "true"), { "outcome": "done" });
    });
}
