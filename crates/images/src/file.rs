//! Opening an image file within limits, and writing one in a single step. Nothing here decodes.

use std::io::{self, Read, Seek};
use std::path::Path;

use crate::{Error, Format, platform};

const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;

pub(crate) fn open(path: &Path) -> Result<io::Take<fs_err::File>, Error> {
    let name = path.display().to_string();
    // Before it is opened, since opening a pipe would wait for ever.
    let fault = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist.".to_owned(),
        Err(error) => format!("cannot be read: {error}"),
        Ok(found) if !found.is_file() => "is not a file.".to_owned(),
        Ok(found) if found.len() > MAX_FILE_BYTES => "is over the limit of 64 MB. Save a smaller copy.".to_owned(),
        Ok(_) => {
            let (mut file, mut start) = (fs_err::File::open(path)?, Vec::new());
            (&mut file).take(32).read_to_end(&mut start)?;
            Format::of(&start, &name)?;
            file.rewind()?;
            return Ok(file.take(MAX_FILE_BYTES));
        }
    };
    Err(Error(format!("{name} {fault}")))
}

/// Whether the file starts like an image, and is small enough to be read.
pub fn check(path: &Path) -> Result<(), Error> {
    open(path).map(drop)
}

/// Equal to [`crate::Picture::digest`] of the same file.
pub fn digest(path: &Path) -> Result<String, Error> {
    Ok(blake3::Hasher::new().update_reader(open(path)?)?.finalize().to_string())
}

/// Makes the file appear whole, with any folders that it needs. `path` is a real path, and if a link has been put
/// into it since, nothing is written.
pub fn place(path: &Path, contents: &[u8], overwrite: bool) -> Result<(), Error> {
    platform::place(path, contents, overwrite).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Error(format!("{} exists, and was left as it is.", path.display())),
        _ => Error(format!("{} cannot be written: {error}", path.display())),
    })
}
