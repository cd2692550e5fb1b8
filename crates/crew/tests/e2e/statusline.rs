//! `status.d` and `crew statusline`.

use std::path::PathBuf;
use std::process::Stdio;

use crew_testkit::{Crew, FakeScript, assert_has, assert_says, run, run_with_input, wait_for, wait_until};
use serde_json::{Value, json};

use crate::with_crew;

const SESSION: &str = r#"{"model": {"display_name": "Opus"}, "workspace": {"current_dir": "/code/项目\u001b[2J"}}"#;

fn line(crew: Crew, options: &[&str]) -> String {
    run_with_input(&mut crew.prepare(&[&["statusline"], options].concat()), SESSION).success().stdout
}

fn line_with(crew: Crew, words: &str) -> String {
    wait_for(words, || Some(line(crew, &[])).filter(|line| line.contains(words)))
}

fn shards(crew: Crew) -> Vec<PathBuf> {
    let files = fs_err::read_dir(crew.folder().join("status.d")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "json")).collect()
}

#[test]
fn without_jobs_the_line_is_the_hosts_or_the_users_and_nothing_starts() {
    with_crew(|crew| {
        crew.write(crew.folder().join("config.json"), "broken");
        assert_eq!(line(crew, &[]), "[Opus] 项目\u{fffd}[2J\n");
        assert_eq!(
            line(crew, &["--beside", r"printf '\033[32mmine\033[0m\n'; cat"]),
            format!("\x1b[32mmine\x1b[0m\n{SESSION}\n")
        );
        assert_eq!(run_with_input(&mut crew.prepare(&["statusline"]), "not JSON").success().stdout, "");

        // claude-hud never closes the input.
        let mut hud =
            crew.prepare(&["statusline", "--hud"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _open = hud.stdin.take();
        assert_eq!(hud.wait_with_output().unwrap().stdout, b"{\"label\":\"\"}\n");
        assert!(crew.processes().is_empty() && !crew.folder().join("state").exists());
    });
}

#[test]
fn the_line_and_the_file_follow_jobs_through_a_crash_and_a_restart() {
    with_crew(|crew| {
        crew.run_fake(&FakeScript::new().say("private answer"), &[]);
        crew.run_fake(&FakeScript::new().exit(1), &[]);
        let running = crew.start_fake(&FakeScript::new().hang(), &["--allow-concurrent-cwd"]);
        crew.start_fake(&FakeScript::new().ask_permission("\x1b[2J"), &["--allow-concurrent-cwd"]);
        assert_says(&line_with(crew, "⚙dsh ⚠1 needs input 1▶fake "), &["s ✓1 ✗1 | [Opus] "]);
        assert_says(&line(crew, &["--beside", "echo one; echo two; false"]), &["✓1 ✗1 | one\ntwo\n"]);
        assert_says(&crew.cli(&["statusline", "--hud"]).json()["label"], &["⚙dsh ⚠1 needs input 1▶fake "]);

        let daemon = crew.daemon_pid();
        let file = crew.folder().join(format!("status.d/daemon-{daemon}.json"));
        let shard: Value = serde_json::from_str(&crew.read(&file)).unwrap();
        let asking = json!({ "status": "needs_input" });
        assert_has!(shard, {
            "writer": format!("daemon-{daemon}"),
            "jobs": [{ "status": "done", "result": null }, { "status": "failed" }, { "id": running, "toolCalls": 0 }, asking],
        });
        assert_says(
            &json!([shard["updatedAt"], shard["jobs"][0]["activityLastEventAt"]]).to_string(),
            &["Z\",", "Z\"]"],
        );
        let modes = run(crew.command("stat").args(["-c", "%a"]).arg(file.with_file_name("")).arg(&file));
        assert_eq!(modes.stdout, "700\n600\n");

        // A reader keeps the whole of what it has opened, since the file is replaced and never rewritten.
        let opened = fs_err::File::open(&file).unwrap();
        let brief = crew.start_fake(&FakeScript::new().hang(), &["--allow-concurrent-cwd", "--timeout", "1"]);
        line_with(crew, "✓1 ✗2 | ");
        assert!(crew.read(&file).contains(&brief) && !std::io::read_to_string(opened).unwrap().contains(&brief));

        // The runners start another daemon, which has the same jobs.
        crew.signal(daemon, "KILL");
        wait_until("the next daemon's file", || !file.exists() && shards(crew).len() == 1);
        line_with(crew, "⚠1 needs input 1▶fake ");

        // As in a power cut. Stopped first, so that no process sees another die.
        for signal in ["STOP", "KILL"] {
            run(crew
                .command("sh")
                .args(["-c", r#"kill -s "$0" "$@""#, signal])
                .args(crew.processes().iter().map(|process| process.pid.to_string())));
        }
        wait_until("every process to go", || crew.processes().is_empty());
        assert_says(&crew.read(&shards(crew)[0]), &[r#""status":"running""#]);
        assert!(line(crew, &[]).starts_with("[Opus]"));
        assert!(shards(crew).is_empty() && crew.processes().is_empty());

        crew.cli(&["jobs"]).success();
        line_with(crew, "⚙dsh ✓1 ✗4 | ");
        crew.restart();
        assert_eq!(shards(crew), Vec::<std::path::PathBuf>::new());
    });
}
