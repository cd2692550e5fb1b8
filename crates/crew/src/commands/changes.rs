//! `crew diff`, `apply` and `discard`.

use std::io::IsTerminal;

use crew_api::{Client, Error};
use crew_core::Settlement;
use serde_json::json;

use crate::terminal::{self, Exit, Output, describe};
use crate::tools::changes::{self, Span};

pub(crate) async fn diff(job: String, output: Output) -> Result<Exit, Error> {
    let span = Span::of(&Client::new()?, job).await?;
    if !span.is_final() {
        terminal::remark("The job has no final snapshot, so this is how its folder has changed up to now.");
    }
    let mut patch = Vec::new();
    span.write_patch(&mut patch)?;
    if output.json || std::io::stdout().is_terminal() {
        let patch = String::from_utf8_lossy(&patch);
        output.report(&json!({ "patch": patch }), || terminal::patch_lines(&patch).join("\n"))?;
    } else {
        terminal::write(&patch)?;
    }
    Ok(Exit::DONE)
}

pub(crate) async fn settle(job: String, settlement: Settlement, output: Output) -> Result<Exit, Error> {
    let (id, applied) = changes::settle(&Client::new()?, &job, settlement).await?;
    output.report(&changes::settled(&id, settlement, &applied, usize::MAX), || {
        let commits = applied.commits.iter().map(|name| format!("The worker's commits are kept as {name}."));
        let lines = applied
            .changes
            .iter()
            .map(describe::change)
            .chain([format!("The worktree of {id} has been {settlement}.")]);
        lines.chain(commits).chain(applied.note.clone()).collect::<Vec<_>>().join("\n")
    })?;
    Ok(Exit::DONE)
}
