//! The state rules against recorded orders of events.

use serde_json::json;

use super::*;
use crate::profile::tests::built_in;

/// A tracker with a clock that the test moves.
struct Clocked(Tracker, Instant);

impl Clocked {
    fn new(profile: &str) -> Self {
        let rules = if profile == "any" { Rules::default() } else { built_in(profile).rules };
        let now = Instant::now();
        Self(Tracker::new(Arc::new(rules), now), now)
    }

    fn osc(&mut self, body: &str) -> &mut Self {
        self.0.report(&Report::Status(body.into()), self.1);
        self
    }

    fn title(&mut self, title: &str) -> &mut Self {
        self.0.report(&Report::Title(title.into()), self.1);
        self
    }

    fn show(&mut self, screen: &str, cursor_hidden: bool) -> &mut Self {
        self.0.touch(self.1);
        self.0.see(screen.into(), screen.rsplit('\n').next().unwrap(), cursor_hidden, self.1);
        self
    }

    fn after(&mut self, seconds: u64) -> (State, Signal) {
        self.1 += Duration::from_secs(seconds);
        self.0.advance(self.1);
        let status = self.0.status(self.1);
        (status.state, status.signal)
    }
}

#[test]
fn a_quiet_screen_decides_only_for_a_silent_program() {
    let mut silent = Clocked::new("any");
    assert_eq!(silent.after(60).0, State::Starting);
    assert_eq!(silent.show("$", false).after(0).0, State::Starting);
    assert_eq!(silent.after(2), (State::Idle, Signal::Quiet));
    assert_eq!(silent.show("$ x", false).after(1), (State::Working, Signal::Quiet));
    assert_eq!(silent.osc("state=working").after(60), (State::Working, Signal::Osc7501));
    assert_eq!(silent.osc("state=clear").after(2), (State::Idle, Signal::Quiet));

    assert_eq!(Clocked::new("codex").show("› Ask", false).after(60).0, State::Starting);
}

#[test]
fn an_unknown_spinner_below_an_old_prompt_keeps_the_turn_open() {
    let mut pane = Clocked::new("any");
    assert_eq!(pane.show("> earlier\nDone.\n>", false).after(2).0, State::Idle);
    for frame in "◐◓◑◒◐◓◑◒◐◓".chars() {
        assert_eq!(pane.show(&format!("> earlier\nDone.\n> task\n{frame}"), false).after(1).0, State::Working);
    }
    assert_eq!(pane.show("> task\nDone.\n>", false).after(2).0, State::Idle);
}

#[test]
fn a_blocked_part_blocks_the_pane_until_it_is_cleared() {
    let mut pane = Clocked::new("codex");
    pane.osc("state=idle").osc("state=blocked:kind=permission:id=startup/trust:msg=aGkbIQ==");
    assert_eq!(pane.after(0).0, State::Blocked);
    assert_eq!(pane.0.status(pane.1).detail.unwrap(), "hi !");
    assert_eq!(pane.osc("state=clear:id=start").after(0).0, State::Blocked);
    assert_eq!(pane.osc("state=clear:id=startup").osc("state=working:id=task").osc("state=x").after(0).0, State::Idle);
}

#[test]
fn a_stray_idle_keeps_the_result_and_confirms_nothing() {
    let mut pane = Clocked::new("codex");
    let activity = pane.osc("state=working").osc("state=done").0.activity;
    pane.osc("state=idle");
    assert_eq!((pane.0.activity, pane.0.turn.end), (activity, Some((Phase::Done, None))));
}

#[test]
fn an_answer_to_another_task_is_ignored() {
    let Clocked(mut tracker, now) = Clocked::new("codex");
    let payload = |task, answer| json!({"type": "agent-turn-complete", "input-messages": ["old", task], "last-assistant-message": answer});
    tracker.begin_task("fix\nit".into());
    tracker.hook(&payload("fix\nit", "fixed"), now);
    tracker.hook(&payload("Make a title for: fix\nit", "title"), now);
    tracker.hook(&json!([]), now);
    assert_eq!(tracker.turn.answer.unwrap(), "fixed");
}

#[test]
fn a_stale_title_does_not_keep_a_turn_open() {
    let mut pane = Clocked::new("grok");
    assert_eq!(pane.title("grok").after(5).0, State::Starting);
    assert_eq!(pane.show("❯", false).after(0), (State::Idle, Signal::Title));
    assert_eq!(pane.title("⠋ - grok").show("[stop]", false).after(60).0, State::Working);
    assert_eq!(pane.show("❯", false).after(2), (State::Idle, Signal::Screen));
    assert_eq!(pane.title("⠙ - grok").after(0).0, State::Idle);
    assert_eq!(pane.osc("state=idle").title("⚠ Action Required").after(0), (State::Idle, Signal::Osc7501));
}

#[test]
fn unreported_dialogs_are_recognised_and_answered_ones_are_not() {
    for (screen, state) in [
        ("Remove all? [y/N]", State::Blocked),
        ("Trust?\n❯ 1. Yes\n  2. No", State::Blocked),
        ("Trust?\n  1. Yes\n❯ 2. No", State::Blocked),
        ("[sudo] password for me:", State::Blocked),
        ("rm: remove regular empty file 'g'? ", State::Blocked),
        ("Continue connecting (yes/no/[fingerprint])? ", State::Blocked),
        ("What else?\n", State::Idle),
        ("Remove all? [y/N] y\n$", State::Idle),
        ("❯ 1. Yes\n  2. No\n$", State::Idle),
    ] {
        assert_eq!(Clocked::new("any").show(screen, false).after(2).0, state, "{screen}");
    }
    let mut pane = Clocked::new("grok");
    assert_eq!(pane.title("grok").show("Trust?", true).after(0).0, State::Starting);
    assert_eq!(pane.after(1), (State::Blocked, Signal::Screen));
}
