//! Copies blobs out of a repository through an empty repository of crew's own, so that none of its config is read.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::Git;
use crate::store::{Area, Store, write_atomically};
use crate::{MAX_FILE_BYTES, Result, Workspaces};

/// Puts each of `ids` that `objects` still has into [`Area::GitBlobs`].
pub(crate) fn fetch(
    workspaces: &Workspaces,
    project: &Path,
    objects: &Path,
    sha256: bool,
    ids: &[&[u8]],
) -> Result<()> {
    let git = Git::find(workspaces, project, &empty_repository(&workspaces.store, sha256)?)?;
    let mut command = git.command(&["cat-file", "--batch"]);
    command.env("GIT_OBJECT_DIRECTORY", objects);
    let request: String = ids.iter().map(|id| hex::encode(id) + "\n").collect();
    let mut answers = BufReader::new(git.pipe(&mut command, request.as_bytes())?);
    for id in ids {
        // Either "ID TYPE SIZE", followed by the content and a newline, or "ID missing".
        let mut header = String::new();
        answers.read_line(&mut header)?;
        let Some(size) = header.split_whitespace().nth(2).and_then(|size| size.parse::<u32>().ok()) else { continue };
        if u64::from(size) <= MAX_FILE_BYTES {
            let mut content = vec![0; size as usize];
            answers.read_exact(&mut content)?;
            write_atomically(&workspaces.store.path(Area::GitBlobs, id), &content)?;
        } else {
            answers.seek_relative(size.into())?;
        }
        answers.seek_relative(1)?;
    }
    Ok(())
}

fn empty_repository(store: &Store, sha256: bool) -> io::Result<PathBuf> {
    let format = if sha256 { "sha256" } else { "sha1" };
    let path = store.area(Area::EmptyRepositories).join(format);
    if !path.join("HEAD").exists() {
        fs_err::create_dir_all(path.join("refs"))?;
        let config =
            format!("[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {format}\n");
        write_atomically(&path.join("config"), config.as_bytes())?;
        write_atomically(&path.join("HEAD"), b"ref: refs/heads/main\n")?;
    }
    Ok(path)
}
