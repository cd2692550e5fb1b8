//! Named pipes that only their own user can use, addressed by path as Unix sockets are.

use std::io;
use std::path::{Path, PathBuf};

pub use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::{GenericNamespaced, ListenerOptions};
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;

use super::handles::Process;

/// The file at its path holds the pipe's name. The name cannot be guessed, so no other user can take it first.
#[derive(Debug)]
pub struct Listener {
    pipe: interprocess::local_socket::tokio::Listener,
    path: PathBuf,
}

impl Listener {
    /// Listens at `path`, in place of whatever a dead process left there.
    pub fn bind(path: &Path) -> io::Result<Self> {
        use std::hash::BuildHasher;
        let salt = std::hash::RandomState::new().hash_one(path);
        let own = name_prefix(std::process::id()).ok_or_else(io::Error::last_os_error)?;
        let name = format!("{own}{salt:x}");
        let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
        let options = ListenerOptions::new().name(name.as_str().to_ns_name::<GenericNamespaced>()?);
        let pipe = options.security_descriptor(owner_only).create_tokio()?;
        crate::write_atomically(path, name.as_bytes())?;
        Ok(Self { pipe, path: path.to_owned() })
    }

    /// The next connection, with the id of its process.
    pub(crate) async fn accept(&self) -> io::Result<(Stream, Option<u32>)> {
        let stream = self.pipe.accept().await?;
        let pid = stream.peer_creds().ok().and_then(|peer| peer.pid());
        Ok((stream, pid))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = fs_err::remove_file(&self.path);
    }
}

pub async fn connect(path: &Path) -> io::Result<Stream> {
    let name = fs_err::read_to_string(path)?;
    let stream = Stream::connect(name.as_str().to_ns_name::<GenericNamespaced>()?).await?;
    // Once its listener has died, any user can open a pipe of that name, and would be sent the caller's keys.
    let is_listener = stream.peer_creds()?.pid().and_then(name_prefix).is_some_and(|prefix| name.starts_with(&prefix));
    if is_listener { Ok(stream) } else { Err(io::ErrorKind::ConnectionRefused.into()) }
}

/// No two processes have the same.
fn name_prefix(listener: u32) -> Option<String> {
    Some(format!("crew-{listener}-{:x}-", Process::open(listener)?.started))
}
