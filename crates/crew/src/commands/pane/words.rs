//! Panes in words.

use anstyle::Style;
use crew_api::panes::{Delivery, Lineup, Look, Row};
use crew_core::pane::{Outcome, Signal, State};
use crew_core::text;
use jiff::Timestamp;

use crate::terminal::style::{BAD, BOLD, BUSY, DIM, GOOD, WARN};
use crate::terminal::{capitalised, margin, worker_width};

fn style_of(state: Option<State>) -> Style {
    match state {
        Some(State::Idle) => GOOD,
        Some(State::Starting | State::Working) => BUSY,
        Some(State::Blocked) => WARN,
        Some(State::Exited) | None => BAD,
    }
}

fn word_for(state: Option<State>) -> &'static str {
    state.map_or("silent", State::as_str)
}

pub(super) fn seated(Look { pane, screen }: &Look) -> String {
    let place = text::one_line(&format!("{} in {}", pane.label, pane.cwd.display()), 200);
    let watch = format!("Watch it with `crew pane attach {}`; Ctrl-] detaches.", pane.id);
    let mut lines = vec![margin(GOOD, "Seated", place), margin(DIM, "", watch)];
    if pane.condition().is_none_or(|condition| condition.state != State::Idle) {
        lines.extend([text::printable(screen), standing(pane, None)]);
    }
    lines.join("\n")
}

/// The pane's state, or how a turn in it ended, and what to do next.
pub(super) fn standing(pane: &Row, outcome: Option<Outcome>) -> String {
    let (id, Some(condition)) = (&pane.id, pane.condition()) else { return margin(BAD, "Silent", &pane.id) };
    let (style, word) = match outcome {
        None | Some(Outcome::Blocked | Outcome::Exited) => (style_of(Some(condition.state)), condition.state.as_str()),
        Some(outcome @ Outcome::Done) => (GOOD, outcome.as_str()),
        Some(outcome) => (BAD, outcome.as_str()),
    };
    let mut parts = vec![id.clone(), pane.agent_id.clone()];
    parts.extend(condition.exit_code.map(|code| format!("exit code {code}")));
    parts.extend(condition.detail.clone());
    parts.extend((condition.signal == Signal::Quiet).then(|| "judged by whether its screen changes".to_owned()));
    let mut lines = vec![margin(style, &capitalised(word), text::one_line(&parts.join(" · "), 400))];
    let mut advise = |advice: String| lines.push(margin(DIM, "", text::one_line(&advice, 400)));
    if condition.state == State::Blocked {
        condition.highlighted.iter().for_each(|option| advise(format!("Enter would choose: {option}")));
        advise(format!("Answer with `crew pane attach {id}` or `crew pane send {id} --keys KEY…`."));
    } else if outcome == Some(Outcome::TimedOut) {
        advise(format!("It keeps working. `crew pane send {id}` waits on."));
    }
    lines.join("\n")
}

pub(super) fn lineup(Lineup { available, unavailable, panes }: &Lineup) -> String {
    let who = |pane: &Row| text::one_line(&pane.agent_id, 24);
    let width = worker_width(panes.iter().map(who));
    let mut lines = vec![if panes.is_empty() {
        "There are no panes. Seat one with `crew pane seat WORKER`.".to_owned()
    } else {
        format!(
            "{BOLD}{:13}  {:8}  {:width$}  {:>7}  VIEWERS  {:11}  FOLDER{BOLD:#}",
            "PANE", "STATE", "WORKER", "AGE", "SEATED BY"
        )
    }];
    lines.extend(panes.iter().map(|pane| {
        let state = pane.condition().map(|condition| condition.state);
        let (style, state) = (style_of(state), word_for(state));
        let age = text::elapsed(((Timestamp::now().as_millisecond() - pane.started_at) / 1000).try_into().unwrap_or(0));
        let viewers = pane.terminal.as_ref().map_or(0, |terminal| terminal.watchers);
        let by = text::one_line(pane.session_id.as_deref().and_then(|id| id.split(':').next()).unwrap_or("cli"), 24);
        let folder = text::one_line(&pane.cwd.to_string_lossy(), 200);
        format!(
            "{}  {style}{state:8}{style:#}  {:width$}  {age:>7}  {viewers:7}  {by:11}  {folder}",
            pane.id,
            who(pane)
        )
    }));
    lines.push(String::new());
    lines.extend(available.first().map(|_| margin(GOOD, "Available", text::one_line(&available.join(", "), 600))));
    lines.extend(unavailable.iter().map(|worker| margin(DIM, "Unavailable", text::one_line(&worker.reason, 600))));
    lines.join("\n").trim_end().to_owned()
}

pub(super) fn delivery(Delivery { sent, refused }: &Delivery) -> String {
    let refused = refused.iter().map(|refused| {
        let why = format_args!("{} · {}", refused.pane, text::one_line(&refused.reason, 200));
        margin(WARN, &capitalised(word_for(refused.state)), why)
    });
    sent.iter().map(|pane| margin(GOOD, "Sent", pane)).chain(refused).collect::<Vec<_>>().join("\n")
}
