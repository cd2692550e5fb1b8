//! A chat's messages. The endpoint remembers nothing, so each conversation is a file in the drivers' folder.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crew_core::{ErrorKind, Failure};
use serde::{Deserialize, Serialize};

use crate::{Resume, records};

const FOLDER: &str = "chat";

/// An older conversation can still be continued, from the transcript of its jobs.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    role: String,
    content: String,
}

pub(super) struct History {
    session: String,
    file: PathBuf,
    messages: Vec<Message>,
}

impl History {
    pub(super) fn open(folder: &Path, resume: Option<&Resume>) -> Result<Self, Failure> {
        let session = resume.map_or_else(records::new_id, |resume| Ok(resume.session.clone()))?;
        let file = records::path(folder, FOLDER, &session);
        let messages = if resume.is_none() { Ok(Vec::new()) } else { records::read(&file) };
        let messages = messages.map_err(|error| {
            Failure::new(ErrorKind::Other, format!("The chat's history cannot be read: {error}")).of_lost_session()
        })?;
        Ok(Self { session, file, messages })
    }

    pub(super) fn session(&self) -> &str {
        &self.session
    }

    pub(super) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(super) fn add(&mut self, role: &str, text: &str) -> io::Result<()> {
        // After a turn without an answer the user speaks twice, and some servers insist on alternating roles.
        match self.messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.extend(["\n\n", text]),
            None => self.messages.push(Message { role: role.to_owned(), content: text.to_owned() }),
        }
        records::write(&self.file, &self.messages)
    }
}

/// The file of each chat. `folder` is the drivers' own.
pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    records::all(folder, FOLDER)
}

pub(super) fn forget_old(folder: &Path) {
    for file in files(folder) {
        records::remove_if_older(&file, KEPT_FOR);
    }
}
