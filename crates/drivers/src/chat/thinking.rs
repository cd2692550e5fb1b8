//! Some models put their reasoning in a `<think>` block at the head of the answer. This parts the two as they stream.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct Splitter {
    state: State,
    /// Blank space at the very start, which is dropped if a block follows.
    blank: String,
    /// What may yet turn out to be a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    AfterThinking,
    Answering,
}

impl Splitter {
    /// The thought and the answer that are certain now.
    pub(super) fn push(&mut self, piece: &str) -> (String, String) {
        self.held.push_str(piece);
        let mut thought = String::new();
        if self.state == State::Start {
            let blank = self.take_blank();
            self.blank.push_str(&blank);
            if self.held.starts_with(OPEN) {
                self.held.drain(..OPEN.len());
                self.blank.clear();
                self.state = State::Thinking;
            } else if !OPEN.starts_with(&self.held) {
                self.state = State::Answering;
            }
        }
        if self.state == State::Thinking {
            let closed_at = self.held.find(CLOSE);
            let begun = (1..CLOSE.len()).rev().find(|length| self.held.ends_with(&CLOSE[..*length])).unwrap_or(0);
            thought = self.held.drain(..closed_at.unwrap_or(self.held.len() - begun)).collect();
            if closed_at.is_some() {
                self.held.drain(..CLOSE.len());
                self.state = State::AfterThinking;
            }
        }
        if self.state == State::AfterThinking {
            self.take_blank();
            if !self.held.is_empty() {
                self.state = State::Answering;
            }
        }
        (thought, if self.state == State::Answering { self.rest().1 } else { String::new() })
    }

    /// What is still held back when the stream ends.
    pub(super) fn rest(&mut self) -> (String, String) {
        let rest = std::mem::take(&mut self.blank) + &std::mem::take(&mut self.held);
        if self.state == State::Thinking { (rest, String::new()) } else { (String::new(), rest) }
    }

    fn take_blank(&mut self) -> String {
        self.held.drain(..self.held.len() - self.held.trim_start().len()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_block_is_thought_wherever_the_stream_is_cut() {
        for (text, thought, answer) in [
            ("\n<think>想 a</b </think>\n\n答 <think>x</think>", "想 a</b ", "答 <think>x</think>"),
            ("  <thing> is <think>", "", "  <thing> is <think>"),
            ("<think>never closed</thi", "never closed</thi", ""),
            ("<thi", "", "<thi"),
        ] {
            let characters: Vec<_> = text.chars().collect();
            for size in 1..=characters.len() {
                let mut splitter = Splitter::default();
                let mut parts: Vec<_> =
                    characters.chunks(size).map(|piece| splitter.push(&String::from_iter(piece))).collect();
                parts.push(splitter.rest());
                let joined: (String, String) = parts.into_iter().collect();
                assert_eq!((joined.0.as_str(), joined.1.as_str()), (thought, answer), "in pieces of {size}");
            }
        }
    }
}
