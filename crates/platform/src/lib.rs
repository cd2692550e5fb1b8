//! What differs between operating systems: local sockets, process trees and private files.
//! Each side offers the same names, so nothing above this crate needs a `cfg`.

mod files;
mod listening;
#[cfg(any(windows, test))]
mod npm_shim;
#[cfg(not(target_os = "linux"))]
mod process_table;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

pub use files::{expand_home, lock_file, real_path, write_atomically};
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

pub use system::console::Console;
pub use system::create_private_dir;
pub use system::keeper::{dismiss_keeper, end_orphans, end_processes_marked, keep, sweep_after_keeper};
pub use system::process::{
    SYSTEM_VARIABLES, command_line, file_mask, finish_detaching, in_own_group, set_file_mask, spawn_detached, unwatched,
};
pub use system::socket::{Listener, Stream, connect};
pub use system::tree::lineage;

/// The hidden command under which `crew` runs [`keep`].
pub const KEEPER_COMMAND: &str = "keep";

/// After these switches, a keeper on Windows gives the last argument to `cmd.exe` as it is written.
pub const SHELL_SWITCHES: [&str; 3] = ["/d", "/s", "/c"];

/// What happens to a [`Console`] besides typing.
#[derive(Clone, Copy, Debug)]
pub enum ConsoleEvent {
    Resized,
    /// It was closed, or this process was told to end.
    Ended,
}

/// A command that runs `program` under a keeper: a small `crew` process that ends the program's whole tree
/// when the program exits, when it is dismissed, or when this process dies in any way.
pub fn kept(crew: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = keeper(crew);
    command.arg(program);
    command
}

/// As [`kept`], with the program still to be added.
pub fn keeper(crew: &Path) -> Command {
    let mut command = Command::new(crew);
    command.args([KEEPER_COMMAND, &std::process::id().to_string(), "--"]);
    command
}

/// Ends the `marked` processes, anywhere or `below` one.
fn end_marked(below: Option<u32>, marked: impl Fn() -> Vec<u32>, end: impl Fn(u32)) {
    let is_below = |process: &u32| lineage(*process).is_some_and(|line| below.is_none_or(|root| line.contains(&root)));
    // A process may start another just before it dies.
    for _ in 0..4 {
        if marked().into_iter().filter(is_below).map(&end).count() == 0 {
            return;
        }
    }
}
