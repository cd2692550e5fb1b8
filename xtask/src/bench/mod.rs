//! `cargo xtask bench`: crew's release build beside its peers, with the real agents and a model that answers at once.

mod dsh;
mod features;
mod hub;
mod images;
mod interfaces;
mod measure;
mod panes;
mod personas;
mod plugin;
mod scale;
mod startup;
mod store;
mod web;
mod workers;

use std::process::ExitCode;

use anyhow::{Result, bail};
use crew_testkit::programs::{PROGRAMS_VARIABLE, Programs};
use crew_testkit::{Crew, get_program_path, is_sealed, seal_program};

use crate::{agents, shell};

type Group = (&'static str, fn(Crew));

const GROUPS: &[Group] = &[
    ("dsh", dsh::run),
    ("hub", hub::run),
    ("workers", workers::run),
    ("panes", panes::run),
    ("startup", startup::run),
    ("personas", personas::run),
    ("plugin", plugin::run),
    ("images", images::run),
    ("receipt", scale::receipt),
    ("flood", scale::flood),
    ("store", store::run),
    ("web", web::run),
    ("features", features::run),
];

pub(crate) fn run(names: &[&str]) -> Result<ExitCode> {
    if let Some(unknown) = names.iter().find(|name| GROUPS.iter().all(|(group, _)| group != *name)) {
        bail!("`{unknown}` is not one of {}", GROUPS.iter().map(|(group, _)| *group).collect::<Vec<_>>().join(", "));
    }
    if cfg!(debug_assertions) && !is_sealed() {
        agents::install()?;
        // The scripted model runs in this program, and must not be what is measured.
        let programs = Programs::build(shell::cargo().args(["build", "--release", "--workspace"]))?;
        let mut release = shell::command(programs.get_path("xtask"));
        release.env(PROGRAMS_VARIABLE, programs.to_json());
        return shell::run(release.arg("bench").args(names)).map(|()| ExitCode::SUCCESS);
    }
    Ok(seal_program(|world| {
        let crew = Crew::new(world, get_program_path("crew"));
        measure::fill_repository(crew, &crew.project, 100);
        measure::heading(["Work", "crew", "Beside it", "Ratio"]);
        for (_, group) in GROUPS.iter().filter(|(name, _)| names.is_empty() || names.contains(name)) {
            group(crew);
            crew.restart();
        }
        ExitCode::SUCCESS
    }))
}
