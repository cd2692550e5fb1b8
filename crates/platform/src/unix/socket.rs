//! Unix sockets that only their own user can use.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use tokio::net::UnixStream as Stream;

/// Removes its socket file when dropped.
#[derive(Debug)]
pub struct Listener {
    socket: tokio::net::UnixListener,
    path: PathBuf,
}

impl Listener {
    /// Listens at `path`, in place of whatever a dead process left there.
    pub fn bind(path: &Path) -> io::Result<Self> {
        _ = fs_err::remove_file(path);
        let (address, _folder) = address(path)?;
        let socket = tokio::net::UnixListener::bind(address)
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen at {}: {error}", path.display())))?;
        fs_err::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
        Ok(Self { socket, path: path.to_owned() })
    }

    /// The next connection from this user, with the id of its process where that can be seen from here.
    pub(crate) async fn accept(&self) -> io::Result<(Stream, Option<u32>)> {
        loop {
            let (stream, _) = self.socket.accept().await?;
            if let Some(peer) = stream.peer_cred().ok().filter(|peer| peer.uid() == rustix::process::geteuid().as_raw())
            {
                return Ok((stream, peer.pid().and_then(|pid| pid.try_into().ok()).filter(|pid| *pid != 0)));
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = fs_err::remove_file(&self.path);
    }
}

pub async fn connect(path: &Path) -> io::Result<Stream> {
    let (address, _folder) = address(path)?;
    Stream::connect(address).await
}

/// A socket address holds about 100 bytes. A deeper folder is reached by a short cut, which lasts until it is dropped.
fn address(path: &Path) -> io::Result<(PathBuf, Option<impl Sized + use<>>)> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > 100 => {
            short_cut(folder).map(|(folder, held)| (folder.join(name), Some(held)))
        }
        _ => Ok((path.to_owned(), None)),
    }
}

#[cfg(target_os = "linux")]
fn short_cut(folder: &Path) -> io::Result<(PathBuf, fs_err::File)> {
    use std::os::fd::AsRawFd;
    let folder = fs_err::File::open(folder)?;
    Ok((Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()), folder))
}

/// Not in the user's own temporary folder, whose name alone takes half of an address.
#[cfg(not(target_os = "linux"))]
fn short_cut(folder: &Path) -> io::Result<(PathBuf, tempfile::TempPath)> {
    let link =
        tempfile::Builder::new().prefix("crew-").make_in("/tmp", |link| std::os::unix::fs::symlink(folder, link))?;
    Ok((link.path().to_owned(), link.into_temp_path()))
}
