//! The installed libraries. Each is a folder of copies, with an index for each kind so that nothing has to read
//! them all again.

use std::path::{Path, PathBuf};

use crew_core::{Refusal, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::entry::kebab;
use crate::scan::children;
use crate::{Kind, Library, Listing, Problem, Programs, Scope, Source, copy, unavailable};

const SUMMARY: &str = "library.json";

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Installed {
    pub name: String,
    pub source: String,
    pub personas: usize,
    pub skills: usize,
    /// What was left out.
    pub problems: Vec<Problem>,
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Problem> {
    let parsed = fs_err::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    parsed.ok_or_else(|| Problem::new(path, "the library is damaged; add it again"))
}

fn write(path: &Path, value: &impl Serialize) -> Result<(), Refusal> {
    fs_err::write(path, serde_json::to_vec(value).map_err(unavailable)?).map_err(unavailable)
}

fn index_file(kind: Kind) -> String {
    format!("{}.json", kind.folder_name())
}

impl Library {
    pub fn folder(&self) -> PathBuf {
        self.crew_folder.join("library")
    }

    /// In the order in which they win a name.
    pub(crate) fn names(&self) -> Vec<String> {
        let folders = children(&self.folder()).into_iter().filter(|folder| folder.is_dir());
        folders.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect()
    }

    pub(crate) fn index(&self, name: &str, kind: Kind) -> Listing {
        let folder = self.folder().join(name);
        let mut listing = read(&folder.join(index_file(kind)))
            .unwrap_or_else(|problem| Listing { entries: Vec::new(), problems: vec![problem] });
        for entry in &mut listing.entries {
            entry.path = folder.join(&entry.path);
        }
        listing
    }

    pub fn installed(&self) -> Vec<Installed> {
        let summary = |name: String| {
            read(&self.folder().join(&name).join(SUMMARY)).unwrap_or_else(|problem| Installed {
                name,
                source: String::new(),
                personas: 0,
                skills: 0,
                problems: vec![problem],
            })
        };
        self.names().into_iter().map(summary).collect()
    }

    /// Installs a library, or brings it up to date with the source that it came from.
    pub fn add(&self, source: &Source, name: Option<&str>, programs: &Programs) -> Result<Installed, Refusal> {
        let name = kebab(&name.map_or_else(|| source.name(), str::to_owned));
        if name.is_empty() || name.parse::<Scope>().is_ok() {
            return Err(Refusal::invalid(format!(
                "A library cannot be called `{name}`. Give it a name with `--name`."
            )));
        }
        let _lock = self.lock()?;
        // Another revision of the same repository is an update.
        let origin = |source: &str| source.split(['#', ' ']).next().unwrap_or_default().to_owned();
        let is_other = |old: &Installed| match source {
            _ if old.source.is_empty() => false,
            Source::Folder(_) => old.source != source.to_string(),
            _ => origin(&old.source) != origin(&source.to_string()),
        };
        if let Some(old) = self.installed().into_iter().find(|old| old.name == name && is_other(old)) {
            return Err(Refusal::invalid(format!(
                "The library `{name}` came from {}. Give this one another name with `--name`, or remove that first.",
                old.source
            )));
        }
        self.install(source, name, programs)
    }

    /// Installs ECC unless it is there, as it may be once another process has finished.
    pub fn ensure_ecc(&self, programs: &Programs) -> Result<(), Refusal> {
        let _lock = self.lock()?;
        if self.names().iter().all(|name| name != crate::ECC) {
            self.install(&Source::Ecc, crate::ECC.to_owned(), programs)?;
        }
        Ok(())
    }

    pub fn remove(&self, typed: &str) -> Result<Installed, Refusal> {
        let _lock = self.lock()?;
        let Some(library) = self.installed().into_iter().find(|library| library.name == kebab(typed)) else {
            let hint = text::suggestion(typed, self.names().iter().map(String::as_str));
            let typed = text::one_line(typed, 64);
            return Err(Refusal::invalid(format!("`crew library list` has no library `{typed}`{hint}")));
        };
        let trash = self.staging()?;
        fs_err::rename(self.folder().join(&library.name), trash.path().join("old")).map_err(unavailable)?;
        Ok(library)
    }

    /// Built beside its place and moved there whole, so that one which fails leaves the old one as it was.
    fn install(&self, source: &Source, name: String, programs: &Programs) -> Result<Installed, Refusal> {
        let staging = self.staging()?;
        let (fetched, built) = (source.fetch(staging.path(), programs)?, staging.path().join("built"));
        fs_err::create_dir(&built).map_err(unavailable)?;
        let copy = |kind| {
            let listing = copy::copy(&fetched, &built, &name, kind)?;
            write(&built.join(index_file(kind)), &listing).map(|()| listing)
        };
        let (personas, skills) = (copy(Kind::Persona)?, copy(Kind::Skill)?);
        let problems = [personas.problems, skills.problems].concat();
        let (personas, skills) = (personas.entries.len(), skills.entries.len());
        if personas + skills == 0 {
            let first = problems.first().map_or_default(|problem| format!(" {problem}."));
            return Err(Refusal::invalid(format!(
                "{source} has no personas (`agents/NAME.md`) and no skills (`skills/NAME/SKILL.md`).{first}"
            )));
        }
        let place = self.folder().join(&name);
        let installed = Installed { name, source: source.to_string(), personas, skills, problems };
        write(&built.join(SUMMARY), &installed)?;
        if place.exists() {
            fs_err::rename(&place, staging.path().join("old")).map_err(unavailable)?;
        }
        fs_err::rename(built, place).map_err(unavailable)?;
        Ok(installed)
    }

    /// Only under the lock, so what an interrupted install left behind can go.
    fn staging(&self) -> Result<tempfile::TempDir, Refusal> {
        let folder = self.folder().join(".staging");
        _ = fs_err::remove_dir_all(&folder);
        fs_err::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(folder)).map_err(unavailable)
    }

    fn lock(&self) -> Result<std::fs::File, Refusal> {
        fs_err::create_dir_all(self.folder()).map_err(unavailable)?;
        crew_platform::lock_file(&self.folder().join(".lock")).map_err(unavailable)
    }
}
