//! `crew pane attach`: this terminal as one viewer of a pane.

use std::io::{IsTerminal, Read};
use std::time::Duration;

use clap::Args;
use crew_api::panes::{Gesture, Gestures, View, Viewed};
use crew_api::{Client, Error};
use crew_core::pane::Size;
use crew_platform::{Console, ConsoleEvent};
use regex::bytes::Regex;
use serde_json::json;
use tokio::sync::mpsc;

use super::Name;
use crate::terminal::{self, Exit, Output};
use crate::tools::panes;

#[derive(Debug, Args)]
pub(crate) struct Attach {
    #[command(flatten)]
    name: Name,
    /// The key that detaches when it is pressed with Ctrl
    #[arg(long, value_name = "KEY", default_value = "]", value_parser = control_key)]
    detach_key: u8,
}

/// Ctrl turns some keys into Backspace, Tab, Enter and Escape, which a pane cannot do without.
fn control_key(typed: &str) -> Result<u8, &'static str> {
    match typed.to_ascii_lowercase().as_bytes() {
        &[key @ (b'a'..=b'g' | b'k' | b'l' | b'n'..=b'z' | b'\\' | b']')] => Ok(key),
        _ => Err("give `]`, `\\`, or a letter other than h, i, j and m"),
    }
}

/// Finds the key with Ctrl in what a terminal sends: plainly, in the kitty protocol (where Caps Lock and Num Lock
/// count as modifiers, and a release is told too), or in xterm's modifyOtherKeys.
fn finder(key: u8) -> Result<Regex, Error> {
    let plain = key & 0x1f;
    Regex::new(&format!(r"(?-u)\x{plain:02x}|\x1b\[{key}(:\d*)*;(5|69|133|197)(:1)?u|\x1b\[27;5;{key}~"))
        .map_err(Error::broken)
}

enum Parting {
    Detached,
    Exited(Option<i32>),
    Gone,
}

struct Session {
    console: Console,
    typed: mpsc::Receiver<Vec<u8>>,
    detach_key: Regex,
}

impl Attach {
    pub(super) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        let pane = panes::peek(&client, self.name.pane, Some(1)).await?.pane;
        let (id, top) = (pane.id, pane.terminal.and_then(|terminal| terminal.pid));
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::invalid("Attaching needs a terminal. `crew pane peek` prints the screen without one."));
        }
        if crew_platform::lineage(std::process::id()).zip(top).is_some_and(|(line, top)| line.contains(&top)) {
            return Err(Error::invalid(format!("This is {id} itself. Attach from another terminal.")));
        }

        let mut session = Session { detach_key: finder(self.detach_key)?, console: Console::raw()?, typed: typed() };
        // The pane paints over the screen, so that goes into the scrollback first. The title is put back afterwards.
        let (key, rows) = (char::from(self.detach_key).to_ascii_uppercase(), size().rows);
        let opening = format!("{}\x1b[22;2t\x1b]2;{id} · Ctrl-{key} detaches\x07", "\n".repeat(rows.into()));
        terminal::write(opening.as_bytes())?;
        let parting = session.watch(&client, &id).await;
        terminal::write(format!("{}\x1b[23;2t", crew_terminal::RESTORE_TERMINAL).as_bytes())?;
        drop(session);

        let (ended, words) = match parting? {
            Parting::Detached => ("detached", format!("Detached from {id}, which stays seated.")),
            Parting::Exited(Some(code)) => ("exited", format!("The program in {id} has exited with code {code}.")),
            Parting::Exited(None) => ("exited", format!("The program in {id} has exited.")),
            Parting::Gone => ("gone", format!("{id} has gone: it was dismissed, or its runner died.")),
        };
        output.report(&json!({ "paneId": id, "ended": ended }), || words)?;
        Ok(Exit::DONE)
    }
}

impl Session {
    /// One view after another, since a daemon may be restarted or upgraded meanwhile.
    async fn watch(&mut self, client: &Client, pane: &str) -> Result<Parting, Error> {
        loop {
            let View { mut frames, gestures } = client.view(pane, Some(size())).await?;
            let show = async {
                loop {
                    match frames.next().await? {
                        Viewed::Frame(frame) => terminal::write(frame.text.as_bytes())?,
                        Viewed::State(_) => {}
                        Viewed::Exited(condition) => return Ok::<_, Error>(Some(condition.exit_code)),
                        Viewed::Lost => return Ok(None),
                    }
                    // A flood must not keep the keys waiting.
                    tokio::task::yield_now().await;
                }
            };
            let shown = tokio::select! {
                shown = show => shown,
                () = self.forward(gestures) => return Ok(Parting::Detached),
            };
            tokio::time::sleep(Duration::from_millis(50)).await;
            // An ordinary call sees a daemon's handover through, and tells whether the pane is still there.
            match (panes::peek(client, pane.to_owned(), Some(1)).await, shown) {
                (Err(Error::Refused(_)), _) => return Ok(Parting::Gone),
                (Err(error), _) | (_, Err(error)) => return Err(error),
                (_, Ok(Some(code))) => return Ok(Parting::Exited(code)),
                (_, Ok(None)) => {}
            }
        }
    }

    /// Returns when the person detaches, or their terminal is closed.
    async fn forward(&mut self, mut gestures: Gestures) {
        loop {
            tokio::select! {
                bytes = self.typed.recv() => {
                    let Some(mut bytes) = bytes else { return };
                    let detaches_at = self.detach_key.find(&bytes).map(|key| key.start());
                    bytes.truncate(detaches_at.unwrap_or(bytes.len()));
                    if !bytes.is_empty() {
                        gestures.send(&Gesture::Input(bytes)).await;
                    }
                    if detaches_at.is_some() {
                        return;
                    }
                }
                event = self.console.event() => match event {
                    ConsoleEvent::Resized => gestures.send(&Gesture::Resize(size())).await,
                    ConsoleEvent::Ended => return,
                },
            }
        }
    }
}

fn size() -> Size {
    terminal_size::terminal_size().map_or_default(|(cols, rows)| Size { cols: cols.0, rows: rows.0 })
}

/// On a thread of its own, because a read from a terminal cannot be called off.
fn typed() -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer)
            && sender.blocking_send(buffer[..count].to_vec()).is_ok()
        {}
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_detach_key_is_found_in_every_keyboard_protocol() {
        let finder = finder(control_key("]").unwrap()).unwrap();
        for pressed in ["a\x1d", "\x1b[93;5u", "\x1b[93::93;133:1u", "\x1b[27;5;93~"] {
            assert!(finder.is_match(pressed.as_bytes()), "{pressed:?}");
        }
        for other in ["]", "\x1b[93;5:3u", "\x1b[93;3u", "\x1b[193;5u"] {
            assert!(!finder.is_match(other.as_bytes()), "{other:?}");
        }
        assert!(control_key("M").is_err());
    }
}
