//! Testing workers and image providers, and installing into hosts and into the library.

use crew_api::images::{Describe, Description, ImageRequest, Served, Verdict};
use crew_api::{Client, Error};
use crew_core::Refusal;
use crew_core::images::{ImageWork, Route};
use crew_hosts::{Context, DshChoices, Host, State};
use crew_library::{Installed, Kind, Source};
use crew_web::api::{HostChange, HostRow, HostState, Shelves, Tested};

use crate::{installer, supply, tools};

pub(super) async fn test_worker(client: &Client, worker: &str) -> Tested {
    let (Verdict { ok, detail }, job) = tools::test_worker(client, worker).await;
    Tested { ok, detail, job }
}

/// A worker is shown a small picture. The question differs each time, so that no cached answer stands in.
pub(super) async fn test_provider(client: &Client, id: String) -> Result<Verdict, Error> {
    let providers = client.home.settings()?.image_providers(ImageWork::Describe, Some(&id))?;
    if providers.iter().any(|provider| matches!(provider.route, Route::Custom(_))) {
        return tools::images::ask(client, ImageRequest::Check(id), drop).await;
    }
    let image = tempfile::Builder::new().suffix(".png").tempfile()?;
    fs_err::write(image.path(), crew_images::Picture::swatch([0, 160, 0]).map_err(Error::broken)?.bytes())?;
    let question = Some(format!(
        "Connection test {:08x}: which colour fills this image? Answer in one English word.",
        fastrand::u32(..)
    ));
    let request =
        ImageRequest::Describe(Describe { image_path: image.path().to_owned(), question, provider: Some(id) });
    Ok(match tools::images::ask::<Served<Description>>(client, request, drop).await {
        Ok(served) => {
            let said = crew_core::text::one_line(&served.result.text, 200);
            let ok = said.to_lowercase().contains("green").then_some(true);
            Verdict { ok, detail: format!("Shown a green square, it said: {said}") }
        }
        Err(error) => Verdict { ok: Some(false), detail: error.to_string() },
    })
}

pub(super) fn hosts(client: &Client) -> Result<Vec<HostRow>, Error> {
    let context = installer::context(client)?;
    let row = |host: Host| {
        let (state, error) = match host.state(&context) {
            State::NotInstalled => (HostState::Absent, None),
            State::Current => (HostState::Installed, None),
            State::Stale { .. } => (HostState::Outdated, None),
            State::Unreadable { error } => (HostState::Absent, Some(error)),
        };
        let (name, label) = (host.name().to_owned(), host.label().to_owned());
        HostRow { name, label, present: host.is_present(&context), state, error }
    };
    Ok(Host::ALL.map(row).into())
}

pub(super) fn install(client: &Client, host: &str, install: bool, replace: bool) -> Result<HostChange, Error> {
    let context = Context { dsh: DshChoices { profile: None, replace }, ..installer::context(client)? };
    let carry_out = || {
        let host: Host = host.parse()?;
        let plan = if install { host.plan_install(&context) } else { host.plan_uninstall(&context) }?;
        let backup = plan.apply()?.backup;
        Ok(HostChange {
            files: plan.changes.into_iter().map(|change| change.path).collect(),
            notes: plan.notes,
            backup,
        })
    };
    carry_out().map_err(|error: crew_hosts::Error| {
        let missing = matches!(error, crew_hosts::Error::OldPlugins { .. }).then(|| "replace".to_owned());
        Refusal { missing, ..Refusal::invalid(format!("{error}.")) }.into()
    })
}

pub(super) fn shelves(client: &Client) -> Shelves {
    let library = supply::library(client);
    let [personas, skills] = [Kind::Persona, Kind::Skill].map(|kind| library.list(kind).entries);
    Shelves { libraries: library.installed(), personas, skills }
}

pub(super) fn add_library(client: &Client, source: &str, name: Option<&str>) -> Result<Installed, Error> {
    let folder = client.origin.folder.join(super::typed_path(source.trim().as_ref()));
    let is_folder = !source.trim().eq_ignore_ascii_case(crew_library::ECC) && folder.is_dir();
    let source = Source::parse(folder.to_str().filter(|_| is_folder).unwrap_or(source))?;
    Ok(supply::library(client).add(&source, name, &supply::programs(client))?)
}
