//! Crew's folder: where each file is, and reading the two that people write.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crew_core::Settings;
use crew_core::settings::SettingsError;
use crew_platform::{Listener, Stream};

use crate::Error;

const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// How long a job that has ended stays in `status.d` and on the status line.
pub const RECENT_JOBS_SPAN: jiff::SignedDuration = jiff::SignedDuration::from_mins(30);

/// `CREW_HOME`, or else `~/.config/dsh-crew`. No other variable counts, because some hosts strip them all.
#[derive(Clone, Debug)]
pub struct Home(pub(crate) PathBuf);

impl Home {
    pub const VARIABLE: &str = "CREW_HOME";

    pub fn find() -> Result<Self, Error> {
        let named = std::env::var_os(Self::VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let folder = named.or_else(|| Some(std::env::home_dir()?.join(".config").join("dsh-crew")));
        let folder = folder.ok_or_else(|| Error::invalid("Your home folder is not known. Set HOME or CREW_HOME."))?;
        Ok(Self(std::path::absolute(folder)?))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("config.json")
    }

    pub fn keys_file(&self) -> PathBuf {
        self.0.join(".env")
    }

    /// Private to the user, like everything below it.
    pub fn state(&self) -> PathBuf {
        self.0.join("state")
    }

    pub fn socket(&self) -> PathBuf {
        self.state().join("daemon.sock")
    }

    /// The part of the state directory that a sandboxed worker can read.
    pub fn public_directory(&self) -> PathBuf {
        self.state().join("public")
    }

    /// A second address of the daemon, for callers whose sandbox hides [`Self::socket`].
    pub fn public_socket(&self) -> PathBuf {
        self.public_directory().join("daemon.sock")
    }

    /// Holds the files of [`crate::hubs`] and [`crate::proof`].
    pub(crate) fn hubs_directory(&self) -> PathBuf {
        self.state().join("hubs")
    }

    /// Names the one process that runners take orders from.
    pub fn daemon_pid_file(&self) -> PathBuf {
        self.state().join("daemon.pid")
    }

    /// A worker can reach crew's other sockets from inside its sandbox. It cannot write the file that names the daemon.
    pub fn is_daemon(&self, pid: u32) -> bool {
        fs_err::read_to_string(self.daemon_pid_file()).is_ok_and(|named| named == pid.to_string())
    }

    /// The daemon's next connection to `listener`. Any other caller is hung up on.
    pub async fn next_daemon(&self, listener: &Listener) -> Stream {
        listener.admit(|pid| pid.filter(|pid| self.is_daemon(*pid)), drop).await.0
    }

    /// Where the dashboard's server takes the daemon's orders.
    pub fn web_socket(&self) -> PathBuf {
        self.state().join("web.sock")
    }

    /// Locked for as long as a daemon lives.
    pub fn daemon_lock_file(&self) -> PathBuf {
        self.state().join("daemon.lock")
    }

    /// Progress for the status line and for outside monitors. Private to the user.
    pub fn status_folder(&self) -> PathBuf {
        self.0.join("status.d")
    }

    pub fn status_file(&self, daemon: u32) -> PathBuf {
        self.status_folder().join(format!("daemon-{daemon}.json"))
    }

    pub fn log_file(&self) -> PathBuf {
        self.state().join("crew.log")
    }

    /// The log before the present one.
    pub fn old_log_file(&self) -> PathBuf {
        self.state().join("crew.old.log")
    }

    /// Holds a socket for each runner, named by its process id.
    pub fn runners(&self) -> PathBuf {
        self.state().join("runners")
    }

    /// As [`Self::runners`] for the runners of panes, whose programs are hosts and not workers. Each pane also has
    /// a folder here, named by its id.
    pub fn panes(&self) -> PathBuf {
        self.state().join("panes")
    }

    pub fn drivers(&self) -> PathBuf {
        self.state().join("drivers")
    }

    pub fn create_state(&self) -> io::Result<()> {
        crew_platform::create_private_dir(&self.state())?;
        fs_err::create_dir_all(self.public_directory())?;
        fs_err::create_dir_all(self.hubs_directory())?;
        fs_err::create_dir_all(self.runners())?;
        fs_err::create_dir_all(self.panes())?;
        fs_err::create_dir_all(self.drivers())
    }

    /// The settings file's text, which is empty when there is none.
    pub fn settings_text(&self) -> Result<String, Error> {
        read_if_present(&self.settings_file())
    }

    /// Read anew for each use, so that a change needs no restart.
    pub fn settings(&self) -> Result<Settings, Error> {
        Settings::parse(&self.settings_text()?).map_err(|error| self.settings_error(&error))
    }

    pub fn settings_error(&self, error: &dyn std::fmt::Display) -> Error {
        Error::invalid(format!("{}: {error}", self.settings_file().display()))
    }

    /// Replaces the settings with what `edit` makes of their text.
    pub fn edit_settings(&self, edit: impl FnOnce(&str) -> Result<String, SettingsError>) -> Result<(), Error> {
        self.edit_file(&self.settings_file(), |text| edit(text).map_err(|error| self.settings_error(&error)))
    }

    pub(crate) fn edit_file(&self, path: &Path, edit: impl FnOnce(&str) -> Result<String, Error>) -> Result<(), Error> {
        self.create_state()?;
        // Two changes at once would each start from the old text, and one would be lost.
        let _lock = crew_platform::lock_file(&self.state().join("settings.lock"))?;
        Ok(crew_platform::write_atomically(path, edit(&read_if_present(path)?)?.as_bytes())?)
    }
}

pub(crate) fn read_if_present(path: &Path) -> Result<String, Error> {
    let mut text = String::new();
    match fs_err::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)) {
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(Error::invalid(format!("{} is over the limit of 1 MB.", path.display())))
        }
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Error::invalid(format!("{} is not UTF-8 text. Save it with that encoding.", path.display())))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::invalid(error.to_string())),
        _ => Ok(text),
    }
}
