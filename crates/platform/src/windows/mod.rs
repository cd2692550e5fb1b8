//! Windows.

pub(crate) mod console;
mod handles;
pub(crate) mod keeper;
mod launch;
pub(crate) mod process;
pub(crate) mod socket;
pub(crate) mod tree;

use std::io;
use std::path::Path;

/// Makes sure that the folder exists. Under the user's profile it inherits an access list that admits no other user.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs_err::create_dir_all(path)
}
