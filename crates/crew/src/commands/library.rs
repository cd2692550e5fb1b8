//! `crew library`, `crew personas` and `crew skills`.

use clap::{Args, Subcommand};
use crew_api::{Client, Error};
use crew_core::text;
use crew_library::{Entry, Installed, Kind, Problem, Source};

use crate::supply;
use crate::terminal::style::{BOLD, DIM, WARN};
use crate::terminal::{self, Exit, Output, ProgressLine};

#[derive(Debug, Subcommand)]
pub(crate) enum Library {
    /// Install personas and skills, or update them
    Add {
        /// `ecc`, a folder, or a git URL with an optional #BRANCH or #TAG
        source: String,
        /// What stands before the colon in `NAME:persona` [default: the folder's or the repository's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the installed libraries
    List,
    /// Delete an installed library
    Remove { name: String },
}

#[derive(Debug, Args)]
pub(crate) struct Search {
    /// Words to look for in names and descriptions
    words: Vec<String>,
    /// Also show each one's file, its whole description and its warnings
    #[arg(long, short)]
    long: bool,
}

impl Library {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        let library = supply::library(&client);
        match self {
            Self::Add { source, name } => {
                let source = Source::parse(&source)?;
                let line = ProgressLine::saying("Fetching");
                let added =
                    crew_api::blocking(move || library.add(&source, name.as_deref(), &supply::programs(&client))).await;
                drop(line);
                let added = added??;
                warn(&added.problems);
                output.report(&added, || describe(&added))?;
            }
            Self::List => {
                let installed = library.installed();
                for library in &installed {
                    warn(&library.problems);
                }
                if installed.is_empty() && !output.json {
                    terminal::remark("No library is installed. `crew library add ecc` installs a large one.");
                }
                output.report(&installed, || installed.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
            }
            Self::Remove { name } => {
                let removed = library.remove(&name)?;
                output.report(&removed, || format!("Removed {}", describe(&removed)))?;
            }
        }
        Ok(Exit::DONE)
    }
}

impl Search {
    pub(crate) fn execute(self, kind: Kind, output: Output) -> Result<Exit, Error> {
        let listing = supply::library(&Client::new()?).list(kind);
        warn(&listing.problems);
        let is_bare = listing.entries.is_empty();
        let entries = listing.search(&self.words.join(" ")).entries;
        if entries.is_empty() && !output.json {
            let hint = if is_bare { "`crew library add ecc` installs many" } else { "Try other words" };
            terminal::remark(format_args!("No {kind} was found. {hint}."));
        }
        output.report(&entries, || {
            let width = entries.iter().map(|entry| entry.id.chars().count()).max().unwrap_or(0).min(36);
            entries.iter().map(|entry| self.row(entry, width)).collect::<Vec<_>>().join("\n")
        })?;
        Ok(Exit::DONE)
    }

    fn row(&self, entry: &Entry, width: usize) -> String {
        let shown = |path: &std::path::Path| text::one_line(&path.to_string_lossy(), 400);
        let mut lines = if self.long {
            let (id, file) = (&entry.id, shown(&entry.path));
            vec![format!("{BOLD}{id}{BOLD:#}  {DIM}{file}{DIM:#}"), entry.description.clone()]
        } else {
            let room = 96_usize.saturating_sub(width.max(entry.id.len())).max(20);
            vec![format!("{BOLD}{:width$}{BOLD:#}  {}", entry.id, text::preview(&entry.description, room))]
        };
        if self.long && !entry.withheld.is_empty() {
            let withheld: Vec<_> = entry.withheld.iter().map(|ability| ability.as_str()).collect();
            lines.push(format!("{DIM}Without: {}{DIM:#}", withheld.join(", ")));
        }
        lines
            .extend(entry.warnings.iter().filter(|_| self.long).map(|words| format!("{WARN}warning:{WARN:#} {words}")));
        let winner = entry.shadowed_by.as_deref().map(shown);
        lines.extend(winner.map(|winner| format!("{WARN}shadowed:{WARN:#} `{}` means {winner}", entry.name)));
        lines.join("\n    ")
    }
}

fn describe(library: &Installed) -> String {
    let Installed { name, personas, skills, .. } = library;
    let (personas, skills) = (terminal::counted(*personas, Kind::Persona), terminal::counted(*skills, Kind::Skill));
    let (name, source) = (text::one_line(name, 64), text::one_line(&library.source, 300));
    format!("{BOLD}{name}{BOLD:#}  {personas}, {skills}  {DIM}{source}{DIM:#}")
}

fn warn(problems: &[Problem]) {
    for problem in problems {
        terminal::remark(format_args!("{WARN}skipped:{WARN:#} {}", text::one_line(&problem.to_string(), 1000)));
    }
}
