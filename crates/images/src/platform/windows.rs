//! Windows keeps a folder from being renamed while a file in it is open, so the draft holds the path in place.

use std::io::{self, Write};
use std::path::Path;

pub(crate) fn place(path: &Path, contents: &[u8], overwrite: bool) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let is_real = |path: &Path| dunce::canonicalize(path).is_ok_and(|real| real == path);
    let linked = || io::Error::other("a link has taken the place of its folder");
    if !folder.ancestors().find(|above| above.exists()).is_some_and(is_real) {
        return Err(linked());
    }
    fs_err::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::with_prefix_in(".crew-", folder)?;
    if !is_real(draft.path()) {
        return Err(linked());
    }
    draft.write_all(contents)?;
    draft.as_file().sync_data()?;
    if overwrite { draft.persist(path) } else { draft.persist_noclobber(path) }?;
    Ok(())
}
