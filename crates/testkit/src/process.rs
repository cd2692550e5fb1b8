//! Running a command to its end, and looking at the processes of a world.

use std::{
    io::Write,
    process::{Command, ExitStatus, Stdio},
    thread,
};

use serde_json::Value;

/// What a command left behind.
#[derive(Clone, Debug)]
pub struct Finished {
    pub pid: u32,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

/// Runs `command` to its end with an empty stdin.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    run_with_input(command, [])
}

/// Runs `command` to its end, with `input` on its stdin.
#[track_caller]
pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let name = words.map(|word| format!("{:.200}", word.to_string_lossy())).collect::<Vec<_>>().join(" ");
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start `{name}`: {error}"),
    };
    let (mut stdin, input) = (child.stdin.take().expect("stdin is piped"), input.as_ref());
    let pid = child.id();
    let output = thread::scope(|scope| {
        // A program is free to exit without reading its input.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().expect("wait for the command")
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Finished { pid, status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr), command: name }
}

impl Finished {
    /// Panics with the output unless the exit code is 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    /// Panics with the output unless the exit code is `expected`.
    #[track_caller]
    pub fn code(self, expected: i32) -> Self {
        assert!(self.status.code() == Some(expected), "expected exit code {expected} from {self}");
        self
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { status, stdout, stderr, command, .. } = self;
        write!(f, "`{command}` ({status})\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

/// A live process of a world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// The program and its arguments, joined by spaces.
    pub command: String,
}

/// Every process but zombies, PID 1 and the caller, in the order of their ids.
pub(crate) fn list() -> Vec<Process> {
    let entries = fs_err::read_dir("/proc").expect("list processes");
    let pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| pid != 1 && pid != std::process::id()).filter_map(inspect).collect()
}

fn inspect(pid: u32) -> Option<Process> {
    let read = |file| Some(String::from_utf8_lossy(&fs_err::read(format!("/proc/{pid}/{file}")).ok()?).into_owned());
    let stat = read("stat")?;
    // The name before these fields is in parentheses and may itself hold any character.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
    let command = read("cmdline")?.trim_end_matches('\0').replace('\0', " ");
    // A process that is exiting has lost its command line before it becomes a zombie.
    (state != "Z" && !command.is_empty()).then_some(Process { pid, parent, command })
}
