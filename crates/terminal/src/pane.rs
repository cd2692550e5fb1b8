//! The handle of a running pane.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use crate::shared::{Core, Shared, after};
use crate::{Error, Reply, Rules, Size, State, Status, Viewer, platform, pump};

/// The grace of a pane that is dropped without being closed.
const DEFAULT_GRACE: Duration = Duration::from_secs(3);
/// Variables that describe the caller's terminal. A program that believed them would speak to one that is not there.
const OTHER_TERMINAL: &str = "COLUMNS LINES TERMCAP TERM_PROGRAM TERM_PROGRAM_VERSION TERM_SESSION_ID LC_TERMINAL \
    LC_TERMINAL_VERSION TMUX TMUX_PANE STY ZELLIJ KITTY_WINDOW_ID ITERM_SESSION_ID WEZTERM_PANE VTE_VERSION WT_SESSION";

/// What to run. It has no `Debug`, because the environment holds keys.
#[derive(Clone)]
pub struct Launch {
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment: nothing is inherited. The pane sets the variables that describe the terminal.
    pub env: BTreeMap<OsString, OsString>,
    pub size: Size,
    pub rules: Rules,
}

/// How the program ended. Both are unknown if something else collected its status.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

/// A pane at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    pub status: Status,
    pub screen: String,
    pub size: Size,
    /// In a dialog, the option that Enter would choose.
    pub highlighted: Option<String>,
    pub exit: Option<Exit>,
}

impl fmt::Display for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(option) = &self.highlighted {
            writeln!(formatter, "Enter would choose: {option}")?;
        }
        match self.exit {
            Some(Exit { code: Some(code), .. }) => writeln!(formatter, "Exit code: {code}")?,
            Some(Exit { signal: Some(signal), .. }) => writeln!(formatter, "Ended by signal {signal}")?,
            _ => {}
        }
        formatter.write_str(if self.screen.is_empty() { "(the screen is blank)" } else { &self.screen })
    }
}

/// A program in a PTY. All methods may be used at once, and dropping the pane closes it.
pub struct Pane {
    pub(crate) shared: Arc<Shared>,
    /// Held from before a task is typed until its turn has ended.
    pub(crate) turn: Mutex<()>,
    /// Held while something is typed, so that nothing comes between a paste and its Enter.
    pub(crate) keyboard: Mutex<()>,
    closing: watch::Sender<Duration>,
    pid: Option<u32>,
}

impl Pane {
    /// Starts the program. This needs a Tokio runtime, on which a task serves the pane from then on.
    pub fn spawn(mut launch: Launch) -> Result<Self, Error> {
        if launch.size != launch.size.clamped() {
            return Err(Error::Size(launch.size));
        }
        if !launch.cwd.is_dir() {
            return Err(Error::NoFolder(launch.cwd));
        }
        OTHER_TERMINAL.split_whitespace().for_each(|name| _ = launch.env.remove(OsStr::new(name)));
        launch.env.extend([("TERM".into(), "xterm-256color".into()), ("COLORTERM".into(), "truecolor".into())]);
        let (program, arguments) = launch.command.split_first().ok_or(Error::NoCommand)?;
        let (reader, writer, child) = platform::spawn(program, arguments, &launch)
            .map_err(|cause| Error::Start { program: program.clone(), cause })?;

        let shared = Arc::new(Shared::new(launch.rules, launch.size, writer));
        let (closing, grace) = watch::channel(DEFAULT_GRACE);
        let pid = child.id();
        tokio::spawn(pump::run(Arc::clone(&shared), reader, child, grace));
        Ok(Self { shared, turn: Mutex::default(), keyboard: Mutex::default(), closing, pid })
    }

    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    pub fn status(&self) -> Status {
        self.shared.lock().status()
    }

    /// Whether a task would have to wait for its turn.
    pub fn is_busy(&self) -> bool {
        let state = self.status().state;
        state == State::Working || (state == State::Idle && self.turn.try_lock().is_err())
    }

    /// Waits until the status differs from `known`.
    pub async fn status_change(&self, known: &Status) -> Status {
        self.shared.until(|core| Some(core.status()).filter(|status| status != known)).await
    }

    /// Waits until the dialog that ended `reply` has gone, even if the next one has opened already.
    pub async fn dialog_closed(&self, reply: &Reply) {
        let has_moved_on =
            |core: &mut Core| core.tracker.activity != reply.activity || core.status() != reply.snapshot.status;
        self.shared.until(|core| has_moved_on(core).then_some(())).await;
    }

    /// Waits until the program has started, opened a dialog or exited. After `timeout` it is still `Starting`.
    pub async fn ready(&self, timeout: Duration) -> Snapshot {
        self.shared
            .wait(after(timeout), |core| core.certain_state().is_some_and(|state| state != State::Starting))
            .await;
        self.let_paint().await;
        self.peek()
    }

    pub fn peek(&self) -> Snapshot {
        self.shared.lock().snapshot()
    }

    /// The last `lines` lines of scrollback and screen.
    pub fn scrollback(&self, lines: usize) -> String {
        self.shared.lock().emulator.tail(lines)
    }

    /// Passes on what a person types, unchanged. It waits only for a task that is being typed.
    pub async fn input(&self, bytes: &[u8]) -> Result<(), Error> {
        let _keyboard = self.keyboard.lock().await;
        self.shared.update(|core| {
            core.draft_is_ours = false;
            core.type_keys(bytes)
        })
    }

    pub fn view(&self) -> Viewer {
        Viewer::join(Arc::clone(&self.shared))
    }

    pub fn viewer_count(&self) -> usize {
        self.shared.lock().viewers.count()
    }

    /// Takes the JSON that the program gave to its hook. A payload that no rule matches is ignored.
    pub fn hook(&self, payload: &str) -> Result<(), Error> {
        let payload = serde_json::from_str(&crew_core::text::mended_json(payload.as_bytes())).map_err(Error::Hook)?;
        self.shared.update(|core| core.tracker.hook(&payload, Instant::now()));
        Ok(())
    }

    /// Waits for the program to exit.
    pub async fn exited(&self) -> Exit {
        self.shared.until(|core| core.exit.clone()).await
    }

    /// Hangs up, which lets an agent save its state, and kills a program that is still there after `grace`.
    pub async fn close(&self, grace: Duration) -> Exit {
        self.closing.send_replace(grace);
        self.exited().await
    }
}
