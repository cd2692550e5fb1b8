//! Each folder is opened from the one before it, so a link that appears at any moment leads nowhere.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

/// Where it can be, a folder is entered without the right to list it.
#[cfg(target_os = "linux")]
const ENTER: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const ENTER: OFlags = OFlags::RDONLY;

pub(crate) fn place(path: &Path, contents: &[u8], overwrite: bool) -> io::Result<()> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = enter(folder)?;
    let draft = format!(".crew-{:016x}", fastrand::u64(..));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = std::fs::File::from(fs::openat(&folder, &draft, flags, Mode::from_raw_mode(0o666))?);
    let mut publish = || {
        file.write_all(contents)?;
        file.sync_data()?;
        if !overwrite {
            // Network file systems lack the first way, and FAT the second.
            let renamed = fs::renameat_with(&folder, &draft, &folder, name, RenameFlags::NOREPLACE);
            return Ok(renamed.or_else(|_| fs::linkat(&folder, &draft, &folder, name, AtFlags::empty()))?);
        }
        if let Ok(old) = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)
            && FileType::from_raw_mode(old.st_mode).is_file()
        {
            fs::fchmod(&file, Mode::from_raw_mode(old.st_mode & 0o777))?;
        }
        Ok(fs::renameat(&folder, &draft, &folder, name)?)
    };
    let published = publish();
    _ = fs::unlinkat(&folder, &draft, AtFlags::empty());
    published
}

fn enter(folder: &Path) -> io::Result<OwnedFd> {
    let flags = ENTER | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut at = fs::open("/", flags, Mode::empty())?;
    for part in folder.iter().skip(1) {
        let enter = || fs::openat(&at, part, flags, Mode::empty());
        at = match enter() {
            Err(Errno::NOENT) => match fs::mkdirat(&at, part, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => enter()?,
                Err(error) => return Err(error.into()),
            },
            entered => entered?,
        };
    }
    Ok(at)
}
