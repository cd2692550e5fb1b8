//! Where definitions are looked for, and which one wins a name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::scan::Root;
use crate::{Kind, Listing, Scope};

/// Below a project's folder and below the home folder. Within a scope, the earlier wins a name.
const AGENT_FOLDERS: [&str; 5] = [".agents", ".claude", ".dsh", ".codex", ".grok"];

/// Everything that can be found from one working folder.
#[derive(Clone, Debug)]
pub struct Library {
    pub(crate) crew_folder: PathBuf,
    home: Option<PathBuf>,
    /// The working folder and those above it, up to the top of its repository.
    project: Vec<PathBuf>,
}

impl Kind {
    pub(crate) fn folder_name(self) -> &'static str {
        match self {
            Self::Persona => "agents",
            Self::Skill => "skills",
        }
    }
}

impl Library {
    /// The user's definitions and the installed ones.
    pub fn new(crew_folder: &Path, home: Option<&Path>) -> Self {
        let real = |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Self { crew_folder: real(crew_folder), home: home.map(real), project: Vec::new() }
    }

    /// With the definitions of the project that `cwd` is in.
    pub fn with_project(self, cwd: &Path) -> Self {
        let Ok(cwd) = dunce::canonicalize(cwd) else { return self };
        let below_home = || cwd.ancestors().take_while(|folder| Some(*folder) != self.home.as_deref());
        let top = below_home().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        Self { project: below_home().take(top + 1).map(Path::to_owned).collect(), ..self }
    }

    /// The folders of the project and of the user, the strongest first.
    pub(crate) fn roots(&self, kind: Kind) -> Vec<(Scope, Root)> {
        let root = |folder: &Path, fence: Option<&PathBuf>| Root {
            kind,
            folder: folder.join(kind.folder_name()),
            fence: fence.cloned(),
            is_bare: false,
        };
        let below = |folder: &PathBuf| AGENT_FOLDERS.map(|name| folder.join(name));
        let project = self.project.iter().flat_map(below);
        let project = project.map(|folder| (Scope::Project, root(&folder, self.project.last())));
        let user = [self.crew_folder.clone()].into_iter().chain(self.home.iter().flat_map(below));
        project.chain(user.map(|folder| (Scope::User, root(&folder, None)))).collect()
    }

    /// Every definition, the strongest first. One that loses its name to another says so.
    pub fn list(&self, kind: Kind) -> Listing {
        let mut listing = Listing::default();
        for (scope, root) in self.roots(kind) {
            listing.append(root.list(scope, scope.as_str()));
        }
        // People link one folder into the places of several agents.
        let mut seen = HashSet::new();
        listing.entries.retain(|entry| seen.insert(entry.path.clone()));
        for name in self.names() {
            listing.append(self.index(&name, kind));
        }
        let mut winners: HashMap<String, PathBuf> = HashMap::new();
        for entry in &mut listing.entries {
            let winner = winners.entry(entry.name.clone()).or_insert_with(|| entry.path.clone());
            entry.shadowed_by = (*winner != entry.path).then(|| winner.clone());
        }
        listing
    }
}
