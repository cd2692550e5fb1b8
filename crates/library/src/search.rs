//! Searching by words, and by a name that is nearly right.

use std::cmp::Reverse;

use crate::{Entry, Listing};

/// More make no better search.
const MAX_WORDS: usize = 32;

impl Listing {
    /// Keeps what has any of the words, best first: most words found, and those in the name before the others.
    /// Without words it keeps everything as it is.
    pub fn search(mut self, query: &str) -> Self {
        let query = query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(MAX_WORDS).collect();
        if words.is_empty() {
            return self;
        }
        let score = |entry: &Entry| {
            let description = entry.description.to_lowercase();
            let in_name = words.iter().filter(|word| has(&entry.id, word)).count();
            let anywhere = words.iter().filter(|word| has(&entry.id, word) || has(&description, word)).count();
            (anywhere, in_name, Reverse(entry.name.len()))
        };
        let mut scored: Vec<_> = self.entries.into_iter().map(|entry| (score(&entry), entry)).collect();
        scored.retain(|((found, ..), _)| *found > 0);
        scored.sort_by_key(|(score, _)| Reverse(*score));
        self.entries = scored.into_iter().map(|(_, entry)| entry).collect();
        self
    }

    /// Those whose names are like this one, the likest first.
    pub(crate) fn near(&self, name: &str) -> impl Iterator<Item = &Entry> {
        let likeness = |entry: &Entry| {
            let is_part = name.len() > 2 && entry.name.contains(name);
            strsim::jaro_winkler(name, &entry.name).max(if is_part { 0.85 } else { 0.0 })
        };
        let mut scored: Vec<_> = self.entries.iter().map(|entry| (likeness(entry), entry)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take_while(|(likeness, _)| *likeness > 0.8).map(|(_, entry)| entry)
    }
}

/// Whether a word of `text` starts with `word`: `go` is in `golang`, and not in `django`. Scripts that are written
/// without spaces match anywhere.
fn has(text: &str, word: &str) -> bool {
    text.match_indices(word)
        .any(|(at, _)| !word.is_ascii() || !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()))
}
