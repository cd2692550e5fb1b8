//! A Unix PTY, without threads.
//!
//! `portable-pty` is not used here: its blocked reader would keep the terminal from hanging up, and its writer
//! types a line break when dropped, which would answer a dialog.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;

use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp};

use crate::{Exit, Launch, Size};

/// What the kernel keeps of one line while it does the line editing.
const CANONICAL_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

pub(crate) type Reader = pty_process::OwnedReadPty;

pub(crate) struct Writer {
    pub(crate) input: pty_process::OwnedWritePty,
    terminal: OwnedFd,
}

pub(crate) struct Child(tokio::process::Child);

pub(crate) fn spawn(program: &str, arguments: &[String], launch: &Launch) -> io::Result<(Reader, Writer, Child)> {
    let (pty, programs_end) = pty_process::open().map_err(io::Error::other)?;
    let terminal = pty.as_fd().try_clone_to_owned()?;
    let (reader, input) = pty.into_split();
    let writer = Writer { input, terminal };
    writer.resize(launch.size)?;
    let command = pty_process::Command::new(program).args(arguments).current_dir(&launch.cwd);
    let child = command.env_clear().envs(&launch.env).kill_on_drop(true).spawn(programs_end);
    Ok((reader, writer, Child(child.map_err(io::Error::other)?)))
}

impl Writer {
    pub(crate) fn resize(&self, size: Size) -> io::Result<()> {
        self.input.resize(pty_process::Size::new(size.rows, size.cols)).map_err(io::Error::other)
    }

    /// The longest line that reaches the program, if it reads whole lines and not keys.
    pub(crate) fn line_limit(&self) -> Option<usize> {
        tcgetattr(&self.terminal).ok()?.local_modes.contains(LocalModes::ICANON).then_some(CANONICAL_LINE)
    }

    /// The process group that has the terminal.
    pub(crate) fn foreground(&self) -> Option<i32> {
        Some(tcgetpgrp(&self.terminal).ok()?.as_raw_nonzero().get())
    }
}

impl Child {
    pub(crate) fn id(&self) -> Option<u32> {
        self.0.id()
    }

    pub(crate) async fn wait(&mut self) -> Exit {
        let status = self.0.wait().await.ok();
        Exit { code: status.and_then(|status| status.code()), signal: status.and_then(|status| status.signal()) }
    }

    pub(crate) fn kill(&mut self) {
        // This fails only for a program that has ended already.
        _ = self.0.start_kill();
    }
}
