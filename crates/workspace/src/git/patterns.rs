//! Lists of patterns in the syntax of `.gitignore`.

use std::collections::HashSet;
use std::sync::Arc;

use bstr::ByteSlice;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};

use crate::platform;

const BLANKS: &[u8] = b" \t\r";

/// The pattern files that bear on a folder, outermost first.
#[derive(Clone, Default)]
pub(crate) struct Patterns(Vec<Arc<List>>);

struct List {
    /// The length of the path of the folder that the patterns are relative to.
    base: usize,
    patterns: Vec<Pattern>,
    /// The attributes that the file defines to stand for a conversion.
    macros: HashSet<Vec<u8>>,
}

impl Patterns {
    pub(crate) fn add(&mut self, folder: &[u8], text: &[u8]) {
        // Git ends the last line too, and so drops a carriage return there.
        let text = [text, b"\n"].concat();
        let patterns: Vec<_> = gix_ignore::parse(&text, false).map(|(pattern, ..)| pattern).collect();
        if !patterns.is_empty() {
            self.0.push(Arc::new(List { base: folder.len(), patterns, macros: HashSet::new() }));
        }
    }

    /// Adds the patterns of a `.gitattributes` whose files git stores in another form than they have on disk.
    pub(crate) fn add_converted(&mut self, folder: &[u8], attributes: &[u8]) {
        let lines =
            || attributes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(attributes).lines().filter_map(split_pattern);
        // Macros may build on each other in any order. Taking a file for converted only costs reading it.
        let definitions = || lines().filter_map(|(pattern, rest)| Some((pattern.strip_prefix(b"[attr]")?, rest)));
        let defined = definitions().map(|(name, _)| name.to_vec()).collect();
        let macros: HashSet<_> =
            definitions().filter(|(_, rest)| self.converts(rest, &defined)).map(|(name, _)| name.to_vec()).collect();
        // Git skips a negative pattern here.
        let patterns: Vec<_> = lines()
            .filter(|(pattern, rest)| !pattern.starts_with(b"[attr]") && self.converts(rest, &macros))
            .filter_map(|(pattern, _)| Pattern::from_bytes(pattern).filter(|pattern| !pattern.is_negative()))
            .collect();
        if !(patterns.is_empty() && macros.is_empty()) {
            self.0.push(Arc::new(List { base: folder.len(), patterns, macros }));
        }
    }

    fn converts(&self, attributes: &[u8], macros: &HashSet<Vec<u8>>) -> bool {
        attributes.split(|byte| BLANKS.contains(byte)).any(|word| {
            word == b"ident"
                || word.starts_with(b"filter=")
                || word.starts_with(b"working-tree-encoding=")
                || macros.contains(word)
                || self.0.iter().any(|list| list.macros.contains(word))
        })
    }

    /// What the last matching pattern says of `path`, which ends in `/` for a folder.
    pub(crate) fn verdict(&self, path: &[u8]) -> Option<bool> {
        let case = if platform::FOLDS_CASE { Case::Fold } else { Case::Sensitive };
        let is_folder = path.ends_with(b"/");
        self.0.iter().rev().find_map(|list| {
            let relative = path[list.base..path.len() - usize::from(is_folder)].as_bstr();
            let name_start = relative.rfind_byte(b'/').map(|slash| slash + 1);
            let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
            let matches = |pattern: &&Pattern| {
                pattern.matches_repo_relative_path(relative, name_start, Some(is_folder), case, mode)
            };
            list.patterns.iter().rfind(matches).map(|pattern| !pattern.is_negative())
        })
    }

    pub(crate) fn matches(&self, path: &[u8]) -> bool {
        self.verdict(path) == Some(true)
    }
}

/// The pattern and the attributes in a line of `.gitattributes`.
fn split_pattern(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = &line[line.find_not_byteset(BLANKS)?..];
    match line.strip_prefix(b"\"").and_then(|rest| rest.split_once_str("\"")) {
        // Taking too many files for converted costs only the time to read them.
        Some((quoted, rest)) if quoted.contains(&b'\\') => Some((b"*", rest)),
        None if line.starts_with(b"#") => None,
        None => Some(line.split_at(line.find_byteset(BLANKS)?)),
        quoted => quoted,
    }
}
