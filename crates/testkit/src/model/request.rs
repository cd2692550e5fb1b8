//! A recorded request, and what it says in any of the three formats.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Instant};

use serde_json::Value;

use super::wire::Wire;

/// How the last user text begins when an agent asks for a title, a summary or a suggestion. These quote the prompt.
const SIDE_REQUESTS: &[&str] = &[
    // DSH
    "Generate the session title from",
    // Grok
    "<system-reminder>Write an ultra-short dashboard line",
    "CWD: ",
    // OpenCode
    "Generate a title for this conversation",
    // CodeBuddy
    "<session>\n",
    "[User Message]\n",
];

#[derive(Clone)]
pub struct Request {
    pub at: Instant,
    pub method: String,
    /// Without the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// `null` unless the body is JSON.
    pub body: Arc<Value>,
    pub raw_body: Arc<[u8]>,
    /// The `@@name` that the request selected. Side requests, such as one for a title, select none.
    pub script: Option<String>,
    /// The index of the step in that script.
    pub step: usize,
}

enum Entry {
    User(String),
    ToolResult(String),
}

impl Request {
    pub(super) fn new(method: &str, target: &str, headers: BTreeMap<String, String>, body: Vec<u8>) -> Self {
        let mut request = Self {
            at: Instant::now(),
            method: method.to_owned(),
            path: target.split_once('?').map_or(target, |(path, _)| path).to_owned(),
            headers,
            body: Arc::new(serde_json::from_slice(&body).unwrap_or_default()),
            raw_body: body.into(),
            script: None,
            step: 0,
        };
        if Wire::of(&request).is_some() && !request.is_side_request() {
            for entry in request.history() {
                match entry {
                    Entry::ToolResult(_) => request.step += 1,
                    Entry::User(text) => {
                        if let Some(name) = last_script_name(&text) {
                            (request.script, request.step) = (Some(name.to_owned()), 0);
                        }
                    }
                }
            }
        }
        request
    }

    /// The model that was asked for, or nothing.
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn api_key(&self) -> Option<&str> {
        let bearer = || self.headers.get("authorization")?.strip_prefix("Bearer ");
        self.headers.get("x-api-key").map(String::as_str).or_else(bearer)
    }

    /// Whether any string in the body holds `text`, which needs no JSON escaping.
    pub fn contains(&self, text: &str) -> bool {
        fn holds(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Array(items) => items.iter().any(|item| holds(item, text)),
                Value::Object(fields) => fields.values().any(|field| holds(field, text)),
                _ => false,
            }
        }
        holds(&self.body, text)
    }

    /// Each block of user text, oldest first. Agents add blocks of their own.
    pub fn user_texts(&self) -> Vec<String> {
        let text = |entry| if let Entry::User(text) = entry { Some(text) } else { None };
        self.history().into_iter().filter_map(text).collect()
    }

    /// The text of each tool result, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let text = |entry| if let Entry::ToolResult(text) = entry { Some(text) } else { None };
        self.history().into_iter().filter_map(text).collect()
    }

    /// The names in the request's `tools`.
    pub fn tool_names(&self) -> Vec<&str> {
        items(&self.body["tools"])
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
            .collect()
    }

    fn is_side_request(&self) -> bool {
        let last = self.user_texts().pop().unwrap_or_default();
        self.asks_for_title() || SIDE_REQUESTS.iter().any(|opening| last.starts_with(opening))
    }

    /// Whether the answer has to be a title in JSON.
    pub(super) fn asks_for_title(&self) -> bool {
        let has_title = |key: &&str| self.body[*key]["format"].to_string().contains(r#""title""#);
        let is_codebuddys = self.tool_names().is_empty() && self.contains("inside <session> tags");
        is_codebuddys || ["output_config", "text"].iter().any(has_title) || self.tool_names() == ["session_title"]
    }

    fn history(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for item in items(&self.body["messages"]).chain(items(&self.body["input"])) {
            let (kind, content) = (item["type"].as_str().unwrap_or_default(), &item["content"]);
            if item["role"] == "tool" {
                entries.push(Entry::ToolResult(text_of(content)));
            } else if kind.ends_with("_output") {
                entries.push(Entry::ToolResult(text_of(&item["output"])));
            } else if item["role"] == "user" || kind == "agent_message" {
                entries.extend(content.as_str().map(|text| Entry::User(text.to_owned())));
                for block in items(content) {
                    if block["type"] == "tool_result" {
                        entries.push(Entry::ToolResult(text_of(&block["content"])));
                    } else if let Some(text) = block["text"].as_str().or(block["encrypted_content"].as_str()) {
                        entries.push(Entry::User(text.to_owned()));
                    }
                }
            }
        }
        entries
    }
}

/// Leaves out the body, which runs to tens of kilobytes.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.method, self.path, self.model())?;
        if let Some(script) = &self.script {
            write!(f, " @@{script} step {}", self.step)?;
        }
        self.tool_results().last().map_or(Ok(()), |result| write!(f, " after {:?}", format!("{result:.300}")))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn last_script_name(text: &str) -> Option<&str> {
    let mut names =
        text.rmatch_indices("@@").filter_map(|(at, _)| text[at + 2..].split(|c| !is_name_character(c)).next());
    names.find(|name| !name.is_empty())
}
