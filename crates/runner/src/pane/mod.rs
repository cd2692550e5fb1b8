//! A runner that owns a pane. The daemon seats it, gives it jobs and closes it through the runner protocol. What
//! needs no journal, such as looking and watching, goes through a second socket, where a slow viewer holds up nobody.

mod calls;
mod errand;
pub mod protocol;
mod sends;

use std::rc::Rc;
use std::time::Duration;

use crew_api::panes::{Condition, Look, Row, Terminal};
use crew_api::{Error, Home};
use crew_core::pane::{Seat, State};
use crew_core::{Environment, Refusal, text};
use crew_platform::Listener;
use crew_terminal::{Pane, Snapshot};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

pub use self::calls::call;
pub(crate) use self::errand::run as run_errand;
use self::protocol::Seating;
use self::sends::Sends;
use crate::runner::{Runner, take_file_mask};

/// How long the last screen of a program that has exited can still be looked at.
const LINGER: Duration = Duration::from_mins(10);
/// A refusal shows the screen, and has to fit in a tool's result.
const MAX_REFUSAL_BYTES: usize = 8000;

pub(crate) struct Seated {
    pub(crate) seat: Seat,
    pane: Pane,
    /// For keeping its keys out of the journal.
    environment: Environment,
    grace: Duration,
    sends: Sends,
}

/// Runs until the pane is dismissed, or its program exited long ago.
pub async fn serve(home: Home, id: String) -> Result<(), Error> {
    let folder = protocol::folder(&home, &id);
    let served = crate::server::serve_in(&home.panes(), home, id).await;
    _ = fs_err::remove_dir_all(folder);
    served
}

impl Runner {
    pub(crate) fn seat(self: &Rc<Self>, seating: Seating) -> Result<(), Error> {
        let Seating { seat, program, arguments, profile, environment, size, grace_ms } = seating;
        let (folder, socket) = (protocol::folder(&self.home, &seat.id), protocol::socket(&self.home, &seat.id));
        crew_platform::create_private_dir(&folder)?;
        let listener = Listener::bind(&socket)?;

        take_file_mask(&environment);
        let word = |word: &std::ffi::OsStr| word.to_string_lossy().into_owned();
        let keeper = crew_platform::kept(&self.build.path, program);
        let command = [keeper.get_program()].into_iter().chain(keeper.get_args()).map(word).chain(arguments);
        let hook = [word(self.build.path.as_ref()), "pane".into(), "hook".into(), word(socket.as_ref())];
        let variables = environment.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let launch = profile.prepare(command.collect(), &hook, &folder.join("files"), seat.cwd.clone(), variables);
        let pane = launch.and_then(|launch| Pane::spawn(crew_terminal::Launch { size, ..launch })).map_err(refusal)?;

        let grace = Duration::from_millis(grace_ms);
        let seated = Rc::new(Seated { seat, pane, environment, grace, sends: Sends::default() });
        _ = self.pane.set(seated.clone());
        tokio::task::spawn_local(calls::serve(listener, self.home.clone(), seated.clone()));
        let runner = self.clone();
        tokio::task::spawn_local(async move {
            seated.pane.exited().await;
            seated.pane.pid().into_iter().for_each(crew_platform::sweep_after_keeper);
            sleep(LINGER).await;
            runner.finished.cancel();
        });
        Ok(())
    }
}

impl Seated {
    /// Hangs up, which lets an agent save its state. After the grace, the keeper ends whatever is left.
    pub(crate) async fn close(&self) {
        // Killing the keeper itself would let its tree go, so the pane's own last resort comes much later.
        let closed = self.pane.close(self.grace + Duration::from_secs(10));
        if timeout(self.grace, closed).await.is_err() {
            self.pane.pid().into_iter().for_each(crew_platform::dismiss_keeper);
            self.pane.exited().await;
        }
    }

    fn look(&self, snapshot: Snapshot) -> Look {
        let (size, pid, watchers) = (snapshot.size, self.pane.pid(), self.pane.viewer_count());
        let terminal = Terminal { size, pid, watchers, condition: condition(&snapshot) };
        Look { pane: Row::new(&self.seat, Some(terminal)), screen: snapshot.screen }
    }
}

fn condition(Snapshot { status, highlighted, exit, .. }: &Snapshot) -> Condition {
    Condition {
        status: if status.state == State::Exited { "exited" } else { "running" }.to_owned(),
        state: status.state,
        signal: status.signal,
        detail: status.detail.as_deref().map(|detail| text::preview(detail, 300)),
        highlighted: highlighted.as_deref().map(|option| text::preview(option, 300)),
        exit_code: exit.as_ref().and_then(|exit| exit.code),
    }
}

/// Input that no pane could take is invalid. Otherwise it is this pane that cannot take it now.
#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
pub fn refusal(error: crew_terminal::Error) -> Refusal {
    use crew_terminal::Error::{LineTooLong, NoText, SeveralLines, TooLong, UnknownKey};
    let message = text::clip(&error.to_string(), MAX_REFUSAL_BYTES).into_owned();
    match error {
        UnknownKey(_) | TooLong | LineTooLong(_) | SeveralLines | NoText => Refusal::invalid(message),
        _ => Refusal::unavailable(message),
    }
}

/// A refusal promises that nothing was sent, so input that was typed fails in another way.
fn send_error(error: crew_terminal::Error) -> Error {
    let was_typed = matches!(error, crew_terminal::Error::NotSubmitted(_));
    let refusal = refusal(error);
    if was_typed { Error::Broken(refusal.error) } else { refusal.into() }
}

fn instant(moment: Timestamp) -> Instant {
    let left = Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + left.min(Duration::from_hours(24))
}
