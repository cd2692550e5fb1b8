//! Running verify and setup commands, and their package cache.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crew_workspace::{Access, Cancel, Ending, Outcome, ShellCommand, TAIL_BYTES};

use crate::fixture::Fixture;

static KEEPER: LazyLock<PathBuf> = LazyLock::new(|| crew_testkit::get_program_path("crew"));
const TIMEOUT: Duration = Duration::from_mins(3);

fn command<'a>(fixture: &'a Fixture, line: &'a str) -> ShellCommand<'a> {
    ShellCommand { line, directory: &fixture.project, launcher: &[], variables: &[], timeout: TIMEOUT, keeper: &KEEPER }
}

fn run(fixture: &Fixture, command: &ShellCommand<'_>) -> Outcome {
    fixture.workspaces().run(command, &Cancel::new()).unwrap()
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT);
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn the_outcome_has_the_code_and_the_merged_output_of_the_callers_environment() {
    let mut fixture = Fixture::folder();
    fixture.environment.insert("MARKER", "passed in".into());
    let line = r#"cat; echo "$MARKER${CARGO_MANIFEST_DIR}"; echo 错 >&2; printf '\377'; exit 3"#;
    let outcome = run(&fixture, &command(&fixture, line));
    assert_eq!((outcome.ending, outcome.exit_code, outcome.passed()), (Ending::Finished, Some(3), false));
    assert_eq!(outcome.tail, "passed in\n错\n\u{fffd}");
    for (line, code) in [("-no-such-program", 127), ("kill -9 $$", 137), ("trap '' TERM; kill 0", 0)] {
        assert_eq!(run(&fixture, &command(&fixture, line)).exit_code, Some(code), "{line}");
    }
}

#[test]
fn endless_output_is_cut_to_its_tail_and_ended_by_the_deadline() {
    let fixture = Fixture::folder();
    let outcome = run(&fixture, &command(&fixture, "yes | head -c 20000000; echo end"));
    assert!(outcome.tail.len() == TAIL_BYTES && outcome.tail.ends_with("y\nend\n"));
    for line in ["yes", "trap '' TERM; sleep 1000"] {
        let outcome = run(&fixture, &ShellCommand { timeout: Duration::from_millis(300), ..command(&fixture, line) });
        assert_eq!((outcome.ending, outcome.exit_code), (Ending::TimedOut, None));
        assert!(outcome.tail.len() <= TAIL_BYTES);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_outlives_the_command() {
    for (rest, ending) in [("sleep 1000", Ending::Cancelled), (":", Ending::Finished)] {
        let (fixture, cancel) = (Fixture::folder(), Cancel::new());
        // An orphan in a session of its own holds a lock for as long as it lives.
        let line = format!(
            "(setsid flock held sh -c 'touch ready; sleep 1000' &); until test -e ready; do sleep 0.01; done; {rest}"
        );
        let outcome = std::thread::scope(|scope| {
            let running = scope.spawn(|| fixture.workspaces().run(&command(&fixture, &line), &cancel));
            if ending == Ending::Cancelled {
                wait_until(|| fixture.project.join("ready").exists());
                cancel.cancel();
            }
            running.join().unwrap().unwrap()
        });
        assert_eq!(outcome.ending, ending);
        fixture.sh("flock -n held true");
    }
}

#[test]
fn a_command_cancelled_beforehand_never_starts() {
    let (fixture, cancel) = (Fixture::folder(), Cancel::new());
    cancel.cancel();
    let outcome = fixture.workspaces().run(&command(&fixture, "touch ran"), &cancel).unwrap();
    assert!(outcome.ending == Ending::Cancelled && !fixture.project.join("ran").exists());
}

#[test]
fn a_cache_serves_one_project_at_one_level_until_it_goes_unused() {
    let mut fixture = Fixture::repository("mkdir app; echo a >app/a");
    let worktree = fixture.work("job", ":");
    fixture.sh(&format!("mkdir ../other ../forged; cp '{}/.git' ../forged", worktree.root().display()));
    let folders =
        |fixture: &Fixture, folder: &Path, access| fixture.workspaces().package_cache(folder, access).unwrap().folders;
    let own = folders(&fixture, &fixture.project, Access::Workspace);
    assert_eq!(folders(&fixture, &worktree.root().join("app"), Access::Workspace), own);

    // As when a worker that has this cache delegates.
    fixture.environment.insert("CARGO_HOME", own.last().unwrap().into());
    let others = [("project", Access::ReadOnly), ("other", Access::Workspace), ("forged", Access::Workspace)]
        .map(|(name, access)| folders(&fixture, &fixture.base.join(name), access));
    assert!(others.iter().flatten().all(|folder| !own.contains(folder)));

    let age = |cache: &[PathBuf]| fixture.sh_in(&cache[0], "touch -t 200001010000 ../used");
    age(&own);
    fixture.workspaces().prune_daily(30).unwrap();
    age(&others[0]);
    fixture.workspaces().prune_daily(30).unwrap();
    assert!(!own[0].exists() && others.iter().flatten().all(|folder| folder.exists()));
}
