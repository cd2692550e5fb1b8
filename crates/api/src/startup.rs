//! Starting crew's own background processes.

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::Command;

use crate::{Build, Error, Home};

/// Past this the log starts again, with the last one kept beside it.
const MAX_LOG_BYTES: u64 = 1024 * 1024;

/// Starts the newest known build as the daemon, and returns when some daemon is listening.
pub async fn start_daemon(home: &Home, own: &Build) -> Result<(), Error> {
    home.create_state()?;
    let log = home.log_file();
    if log.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        _ = fs_err::rename(&log, home.old_log_file());
    }
    start_own(home, &own.enrol(home)?.path, &["daemon", "run"]).await.map(drop)
}

/// Starts `crew` with `arguments`, apart from this process and without its environment. Returns the new process's
/// id once it has called [`announce`].
pub async fn start_own(home: &Home, crew: &Path, arguments: &[&str]) -> Result<u32, Error> {
    let cannot_start =
        |cause: String| Error::Broken(format!("cannot start `{} {}`: {cause}", crew.display(), arguments[0]));
    // One that is killed before it has announced itself has been given no work yet.
    for _ in 0..3 {
        let mut command = Command::new(crew);
        command.args(arguments).current_dir(home.state()).env_clear().env(Home::VARIABLE, home.folder());
        command.envs(crew_platform::SYSTEM_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.stderr(fs_err::OpenOptions::new().create(true).append(true).open(home.log_file())?.into_file());
        let first_line = crate::blocking(move || {
            io::BufReader::new(crew_platform::spawn_detached(command)?).lines().next().transpose()
        });
        if let Some(line) = first_line.await?.map_err(|error| cannot_start(error.to_string()))? {
            return serde_json::from_str(&line)?;
        }
    }
    Err(cannot_start(format!("it exited at once. See {}.", home.log_file().display())))
}

/// Tells whoever started this process that it is listening, or why it never will.
pub fn announce(outcome: Result<(), &Error>) {
    if let Ok(line) = crate::wire::line(&outcome.map(|()| std::process::id())) {
        // The starter may be gone by now, and the process is needed all the same.
        _ = io::stdout().write_all(&line);
    }
}
