//! Everything that differs between operating systems.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// Whether file names ignore case by default, in which case git's patterns do.
pub(crate) const FOLDS_CASE: bool = cfg!(any(windows, target_os = "macos"));
pub(crate) const HAS_INODES: bool = cfg!(unix);
pub(crate) const HAS_RESERVED_NAMES: bool = cfg!(windows);

/// What comes out of a [`ProcessTree`].
pub(crate) struct Pipes {
    /// Stdout and stderr together.
    pub(crate) output: std::io::PipeReader,
    /// Blocks until the command itself has ended, and gives its exit code.
    pub(crate) wait_for_exit: Box<dyn FnOnce() -> Option<i32> + Send>,
}
