//! Watching over a driver while it takes one turn.

use std::time::Duration;

use crew_core::{Answer, Ending, EventKind, Question};
use crew_drivers::{Control, Link, Signal, Turn};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{Attempt, ending_of};
use crate::protocol::{Input, Report};
use crate::questions::Questions;

/// How long an agent may take to act on a cancel before its runtime is ended.
const CANCEL_GRACE: Duration = Duration::from_secs(5);
/// Messages that wait for the agent, beyond which more are refused.
const MAX_UNDELIVERED: usize = 32;

impl Attempt {
    pub(super) async fn take_turn(&mut self, turn: &Turn) -> Ending {
        let (runtime, torn_down) = self.runner.runtime(&self.assignment.launch);
        let (signal_sender, mut signals) = mpsc::channel(64);
        // One place more, which is kept for the cancel.
        let (controls, control_receiver) = mpsc::channel(MAX_UNDELIVERED + 1);
        let link = Link::new(signal_sender, control_receiver);
        let mut questions = Questions::new(Duration::from_secs(self.assignment.plan.question_timeout_seconds));
        let (mut stopped, mut give_up_at) = (None, None);
        let journal = self.runner.journal.clone();

        let mut running = runtime.run(turn, &link);
        let outcome = loop {
            let next_signal = async {
                journal.has_room().await;
                signals.recv().await
            };
            tokio::select! {
                biased;
                cause = self.stop.comes(), if stopped.is_none() => {
                    stopped = Some(cause);
                    if !link.stop() {
                        break None;
                    }
                    _ = controls.try_send(Control::Cancel);
                    questions.decline_all(&mut self.reporter);
                    give_up_at = Some(Instant::now() + CANCEL_GRACE);
                }
                () = at(give_up_at) => {
                    self.runner.tear_down().await;
                    break None;
                }
                () = torn_down.cancelled() => break None,
                Some((ticket, input)) = self.inputs.recv() => {
                    let taken = stopped.is_none() && self.take_input(input, &controls, &mut questions);
                    journal.add(Report::Taken { ticket, taken });
                }
                () = questions.lapse() => questions.decline(&mut self.reporter),
                Some(signal) = next_signal => {
                    if matches!(signal, Signal::CannotStop(_)) {
                        give_up_at = None;
                    }
                    self.take_signal(signal, stopped.is_none().then_some(&mut questions));
                }
                // After the signals, so that pieces which were read together stay together.
                () = at(self.reporter.due()) => self.reporter.flush(),
                outcome = &mut running => break Some(outcome),
            }
        };
        drop(running);
        while let Ok(signal) = signals.try_recv() {
            self.take_signal(signal, None);
        }
        while let Some(Control::Steer(text)) = link.unread_control() {
            self.deferred.push(text);
        }
        questions.decline_all(&mut self.reporter);

        // What a dying agent says last does not replace the reason for which it was stopped.
        match (stopped, outcome) {
            (Some(cause), outcome) => Ending {
                answer: outcome.and_then(Result::ok).and_then(|outcome| outcome.answer),
                ..Ending::stopped(cause)
            },
            (None, None) => {
                Ending::interrupted("The shared agent had to be ended, because it did not stop another job")
            }
            (None, Some(outcome)) => outcome.map_or_else(Ending::failed, ending_of),
        }
    }

    fn take_input(&mut self, input: Input, controls: &mpsc::Sender<Control>, questions: &mut Questions) -> bool {
        match input {
            Input::Answer { question, answer } => {
                if answer == Answer::Approve && questions.is_permission_request(&question) {
                    self.check_protected_paths();
                    if let Some(sandbox) = &mut self.sandbox {
                        sandbox.has_approved_step = true;
                    }
                }
                questions.answer(&question, answer, &mut self.reporter)
            }
            Input::Message(_) if controls.capacity() <= self.deferred.len() + 1 => false,
            Input::Message(text) => {
                self.reporter.report(EventKind::Message { text: text.clone() });
                controls.try_send(Control::Steer(text)).is_ok()
            }
        }
    }

    /// Without `questions`, nobody is left to ask, and a question is declined by being dropped.
    fn take_signal(&mut self, signal: Signal, questions: Option<&mut Questions>) {
        match signal {
            Signal::Event(event) => {
                if let EventKind::Started { session: Some(session), .. } = &event {
                    self.session = Some(session.clone());
                }
                self.has_used_tools |= matches!(event, EventKind::ToolCall { .. });
                if let EventKind::ToolResult { output, .. } = &event {
                    self.explain_tool_output(output);
                    self.check_protected_paths();
                }
                if event == EventKind::Unconfined {
                    self.sandbox = None;
                }
                self.reporter.report(event);
            }
            Signal::Ask { text, options, answered_by, reply } => {
                if let Some(questions) = questions {
                    questions.add(
                        Question { id: String::new(), text, options, answered_by },
                        reply,
                        &mut self.reporter,
                    );
                }
            }
            Signal::Defer(text) => self.deferred.push(text),
            Signal::CannotStop(text) => self.reporter.report(EventKind::Note { text }),
            Signal::Conceal(key) => self.reporter.conceal(&key),
        }
    }
}

async fn at(moment: Option<Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
