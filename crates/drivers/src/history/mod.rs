//! Reading a host's own conversation from the files that it keeps, so that a job can be forked from it.

mod claude;
mod codex;

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use crew_core::fork::{History, Original};
use crew_core::redaction::Redactor;
use crew_core::transcript::Transcript;
use crew_core::{Driver, Environment, text};
use serde_json::Value;

pub use claude::current_session as current_claude_session;

/// The completed turns of a session of Claude Code or of Codex.
pub fn read(driver: Driver, session: &str, environment: &Environment) -> io::Result<History> {
    if session.is_empty() || !session.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(io::Error::other("it did not name its session"));
    }
    let (mut transcript, through) = match driver {
        Driver::Claude => claude::read(session, environment)?,
        Driver::Codex => codex::read(session, environment)?,
        _ => return Err(io::Error::other("crew cannot read its sessions")),
    };
    transcript.redact_entries(&Redactor::from_environment(environment));
    transcript.fit(Transcript::KEPT_BYTES);
    let original = Original { driver, session: session.to_owned(), folder: PathBuf::new(), through };
    Ok(History { transcript, original: Some(original).filter(|original| original.through.is_some()) })
}

/// The first file, `depth` folders down, whose name ends so. Later names come first, which for dates is the newest.
fn find(folder: &Path, depth: usize, ending: &str) -> io::Result<PathBuf> {
    let mut children: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|child| child.path()).collect();
    children.sort_by(|a, b| b.cmp(a));
    let found = children.into_iter().find_map(|child| match depth {
        0 => child.to_string_lossy().ends_with(ending).then_some(child),
        _ => find(&child, depth - 1, ending).ok(),
    });
    found.ok_or_else(|| io::Error::other(format!("{} holds no file of the session", folder.display())))
}

/// Each line that is JSON. The last may be half written.
fn for_each_row(file: &Path, mut take: impl FnMut(Value)) -> io::Result<()> {
    for line in BufReader::new(fs_err::File::open(file)?).split(b'\n') {
        if let Ok(row) = serde_json::from_str(&text::mended_json(&line?)) {
            take(row);
        }
    }
    Ok(())
}

/// The words of content that is a string or a list of blocks.
fn words(content: &Value) -> String {
    let block = |block: &Value| {
        let is_image = block["type"].as_str().is_some_and(|kind| kind.to_lowercase().contains("image"));
        block["text"].as_str().or(is_image.then_some("[an image]")).map(str::to_owned)
    };
    match content {
        Value::Array(blocks) => blocks.iter().filter_map(block).collect::<Vec<_>>().join("\n"),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests;
