//! Comparing texts line by line.

use std::collections::HashMap;
use std::ops::Range;

use bstr::ByteSlice;
use imara_diff::{Algorithm, Diff, InternedInput};

/// The most lines, of both texts together, that are compared in one piece. The time for a piece grows faster than
/// its size: minutes for millions of shuffled lines.
const MAX_PIECE_LINES: usize = 50_000;

/// Git's rule: text has no NUL near its start.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    !bytes[..bytes.len().min(8000)].contains(&0)
}

pub(crate) fn to_lf(text: &[u8]) -> Vec<u8> {
    text.replace("\r\n", "\n")
}

pub(crate) fn split(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// The lines `old` of one text became the lines `new` of the other.
pub(crate) struct Edit {
    pub(crate) old: Range<usize>,
    pub(crate) new: Range<usize>,
}

/// Long texts are cut at lines that occur once in each. A piece that is still too long counts as replaced whole.
pub(crate) fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let whole = trim(old, new, Edit { old: 0..old.len(), new: 0..new.len() });
    let cuts = if whole.is_long() { anchors(old, new, &whole) } else { Vec::new() };
    let mut edits = Vec::new();
    let mut start = (whole.old.start, whole.new.start);
    for (old_end, new_end) in cuts.into_iter().chain([(whole.old.end, whole.new.end)]) {
        let piece = trim(old, new, Edit { old: start.0..old_end, new: start.1..new_end });
        start = (old_end + 1, new_end + 1);
        if piece.is_long() || piece.old.is_empty() != piece.new.is_empty() {
            edits.push(piece);
        } else if !piece.old.is_empty() {
            let mut input = InternedInput::default();
            input.update_before(old[piece.old.clone()].iter().copied());
            input.update_after(new[piece.new.clone()].iter().copied());
            let mut diff = Diff::compute(Algorithm::Myers, &input);
            diff.postprocess_lines(&input);
            let shift =
                |range: Range<u32>, by: &Range<usize>| by.start + range.start as usize..by.start + range.end as usize;
            edits.extend(
                diff.hunks()
                    .map(|hunk| Edit { old: shift(hunk.before, &piece.old), new: shift(hunk.after, &piece.new) }),
            );
        }
    }
    edits
}

impl Edit {
    fn is_long(&self) -> bool {
        self.old.len() + self.new.len() > MAX_PIECE_LINES
    }
}

/// Leaves out the lines that both sides start or end with.
fn trim(old: &[&[u8]], new: &[&[u8]], mut edit: Edit) -> Edit {
    let head = edit.old.clone().zip(edit.new.clone()).take_while(|&(a, b)| old[a] == new[b]).count();
    (edit.old.start, edit.new.start) = (edit.old.start + head, edit.new.start + head);
    let tail = edit.old.clone().rev().zip(edit.new.clone().rev()).take_while(|&(a, b)| old[a] == new[b]).count();
    (edit.old.end, edit.new.end) = (edit.old.end - tail, edit.new.end - tail);
    edit
}

/// The longest series of lines that occur once on each side and in the same order, as pairs of positions.
fn anchors(old: &[&[u8]], new: &[&[u8]], within: &Edit) -> Vec<(usize, usize)> {
    let positions = |lines, range: &Range<usize>| unique_positions(lines, range.clone());
    let (in_old, in_new) = (positions(old, &within.old), positions(new, &within.new));
    let mut pairs: Vec<_> = in_old.into_iter().filter_map(|(line, at)| at.zip(*in_new.get(line)?)).collect();
    pairs.sort_unstable();

    // Patience sorting: `ends[n]` is the pair that ends the best series of length `n + 1`.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(pairs.len());
    for (number, (_, position)) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].1 < *position);
        previous.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = number,
            None => ends.push(number),
        }
    }
    let mut series: Vec<_> =
        std::iter::successors(ends.last().copied(), |&at| previous[at]).map(|at| pairs[at]).collect();
    series.reverse();
    series
}

/// Where each line is, or `None` if it is repeated.
fn unique_positions<'a>(lines: &[&'a [u8]], range: Range<usize>) -> HashMap<&'a [u8], Option<usize>> {
    let mut positions = HashMap::new();
    for at in range {
        positions.entry(lines[at]).and_modify(|position| *position = None).or_insert(Some(at));
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of lines that the edits remove, once they are shown to turn `old` into `new`.
    fn removed(old: &[&[u8]], new: &[&[u8]]) -> usize {
        let (mut rebuilt, mut next) = (Vec::<&[u8]>::new(), 0);
        let edits = edits(old, new);
        for edit in &edits {
            rebuilt.extend(old[next..edit.old.start].iter().chain(&new[edit.new.clone()]));
            next = edit.old.end;
        }
        rebuilt.extend(&old[next..]);
        assert_eq!(rebuilt, new);
        edits.iter().map(|edit| edit.old.len()).sum()
    }

    #[test]
    fn long_texts_get_correct_edits_and_small_ones_where_lines_are_distinct() {
        let text = bstr::concat((0..MAX_PIECE_LINES).map(|number| format!("{number}\n")));
        let old = split(&text);
        let mut new = old.clone();
        new.swap(1, MAX_PIECE_LINES - 2);
        assert_eq!(removed(&old, &new), 2);

        let mut random = fastrand::Rng::with_seed(7);
        random.shuffle(&mut new);
        assert!(removed(&old, &new) < MAX_PIECE_LINES);

        let [first, second] = [(); 2].map(|()| old.iter().map(|_| old[random.usize(..2)]).collect::<Vec<_>>());
        assert!(removed(&first, &second) > 0);
    }
}
