//! How to read one program's state, as data.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Key;

/// What a pane needs to know about its program. OSC 7501 reports need no rule and outrank titles and hooks. The
/// defaults suit a program that reports nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// The program reports its state, so it is not ready until it has, whatever the screen shows.
    pub reports_state: bool,
    /// How long the screen must stay unchanged to count as quiet.
    pub quiet_ms: u32,
    /// What the window title means. The first match counts.
    pub titles: Vec<TitleRule>,
    /// What the payload of a hook means. The first match counts.
    pub hooks: Vec<HookRule>,
    /// Dialogs and menus that the program does not report.
    pub dialogs: Vec<DialogRule>,
    /// Finds a dialog's highlighted option as its first group. The last match on the screen counts.
    pub highlight: Pattern,
    /// What the screen shows during a turn. A quiet screen without it ends a turn whose end went unreported.
    pub working: Option<Pattern>,
    pub draft: Option<DraftRule>,
    /// The keys that stop a turn.
    pub interrupt: Vec<Key>,
    /// The pause between a paste and Enter. Some programs take an Enter that comes sooner as part of the paste.
    pub submit_delay_ms: u32,
}

impl Default for Rules {
    fn default() -> Self {
        let dialog = |screen| DialogRule { screen: Some(Pattern::built_in(screen)), ..DialogRule::default() };
        Self {
            reports_state: false,
            quiet_ms: 1500,
            titles: Vec::new(),
            hooks: Vec::new(),
            // Only the last row counts, because an answered question stays on the screen of a line-based program.
            dialogs: vec![
                dialog(r"(?i)([\[(]y(es)?/no?[\])][ :?]*|(enter to confirm|esc to cancel).*|pass(word|phrase).*:)\z"),
                dialog(r"(?m)^ *[❯›>] +\d\. .*(\n +\d\. .*)+\z|^ +\d\. .*\n *[❯›>] +\d\. .*\z"),
                DialogRule { question: true, ..DialogRule::default() },
            ],
            highlight: Pattern::built_in(r"(?m)^[ │┃|]*[❯›▶>] +([^\s│].*?)[ │┃|]*$"),
            working: None,
            draft: None,
            interrupt: vec![Key::CTRL_C],
            submit_delay_ms: 100,
        }
    }
}

impl Rules {
    pub(crate) fn has_answer_hook(&self) -> bool {
        self.hooks.iter().any(|hook| hook.answer.is_some())
    }
}

/// What a program can say about itself, in the words of OSC 7501.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// At rest, without a result.
    Idle,
    Working,
    Blocked,
    Done,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TitleRule {
    pub title: Pattern,
    pub state: Phase,
}

/// The fields named here are those at the top of the payload's JSON object.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookRule {
    /// Fields and the values that they must have; `null` for one that must be absent.
    pub when: BTreeMap<String, Option<String>>,
    /// The field that holds the task, or a list that ends with it. A payload about another task is ignored.
    pub task: Option<String>,
    pub state: Option<Phase>,
    /// The field that holds the final answer.
    pub answer: Option<String>,
    /// The field that explains the state.
    pub detail: Option<String>,
}

/// Matches when all that it names holds.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DialogRule {
    /// Matches the screen's rows, which have no trailing blanks.
    pub screen: Option<Pattern>,
    /// The cursor is hidden although the program has said that it is at rest.
    pub cursor_hidden: bool,
    /// The cursor stands after a question mark, in a program that reports nothing.
    pub question: bool,
}

/// Unsent text in the prompt, which a task would be appended to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DraftRule {
    /// Matches the text left of the cursor.
    pub before_cursor: Pattern,
    /// The keys that clear it. They are pressed only for what is left of an earlier task.
    pub clear: Vec<Key>,
}

/// A regular expression.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub(crate) Regex);

impl Pattern {
    #[expect(clippy::expect_used, reason = "the patterns are constants that the tests compile")]
    pub(crate) fn built_in(pattern: &'static str) -> Self {
        Self(Regex::new(pattern).expect("a built-in pattern is valid"))
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        Regex::new(&pattern).map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}
