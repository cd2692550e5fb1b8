//! The DSH Webs that take jobs, as files in crew's state folder, which no confined worker can write.
//! Each has a socket, named by DSH Web's process id, and a lock that its gate holds for as long as it serves.

use std::io;
use std::path::PathBuf;

use crate::Home;

#[derive(Clone, Debug)]
pub struct Hubs(PathBuf);

impl Hubs {
    pub fn of(home: &Home) -> Self {
        Self(home.hubs_directory())
    }

    pub fn create(home: &Home) -> io::Result<Self> {
        home.create_state().map(|()| Self::of(home))
    }

    pub fn socket(&self, dsh: u32) -> PathBuf {
        self.0.join(dsh.to_string())
    }

    fn lock_file(&self, dsh: u32) -> PathBuf {
        self.0.join(format!("{dsh}.lock"))
    }

    /// Waits until no other gate serves this DSH Web. It counts as running while the file stays open.
    pub fn lock(&self, dsh: u32) -> io::Result<std::fs::File> {
        crew_platform::lock_file(&self.lock_file(dsh))
    }

    /// Those that have a lock, whether or not their gate still holds it.
    fn known(&self) -> impl Iterator<Item = u32> {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".lock")?.parse().ok())
    }

    /// Their process ids, the one that was started last first.
    pub fn running(&self) -> Vec<u32> {
        let mut running = Vec::new();
        for dsh in self.known() {
            let Ok((lock, _)) = fs_err::File::open(self.lock_file(dsh)).map(fs_err::File::into_parts) else { continue };
            if lock.try_lock_shared().is_err() && self.socket(dsh).exists() {
                running.push((lock.metadata().and_then(|meta| meta.modified()).ok(), dsh));
            } else if crew_platform::lineage(dsh).is_none() {
                _ = (fs_err::remove_file(self.socket(dsh)), fs_err::remove_file(self.lock_file(dsh)));
            }
        }
        running.sort_unstable();
        running.into_iter().rev().map(|(_, dsh)| dsh).collect()
    }

    /// The DSH Web among these processes. It need not be serving: its sessions may still be running commands.
    pub fn among(&self, lineage: &[u32]) -> Option<u32> {
        lineage.iter().copied().find(|process| self.lock_file(*process).exists())
    }
}
