//! The words of crew as types, and the rules between them. Nothing here does I/O.

pub mod admission;
mod dispatch;
mod environment;
mod event;
mod failure;
pub mod fork;
pub mod framing;
pub mod hub;
mod id;
pub mod images;
mod job;
pub mod pane;
mod persona;
mod record;
pub mod redaction;
mod refusal;
pub mod retry;
mod roster;
pub mod settings;
pub mod text;
pub mod transcript;
mod words;

pub use dispatch::{Dispatch, Hop, HostCall, MAX_TASK_BYTES, MAX_TIMEOUT_SECONDS, Plan, Target};
pub use environment::{CREDENTIAL_VARIABLE, Environment};
pub use event::{Answer, Ending, Event, EventKind, Question, StopCause};
pub use failure::Failure;
pub use id::JobId;
pub use job::{Attempt, Change, Check, Job, Receipt, Tokens};
pub use persona::{Ability, Persona};
pub use record::{Progress, Record};
pub use refusal::{Holder, Refusal};
pub use roster::{Catalog, Model, Roster, Worker};
pub use settings::{SessionSettings, Settings};
pub use words::{
    Access, Answerer, Driver, Effort, Enforcement, ErrorKind, Isolation, Liveness, Mode, RefusalCode, SandboxKind,
    Settlement, Status, Tier, TierPolicy, UnknownWord,
};
