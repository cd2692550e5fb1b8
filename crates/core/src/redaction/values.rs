//! Redacts known secret values.

use super::{REDACTED, find_partial_match};

pub(super) type Secret = memchr::memmem::Finder<'static>;

#[derive(Default)]
pub(super) struct ValueFilter {
    /// How many bytes at the start of the next input belong to a match that has been replaced already.
    replaced_count: usize,
}

impl ValueFilter {
    /// Overlapping matches are replaced as one.
    pub(super) fn filter_input(
        &mut self,
        secrets: &[Secret],
        input: &[u8],
        is_final: bool,
        output: &mut Vec<u8>,
    ) -> usize {
        let partial_matches = secrets.iter().map(|secret| find_partial_match(input, secret.needle()));
        let consumed = partial_matches.min().filter(|_| !is_final).unwrap_or(input.len());
        let mut matches: Vec<_> = secrets
            .iter()
            .flat_map(|secret| secret.find_iter(input).map(|start| (start, start + secret.needle().len())))
            .filter(|(start, _)| *start < consumed)
            .collect();
        // A stable sort merges the sorted runs, one for each secret.
        matches.sort_by_key(|(start, _)| *start);
        let mut index = self.replaced_count;
        for (start, end) in matches {
            if start >= index {
                output.extend_from_slice(&input[index..start]);
                output.extend_from_slice(REDACTED);
            }
            index = index.max(end);
        }
        output.extend_from_slice(input.get(index..consumed).unwrap_or_default());
        self.replaced_count = index.saturating_sub(consumed);
        consumed
    }
}
