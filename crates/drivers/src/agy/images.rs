//! Images as files: those that print mode is shown, and those that Antigravity makes.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use crew_core::Environment;
use tempfile::TempDir;

use crate::Turn;

/// Saves the turn's images in a folder of their own, and names them in its prompt.
pub(super) fn lay_out(turn: &mut Turn, within: &Path) -> io::Result<Option<TempDir>> {
    if turn.images.is_empty() {
        return Ok(None);
    }
    let folder = TempDir::with_prefix_in("agy-", within)?;
    for (number, image) in (1..).zip(&turn.images) {
        let path = folder.path().join(format!("{number}.{}", image.format().extension()));
        fs_err::write(&path, image.bytes())?;
        _ = write!(turn.prompt, "\n\nAn image is attached. Open it with view_file: {}", path.display());
    }
    Ok(Some(folder))
}

/// The newest image in the conversation's own folder, where no other call can have left one.
pub(super) fn made_in(environment: &Environment, conversation: &str) -> Option<PathBuf> {
    let folder = super::settings::file(environment).with_file_name("brain").join(Path::new(conversation).file_name()?);
    let files = fs_err::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    files
        .filter(|path| crew_images::check(path).is_ok())
        .max_by_key(|path| path.metadata().and_then(|found| found.modified()).ok())
}
