//! What the page and the server say to each other. `ui/src/api.gen.ts` is generated from these types.

use std::path::PathBuf;

use crew_api::images::Verdict;
use crew_api::panes::{Condition, Delivery, Frame, Lineup, Row};
use crew_api::{Applied, Ask, Search, Usage, WorkerReport};
use crew_core::pane::Size;
use crew_core::{Answer, Dispatch, Event, Job, JobId, Refusal, Settlement, words};
use crew_library::{Entry, Installed};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ts_rs::TS;

/// The body of `POST /api/call`.
#[derive(Debug, Deserialize, TS)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Call {
    Status,
    Search(Search),
    Show {
        job: String,
    },
    /// Sent again with the same `request_id`, it gives the same job.
    Dispatch {
        request_id: String,
        #[ts(type = "Partial<Dispatch>")]
        dispatch: Box<Dispatch>,
    },
    Cancel {
        job: String,
    },
    Message {
        job: String,
        text: String,
    },
    Answer {
        job: String,
        question: String,
        answer: Answer,
    },
    Diff {
        job: String,
    },
    Settle {
        job: String,
        settlement: Settlement,
    },
    Usage {
        days: u16,
        /// East of UTC.
        offset_minutes: i16,
    },
    Workers {
        #[ts(optional)]
        only: Option<String>,
        ask: Ask,
    },
    TestWorker {
        worker: String,
    },
    Panes,
    Seat {
        request_id: String,
        worker: String,
        #[ts(optional)]
        cwd: Option<PathBuf>,
        /// The host session that the pane is to belong to.
        #[ts(optional)]
        session: Option<String>,
    },
    Dismiss {
        pane: String,
    },
    Broadcast {
        request_id: String,
        panes: Vec<String>,
        message: String,
    },
    Settings,
    Configure {
        /// By dotted key. `null` puts one back to its default.
        changes: Map<String, Value>,
    },
    SetKey {
        name: String,
        /// An empty one removes the key.
        value: String,
    },
    SaveProvider {
        /// Fields that are left out stay as they are.
        #[ts(type = "Partial<CustomProvider>")]
        provider: Map<String, Value>,
    },
    RemoveProvider {
        id: String,
    },
    TestProvider {
        id: String,
    },
    Hosts,
    Install {
        host: String,
        install: bool,
        /// The person has agreed to what a refusal with `missing: "replace"` said: DSH's old plugins are switched off.
        #[ts(optional)]
        replace: Option<bool>,
    },
    Library,
    AddLibrary {
        source: String,
        #[ts(optional)]
        name: Option<String>,
    },
    RemoveLibrary {
        name: String,
    },
}

/// What each call gives, under its name.
#[derive(TS)]
pub struct Results {
    pub status: ServerStatus,
    pub search: Vec<Job>,
    pub show: Shown,
    pub dispatch: Job,
    pub cancel: Job,
    pub message: Job,
    pub answer: Job,
    pub diff: Diff,
    pub settle: Applied,
    pub usage: Vec<Usage>,
    pub workers: Vec<WorkerReport>,
    pub test_worker: Tested,
    pub panes: Lineup,
    pub seat: Row,
    pub dismiss: String,
    pub broadcast: Delivery,
    pub settings: Configuration,
    pub configure: Configuration,
    pub set_key: Configuration,
    pub save_provider: Configuration,
    pub remove_provider: Configuration,
    pub test_provider: Verdict,
    pub hosts: Vec<HostRow>,
    pub install: HostChange,
    pub library: Shelves,
    pub add_library: Installed,
    pub remove_library: Installed,
}

#[derive(Serialize, TS)]
pub struct ServerStatus {
    pub version: String,
    /// Where `crew web` was run.
    pub folder: PathBuf,
    pub home: Option<PathBuf>,
}

#[derive(Serialize, TS)]
pub struct Shown {
    pub job: Job,
    /// All of it.
    pub task: String,
}

#[derive(Serialize, TS)]
pub struct Diff {
    pub patch: String,
    pub truncated: bool,
    /// False when it shows how the job's folder has changed up to now.
    pub is_final: bool,
}

#[derive(Serialize, TS)]
pub struct Tested {
    /// `null` where nothing failed, and not everything could be shown to work.
    pub ok: Option<bool>,
    pub detail: String,
    pub job: Option<JobId>,
}

#[derive(Serialize, TS)]
pub struct Configuration {
    /// Whatever may be a key is hidden.
    #[ts(as = "crew_core::Settings")]
    pub settings: Value,
    pub keys: Vec<Key>,
}

#[derive(Serialize, TS)]
pub struct Key {
    pub name: String,
    pub is_set: bool,
    /// It is set in the shell that ran `crew web`, which wins over crew's own file.
    pub from_shell: bool,
}

words! {
    HostState { Installed = "installed", Outdated = "outdated", Absent = "absent" }
}

#[derive(Serialize, TS)]
pub struct HostRow {
    pub name: String,
    pub label: String,
    /// The host itself is on this machine.
    pub present: bool,
    pub state: HostState,
    pub error: Option<String>,
}

#[derive(Serialize, TS)]
pub struct HostChange {
    pub files: Vec<PathBuf>,
    pub notes: Vec<String>,
    pub backup: Option<PathBuf>,
}

#[derive(Serialize, TS)]
pub struct Shelves {
    pub libraries: Vec<Installed>,
    pub personas: Vec<Entry>,
    pub skills: Vec<Entry>,
}

/// What any WebSocket may send.
#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LinkMessage {
    /// Shows that the link is alive. A page cannot see the protocol's own pings.
    Ping,
    /// Connecting again will not help.
    Refused { refusal: Refusal },
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FeedMessage {
    /// Takes the place of all that was sent before.
    Snapshot {
        jobs: Vec<Job>,
    },
    Jobs {
        jobs: Vec<Job>,
    },
    Panes,
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventsMessage {
    Events { events: Vec<Event> },
    Ended,
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PaneMessage {
    Frame(Frame),
    State { condition: Box<Condition> },
    Exited { condition: Box<Condition> },
}

/// What the page sends to a pane.
#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PaneGesture {
    Input { text: String },
    Resize(Size),
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use ts_rs::{Config, TypeVisitor};

    use super::*;

    /// Each type that is reached, as TypeScript under its name.
    struct Declarations(Config, BTreeMap<String, String>);

    impl TypeVisitor for Declarations {
        fn visit<T: TS + 'static + ?Sized>(&mut self) {
            if T::output_path().is_some() {
                let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.0));
                if self.1.insert(T::ident(&self.0), declaration).is_none() {
                    T::visit_dependencies(self);
                }
            }
        }
    }

    #[test]
    fn the_typescript_types_are_current() {
        let mut types = Declarations(Config::new().with_large_int("number"), BTreeMap::new());
        <(Call, Results, Dispatch, LinkMessage, FeedMessage, EventsMessage, PaneMessage, PaneGesture)>::visit_generics(
            &mut types,
        );
        // The generator cannot flatten what is optional.
        types.visit::<crew_api::panes::Terminal>();
        types.1.entry("Row".to_owned()).and_modify(|row| *row = row.replace("};", "} & Partial<Terminal>;"));
        let heading = "// Generated from crates/web/src/api.rs by `CREW_REGENERATE=1 cargo xtask test are_current`.\n";
        let text = [heading.to_owned()].into_iter().chain(types.1.into_values()).collect::<Vec<_>>().join("\n");
        let text: String = text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/ui/src/api.gen.ts");
        if std::env::var_os("CREW_REGENERATE").is_some() {
            fs_err::write(path, &text).unwrap();
        }
        assert!(fs_err::read_to_string(path).unwrap() == text, "{heading}");
    }
}
