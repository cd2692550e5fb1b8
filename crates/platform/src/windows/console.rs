//! This process's own console in raw mode.

use std::io;
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, DISABLE_NEWLINE_AUTO_RETURN, ENABLE_PROCESSED_OUTPUT, ENABLE_VIRTUAL_TERMINAL_INPUT,
    ENABLE_VIRTUAL_TERMINAL_PROCESSING, ENABLE_WRAP_AT_EOL_OUTPUT, GetConsoleMode, GetStdHandle, STD_HANDLE,
    STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetConsoleCtrlHandler, SetConsoleMode,
};

use crate::ConsoleEvent;

const RAW_OUTPUT: CONSOLE_MODE = ENABLE_PROCESSED_OUTPUT
    | ENABLE_WRAP_AT_EOL_OUTPUT
    | ENABLE_VIRTUAL_TERMINAL_PROCESSING
    | DISABLE_NEWLINE_AUTO_RETURN;

/// Passes keys and output through untouched until it is dropped.
#[derive(Debug)]
pub struct Console {
    saved: Vec<(STD_HANDLE, CONSOLE_MODE)>,
    size: Option<(terminal_size::Width, terminal_size::Height)>,
}

impl Console {
    pub fn raw() -> io::Result<Self> {
        let mut console = Self { saved: Vec::new(), size: terminal_size::terminal_size() };
        for (stream, mode) in [(STD_INPUT_HANDLE, ENABLE_VIRTUAL_TERMINAL_INPUT), (STD_OUTPUT_HANDLE, RAW_OUTPUT)] {
            console.saved.push((stream, swap_mode(stream, mode)?));
        }
        Ok(console)
    }

    /// Safe to use in `select!`. A console tells of a new size only among its key events, so this one asks.
    pub async fn event(&mut self) -> ConsoleEvent {
        while terminal_size::terminal_size() == self.size {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        self.size = terminal_size::terminal_size();
        if self.size.is_some() { ConsoleEvent::Resized } else { ConsoleEvent::Ended }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.saved.iter().for_each(|&(stream, mode)| _ = swap_mode(stream, mode));
    }
}

#[expect(unsafe_code, reason = "the standard library has no console modes")]
fn swap_mode(stream: STD_HANDLE, mode: CONSOLE_MODE) -> io::Result<CONSOLE_MODE> {
    let mut before = 0;
    // SAFETY: the one pointer is to a local, and an invalid handle only makes the calls fail.
    let done = unsafe {
        let handle = GetStdHandle(stream);
        GetConsoleMode(handle, &raw mut before) != 0 && SetConsoleMode(handle, mode) != 0
    };
    if done { Ok(before) } else { Err(io::Error::last_os_error()) }
}

/// Undoes what a new process group did to this process, which its children would inherit.
#[expect(unsafe_code, reason = "the standard library has no console handlers")]
pub(super) fn allow_ctrl_c() {
    // SAFETY: without a handler, the call only clears a flag.
    unsafe { SetConsoleCtrlHandler(None, 0) };
}
