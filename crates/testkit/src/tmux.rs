//! A real terminal for tests: a tmux server of its own, with one window.

use std::{
    ffi::OsStr,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use crate::{World, run, run_with_input, wait};

/// Dropping it closes the terminal.
pub struct Tmux<'a> {
    world: &'a World,
    socket: PathBuf,
}

impl World {
    /// Starts a program with its arguments in a terminal of 120 by 40. The screen stays after the program has ended.
    pub fn tmux(&self, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Tmux<'_> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let socket = self.root.join(format!("tmux-{}", STARTED.fetch_add(1, Ordering::Relaxed)));
        let tmux = Tmux { world: self, socket };
        // When tmux writes that the pane is dead it scrolls the first line away.
        let config =
            "set -g remain-on-exit on\nset -gq remain-on-exit-format ''\nset -g status off\nset -s escape-time 0\n";
        let config = self.write(self.root.join("tmux.conf"), config);
        let mut start = tmux.command();
        // With `env` in front, tmux never hands a lone word to a shell.
        run(start.arg("-f").arg(config).args(["new-session", "-d", "-x", "120", "-y", "40", "env"]).args(command))
            .success();
        tmux
    }
}

impl Tmux<'_> {
    /// A `tmux` command for this server.
    pub fn command(&self) -> Command {
        let mut command = self.world.command("tmux");
        command.arg("-u").arg("-S").arg(&self.socket);
        command
    }

    /// Presses keys by their tmux names: `Enter`, `C-c`, `Escape`, `Down`.
    pub fn press(&self, keys: &[&str]) {
        run(self.command().args(["send-keys", "--"]).args(keys)).success();
    }

    /// Sends text as if it were typed.
    pub fn type_text(&self, text: &str) {
        self.send(text, "-r");
    }

    /// Sends text as a bracketed paste, if the program has asked for those.
    pub fn paste(&self, text: &str) {
        self.send(text, "-p");
    }

    fn send(&self, text: &str, manner: &str) {
        run_with_input(self.command().args(["load-buffer", "-", ";", "paste-buffer", "-d", manner]), text).success();
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        run(self.command().args(["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()])).success();
    }

    /// The visible text, with wrapped lines joined.
    pub fn screen(&self) -> String {
        run(self.command().args(["capture-pane", "-p", "-J"])).success().stdout.trim_end().to_owned()
    }

    /// Waits until the screen shows `text`, and gives that screen.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> String {
        let found = wait::poll(|| Some(self.screen()).filter(|screen| screen.contains(text)));
        let Some(screen) = found else { panic!("the screen never showed {text:?}:\n{}", self.screen()) };
        screen
    }

    /// Waits until the program has ended. Gives its exit code, or `None` if a signal ended it.
    #[track_caller]
    pub fn wait_for_exit(&self) -> Option<i32> {
        let ended = wait::poll(|| {
            let format = "#{pane_dead}:#{pane_dead_status}:#{pane_dead_signal}";
            let state = run(self.command().args(["display-message", "-p", format])).success().stdout;
            let (code, signal) = state.trim().strip_prefix("1:")?.split_once(':')?;
            (!code.is_empty() || !signal.is_empty()).then(|| code.parse().ok())
        });
        let Some(code) = ended else { panic!("the program never ended:\n{}", self.screen()) };
        code
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.command().arg("kill-server").output().ok();
    }
}
