//! Markdown with YAML front matter, read as people write it.

use std::io::{self, Read};
use std::path::Path;

use serde_json::{Map, Value};

use crate::Problem;

const MAX_FILE_BYTES: u64 = 256 * 1024;

pub(crate) struct Document {
    fields: Map<String, Value>,
    pub(crate) body: String,
    /// One of the subagents and commands that crew gives to hosts. They delegate, which is no use to a worker.
    pub(crate) is_for_hosts: bool,
    /// The number of a line that seems meant to limit the tools, and was not read as a field.
    pub(crate) stray_limit: Option<usize>,
}

/// A text file with `\n` for its line ends.
pub(crate) fn read_text(path: &Path) -> Result<String, Problem> {
    let fault = |line, message: &str| Problem { path: path.to_owned(), line, message: message.to_owned() };
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return Err(fault(None, "this is not a plain file"));
    }
    let mut bytes = Vec::new();
    let read = fs_err::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error: io::Error| fault(None, &error.kind().to_string()))? as u64 > MAX_FILE_BYTES {
        return Err(fault(None, "the file is over the limit of 256 KB"));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| fault(None, "the file is not UTF-8 text; save it with that encoding"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self, Problem> {
        let text = read_text(path)?;
        let start = below_comments(&text).unwrap_or(text.trim_start());
        let Some((_, rest)) = start.split_once('\n').filter(|(first, _)| is_fence(first)) else {
            // Front matter with text above it, unless it is an example in a code block.
            let lines = text.lines().zip(1..).take_while(|(line, _)| !line.starts_with("```"));
            let mut block =
                lines.skip_while(|(line, _)| !is_fence(line)).skip(1).take_while(|(line, _)| !is_fence(line));
            let stray_limit = block.find(|(line, _)| limit_in(line).is_some()).map(|(_, number)| number);
            return Ok(Self { fields: Map::new(), body: text.trim().to_owned(), is_for_hosts: false, stray_limit });
        };
        let length: usize = rest.split_inclusive('\n').take_while(|line| !is_fence(line)).map(str::len).sum();
        let (matter, rest) = rest.split_at(length);
        let opening = text[..text.len() - start.len()].matches('\n').count() + 1;
        let fault = |line, message: &str| Problem { line: Some(line), ..Problem::new(path, message) };
        if rest.is_empty() {
            return Err(fault(opening, "the front matter that opens here is never closed; end it with a line `---`"));
        }
        // It would hide the field, and without its `tools` a persona may do more.
        if let Some(place) = matter.lines().position(|line| line.contains(|c: char| c.is_control() && c != '\t')) {
            return Err(fault(
                opening + 1 + place,
                "this line has a control character, such as a colour code; remove it",
            ));
        }
        let parsed = yaml(matter);
        let is_yaml = parsed.is_some();
        let fields = parsed.unwrap_or_else(|| field_by_field(matter));
        let fields: Map<_, _> = fields.into_iter().map(|(key, value)| (plain_key(&key), value)).collect();
        let is_stray = |line| !is_yaml && limit_in(line).is_some_and(|key| !fields.contains_key(&key));
        let stray_limit = matter.lines().position(is_stray).map(|place| opening + 1 + place);
        let is_for_hosts = matter.starts_with("# Written by `crew install`");
        Ok(Self { fields, is_for_hosts, stray_limit, body: rest.trim_start_matches('-').trim().to_owned() })
    }

    pub(crate) fn has_front_matter(&self) -> bool {
        !self.fields.is_empty()
    }

    /// `key` is in lower case, without `-` and `_`.
    pub(crate) fn field(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    /// The field on one line, unless it is empty.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let text = match self.field(key) {
            Value::Null => return None,
            Value::String(text) => text,
            other => &other.to_string(),
        };
        Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }
}

fn is_fence(line: &str) -> bool {
    line.trim_end().len() >= 3 && line.trim_end().bytes().all(|byte| byte == b'-')
}

fn plain_key(key: &str) -> String {
    key.to_lowercase().replace(['-', '_'], "")
}

/// The key and the value, if the line looks like a field.
fn field_in(line: &str) -> Option<(&str, &str)> {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) && !key.is_empty();
    line.split_once([':', '：']).map(|(key, value)| (key.trim(), value)).filter(|(key, _)| is_key(key))
}

/// The key, if the line looks like a field that limits the tools.
fn limit_in(line: &str) -> Option<String> {
    Some(plain_key(field_in(line)?.0)).filter(|key| matches!(&**key, "tools" | "allowedtools" | "disallowedtools"))
}

/// The text from its front matter on, where only comments stand above that.
fn below_comments(text: &str) -> Option<&str> {
    let mut rest = text.trim_start();
    while let Some((_, end)) =
        [("<!--", "-->"), ("#", "\n"), ("//", "\n")].iter().find(|(mark, _)| rest.starts_with(mark))
    {
        rest = rest.split_once(end)?.1.trim_start();
    }
    // A heading and a rule above prose are the start of a body.
    let mut lines = rest.lines().filter(|line| !line.starts_with('#'));
    (is_fence(lines.next()?) && field_in(lines.next()?).is_some()).then_some(rest)
}

fn yaml(text: &str) -> Option<Map<String, Value>> {
    serde_saphyr::from_str(text).ok()
}

/// For front matter that is not YAML as a whole, mostly for a `: ` in a description. A field that is not YAML by
/// itself either is taken as it stands.
fn field_by_field(matter: &str) -> Map<String, Value> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = matter.lines().find(|line| !line.trim().is_empty()).map_or(0, indent);
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in matter.lines().filter(|line| !line.starts_with('#')) {
        // One stray space must not make the tools part of the field above.
        let field = field_in(line).filter(|_| indent(line) <= margin + usize::from(limit_in(line).is_some()));
        match (field, fields.last_mut()) {
            (Some((key, value)), _) => fields.push((key, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n ", &line.replace('\t', "  ")]),
            (None, None) => {}
        }
    }
    let parsed = |value: &str| yaml(&format!("value: {value}"))?.remove("value");
    fields.into_iter().map(|(key, value)| (key.to_owned(), parsed(&value).unwrap_or(value.into()))).collect()
}
