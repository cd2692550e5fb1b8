//! What a sealed test can see, and how its failures come out.

use std::{
    env,
    path::Path,
    process::{Command, ExitCode},
    thread,
    time::Duration,
};

use crew_testkit::{Agent, Finished, is_sealed, pins, run, seal_program, sealed, sealed_within, wait_for, wait_until};

/// Runs the calling test once more, as `scenario`, which has to fail. The cache is an empty one.
fn failure_of(scenario: impl FnOnce()) -> Option<Finished> {
    const CHILD: &str = "KIT_SCENARIO";
    if is_sealed() || env::var_os(CHILD).is_some() {
        scenario();
        return None;
    }
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cache-{:x}", fastrand::u64(..)));
    let mut test = Command::new(env::current_exe().unwrap());
    test.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let finished = run(test.env(CHILD, "1").env(pins::CACHE_VARIABLE, &cache)).code(101);
    assert_eq!(fs_err::read_dir(cache.join("worlds")).unwrap().count(), 1, "the world is kept");
    fs_err::remove_dir_all(cache).unwrap();
    Some(finished)
}

fn assert_fails_with(texts: &[&str], scenario: impl FnOnce()) {
    if let Some(finished) = failure_of(scenario) {
        assert!(texts.iter().all(|text| finished.stderr.contains(text)), "expected {texts:?} from {finished}");
    }
}

#[test]
fn a_failure_shows_its_message_processes_and_logs() {
    assert_fails_with(&["the cause", "sleep 600", "last words"], || {
        sealed(|world| {
            world.write(world.home.join(".config/dsh-crew/state/daemon.log"), "early\n".repeat(99) + "last words\n");
            run(world.command("sh").args(["-c", "sleep 600 >/dev/null 2>&1 &"])).success();
            wait_until("sleep runs", || world.processes().iter().any(|process| process.command == "sleep 600"));
            panic!("the cause");
        });
    });
}

/// The output only ends when `sleep`, which has it open, has died too.
#[test]
fn a_hung_test_is_ended_with_its_processes() {
    assert_fails_with(&["was ended after"], || {
        sealed_within(Duration::from_millis(500), |world| {
            world.command("setsid").args(["sleep", "600"]).status().unwrap();
        });
    });
}

#[test]
fn a_test_that_did_not_run_fails() {
    assert_fails_with(&["did not run to its end"], || {
        thread::Builder::new().name("no::such::test".into()).spawn(|| sealed(|_| ())).unwrap().join().unwrap();
    });
}

#[test]
fn a_missing_agent_names_the_remedy() {
    assert_fails_with(&["run `cargo xtask agents`"], || sealed(|world| world.install(Agent::Claude)));
}

#[test]
fn a_sealed_program_passes_on_its_output_and_failure() {
    assert_fails_with(&["others: 0", "is kept in"], || {
        let code = seal_program(|world| {
            eprintln!("others: {}", world.processes().len());
            ExitCode::FAILURE
        });
        assert_eq!(code, ExitCode::SUCCESS);
    });
}

#[test]
fn nothing_of_the_machine_comes_along() {
    sealed(|world| {
        assert_eq!(env::var_os("CARGO_MANIFEST_DIR"), None);
        assert_eq!(env::home_dir().unwrap(), world.home);
        assert_eq!(world.processes(), []);
        let routes = world.read("/proc/net/route");
        assert_eq!(routes.lines().count(), 1, "only the heading: {routes}");
        let found = run(world.command("sh").args(["-c", "command -v claude codex dsh node python3; pwd; ls -A ~ ."]));
        assert_eq!(found.stdout, format!("{}\n.:\n\n{}:\n", world.project.display(), world.home.display()));
        assert!(world.read("/proc/mounts").contains("tmpfs /tmp tmpfs"));
    });
}

#[test]
fn variables_and_programs_come_and_go() {
    sealed(|world| {
        world.add_script("show", r#"echo "${COLOUR-none} $(command -v bwrap)""#);
        world.set_env("COLOUR", "red");
        assert_eq!(run(&mut world.command("show")).stdout, format!("red {}/bwrap\n", world.bin.display()));
        world.remove_env("COLOUR");
        world.remove_program("bwrap");
        assert_eq!(run(&mut world.command("show")).stdout, "none \n");
    });
}

#[test]
fn orphans_are_listed_and_reaped() {
    sealed(|world| {
        let mut orphan = world.command("setsid");
        orphan.args(["--fork", "sleep", "600"]).status().unwrap();
        let orphan = wait_for("the orphan", || world.processes_with("sleep 600").pop());
        assert_eq!(orphan.parent, 1);
        world.signal(orphan.pid, "KILL");
        wait_until("it is reaped", || !Path::new(&format!("/proc/{}", orphan.pid)).exists());
        assert_eq!(world.processes(), []);
    });
}

#[test]
fn commits_are_the_same_in_every_run() {
    sealed(|world| {
        world.write("src/a.txt", "a\n");
        world.commit_all();
        assert_eq!(world.git(&["status", "--short", "--branch"]), "## main");
        assert_eq!(world.git(&["log", "--format=%an %cn %at %ct"]), "Test Test 1577836800 1577836800");
    });
}

#[test]
fn tmux_types_reads_and_sees_the_end() {
    sealed(|world| {
        let tmux = world.tmux(["sh", "-c", r#"echo ready; read -r line; echo "got <$line> in $(stty size)"; exit 3"#]);
        tmux.wait_for_text("ready");
        tmux.type_text("-é; Enter;");
        tmux.press(&["Enter"]);
        assert_eq!(tmux.wait_for_exit(), Some(3));
        assert!(tmux.wait_for_text("got <-é; Enter;> in 40 120").starts_with("ready"));
        drop(tmux);
        wait_until("tmux has gone", || world.processes().is_empty());
    });
}
