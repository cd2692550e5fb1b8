//! Three-way merge of texts. Unlike git's, it accepts changes to neighbouring lines.

use std::ops::Range;

use bstr::ByteSlice;

use super::lines;

/// The value of whichever side changed it, or `None` if both did, differently.
pub(crate) fn pick<T: PartialEq>(base: &T, ours: T, theirs: T) -> Option<T> {
    if ours == *base { Some(theirs) } else { (theirs == *base || theirs == ours).then_some(ours) }
}

/// `None` for a conflict.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if let Some(whole) = pick(&base, ours, theirs) {
        return Some(whole.to_vec());
    }
    let texts = [base, ours, theirs];
    if !texts.into_iter().all(lines::is_text) {
        return None;
    }
    // A checkout or an editor may have converted every line ending on one side. That merges like any other change.
    if let [Some(base_crlf), Some(our_crlf), Some(their_crlf)] = texts.map(uses_crlf) {
        let [base, ours, theirs] = texts.map(lines::to_lf);
        let merged = merge_lines(&base, &ours, &theirs)?;
        return Some(if pick(&base_crlf, our_crlf, their_crlf)? { merged.replace("\n", "\r\n") } else { merged });
    }
    merge_lines(base, ours, theirs)
}

/// `None` for mixed line endings.
fn uses_crlf(text: &[u8]) -> Option<bool> {
    let count = text.find_iter("\r\n").count();
    (count == 0 || count == text.find_iter("\n").count()).then_some(count > 0)
}

fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let base_lines = lines::split(base);
    let mut replacements: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
    for side in [ours, theirs] {
        let side_lines = lines::split(side);
        replacements.extend(
            lines::edits(&base_lines, &side_lines).into_iter().map(|edit| (edit.old, side_lines[edit.new].concat())),
        );
    }
    replacements.sort_by_key(|(range, _)| (range.start, range.end));
    replacements.dedup();

    // An insertion that touches the other side's change has no certain place, or may repeat a part of it.
    let clash = |first: &Range<usize>, second: &Range<usize>| {
        second.start < first.end || second.start == first.end && (first.is_empty() || second.is_empty())
    };
    if replacements.windows(2).any(|pair| clash(&pair[0].0, &pair[1].0)) {
        return None;
    }
    let mut pieces = Vec::new();
    let mut next = 0;
    for (range, text) in &replacements {
        pieces.extend(&base_lines[next..range.start]);
        pieces.push(text.as_slice());
        next = range.end;
    }
    pieces.extend(&base_lines[next..]);
    Some(pieces.concat())
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn merges_what_is_certain_and_nothing_else() {
        let cases = [
            ("a\nb\n", "A\nb\n", "a\nB\n", Some("A\nB\n")),
            ("a\nb\nc\nd\n", "A\nb\nc\nd\n", "A\nb\nc\nD\n", Some("A\nb\nc\nD\n")),
            ("a\nb\nc", "b\nc", "a\nb\nc\nd", Some("b\nc\nd")),
            ("a\r\nb\r\n", "A\r\nb\r\n", "a\nB\n", Some("A\nB\n")),
            ("a\nb\n", "A\r\nb\r\n", "a\nB\n", Some("A\r\nB\r\n")),
            ("a\r\nb\nc\n", "A\r\nb\nc\n", "a\r\nb\nC\n", Some("A\r\nb\nC\n")),
            ("a\n", "b\n", "c\n", None),
            ("a\n", "a\nb\n", "a\nc\n", None),
            ("a\nb\n", "a\nx\nb\n", "a\nx\nB\n", None),
            ("a\nb\nc\n", "c\n", "a\nB\nc\n", None),
            ("\0\nb\nc\n", "\0\nB\nc\n", "\0\nb\nC\n", None),
        ];
        for (base, ours, theirs, expected) in cases {
            for (one, other) in [(ours, theirs), (theirs, ours)] {
                let merged = merge(base.as_bytes(), one.as_bytes(), other.as_bytes());
                assert_eq!(merged.as_deref(), expected.map(str::as_bytes), "{base:?} {one:?} {other:?}");
            }
        }
    }

    #[test]
    fn edits_to_separate_lines_all_survive() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let [mut base, mut ours, mut theirs, mut both] = [const { String::new() }; 4];
            for number in 0..random.usize(1..30) {
                let line = format!("line {number}\n");
                let edited = format!("edited {number}\n").repeat(random.usize(0..3));
                let editor = random.u8(0..4);
                base += &line;
                ours += if editor == 0 { &edited } else { &line };
                theirs += if editor == 1 { &edited } else { &line };
                both += if editor <= 1 { &edited } else { &line };
            }
            assert_eq!(merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()), Some(both.into_bytes()));
        }
    }

    #[test]
    fn a_fuzzed_merge_is_the_same_from_either_side_and_invents_no_line() {
        use bstr::ByteSlice;
        let base = "one\ntwo\n\nthree\ntwo\nfour\n\nfive\nsix\nseven\n";
        let mut ours = base.as_bytes().to_vec();
        crew_testkit::fuzz::bytes(3000, &[base, &base.replace('\n', "\r\n")], |theirs| {
            let merged = merge(base.as_bytes(), &ours, theirs);
            assert_eq!(merged, merge(base.as_bytes(), theirs, &ours));
            let known: std::collections::HashSet<_> = ours.lines().chain(theirs.lines()).collect();
            let is_known = merged.iter().flat_map(|merged| merged.lines()).all(|line| known.contains(line));
            assert!(is_known, "ours is {}", ours.escape_ascii());
            ours = theirs.to_vec();
        });
    }
}
