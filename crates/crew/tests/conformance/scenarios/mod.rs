//! The groups of scenarios. Each has a `play` that takes the stage.

pub(crate) mod access;
pub(crate) mod conversation;
pub(crate) mod dependency;
pub(crate) mod errors;
pub(crate) mod isolation;
