//! Running a test again inside its own network, process and mount namespaces.
//!
//! The world's folder lies in the cache but appears as `/srv`. That keeps socket paths short, and keeps the real home
//! folder from being an ancestor of the project, where agents would find its instructions and settings.

use std::{
    collections::BTreeSet,
    env,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use crate::programs::{PROGRAMS, PROGRAMS_VARIABLE};
use crate::{World, pins, platform, system, world};

/// Set inside the seal, to the world's root.
const ROOT_VARIABLE: &str = "CREW_TEST_WORLD";
/// Written when the body has returned: the test harness also succeeds when its filter matches nothing.
const FINISHED: &str = "finished";
const LOG_TAIL_LINES: usize = 40;

/// Runs `body` in a sealed world. Call it once, as the whole of a `#[test]`: the test is executed again in there.
#[track_caller]
pub fn sealed(body: impl FnOnce(&World)) {
    sealed_within(Duration::from_mins(4), body);
}

/// [`sealed`], with another deadline than four minutes.
#[track_caller]
pub fn sealed_within(deadline: Duration, body: impl FnOnce(&World)) {
    run_sealed(deadline, false, body);
}

/// [`sealed`], with user id 1000 and no capabilities. The others run as root.
#[track_caller]
pub fn sealed_as_user(body: impl FnOnce(&World)) {
    run_sealed(Duration::from_mins(4), true, body);
}

#[track_caller]
fn run_sealed(deadline: Duration, is_unprivileged: bool, body: impl FnOnce(&World)) {
    if let Some(world) = enter() {
        body(&world);
        fs_err::write(world.root.join(FINISHED), "").expect("mark the test as finished");
        return;
    }
    let test = thread::current().name().expect("call `sealed` on the test's own thread").to_owned();
    let folder = Folder::create();
    let mut command = folder.command(is_unprivileged);
    command.args([&test, "--exact", "--include-ignored", "--nocapture", "--quiet"]);
    let problem = match relay(command, deadline) {
        None => format!("was ended after {deadline:?}"),
        Some(false) => "failed".to_owned(),
        Some(true) if !folder.0.join(FINISHED).exists() => "did not run to its end".to_owned(),
        Some(true) => return folder.remove(),
    };
    folder.report();
    panic!("the sealed test `{test}` {problem}");
}

/// Executes this program again, with the same arguments and terminal, and runs `body` there in a sealed world.
///
/// What comes before the call runs twice, unless it asks [`is_sealed`]. Return the exit code from `main`.
pub fn seal_program(body: impl FnOnce(&World) -> ExitCode) -> ExitCode {
    if let Some(world) = enter() {
        return body(&world);
    }
    let folder = Folder::create();
    let mut command = folder.command(false);
    command.args(env::args_os().skip(1)).envs(env::var_os("TERM").map(|term| ("TERM", term)));
    if command.status().expect("start the sealed program").success() {
        folder.remove();
        ExitCode::SUCCESS
    } else {
        folder.report();
        ExitCode::FAILURE
    }
}

/// Whether this process is the one inside the seal.
pub fn is_sealed() -> bool {
    env::var_os(ROOT_VARIABLE).is_some()
}

fn enter() -> Option<World> {
    static ENTERED: AtomicBool = AtomicBool::new(false);
    let root = env::var_os(ROOT_VARIABLE)?;
    assert!(!ENTERED.swap(true, Ordering::Relaxed), "a test can be sealed only once: split it in two");
    Some(World::new(root.into()))
}

/// Passes the command's output to the test harness. Gives whether it succeeded, or `None` when it ran out of time.
fn relay(mut command: Command, deadline: Duration) -> Option<bool> {
    let (output, writer) = io::pipe().expect("make a pipe");
    command.stdin(Stdio::null()).stdout(writer.try_clone().expect("share the pipe")).stderr(writer);
    let mut child = command.spawn().expect("start the sealed test");
    drop(command);
    let (open, closed) = mpsc::channel::<()>();
    let printer = thread::spawn(move || {
        for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
            eprintln!("{}", String::from_utf8_lossy(&line));
        }
        drop(open);
    });
    let late = closed.recv_timeout(deadline) == Err(mpsc::RecvTimeoutError::Timeout);
    if late {
        child.kill().expect("end the sealed test");
    }
    let status = child.wait().expect("wait for the sealed test");
    printer.join().expect("print the test's output");
    (!late).then_some(status.success())
}

/// A world's folder, as seen from outside the seal.
struct Folder(PathBuf);

impl Folder {
    fn create() -> Self {
        assert_eq!(env::consts::OS, "linux", "sealed tests need Linux namespaces: use a Linux container or WSL");
        let folder = pins::worlds().join(format!("{:016x}", fastrand::u64(..)));
        for part in ["bin", "home", "project"] {
            fs_err::create_dir_all(folder.join(part)).expect("create the world");
        }
        for program in system::EVERYDAY.split_whitespace() {
            if let Some(file) = system::find(program) {
                platform::symlink(&file, &folder.join("bin").join(program)).expect("link a program");
            }
        }
        Self(folder)
    }

    /// A command that runs the current program inside the seal.
    fn command(&self, is_unprivileged: bool) -> Command {
        let root = fs_err::canonicalize("/srv").expect("sealed tests need a /srv folder to mount their world on");
        let program = env::current_exe().expect("find the current program");
        // A chore that has just built the workspace has replaced its own file.
        let program =
            program.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(program.clone(), Into::into);
        let mut command = Command::new(system::require("setpriv"));
        command.args(["--pdeathsig", "KILL"]).arg(system::require("unshare"));
        if !platform::is_root() {
            command.arg("--map-root-user");
        }
        command.args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]);
        command.arg(system::require("sh")).args(["-c", include_str!("seal.sh"), "seal"]);
        command.args([&system::require("mount"), &system::require("ip"), &self.0, &root]);
        command.args(kept_in_sight(&root, &program)).arg("--");
        if is_unprivileged {
            command.arg(system::require("unshare")).args(["--map-user=1000", "--map-group=1000"]);
        }
        command.arg(program);
        command.env_clear().envs(world::base_environment(&root));
        command.env(ROOT_VARIABLE, root).env(pins::CACHE_VARIABLE, pins::cache());
        command.env(PROGRAMS_VARIABLE, PROGRAMS.to_json());
        let passed_on = ["RUST_BACKTRACE", crate::browser::SHOTS_VARIABLE];
        command.envs(passed_on.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command
    }

    fn remove(self) {
        if let Err(error) = fs_err::remove_dir_all(&self.0) {
            eprintln!("the world was left behind: {error}");
        }
    }

    fn report(&self) {
        print_log_tails(&self.0.join("home/.config/dsh-crew"));
        eprintln!("The world (/srv to the test) is kept in {}", self.0.display());
    }
}

/// The seal covers `root` and `/tmp`. Gives the folders in them that hold the build, the cache or the checkout.
fn kept_in_sight(root: &Path, program: &Path) -> BTreeSet<PathBuf> {
    let needed = [program, PROGRAMS.get_path("crew"), &pins::cache(), Path::new(env!("CARGO_MANIFEST_DIR"))];
    let covered = |folder: &&Path| [Some(root), Some(Path::new("/tmp"))].contains(&folder.parent());
    needed.into_iter().flat_map(Path::ancestors).filter(covered).map(Path::to_owned).collect()
}

fn print_log_tails(folder: &Path) {
    for entry in fs_err::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            print_log_tails(&path);
        } else if path.extension().is_some_and(|extension| extension == "log")
            && let Ok(bytes) = fs_err::read(&path)
        {
            let text = String::from_utf8_lossy(&bytes);
            eprintln!("--- {}", path.display());
            for line in text.lines().skip(text.lines().count().saturating_sub(LOG_TAIL_LINES)) {
                eprintln!("{line:.1000}");
            }
        }
    }
}
