//! The questions that a worker waits on. One is put at a time, and none is left open for ever.

use std::collections::VecDeque;
use std::time::Duration;

use crew_core::{Answer, Answerer, EventKind, Question};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::reporter::Reporter;

const MAX_WAITING: usize = 64;

pub(crate) struct Questions {
    waiting: VecDeque<(Question, oneshot::Sender<Answer>)>,
    patience: Duration,
    /// For the first one, which is the one that has been put.
    expires: Instant,
}

impl Questions {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { waiting: VecDeque::new(), patience, expires: Instant::now() }
    }

    pub(crate) fn add(&mut self, mut question: Question, reply: oneshot::Sender<Answer>, reporter: &mut Reporter) {
        question = reporter.sanitize_question(question);
        if self.waiting.len() == MAX_WAITING {
            return reporter.report(EventKind::Denied { step: question.text });
        }
        self.waiting.push_back((question, reply));
        if self.waiting.len() == 1 {
            self.put_next(reporter);
        }
    }

    /// Whether `id` is the open question, and asks for the user's approval.
    pub(crate) fn is_permission_request(&self, id: &str) -> bool {
        self.waiting.front().is_some_and(|(question, _)| question.id == id && question.answered_by == Answerer::Person)
    }

    /// False unless `id` is the question that has been put.
    pub(crate) fn answer(&mut self, id: &str, answer: Answer, reporter: &mut Reporter) -> bool {
        let is_put = self.waiting.front().is_some_and(|(question, _)| question.id == id);
        if is_put {
            self.settle(answer, reporter);
            self.put_next(reporter);
        }
        is_put
    }

    /// Waits until the question that has been put has timed out or been withdrawn. Follow it with [`Self::decline`].
    pub(crate) async fn lapse(&mut self) {
        match self.waiting.front_mut() {
            Some((_, reply)) => _ = tokio::time::timeout_at(self.expires, reply.closed()).await,
            None => std::future::pending().await,
        }
    }

    pub(crate) fn decline(&mut self, reporter: &mut Reporter) {
        self.settle(Answer::Deny, reporter);
        self.put_next(reporter);
    }

    pub(crate) fn decline_all(&mut self, reporter: &mut Reporter) {
        while !self.waiting.is_empty() {
            self.settle(Answer::Deny, reporter);
        }
    }

    fn settle(&mut self, answer: Answer, reporter: &mut Reporter) {
        let Some((question, reply)) = self.waiting.pop_front() else { return };
        // Words are no approval.
        let answer =
            if question.answered_by == Answerer::Person && answer != Answer::Approve { Answer::Deny } else { answer };
        reporter.report(EventKind::Answered { answer: answer.clone() });
        if answer == Answer::Deny {
            reporter.report(EventKind::Denied { step: question.text });
        }
        _ = reply.send(answer);
    }

    fn put_next(&mut self, reporter: &mut Reporter) {
        if let Some((question, _)) = self.waiting.front_mut() {
            question.id = format!("q{}", reporter.next_seq());
            self.expires = Instant::now() + self.patience;
            reporter.report(EventKind::Asked { question: question.clone() });
        }
    }
}
