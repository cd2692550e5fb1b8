//! Personas and skills: those of the project, those of the user, and those of installed libraries.
//!
//! Every file here is text from someone else. Nothing in one is run, expanded or used as a path.

mod copy;
mod document;
mod entry;
mod fetch;
mod installed;
mod lookup;
mod places;
mod scan;
mod search;
mod shelf;
mod skill;
mod tools;

pub use entry::{Entry, Kind, Listing, Problem, Scope};
pub use fetch::{ECC, ECC_PACKAGE, Programs, Source};
pub use installed::Installed;
pub use places::Library;
pub use shelf::{SEARCH_SKILL, Shelf};
pub use skill::Skill;

use crew_core::Refusal;

/// A fault of the disk or of a program, which no other argument would mend.
fn unavailable(error: impl std::fmt::Display) -> Refusal {
    Refusal::unavailable(error.to_string())
}
