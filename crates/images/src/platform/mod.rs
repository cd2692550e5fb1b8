//! Writing a file without following a link on the way to it.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::place;
#[cfg(windows)]
pub(crate) use windows::place;
