//! One of DSH's profiles: a folder whose `package.json` lists the bundles to load.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::package::NAME;
use super::replaced;
use crate::setup::{File, Section};
use crate::tree::{self, Table, WrongType};
use crate::{Change, Error, disk, format};

const BUNDLES: &[&str] = &["dsh", "profile", "bundles"];
pub(super) const PATCH_FILE: &str = "cordis.patch.yml";

/// The profiles that DSH makes at their first start, each with the bundle that follows DSH's base.
const SHIPPED: [(&str, &str); 2] = [("web", "@deepseek-ai/dsh-web-app"), ("headless", "@deepseek-ai/dsh-headless")];

/// What DSH writes beside a new manifest, and would not write once that exists.
const SCAFFOLD: [(&str, &str); 2] = [
    (PATCH_FILE, "# Your own changes to this profile, applied after its bundles.\n[]\n"),
    ("pnpm-workspace.yaml", "packages:\n  - .\n\nnodeLinker: hoisted\nautoInstallPeers: false\n"),
];

#[derive(PartialEq)]
pub(super) struct Profile {
    pub(super) name: String,
    pub(super) folder: PathBuf,
}

impl Profile {
    /// Those that exist, by name.
    pub(super) fn all(home: &Path) -> Vec<Self> {
        let entries = fs_err::read_dir(home.join("profiles")).into_iter().flatten().flatten();
        let found = entries
            .filter_map(|entry| Some(Self { name: entry.file_name().into_string().ok()?, folder: entry.path() }));
        let mut profiles: Vec<_> = found.filter(Self::exists).collect();
        profiles.sort_by(|one, other| one.name.cmp(&other.name));
        profiles
    }

    /// One that exists, or that DSH would make.
    pub(super) fn named(home: &Path, name: &str) -> Result<Self, Error> {
        let profile = Self { name: name.to_owned(), folder: home.join("profiles").join(name) };
        if profile.app().is_some() || Self::all(home).contains(&profile) {
            Ok(profile)
        } else {
            Err(Error::UnknownProfile(profile.name))
        }
    }

    fn app(&self) -> Option<&'static str> {
        SHIPPED.iter().find(|(name, _)| *name == self.name).map(|(_, app)| *app)
    }

    fn exists(&self) -> bool {
        self.manifest_path().is_file()
    }

    pub(super) fn manifest_path(&self) -> PathBuf {
        self.folder.join("package.json")
    }

    pub(super) fn manifest(&self) -> File {
        let new = self.app().filter(|_| !self.exists()).map(|app| {
            let dsh = json!({ "profile": { "bundles": ["@deepseek-ai/dsh-base", app] } });
            json!({ "name": format!("dsh-profile-{}", self.name), "private": true, "dependencies": {}, "dsh": dsh })
        });
        File::shared(self.manifest_path(), vec![Box::new(Bundle { new })]).strict_json()
    }

    /// True also of a manifest that no longer parses.
    pub(super) fn mentions_crew(&self) -> bool {
        disk::contains(&self.manifest_path(), &format!("\"{NAME}\""))
    }

    fn settings(&self) -> Result<Table, Error> {
        let path = self.manifest_path();
        format::parse(&path, &disk::read(&path)?.unwrap_or_default())
    }

    pub(super) fn bundles(&self) -> Result<Vec<String>, Error> {
        Ok(bundles(&self.settings()?))
    }

    pub(super) fn loads_crew(&self) -> Result<bool, Error> {
        Ok(self.bundles()?.iter().any(|bundle| bundle == NAME))
    }

    /// Whether `dsh plugin add` put the plugin here. That copy wins over crew's.
    pub(super) fn has_own_package(&self) -> Result<bool, Error> {
        Ok(is_dependency(&self.settings()?))
    }

    pub(super) fn package_note(&self, arguments: &str, verb: &str) -> String {
        let name = &self.name;
        format!(
            "The profile `{name}` has the plugin as a package. {verb} it with `dsh plugin --profile {name} {arguments}`."
        )
    }

    pub(super) fn scaffold(&self) -> Result<Vec<Change>, Error> {
        if self.exists() { Ok(Vec::new()) } else { self.swap_scaffold(|text| (None, Some(text))) }
    }

    /// For a profile that crew made and that loses its manifest. A file that has changed since stays.
    pub(super) fn unscaffold(&self) -> Result<Vec<Change>, Error> {
        self.swap_scaffold(|text| (Some(text), None))
    }

    fn swap_scaffold(&self, swap: fn(String) -> (Option<String>, Option<String>)) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for (name, text) in SCAFFOLD {
            let (path, (before, after)) = (self.folder.join(name), swap(text.to_owned()));
            if disk::read(&path)? == before {
                changes.push(Change::packaged(path, before, after));
            }
        }
        Ok(changes)
    }
}

fn bundles(settings: &Table) -> Vec<String> {
    let names = tree::get(settings, BUNDLES).and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn is_dependency(settings: &Table) -> bool {
    tree::get(settings, &["dependencies", NAME]).is_some()
}

struct Bundle {
    /// The manifest to start from, if there is none.
    new: Option<Value>,
}

impl Section for Bundle {
    fn add(&self, settings: &mut Table, _: &mut Vec<String>) -> Result<(), WrongType> {
        settings.extend(self.new.iter().filter_map(Value::as_object).flat_map(Table::clone));
        // DSH takes a dependency that is not among the bundles as switched off, so their files can stay.
        let old: Vec<_> = bundles(settings).into_iter().filter(|name| replaced::is_replaced(name)).collect();
        tree::remove_items(settings, BUNDLES, &old);
        tree::add_items(tree::table(settings, &["dsh", "profile"])?, "bundles", &[NAME.to_owned()])
    }

    fn remove(&self, settings: &mut Table) {
        if !is_dependency(settings) {
            tree::remove_items(settings, BUNDLES, &[NAME.to_owned()]);
        }
    }
}
