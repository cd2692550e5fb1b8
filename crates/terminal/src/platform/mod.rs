//! A program on a pseudo-terminal, for each operating system.
//!
//! `spawn` gives the terminal's `Reader` and `Writer`, and the `Child`. Dropping the first two hangs up.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::{Child, Reader, Writer, spawn};
#[cfg(windows)]
pub(crate) use windows::{Child, Reader, Writer, spawn};
