//! Writes changes in git's patch format.

use std::io::{self, Write};
use std::ops::Range;

use sha1::Digest;

use super::{Delta, Version, content, lines};
use crate::files;
use crate::git::index::id_length;
use crate::snapshot::manifest::Kind;

const CONTEXT: usize = 3;
const BASE85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// Each line of a binary patch starts with the letter for the number of bytes that it holds.
const LINE_LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub(super) fn write(delta: &Delta, sha256: bool, output: &mut impl Write) -> io::Result<()> {
    let (old, new) = (delta.old.as_ref(), delta.new.as_ref());
    let is_link = |version: &Version| version.entry.kind == Kind::Link;
    if old.zip(new).is_some_and(|(old, new)| is_link(old) != is_link(new)) {
        write_file(&delta.path, old, None, sha256, output)?;
        write_file(&delta.path, None, new, sha256, output)
    } else {
        write_file(&delta.path, old, new, sha256, output)
    }
}

fn write_file(
    path: &[u8],
    old: Option<&Version>,
    new: Option<&Version>,
    sha256: bool,
    output: &mut impl Write,
) -> io::Result<()> {
    let [old_name, new_name] = [b"a/", b"b/"].map(|side| files::quote(&[side, path].concat()));
    writeln!(output, "diff --git {old_name} {new_name}")?;
    let mut unchanged_mode = String::new();
    match (old.map(mode), new.map(mode)) {
        (Some(old), Some(new)) if old != new => writeln!(output, "old mode {old}\nnew mode {new}")?,
        (Some(old), None) => writeln!(output, "deleted file mode {old}")?,
        (None, Some(new)) => writeln!(output, "new file mode {new}")?,
        (same, _) => unchanged_mode = format!(" {}", same.unwrap_or_default()),
    }
    let old_name = old.map_or("/dev/null", |_| &old_name);
    let new_name = new.map_or("/dev/null", |_| &new_name);
    let (Some(old_bytes), Some(new_bytes)) = (content(old), content(new)) else {
        // Git refuses to apply this, which is better than leaving the file out unnoticed.
        return writeln!(output, "index 0000000..0000000\nBinary files {old_name} and {new_name} differ");
    };
    if old_bytes == new_bytes {
        return Ok(());
    }
    let id = |side: Option<&Version>, bytes| match side {
        None => "00".repeat(id_length(sha256)),
        Some(_) if sha256 => blob_id::<sha2::Sha256>(bytes),
        Some(_) => blob_id::<sha1::Sha1>(bytes),
    };
    writeln!(output, "index {}..{}{unchanged_mode}", id(old, old_bytes), id(new, new_bytes))?;
    if lines::is_text(old_bytes) && lines::is_text(new_bytes) {
        // The tab tells `patch` where a name with spaces ends.
        let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
        writeln!(output, "--- {old_name}{}\n+++ {new_name}{}", end(old_name), end(new_name))?;
        write_hunks(old_bytes, new_bytes, output)
    } else {
        writeln!(output, "GIT binary patch")?;
        write_literal(new_bytes, output)?;
        write_literal(old_bytes, output)
    }
}

fn mode(version: &Version) -> &'static str {
    match version.entry.kind {
        Kind::File => "100644",
        Kind::Executable => "100755",
        Kind::Link => "120000",
    }
}

fn blob_id<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize())
}

fn write_hunks(old: &[u8], new: &[u8], output: &mut impl Write) -> io::Result<()> {
    let (old_lines, new_lines) = (lines::split(old), lines::split(new));
    for hunk in
        lines::edits(&old_lines, &new_lines).chunk_by(|first, second| second.old.start - first.old.end <= 2 * CONTEXT)
    {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (lead, trail) = (first.old.start.min(CONTEXT), (old_lines.len() - last.old.end).min(CONTEXT));
        let old_range = first.old.start - lead..last.old.end + trail;
        let new_range = first.new.start - lead..last.new.end + trail;
        writeln!(output, "@@ -{} +{} @@", span(&old_range), span(&new_range))?;
        let mut next = old_range.start;
        for edit in hunk {
            write_lines(b' ', &old_lines[next..edit.old.start], output)?;
            write_lines(b'-', &old_lines[edit.old.clone()], output)?;
            write_lines(b'+', &new_lines[edit.new.clone()], output)?;
            next = edit.old.end;
        }
        write_lines(b' ', &old_lines[next..old_range.end], output)?;
    }
    Ok(())
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn write_lines(sign: u8, lines: &[&[u8]], output: &mut impl Write) -> io::Result<()> {
    for line in lines {
        output.write_all(&[sign])?;
        output.write_all(line)?;
        if !line.ends_with(b"\n") {
            output.write_all(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}

fn write_literal(bytes: &[u8], output: &mut impl Write) -> io::Result<()> {
    writeln!(output, "literal {}", bytes.len())?;
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(LINE_LENGTHS.len()) {
        output.write_all(&[LINE_LENGTHS[line.len() - 1]])?;
        for group in line.chunks(4) {
            let value = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            output.write_all(&[4, 3, 2, 1, 0].map(|place| BASE85[(value / 85u32.pow(place) % 85) as usize]))?;
        }
        writeln!(output)?;
    }
    writeln!(output)
}
