//! Linux and macOS.

#[cfg(not(target_os = "linux"))]
mod adoption;
pub(crate) mod console;
pub(crate) mod keeper;
#[cfg(target_os = "linux")]
mod namespace;
pub(crate) mod process;
pub(crate) mod socket;
pub(crate) mod tree;

use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// Makes sure that the folder exists and that only its owner can enter it.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))?;
    fs_err::set_permissions(path, Permissions::from_mode(0o700))
}
