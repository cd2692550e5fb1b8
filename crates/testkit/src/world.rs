//! What a sealed test has around it: folders, an environment, programs and the model.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard},
    thread,
};

use crate::{API_KEY, Model, Process, platform, process, run, system};

type Environment = BTreeMap<OsString, OsString>;

pub struct World {
    /// Holds `home`, `project` and `bin`. Other folders made here are outside the project and the temporary directory.
    pub root: PathBuf,
    pub home: PathBuf,
    /// Empty at first. Commands start here.
    pub project: PathBuf,
    /// The only folder on `PATH`.
    pub bin: PathBuf,
    pub model: Model,
    environment: Mutex<Environment>,
}

/// The variables that the test's own process has too.
pub(crate) fn base_environment(root: &Path) -> Environment {
    let variables: [(_, OsString); 5] = [
        ("HOME", root.join("home").into()),
        ("PATH", root.join("bin").into()),
        ("LANG", "C.UTF-8".into()),
        ("SHELL", root.join("bin/bash").into()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
    ];
    variables.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

impl World {
    pub(crate) fn new(root: PathBuf) -> Self {
        let world = Self {
            home: root.join("home"),
            project: root.join("project"),
            bin: root.join("bin"),
            model: Model::start(),
            environment: Mutex::new(base_environment(&root)),
            root,
        };
        // Not left to `install`, because crew can install DSH by itself.
        world.set_env("DEEPSEEK_API_KEY", API_KEY);
        world.set_env("DEEPSEEK_BASE_URL", world.model.url());
        world.set_env("DSH_TELEMETRY_DISABLED", "1");
        world
    }

    /// A command with the world's environment and nothing else, starting in the project.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // To search another PATH the standard library forks, which takes the longer the more memory a benchmark holds.
        let added = Some(self.bin.join(program.as_ref())).filter(|path| path.is_file());
        let mut command = Command::new(added.as_deref().map_or(program.as_ref(), Path::as_os_str));
        command.env_clear().envs(self.env()).current_dir(&self.project);
        command
    }

    /// The variables that [`World::command`] gives.
    pub fn env(&self) -> BTreeMap<OsString, OsString> {
        self.variables().clone()
    }

    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.variables().insert(name.into(), value.as_ref().into());
    }

    pub fn remove_env(&self, name: &str) {
        self.variables().remove(OsStr::new(name));
    }

    fn variables(&self) -> MutexGuard<'_, Environment> {
        self.environment.lock().expect("lock the environment")
    }

    /// Puts `executable` on `PATH` as `name`, in place of any program of that name.
    pub fn add_program(&self, name: &str, executable: impl AsRef<Path>) {
        self.remove_program(name);
        platform::symlink(executable.as_ref(), &self.bin.join(name)).expect("link a program");
    }

    /// Puts a program of the system's folders on `PATH`. The everyday Unix tools are there already.
    pub fn add_system_program(&self, name: &str) {
        self.add_program(name, system::find(name).unwrap_or_else(|| panic!("this test needs `{name}`: install it")));
    }

    /// Puts a shell script on `PATH` as `name`.
    pub fn add_script(&self, name: &str, script: &str) {
        self.remove_program(name);
        let file = self.write(self.bin.join(name), format!("#!/bin/sh\n{script}\n"));
        platform::make_executable(&file).expect("make the script executable");
    }

    /// Takes a program off `PATH`: `bwrap`, say, for a machine without a sandbox.
    pub fn remove_program(&self, name: &str) {
        let link = self.bin.join(name);
        if link.symlink_metadata().is_ok() {
            fs_err::remove_file(link).expect("remove a program");
        }
    }

    /// Makes bubblewrap and Landlock fail for every process that this thread starts from now on, as in a container.
    pub fn disable_sandboxes(&self) {
        self.remove_program("bwrap");
        // A thread can enter only 16 Landlock domains.
        #[cfg(target_os = "linux")]
        for _ in 0..16 {
            use landlock::{AccessFs, Ruleset, RulesetAttr};
            let ruleset =
                Ruleset::default().handle_access(AccessFs::MakeBlock | AccessFs::Refer).and_then(Ruleset::create);
            let rules = landlock::path_beneath_rules(["/"], AccessFs::Refer);
            landlock::RulesetCreatedAttr::add_rules(ruleset.expect("create a ruleset"), rules)
                .and_then(landlock::RulesetCreated::restrict_self)
                .expect("enter a Landlock domain");
        }
    }

    /// Writes a file and its folders. A relative path starts in the project. Gives the whole path.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs_err::create_dir_all(path.parent().expect("a file has a folder")).expect("create the file's folder");
        fs_err::write(&path, contents).expect("write a file");
        path
    }

    /// Reads a text file. A relative path starts in the project.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs_err::read_to_string(self.project.join(path)).expect("read a file")
    }

    /// Runs git in the project with a fixed identity and date, and gives its output without the last line break.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.command("git");
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "Test"), ("EMAIL", "test@example.com"), ("DATE", "2020-01-01T00:00:00Z")] {
                git.env(format!("GIT_{role}_{field}"), value);
            }
        }
        run(git.args(args)).success().stdout.trim_end_matches('\n').to_owned()
    }

    /// Commits everything in the project, first making it a repository on the branch `main` if it is none.
    pub fn commit_all(&self) {
        if !self.project.join(".git").exists() {
            self.git(&["init", "--quiet", "--initial-branch=main"]);
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Commit everything"]);
    }

    /// Every live process that the test has started, however indirectly.
    pub fn processes(&self) -> Vec<Process> {
        process::list()
    }

    /// The live processes whose command line holds `text`.
    pub fn processes_with(&self, text: &str) -> Vec<Process> {
        self.processes().into_iter().filter(|process| process.command.contains(text)).collect()
    }

    /// Sends the signal of that name (`"KILL"`, `"INT"`) to a process of this world.
    #[track_caller]
    pub fn signal(&self, pid: u32, signal: &str) {
        run(self.command("/bin/sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &pid.to_string()])).success();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            for Process { pid, parent, command } in self.processes() {
                eprintln!("process {pid} (child of {parent}): {command:.200}");
            }
            for request in self.model.requests() {
                eprintln!("model request: {request:?}");
            }
        }
    }
}
