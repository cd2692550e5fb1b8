//! Compares what a host needs with what is on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::context::Launch;
use crate::plan::{Change, Kind, Plan};
use crate::record::{Record, Versions};
use crate::setup::{Content, File, Section};
use crate::texts::MARK;
use crate::tree::{self, Table, WrongType};
use crate::{Context, Error, Host, disk, format};

/// Whether crew is installed in a host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    NotInstalled,
    Current,
    /// `crew install` would change something; each reason names a file.
    Stale {
        reasons: Vec<String>,
    },
    Unreadable {
        error: String,
    },
}

pub(crate) struct Planner {
    host: Host,
    /// Each file with its present text.
    files: Vec<(File, Option<String>)>,
    /// Files that an earlier registration cannot go back into, each with the reason.
    damaged: Vec<Error>,
    program: String,
    record: Record,
    record_path: PathBuf,
    record_text: Option<String>,
    backups: PathBuf,
    is_installed: bool,
}

impl Planner {
    pub(crate) fn read(
        host: Host,
        context: &Context,
        needed: impl FnOnce(&Launch) -> Vec<File>,
    ) -> Result<Self, Error> {
        let record_path = context.state_dir.join("hosts").join(format!("{host}.json"));
        let record_text = disk::read(&record_path)?;
        let record = Record::parse(&record_path, record_text.as_deref())?;
        let launch = Launch { recorded_programs: record.programs.iter().cloned().collect(), ..context.launch()? };
        let (mut files, mut damaged) = (Vec::new(), Vec::new());
        // The record may be missing, as when settings were copied from another machine.
        let (mut is_recorded, mut is_marked, mut is_registered) = (false, false, false);
        for file in needed(&launch) {
            // With nothing to remove, the file matters only if something is to be put back, and never blocks the rest.
            if file.removed_key.is_some_and(|key| !disk::contains(&file.path, &format!("\"{key}\""))) {
                if !record.files.contains_key(&file.path) {
                    continue;
                }
                let parsed =
                    disk::read(&file.path).and_then(|text| format::parse(&file.path, &text.unwrap_or_default()));
                if let Err(error) = parsed {
                    damaged.push(error);
                    continue;
                }
            }
            let text = disk::read(&file.path)?;
            if let Some(text) = &text {
                is_recorded |= record.files.contains_key(&file.path);
                match &file.content {
                    Content::Whole(_) => is_marked |= text.contains(MARK),
                    Content::Shared(sections) => {
                        is_registered |= format::parse(&file.path, text)? != stripped(&file.path, text, sections)?;
                    }
                }
            }
            files.push((file, text));
        }
        // No other plugin has the name of crew's in DSH, so that needs no mark.
        let is_installed = is_recorded || (is_registered && (is_marked || host == Host::Dsh));
        let backups = context.state_dir.join("backups");
        Ok(Self {
            host,
            files,
            damaged,
            program: launch.program,
            record,
            record_path,
            record_text,
            backups,
            is_installed,
        })
    }

    pub(crate) fn state(self) -> Result<State, Error> {
        if !self.is_installed {
            return Ok(State::NotInstalled);
        }
        if let Some(error) = self.ignored_file() {
            return Ok(State::Unreadable { error });
        }
        let reasons = self.install()?.changes.iter().map(why_stale).collect::<Result<Vec<_>, _>>()?;
        Ok(if reasons.is_empty() { State::Current } else { State::Stale { reasons } })
    }

    /// Names a file that crew can edit, but that the host will not load.
    fn ignored_file(&self) -> Option<String> {
        self.files.iter().filter(|(file, _)| file.is_strict_json).find_map(|(file, text)| {
            let text = format::plain(text.as_deref()?);
            let error = serde_json::from_str::<Table>(&text).err().filter(|_| !text.trim().is_empty())?;
            let (path, line, column, host) = (file.path.display(), error.line(), error.column(), self.host.label());
            Some(format!(
                "{path}:{line}:{column}: {host} ignores this file until its comments and trailing commas are removed."
            ))
        })
    }

    pub(crate) fn install(mut self) -> Result<Plan, Error> {
        let (mut changes, mut notes) = (Vec::new(), Vec::from_iter(self.ignored_file()));
        for (file, before) in std::mem::take(&mut self.files) {
            let Some(after) = self.installed_text(&file, before.as_deref(), &mut notes)? else { continue };
            let original = match (&file.content, self.record.files.get(&file.path)) {
                // Edits to a file of crew's go to the backup; they are not what an uninstall should bring back.
                (Content::Whole(_), Some(versions)) => versions.original.clone(),
                (Content::Whole(_), None) => before.clone().filter(|text| !text.contains(MARK)),
                (Content::Shared(_), _) => self.uninstalled_text(&file, before.as_deref(), &mut Vec::new())?,
            };
            self.record.programs.insert(self.program.clone());
            self.record.created_folders.extend(disk::missing_folders(&file.path));
            self.record.files.insert(file.path.clone(), Versions { original, installed: after.clone() });
            changes.push(Change::new(file, before, Some(after)));
        }
        self.into_plan(changes, notes, BTreeSet::new())
    }

    pub(crate) fn uninstall(mut self) -> Result<Plan, Error> {
        let (mut changes, mut notes, mut folders) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (file, before) in std::mem::take(&mut self.files) {
            let mut after = self.uninstalled_text(&file, before.as_deref(), &mut notes)?;
            match (&file.content, &after) {
                // The user has moved the file and linked it back. Deleting the target would break their link.
                (content, None) if before.is_some() && file.path.is_symlink() => {
                    let is_shared = matches!(content, Content::Shared(_));
                    after = Some(if is_shared { format::empty(&file.path) } else { "" }.to_owned());
                }
                (Content::Shared(sections), Some(text)) if self.is_installed => {
                    let settings = format::parse(&file.path, text)?;
                    let leftovers = sections.iter().filter_map(|section| section.leftover(&settings));
                    notes.extend(leftovers.map(|leftover| format!("{}: {leftover}", file.path.display())));
                }
                _ => {}
            }
            self.record.files.remove(&file.path);
            folders.extend(self.record.created_folders.iter().filter(|folder| file.path.starts_with(folder)).cloned());
            if after != before {
                changes.push(Change::new(file, before, after));
            }
        }
        notes.extend(self.damaged.iter().map(|error| {
            format!("The earlier registration stays out of a file until you mend it and uninstall again: {error}")
        }));
        self.into_plan(changes, notes, folders)
    }

    fn into_plan(self, changes: Vec<Change>, notes: Vec<String>, folders: BTreeSet<PathBuf>) -> Result<Plan, Error> {
        let after = self.record.text(&self.record_path)?;
        let record = Change {
            path: self.record_path,
            before: self.record_text,
            after,
            kind: Kind::Whole,
            generated: BTreeSet::new(),
        };
        Ok(Plan { host: self.host, changes, notes, record, folders_to_remove: folders, backups: self.backups })
    }

    /// `None` if the file is right as it is.
    fn installed_text(
        &self,
        file: &File,
        text: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<Option<String>, Error> {
        let path = &file.path;
        match &file.content {
            Content::Whole(wanted) => {
                match text {
                    Some(text) if same_text(text, wanted) => return Ok(None),
                    Some(text) if self.record.files.get(path).is_none_or(|last| !same_text(text, &last.installed)) => {
                        notes.push(format!(
                            "{} is not as crew wrote it. It is replaced, with a backup.",
                            path.display()
                        ));
                    }
                    _ => {}
                }
                Ok(Some(wanted.clone()))
            }
            Content::Shared(sections) => {
                let text = text.unwrap_or_default();
                let mut settings = format::parse(path, text)?;
                for section in sections {
                    let added = section.add(&mut settings, notes);
                    added.map_err(|WrongType(message)| Error::Content { path: path.clone(), message })?;
                }
                Ok(Some(format::rewrite(path, text, &settings)?).filter(|after| after != text))
            }
        }
    }

    /// `None` if the file should not exist.
    fn uninstalled_text(
        &self,
        file: &File,
        text: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<Option<String>, Error> {
        let path = &file.path;
        let Some(text) = text.filter(|_| self.is_installed) else { return Ok(text.map(str::to_owned)) };
        let versions = self.record.files.get(path);
        let original = versions.and_then(|versions| versions.original.clone());
        match &file.content {
            Content::Whole(wanted) if same_text(text, versions.map_or(wanted, |last| &last.installed)) => Ok(original),
            Content::Whole(_) => {
                if text.contains(MARK) {
                    notes.push(format!("{} was edited, so it stays. Delete it if you do not need it.", path.display()));
                }
                Ok(Some(text.to_owned()))
            }
            Content::Shared(_) if versions.is_some_and(|last| last.installed == text) => Ok(original),
            Content::Shared(sections) => {
                let mut settings = stripped(path, text, sections)?;
                if let (Some(last), Some(original)) = (versions, &original) {
                    let base = stripped(path, &last.installed, sections)?;
                    tree::restore(&mut settings, &base, &format::parse(path, original)?, true);
                }
                let present = format::parse(path, text)?;
                for section in sections {
                    section.settle(&mut settings, &present);
                }
                let after = format::rewrite(path, text, &settings)?;
                let is_blank = format::plain(&after).chars().all(|c| c.is_whitespace() || "{}".contains(c));
                let was_crews = after != text && is_blank && original.is_none();
                Ok((!was_crews).then_some(after))
            }
        }
    }
}

/// Line endings that an editor or git converted are not an edit.
fn same_text(a: &str, b: &str) -> bool {
    format::plain(a) == format::plain(b)
}

fn stripped(path: &Path, text: &str, sections: &[Box<dyn Section>]) -> Result<Table, Error> {
    let mut settings = format::parse(path, text)?;
    for section in sections {
        section.remove(&mut settings);
    }
    Ok(settings)
}

pub(crate) fn why_stale(change: &Change) -> Result<String, Error> {
    let path = change.path.display();
    Ok(match (&change.before, &change.after) {
        (Some(before), Some(after)) if change.kind == Kind::Shared => {
            let keys = tree::differences(&format::parse(&change.path, before)?, &format::parse(&change.path, after)?);
            format!("{path} needs a change to {}", keys.join(", "))
        }
        (Some(_), _) => format!("{path} was edited, or is from another version of crew"),
        (None, _) => format!("{path} is missing"),
    })
}
