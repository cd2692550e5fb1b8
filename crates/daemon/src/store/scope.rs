//! The set of jobs that a caller may read, as a predicate and as SQL.

use crew_core::{JobId, Record};

#[derive(Clone, Copy)]
pub(crate) enum JobScope<'a> {
    All,
    /// The jobs of `conversation`, and every job below them.
    Subtree {
        conversation: &'a JobId,
    },
}

/// True for the rows of `jobs` that are below the conversation `?1`. `instr` rejects most rows without parsing JSON.
pub(super) const IS_DESCENDANT_SQL: &str =
    "(instr(record, ?1) AND ?1 IN (SELECT value FROM json_each(record, '$.plan.ancestors')))";

impl JobScope<'_> {
    pub(crate) fn contains(self, job: &Record) -> bool {
        match self {
            Self::All => true,
            Self::Subtree { conversation } => {
                job.conversation() == conversation || job.plan.ancestors.contains(conversation)
            }
        }
    }
}
