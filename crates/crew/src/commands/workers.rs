//! `crew workers`.

use clap::Args;
use crew_api::{Ask, Client, Error, WorkerReport};
use crew_core::text;

use crate::terminal::style::{BAD, BOLD, DIM, GOOD};
use crate::terminal::{Exit, Output, ProgressLine};

#[derive(Debug, Args)]
pub(crate) struct Workers {
    /// Only this worker
    name: Option<String>,
    /// Ask each agent again, instead of using what it said today
    #[arg(long)]
    refresh: bool,
}

impl Workers {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let workers =
            ask(&Client::new()?, self.name.as_deref(), if self.refresh { Ask::Always } else { Ask::UnlessCached })
                .await?;
        output.report(&workers, || workers.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
        Ok(Exit::DONE)
    }
}

pub(super) async fn ask(client: &Client, only: Option<&str>, ask: Ask) -> Result<Vec<WorkerReport>, Error> {
    let _line = ProgressLine::saying("Asking the workers");
    client.workers(only, ask).await
}

fn describe(worker: &WorkerReport) -> String {
    let WorkerReport { name, label, catalog, .. } = worker;
    let (style, state) = match (worker.available, worker.enabled, worker.installed) {
        (true, ..) => (GOOD, "available"),
        (_, false, _) => (DIM, "off"),
        (_, _, false) => (DIM, "not installed"),
        _ => (BAD, "unavailable"),
    };
    let title = [label, &catalog.version]
        .into_iter()
        .flatten()
        .map(|part| text::one_line(part, 60))
        .collect::<Vec<_>>()
        .join(" ");
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}  {style}{state}{style:#}  {title}", text::one_line(name, 60))];
    lines.extend(worker.reason.iter().map(|reason| text::one_line(reason, 600)));
    let width = catalog.models.iter().map(|model| model.id.len()).max().unwrap_or(0).min(60);
    lines.extend(catalog.models.iter().map(|model| {
        format!(
            "{:width$}  {DIM}{}{DIM:#}",
            text::one_line(&model.id, 80),
            text::one_line(&model.efforts.join(" "), 80)
        )
    }));
    let backend = catalog.sandbox.map_or_default(|kind| format!(" ({kind})"));
    lines.extend(catalog.enforced_by.map(|enforcement| format!("{DIM}Enforced by: {enforcement}{backend}.{DIM:#}")));
    lines.extend(
        catalog.needs_grant.iter().map(|reason| format!("Needs full access: {}.", text::one_line(reason, 600))),
    );
    lines.extend((!catalog.unasked.is_empty()).then(|| format!("{DIM}Unasked: {}.{DIM:#}", catalog.unasked)));
    lines.join("\n    ")
}
