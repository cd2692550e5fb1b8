//! A pane's state, decided from what its program reports. Plain data: the caller supplies screens and the time.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::Value;
use tokio::time::Instant;

use crate::emulator::Report;
use crate::rules::{DialogRule, HookRule, Phase, Rules};
use crate::{Signal, State};

/// A screen that looks like a dialog for less than this may be half drawn.
const DIALOG_DELAY: Duration = Duration::from_millis(400);
const MAX_BLOCKED_PARTS: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub state: State,
    pub signal: Signal,
    /// The program's own words: what it asks, or what failed.
    pub detail: Option<String>,
}

/// What is known of the current or the last turn.
#[derive(Debug, Default)]
pub(crate) struct Turn {
    /// The program has reported work and no end of it.
    pub(crate) open: bool,
    pub(crate) end: Option<(Phase, Option<String>)>,
    pub(crate) answer: Option<String>,
    pub(crate) interrupted: bool,
}

impl Turn {
    /// It was interrupted, or never began.
    pub(crate) fn has_no_result(&self) -> bool {
        self.interrupted || matches!(self.end, None | Some((Phase::Idle, _)))
    }
}

pub(crate) struct Tracker {
    rules: Arc<Rules>,
    reported: Option<(Phase, Signal, Option<String>)>,
    /// OSC 7501 records with an id. Only their being blocked concerns the pane.
    blocked_parts: BTreeMap<String, Option<String>>,
    title: Option<Phase>,
    pub(crate) turn: Turn,
    /// The last task sent, by which its answer is recognised.
    task: Option<String>,
    /// Counts the reports that show the program acting on something.
    pub(crate) activity: u64,
    screen: String,
    cursor_hidden: bool,
    after_question: bool,
    /// When the screen last changed or something was typed.
    pub(crate) changed_at: Instant,
    /// The screen has been quiet at least once, or the program has been seen at its prompt.
    started: bool,
    dialog_since: Option<Instant>,
}

impl Tracker {
    pub(crate) fn new(rules: Arc<Rules>, now: Instant) -> Self {
        Self {
            rules,
            reported: None,
            blocked_parts: BTreeMap::new(),
            title: None,
            turn: Turn::default(),
            task: None,
            activity: 0,
            screen: String::new(),
            cursor_hidden: false,
            after_question: false,
            changed_at: now,
            started: false,
            dialog_since: None,
        }
    }

    /// The status at `now`. Call [`Self::advance`] first.
    pub(crate) fn status(&self, now: Instant) -> Status {
        let status = |state, signal, detail: &Option<String>| Status { state, signal, detail: detail.clone() };
        if let Some(detail) = self.blocked_parts.values().next() {
            return status(State::Blocked, Signal::Osc7501, detail);
        }
        match &self.reported {
            Some((Phase::Working, signal, detail)) => status(State::Working, *signal, detail),
            Some((Phase::Blocked, signal, detail)) => status(State::Blocked, *signal, detail),
            _ if self.dialog_since.is_some_and(|since| now >= since + DIALOG_DELAY) => {
                status(State::Blocked, Signal::Screen, &None)
            }
            Some((_, signal, detail)) if self.started => status(State::Idle, *signal, detail),
            None if self.started && !self.rules.reports_state => {
                status(if now < self.quiet_at() { State::Working } else { State::Idle }, Signal::Quiet, &None)
            }
            _ => status(State::Starting, Signal::Process, &None),
        }
    }

    /// Whether the screen may be a dialog, although the status does not say so yet.
    pub(crate) fn is_in_doubt(&self, now: Instant) -> bool {
        self.dialog_since.is_some_and(|since| now < since + DIALOG_DELAY)
    }

    /// Whether the program reports its state, so that nothing needs guessing.
    pub(crate) fn reports(&self) -> bool {
        self.reported.is_some()
    }

    /// The next moment at which the status may change without any event.
    pub(crate) fn next_change(&self, now: Instant) -> Option<Instant> {
        let moments = [Some(self.quiet_at()), self.dialog_since.map(|since| since + DIALOG_DELAY)];
        moments.into_iter().flatten().filter(|&moment| moment > now).min()
    }

    pub(crate) fn quiet_at(&self) -> Instant {
        self.changed_at + Duration::from_millis(self.rules.quiet_ms.into())
    }

    /// Draws the conclusions that the passing of time allows.
    pub(crate) fn advance(&mut self, now: Instant) {
        let quiet = now >= self.quiet_at();
        self.started |= match &self.reported {
            Some((_, Signal::Osc7501, _)) => true,
            // Programs set their title before they know whether they will open with a dialog.
            Some(_) => !self.screen.is_empty() && self.dialog_since.is_none(),
            None => !self.screen.is_empty() && quiet && !self.rules.reports_state,
        };
        let unmarked = self.rules.working.as_ref().is_some_and(|marker| quiet && !marker.0.is_match(&self.screen));
        if unmarked && matches!(self.reported, Some((Phase::Working, Signal::Title | Signal::Hook, _))) {
            self.enter(Phase::Idle, Signal::Screen, None, now);
        }
    }

    /// Notes that the screen has changed, or is about to because something was typed.
    pub(crate) fn touch(&mut self, now: Instant) {
        self.advance(now);
        self.changed_at = now;
    }

    pub(crate) fn see(&mut self, screen: String, before_cursor: &str, cursor_hidden: bool, now: Instant) {
        self.after_question = before_cursor.trim_end().ends_with('?');
        (self.screen, self.cursor_hidden) = (screen, cursor_hidden);
        self.look_for_dialog(now);
    }

    pub(crate) fn begin_task(&mut self, task: String) {
        self.task = Some(task);
        self.turn = Turn::default();
    }

    /// Keys continue an open turn, but must not be credited with the result of a finished one.
    pub(crate) fn begin_keys(&mut self) {
        if !self.turn.open {
            self.turn = Turn::default();
        }
    }

    pub(crate) fn report(&mut self, report: &Report, now: Instant) {
        match report {
            Report::Status(body) => self.program_status(body, now),
            Report::Title(title) => {
                let phase = self.rules.titles.iter().find(|rule| rule.title.0.is_match(title)).map(|rule| rule.state);
                // Only a change counts: a spinner may turn once more after a hook has ended the turn.
                if let Some(phase) = phase.filter(|&phase| self.title.replace(phase) != Some(phase)) {
                    self.enter(phase, Signal::Title, None, now);
                }
            }
        }
    }

    /// Goes back to judging the program by its screen.
    pub(crate) fn forget_reports(&mut self, now: Instant) {
        self.blocked_parts.clear();
        self.reported = None;
        self.turn.open = false;
        self.touch(now);
        self.look_for_dialog(now);
    }

    pub(crate) fn hook(&mut self, payload: &Value, now: Instant) {
        let rules = Arc::clone(&self.rules);
        let Some(rule) = rules.hooks.iter().find(|rule| self.hook_matches(rule, payload)) else { return };
        let text = |field: &Option<String>| Some(payload.get(field.as_ref()?)?.as_str()?.to_owned());
        if let Some(phase) = rule.state {
            self.enter(phase, Signal::Hook, text(&rule.detail), now);
        }
        if rule.answer.is_some() {
            self.turn.answer = Some(text(&rule.answer).unwrap_or_default());
        }
    }

    fn hook_matches(&self, rule: &HookRule, payload: &Value) -> bool {
        let is_about_task = |field: &String| {
            let value = payload[field].as_array().and_then(|list| list.last()).unwrap_or(&payload[field]);
            let pair = value.as_str().zip(self.task.as_deref());
            pair.is_some_and(|(theirs, ours)| theirs.split_whitespace().eq(ours.split_whitespace()))
        };
        rule.when.iter().all(|(field, value)| payload[field].as_str() == value.as_deref())
            && rule.task.as_ref().is_none_or(is_about_task)
    }

    fn program_status(&mut self, body: &str, now: Instant) {
        let field = |name: &str| body.split(':').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let message = field("msg").and_then(|text| BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok());
        let message = message.map(|bytes| String::from_utf8_lossy(&bytes).replace(char::is_control, " "));
        let detail = message.or_else(|| field("kind").map(|kind| kind.replace(char::is_control, " ")));
        match (field("state"), field("id").unwrap_or_default()) {
            (Some("clear"), "") => self.forget_reports(now),
            (Some("clear"), id) => {
                self.blocked_parts.retain(|part, _| !format!("{part}/").starts_with(&format!("{id}/")));
            }
            (Some(state), "") => {
                let phase: Result<_, serde::de::value::Error> = Phase::deserialize(state.into_deserializer());
                if let Ok(phase) = phase {
                    self.enter(phase, Signal::Osc7501, detail, now);
                }
            }
            (Some("blocked"), id) if self.blocked_parts.len() < MAX_BLOCKED_PARTS => {
                self.activity += u64::from(self.blocked_parts.insert(id.to_owned(), detail).is_none());
            }
            (Some("blocked") | None, _) => {}
            (Some(_), id) => _ = self.blocked_parts.remove(id),
        }
    }

    fn enter(&mut self, phase: Phase, signal: Signal, detail: Option<String>, now: Instant) {
        let before = self.reported.as_ref().map(|reported| (reported.0, reported.1));
        if signal != Signal::Osc7501 && matches!(before, Some((_, Signal::Osc7501))) {
            return;
        }
        // A return to rest with no turn open says nothing about the input, unless it brings a result.
        let changed = before.is_none_or(|before| before.0 != phase);
        let is_result = matches!(phase, Phase::Done | Phase::Error) && signal != Signal::Title;
        self.activity += u64::from(changed && (matches!(phase, Phase::Working | Phase::Blocked) || is_result));
        match phase {
            Phase::Working if !self.turn.open => self.turn = Turn { open: true, ..Turn::default() },
            Phase::Working | Phase::Blocked => {}
            _ if self.turn.open || is_result => {
                self.turn.open = false;
                self.turn.end = Some((phase, detail.clone()));
            }
            _ => {}
        }
        self.reported = Some((phase, signal, detail));
        self.look_for_dialog(now);
    }

    fn look_for_dialog(&mut self, now: Instant) {
        let matches = |rule: &DialogRule| {
            (rule.screen.is_some() || rule.cursor_hidden || rule.question)
                && (!rule.question || (self.after_question && !self.reports()))
                && rule.screen.as_ref().is_none_or(|pattern| pattern.0.is_match(&self.screen))
                && (!rule.cursor_hidden || (self.cursor_hidden && self.reports()))
        };
        let at_rest = !matches!(self.reported, Some((Phase::Working | Phase::Blocked, ..)));
        let found = at_rest && !self.screen.is_empty() && self.rules.dialogs.iter().any(matches);
        self.dialog_since = found.then(|| self.dialog_since.unwrap_or(now));
    }
}
