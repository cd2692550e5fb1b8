//! A role that a worker is given, and what it takes away from the worker.

use serde::{Deserialize, Serialize};

use crate::{Tier, words};

words! {
    /// A group of tools that every vendor has under names of its own. Reading is never taken away.
    Ability { Edit = "edit", Shell = "shell", Web = "web", Subagents = "subagents" }
}

/// What admission and the drivers need of an agent definition. Its body is long, and is kept apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Persona {
    /// With its source, as in `ecc:architect`.
    pub name: String,
    /// For a job that names neither a tier nor a model.
    pub tier: Option<Tier>,
    pub withheld: Vec<Ability>,
}

impl Persona {
    pub fn is_read_only(&self) -> bool {
        self.withheld.contains(&Ability::Edit) && self.withheld.contains(&Ability::Shell)
    }
}
