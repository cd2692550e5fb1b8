//! One persona or skill as it is listed, and the checks on its file.

use std::path::{Path, PathBuf};

use crew_core::{Ability, text, words};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::document::Document;
use crate::tools;

pub(crate) const SKILL_FILE: &str = "SKILL.md";

/// The limits of the Agent Skills format.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

words! {
    Kind { Persona = "persona", Skill = "skill" }
}

words! {
    /// Whose a definition is. The earlier wins a name.
    Scope { Project = "project", User = "user", Library = "library" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Entry {
    /// `SOURCE:NAME`, where the source is `project`, `user` or a library.
    pub id: String,
    pub name: String,
    pub scope: Scope,
    pub description: String,
    /// The real path of the Markdown file.
    pub path: PathBuf,
    /// A persona's model alias.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Ability>,
    /// A skill that is for people to invoke, and so is not offered to workers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub manual: bool,
    /// The file of the definition that the bare name stands for, when that is another one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadowed_by: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A file that was passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Problem {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
}

impl Problem {
    pub(crate) fn new(path: &Path, message: impl Into<String>) -> Self {
        Self { path: path.to_owned(), line: None, message: message.into() }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let line = self.line.map_or_default(|line| format!(":{line}"));
        write!(formatter, "{}{line}: {}", self.path.display(), self.message)
    }
}

impl Listing {
    pub(crate) fn append(&mut self, more: Self) {
        self.entries.extend(more.entries);
        self.problems.extend(more.problems);
    }
}

/// Lower-case letters and digits with single hyphens between them, so that a name is never a path or an option.
pub(crate) fn kebab(name: &str) -> String {
    let name = name.chars().take(MAX_NAME_CHARS).collect::<String>().to_lowercase();
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// What a definition is called on disk: a skill by its folder, and a persona by its file.
pub(crate) fn filed_as(kind: Kind, path: &Path) -> String {
    let name = if kind == Kind::Skill { path.parent().and_then(Path::file_name) } else { path.file_stem() };
    kebab(&name.unwrap_or_default().to_string_lossy())
}

impl Entry {
    /// Reads the definition in `path`, and gives the document too.
    pub(crate) fn read(kind: Kind, path: &Path, scope: Scope, source: &str) -> Result<(Self, Document), Problem> {
        let document = Document::read(path)?;
        let (declared, filed) = (document.text("name"), filed_as(kind, path));
        let name = declared.as_deref().map(kebab).filter(|name| !name.is_empty()).unwrap_or_else(|| filed.clone());
        if name.is_empty() {
            return Err(Problem::new(path, "it has no name; add `name:` to its front matter"));
        }
        if document.body.is_empty() {
            return Err(Problem::new(path, "it has no instructions; write them below the front matter"));
        }
        if kind == Kind::Persona && document.stray_limit.is_some() {
            let message =
                "these tools are not read as a field; put them, unindented, in front matter that opens the file";
            return Err(Problem { line: document.stray_limit, ..Problem::new(path, message) });
        }
        let mut warnings = Vec::new();
        let description = document.text("description").unwrap_or_else(|| {
            warnings.push("it has no `description`, so its first line stands in".to_owned());
            document.body.lines().next().unwrap_or_default().trim_start_matches('#').to_owned()
        });
        if kind == Kind::Skill {
            let faults = [
                (declared.is_none(), "it has no `name`, so its folder's stands in"),
                (declared.is_some_and(|declared| declared != name), "its `name` is not in kebab-case"),
                (name != filed, "its `name` is not that of its folder"),
                (description.chars().count() > MAX_DESCRIPTION_CHARS, "its `description` is over 1024 characters"),
                (document.body.lines().count() > 500, "it is over 500 lines long"),
            ];
            warnings.extend(faults.into_iter().filter(|(found, _)| *found).map(|(_, fault)| fault.to_owned()));
        }
        let is_persona = kind == Kind::Persona;
        let entry = Self {
            id: format!("{source}:{name}"),
            name,
            scope,
            description: text::one_line(&description, MAX_DESCRIPTION_CHARS - 1),
            path: path.to_owned(),
            model: document.text("model").filter(|_| is_persona).map(|model| text::one_line(&model, 64)),
            withheld: if is_persona { tools::withheld(&document, &mut warnings) } else { Vec::new() },
            manual: document.text("disablemodelinvocation").is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
            shadowed_by: None,
            warnings,
        };
        Ok((entry, document))
    }

    pub(crate) fn source(&self) -> &str {
        self.id.split(':').next().unwrap_or_default()
    }

    /// A skill's own folder.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}
