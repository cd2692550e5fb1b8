//! Shortening and showing text that came from users or agents.

use std::borrow::Cow;

/// The first `chars` characters, with `…` where something was cut.
pub fn preview(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A preview that fits on one line of a terminal.
pub fn one_line(text: &str, chars: usize) -> String {
    let start = &text[..text.floor_char_boundary(chars.saturating_mul(16))];
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    let short = preview(&printable(&line), chars);
    if start.len() < text.len() && !short.ends_with('…') { short + "…" } else { short }
}

/// About `bytes` of the text: its head and its tail, with a marker between them that counts what was left out.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(bytes * 2 / 3);
    let tail = text.ceil_char_boundary(text.len() - bytes / 3);
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// The text with nothing in it that a terminal would obey, apart from line feeds and tabs.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let obeyed = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c);
    text.replace("\r\n", "\n").replace(obeyed, "\u{fffd}")
}

/// JSON from another program, with `�` for what is no character. JavaScript programs cut text in the middle of a
/// surrogate pair, and `serde_json` would refuse the whole of it.
pub fn mended_json(bytes: &[u8]) -> String {
    let mut json = String::from_utf8_lossy(bytes).into_owned();
    let unit_at = |json: &str, at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut from = 0;
    while let Some(at) = json.get(from..).and_then(|rest| rest.find('\\')).map(|offset| from + offset) {
        from = at + 2;
        match (unit_at(&json, at), unit_at(&json, at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => from = at + 12,
            (Some(0xd800..0xe000), _) => json.replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    json
}

/// `; did you mean …?` with the valid name nearest to a mistyped one, or nothing when none is near.
pub fn suggestion<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let given = preview(given.trim(), 64).to_lowercase();
    let scored = valid.into_iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    let best = scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or_default(|(_, name)| format!("; did you mean `{name}`?"))
}

/// `45s` or `2m14s`.
pub fn elapsed(seconds: u64) -> String {
    if seconds < 60 { format!("{seconds}s") } else { format!("{}m{}s", seconds / 60, seconds % 60) }
}

/// `606`, `2k` or `21.7k`: cut, not rounded, so that a count is never overstated.
pub fn count(number: u64) -> String {
    match (number / 1000, number % 1000 / 100) {
        (0, _) => number.to_string(),
        (thousands, 0) => format!("{thousands}k"),
        (thousands, tenths) => format!("{thousands}.{tenths}k"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_are_marked_and_fall_between_characters() {
        assert_eq!(preview("修复失败的测试", 2), "修复…");
        assert_eq!(preview("short", 5), "short");
        assert_eq!(clip("一二三四五六", 10), "一二\n[… 9 bytes left out …]\n六");
        assert_eq!(one_line("a\n  b\x1b[2J", 20), "a b\u{fffd}[2J");
    }

    #[test]
    fn half_a_surrogate_pair_costs_one_character() {
        let mended = mended_json(br#""\ud83d\ude00 \\ud83d \ud83d\n\uDE00""#);
        assert_eq!(serde_json::from_str::<String>(&mended).unwrap(), "😀 \\ud83d \u{fffd}\n\u{fffd}");
    }

    #[test]
    fn figures_are_short() {
        assert_eq!([count(606), count(2000), count(21_799)], ["606", "2k", "21.7k"]);
        assert_eq!([elapsed(45), elapsed(134), elapsed(7200)], ["45s", "2m14s", "120m0s"]);
    }

    #[test]
    fn fuzzed_text_is_mended_only_where_it_is_broken_and_stays_harmless() {
        crew_testkit::fuzz::bytes(2000, &[r#"{"a": "\ud83d\ude00 \\ud83d 中\n", "b": ["\u00e9"]}"#], |bytes| {
            let mended = mended_json(bytes);
            assert_eq!(mended_json(mended.as_bytes()), mended);
            assert!(serde_json::from_slice::<serde_json::Value>(bytes).is_err() || mended.as_bytes() == bytes);
            let line = one_line(&clip(&mended, bytes.len() / 2), 20);
            assert!(line.chars().count() <= 21 && !line.contains(char::is_control));
        });
    }
}
