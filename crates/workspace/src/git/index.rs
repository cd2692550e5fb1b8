//! Reads git's index (versions 2 to 4, split or whole), which says what is tracked and what has not changed since.

use bstr::{BString, ByteSlice};

use super::Repository;
use crate::files::read_regular;
use crate::snapshot::{Stamp, Time};

const MAX_INDEX_BYTES: u64 = 1 << 30;
const EXTENDED: u16 = 0x4000;
const STAGE: u16 = 0x3000;

/// An object id, padded with zeros where it is a SHA-1.
pub(crate) type ObjectId = [u8; 32];

pub(crate) fn id_length(sha256: bool) -> usize {
    if sha256 { 32 } else { 20 }
}

pub(crate) struct Tracked {
    pub(crate) path: BString,
    pub(crate) is_submodule: bool,
    /// As long as the file has this stamp, git holds its content under this id.
    pub(crate) clean: Option<(Stamp, ObjectId)>,
}

/// The tracked paths, sorted. An index that is missing or damaged tracks nothing, so that every file is read.
pub(crate) fn read(repository: &Repository, prefix: &[u8]) -> Vec<Tracked> {
    let id_length = id_length(repository.uses_sha256());
    let load = |name: &str| {
        let path = repository.git_dir.join(name);
        let written = Stamp::of(&path.symlink_metadata().ok()?).modified;
        parse(&read_regular(&path, MAX_INDEX_BYTES).ok()?, id_length, prefix, written)
    };
    let Some((mut tracked, shared_name)) = load("index") else { return Vec::new() };
    if let Some((mut shared, _)) = shared_name.and_then(|name| load(&name)) {
        // Git touches a shared index whenever it uses it, so its newest entry has to stand in for its age.
        let newest = shared.iter().filter_map(|entry| Some(entry.clean?.0.last_touched())).max();
        for entry in &mut shared {
            entry.clean.take_if(|(stamp, _)| Some(stamp.last_touched()) == newest);
        }
        tracked.append(&mut shared);
    }
    tracked.sort_by(|a, b| a.path.cmp(&b.path));
    tracked.dedup_by(|a, b| a.path == b.path);
    tracked
}

/// Returns the entries and the name of the shared index that holds the rest.
fn parse(bytes: &[u8], id_length: usize, prefix: &[u8], written: Time) -> Option<(Vec<Tracked>, Option<String>)> {
    let mut input = Input(bytes.strip_prefix(b"DIRC")?);
    let version = input.u32().filter(|version| (2..=4).contains(version))?;
    let mut tracked = Vec::new();
    let mut name = Vec::new();
    for _ in 0..input.u32()? {
        let start = input.0.len();
        let (changed, modified) = (input.time()?, input.time()?);
        let (_device, inode, mode) = (input.u32()?, input.u32()?, input.u32()?);
        let (_user, _group, size) = (input.u32()?, input.u32()?, input.u32()?);
        let mut id = ObjectId::default();
        id[..id_length].copy_from_slice(input.take(id_length)?);
        let flags = u16::from_be_bytes(input.array()?);
        if flags & EXTENDED != 0 {
            input.take(2)?;
        }
        // Version 4 spells each name as a change to the one before.
        name.truncate(if version == 4 { name.len().checked_sub(input.varint()?)? } else { 0 });
        name.extend_from_slice(input.take(input.0.find_byte(0)?)?);
        input.take(if version == 4 { 1 } else { 8 - (start - input.0.len()) % 8 })?;

        let stamp = Stamp::from_index(modified, changed, inode, size);
        // A file written in the index's own clock tick may have changed again; git marks such a doubt with size 0.
        let is_clean =
            mode >> 12 == 0o10 && flags & (EXTENDED | STAGE) == 0 && size > 0 && stamp.last_touched() < written;
        if !name.is_empty() {
            let path = [prefix, &name].concat().into();
            tracked.push(Tracked { path, is_submodule: mode >> 12 == 0o16, clean: is_clean.then_some((stamp, id)) });
        }
    }
    while input.0.len() > id_length {
        let (signature, length) = (input.take(4)?, input.u32()?);
        let extension = input.take(length as usize)?;
        if signature == b"link" {
            return Some((tracked, Some(format!("sharedindex.{}", hex::encode(extension.get(..id_length)?)))));
        }
    }
    Some((tracked, None))
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn time(&mut self) -> Option<Time> {
        Some(Time { seconds: self.u32()?.into(), nanoseconds: self.u32()? })
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0usize;
        loop {
            let [byte] = self.array()?;
            value |= usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(0x80)?;
        }
    }
}
