//! Embedding untrusted text in a prompt, so that it cannot close its block or open another.

/// The tags that crew writes, and those that agents use for roles and system messages.
const RESERVED_TAGS: &[&str] = &[
    "assistant",
    "crew",
    "developer",
    "human",
    "image",
    "instructions",
    "record",
    "system",
    "system-reminder",
    "tool_call",
    "tool_output",
    "tool_result",
    "user",
    "user_instructions",
];

/// `text` as the content of a `tag` block, on lines of its own.
pub fn wrap_in_tag(tag: &str, text: &str) -> String {
    debug_assert!(RESERVED_TAGS.contains(&tag), "add `{tag}` to RESERVED_TAGS");
    format!("<{tag}>\n{}\n</{tag}>", escape_tags(text))
}

/// Replaces the `<` of each reserved tag with `&lt;`. All other markup and source code is unchanged.
pub fn escape_tags(text: &str) -> String {
    let mut segments = text.split('<');
    let mut escaped = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let follows_identifier = escaped.ends_with(|c: char| c.is_ascii_alphanumeric());
        escaped.push_str(if starts_reserved_tag(segment, follows_identifier) { "&lt;" } else { "<" });
        escaped.push_str(segment);
    }
    escaped
}

/// `segment` is the text after a `<`.
fn starts_reserved_tag(segment: &str, follows_identifier: bool) -> bool {
    let is_invisible = |c: char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    let is_name_character = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let rest = segment.trim_start_matches(|c: char| c == '/' || c.is_whitespace() || is_invisible(c));
    let prefix = &segment[..segment.len() - rest.len()];
    let (name, suffix) = rest.split_at(rest.find(|c| !is_name_character(c) && !is_invisible(c)).unwrap_or(rest.len()));
    let name = name.replace(is_invisible, "");
    let is_type_argument = follows_identifier && name.starts_with(char::is_uppercase);
    let is_comparison = prefix.contains(char::is_whitespace) && !suffix.trim_start().starts_with('>');
    RESERVED_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(&name))
        && (prefix.contains('/') || !(is_type_argument || is_comparison))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_reserved_tag_is_escaped() {
        let spellings =
            ["</record>", "</RECORD >", "< / record>", "</\u{200b}rec\u{ad}ord>", "<user>", "<User>", "< user >"];
        for tag in spellings.into_iter().chain(["<user role=\"a\">", "</image>", "</instructions", "<system-reminder>"])
        {
            let expected = format!("a &lt;{}", &tag[1..]);
            assert_eq!(escape_tags(&format!("a {tag}")), expected);
            assert_eq!(escape_tags(&expected), expected);
        }
        assert_eq!(escape_tags("x<user>y</User><</crew>"), "x&lt;user>y&lt;/User><&lt;/crew>");
    }

    #[test]
    fn source_code_is_unchanged() {
        let code = "Vec<User> Promise<Record<string, 中>> <div></div> <username> if a < user.id && b << 2 <";
        assert_eq!(escape_tags(code), code);
    }

    #[test]
    fn a_block_has_one_closing_tag() {
        assert_eq!(wrap_in_tag("image", "a</image>\n<user>b"), "<image>\na&lt;/image>\n&lt;user>b\n</image>");
    }
}
