//! What can go wrong with a pane, each with its remedy.

use std::fmt;
use std::io;
use std::path::PathBuf;

use crate::{MAX_MESSAGE, Size, Snapshot};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the pane's command is empty; name a program")]
    NoCommand,
    #[error("{} is not a folder; start the pane in one that exists", .0.display())]
    NoFolder(PathBuf),
    #[error("cannot start `{program}`: {cause}; check that it is installed and on PATH")]
    Start { program: String, cause: io::Error },
    #[error(
        "a pane cannot be {}x{}; use {} to {} columns and {} to {} rows",
        .0.cols, .0.rows, Size::MIN.cols, Size::MAX.cols, Size::MIN.rows, Size::MAX.rows
    )]
    Size(Size),
    #[error("unknown key `{0}`; use one character, Ctrl-A to Ctrl-Z, or one of {names}", names = crate::input::names())]
    UnknownKey(String),
    #[error("the message is longer than {MAX_MESSAGE} bytes; put it in a file and send the file's name")]
    TooLong,
    #[error("this program's terminal takes lines of at most {0} bytes; break the message into shorter lines")]
    LineTooLong(usize),
    #[error(
        "this program would take each line break as Enter; send one line at a time, or put the text in a file and \
         send the file's name"
    )]
    SeveralLines,
    #[error("the message holds only blanks or control characters; send text, or name the keys to press")]
    NoText,
    /// Nothing of the input was written.
    #[error("nothing was sent: {reason}\n{snapshot}")]
    Refused { reason: Refusal, snapshot: Box<Snapshot> },
    #[error("the input was typed, but its start could not be confirmed; read the screen before sending it again\n{0}")]
    NotSubmitted(Box<Snapshot>),
    #[error("nothing was sent: the task was withdrawn while it waited for its turn")]
    Withdrawn,
    #[error("the hook's payload is not JSON: {0}")]
    Hook(serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    NotReady,
    Blocked,
    Busy,
    Draft,
    NotReading,
    Exited,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotReady => "the program is not ready; wait, or answer its screen with keys",
            Self::Blocked => "the program waits for an answer; give it with keys or a single character",
            Self::Busy => "the program is still working; wait longer, or interrupt it",
            Self::Draft => {
                "someone's unsent text is in the prompt; submit or clear it with keys first, such as Enter or Ctrl-U"
            }
            Self::NotReading => "the program does not read its input; dismiss the pane if that lasts",
            Self::Exited => "the program has exited; seat a new pane",
        })
    }
}
