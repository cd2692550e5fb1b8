//! Which paths a confined process may read and write, and which variables it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crew_core::settings::SandboxSettings;
use crew_core::{Access, Environment};
use crew_platform::real_path;
use crew_workspace::Repository;
use serde::{Deserialize, Serialize};

use crate::agent::{INSTALLED_STATE_ENTRIES, PLACEHOLDER_STATE_ENTRIES, PROTECTED_STATE_ENTRIES, SHARED_STATE_ENTRIES};
use crate::backend::list_directory;
use crate::template::TemplateExpander;
use crate::{AgentDescriptor, AgentNeeds, defaults, git};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathAccess {
    Hidden,
    ReadOnly,
    Writable,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(
        "{0} is hidden from workers, because it is in {1}.\nhint: add it to the `sandbox.allow_read` setting, or use \
         another directory"
    )]
    Hidden(PathBuf, PathBuf),
    #[error(
        "{0} cannot be writable in a sandbox: it contains the home directory, whose start-up files would run outside \
         it.\nhint: use a project directory, or run the job with `read-only` or `full` access"
    )]
    ContainsHome(PathBuf),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SandboxPolicy {
    /// By real path. The deepest rule above a path applies to it. A path with no rule is read-only.
    pub(crate) rules: BTreeMap<PathBuf, PathAccess>,
    /// Paths in writable directories that must not change. They need not exist, and the last component may be a symlink.
    pub(crate) protected_paths: BTreeSet<PathBuf>,
    /// Set over the process's environment.
    pub(crate) variables: Vec<(String, String)>,
    /// Paths that other programs change all the time. They are read-only where the backend can do that, and not monitored.
    #[serde(skip)]
    pub(crate) unmonitored_paths: Vec<PathBuf>,
    /// Protected directories that are created if they are missing, so that a mount can cover them.
    #[serde(skip)]
    pub(crate) placeholder_paths: Vec<PathBuf>,
    pub(crate) private_directories: Vec<PathBuf>,
    pub(crate) private_home_file: Option<PathBuf>,
    pub(crate) home: PathBuf,
    /// The workspace, if it is writable.
    pub(crate) writable_workspace: Option<PathBuf>,
    /// Patterns for the credential variables that pass.
    allowed_variables: Vec<String>,
    /// The same for the agent's own credentials.
    agent_variables: Vec<String>,
    /// Hidden paths that stay hidden when a directory above them becomes accessible.
    #[serde(skip)]
    pinned_paths: BTreeSet<PathBuf>,
}

impl SandboxPolicy {
    /// The rules for every confined process. Only temporary directories are writable.
    pub fn new(
        environment: &Environment,
        home: &Path,
        crew_directory: &Path,
        settings: &SandboxSettings,
        agents: &[AgentDescriptor],
    ) -> Self {
        let allowed_variables = defaults::ALLOWED_VARIABLES.iter().map(|pattern| (*pattern).to_owned());
        let mut policy = Self {
            rules: BTreeMap::new(),
            protected_paths: BTreeSet::new(),
            variables: Vec::new(),
            unmonitored_paths: Vec::new(),
            placeholder_paths: Vec::new(),
            private_directories: Vec::new(),
            private_home_file: None,
            home: real_path(home),
            writable_workspace: None,
            allowed_variables: allowed_variables
                .chain(settings.allow_env.iter().map(|name| name.trim().into()))
                .collect(),
            agent_variables: Vec::new(),
            pinned_paths: BTreeSet::new(),
        };
        let mut expander = TemplateExpander::new(environment, home);
        let temporary_directories = resolve_all(expander.expand(defaults::TEMPORARY_DIRECTORIES));
        policy.set_access(&temporary_directories, PathAccess::Writable);
        policy.set_access(&[policy.home.clone()], PathAccess::ReadOnly);

        let agent_directories: Vec<_> =
            agents.iter().flat_map(|agent| expander.expand(agent.state_directories)).collect();
        let mut hidden_paths = expander.expand(defaults::HIDDEN_PATHS);
        hidden_paths.extend(agents.iter().flat_map(|agent| expander.expand(agent.config_paths)));
        hidden_paths.extend_from_slice(&agent_directories);
        let mut hidden_paths = resolve_all(hidden_paths);
        // A variable may name the home or a temporary directory, and a history file may be a link to /dev/null.
        hidden_paths.retain(|path| {
            !policy.home.starts_with(path) && !temporary_directories.contains(path) && !path.starts_with("/dev")
        });
        policy.set_access(&hidden_paths, PathAccess::Hidden);
        policy.pin_hidden_paths(&[real_path(crew_directory)]);

        // Also for a missing directory: an agent creates its own at its first start, after the policy is built.
        for directory in agent_directories.iter().map(PathBuf::as_path).chain([crew_directory]) {
            policy.allow_reading(
                SHARED_STATE_ENTRIES.iter().map(|name| directory.join(name)).filter(|path| !path.is_symlink()),
            );
        }
        policy.allow_reading(expander.expand(defaults::READABLE_PATHS));
        policy.pin_hidden_paths(&resolve_all(expander.expand(&settings.deny_read)));
        policy.allow_reading(expander.expand(&settings.allow_read));
        // Allowing a variable such as SSH_AUTH_SOCK would be useless while the path in it is hidden.
        policy.allow_variable_paths(&mut expander, &settings.allow_env);
        policy
            .protected_paths
            .extend(expander.expand(defaults::PROTECTED_USER_PATHS).iter().map(|path| resolve_parent(path)));
        policy
    }

    /// Makes `paths` readable, with everything in them apart from crew's directory and `sandbox.deny_read`.
    pub fn allow_reading(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths.into_iter().map(|path| real_path(&path)) {
            let is_released = |hidden: &PathBuf| hidden.starts_with(&path) && !self.pinned_paths.contains(hidden);
            self.rules.retain(|rule, access| *access != PathAccess::Hidden || !is_released(rule));
            if self.get_access(&path) == PathAccess::Hidden && !self.pinned_paths.contains(&path) {
                self.rules.insert(path, PathAccess::ReadOnly);
            }
        }
    }

    pub fn allow_writing(&mut self, paths: &[PathBuf]) -> Result<(), PolicyError> {
        let paths = resolve_all(paths.to_vec());
        if let Some(path) = paths.iter().find(|path| self.home.starts_with(path)) {
            return Err(PolicyError::ContainsHome(path.clone()));
        }
        self.set_access(&paths, PathAccess::Writable);
        Ok(())
    }

    /// Makes a directory of the user's writable, apart from the protected paths in it. Without `can_commit`, git
    /// directories are read-only as a whole.
    pub fn add_project_directory(&mut self, directory: &Path, can_commit: bool) -> Result<(), PolicyError> {
        self.allow_writing(&[directory.to_owned()])?;
        let repositories = Repository::find_all(directory);
        for root in repositories.iter().map(|repository| repository.root.as_path()).chain([directory]) {
            self.protected_paths.extend(defaults::PROTECTED_PROJECT_ENTRIES.iter().map(|name| root.join(name)));
        }
        for repository in repositories {
            let paths = git::list_protected_paths(&repository, &self.home);
            self.protected_paths.extend(paths.iter().map(|path| resolve_parent(path)));
            self.unmonitored_paths.extend((!can_commit).then_some(repository.git_dir));
        }
        Ok(())
    }

    /// Sets variables for the confined process.
    pub fn add_variables(&mut self, variables: &[(String, String)]) {
        self.variables.extend_from_slice(variables);
    }

    /// Creates the protected directory `path` while the sandbox exists. Files that another program puts there are
    /// then not taken for the worker's.
    pub fn add_placeholder(&mut self, path: PathBuf) {
        self.placeholder_paths.push(path);
    }

    /// Whether git could reach the keys that sign commits.
    #[cfg(unix)]
    pub(crate) fn allows_signing(&self) -> bool {
        self.get_access(&self.home.join(".gnupg")) != PathAccess::Hidden || !self.is_withheld("SSH_AUTH_SOCK", "")
    }

    /// Adds the job's directory, which is a real path.
    pub fn add_workspace(&mut self, workspace: &Path, access: Access, can_commit: bool) -> Result<(), PolicyError> {
        // The project may be in a temporary directory, or be a worktree in crew's hidden directory.
        let mut read_only_paths = vec![workspace.to_owned()];
        if let Some(repository) = Repository::around(workspace) {
            self.mirror_hidden_paths(&repository);
            // A worker can write a `.git` file that names a hidden repository.
            let common_directory =
                Some(repository.common_dir).filter(|path| self.lookup_rule(path).1 != PathAccess::Hidden);
            read_only_paths.extend(
                common_directory.into_iter().chain([repository.root]).filter(|path| !path.starts_with(workspace)),
            );
        }
        for path in read_only_paths {
            self.rules.entry(path).and_modify(|access| *access = downgrade(*access)).or_insert(PathAccess::ReadOnly);
        }
        if access == Access::ReadOnly {
            return Ok(());
        }
        self.writable_workspace = Some(workspace.to_owned());
        self.add_project_directory(workspace, can_commit)
    }

    /// Adds what the agent's own process needs.
    pub fn add_agent(&mut self, environment: &Environment, needs: &AgentNeeds) -> Result<(), PolicyError> {
        let home = self.home.clone();
        let mut expander = TemplateExpander::new(environment, &home);
        self.agent_variables.clone_from(&needs.variables);
        self.allow_variable_paths(&mut expander, &needs.variables);
        self.allow_reading(expander.expand(&needs.readable_paths));
        let state_directories = resolve_all(expander.expand(&needs.state_directories));
        for directory in state_directories.iter().filter(|directory| !directory.exists()) {
            crew_platform::create_private_dir(directory)?;
        }
        for directory in &state_directories {
            let join_all = |names: &'static [&str]| names.iter().map(|name| directory.join(name));
            for path in join_all(SHARED_STATE_ENTRIES).filter(|path| !self.pinned_paths.contains(path)) {
                self.rules.remove(&path);
            }
            self.protected_paths.extend(join_all(PROTECTED_STATE_ENTRIES));
            self.unmonitored_paths.extend(join_all(INSTALLED_STATE_ENTRIES));
            self.placeholder_paths.extend(join_all(PLACEHOLDER_STATE_ENTRIES));
        }
        for directory in &needs.private_directories {
            fs_err::create_dir_all(directory)?;
        }
        self.private_directories = resolve_all(needs.private_directories.clone());
        self.private_home_file.clone_from(&needs.private_home_file);
        self.allow_writing(&state_directories)
    }

    /// Makes the protected paths read-only. Call it after everything has been added.
    pub(crate) fn apply_protection(&mut self) {
        for path in resolve_all(std::mem::take(&mut self.unmonitored_paths)) {
            if path.exists() && self.lookup_rule(&path).1 == PathAccess::Writable {
                self.rules.insert(path, PathAccess::ReadOnly);
            }
        }
        let protected_paths = std::mem::take(&mut self.protected_paths);
        // In sorted order, so that a path inside a protected directory is already read-only.
        for path in protected_paths {
            let target = real_path(&path);
            if self.lookup_rule(&path).1 == PathAccess::Writable {
                self.protected_paths.insert(path);
            }
            let contains_workspace = self.writable_workspace.as_ref().is_some_and(|root| root.starts_with(&target));
            if self.lookup_rule(&target).1 == PathAccess::Writable && !contains_workspace {
                self.rules.insert(target.clone(), PathAccess::ReadOnly);
                self.protected_paths.insert(target);
            }
        }
    }

    /// The access to `path`, after resolving its symlinks.
    pub fn get_access(&self, path: &Path) -> PathAccess {
        self.lookup_rule(&real_path(path)).1
    }

    pub fn check_readable(&self, path: &Path) -> Result<(), PolicyError> {
        match self.lookup_rule(&real_path(path)) {
            (rule, PathAccess::Hidden) => Err(PolicyError::Hidden(path.to_owned(), rule.to_owned())),
            _ => Ok(()),
        }
    }

    /// The rules, each before those inside it.
    pub fn list_rules(&self) -> impl Iterator<Item = (&Path, PathAccess)> {
        self.rules.iter().map(|(path, access)| (path.as_path(), *access))
    }

    /// The first existing hidden path that `text` contains, as an absolute path or relative to the home directory.
    pub fn find_hidden_path_in(&self, text: &str) -> Option<&Path> {
        let is_mentioned = |path: &Path| {
            let relative = path.strip_prefix(&self.home).ok().map(Path::display);
            let spellings = relative.into_iter().flat_map(|rest| [format!("~/{rest}"), format!("HOME/{rest}")]);
            spellings.chain([path.display().to_string()]).any(|spelling| {
                text.match_indices(&spelling).any(|(start, _)| {
                    let suffix =
                        text[start + spelling.len()..].split([' ', '\n', '"', '\'', ':']).next().unwrap_or_default();
                    let is_inside = suffix.is_empty() || suffix.starts_with('/');
                    is_inside && self.lookup_rule(&path.join(suffix.trim_start_matches('/'))).1 == PathAccess::Hidden
                })
            })
        };
        let mut hidden_paths =
            self.list_rules().filter(|(_, access)| *access == PathAccess::Hidden).map(|(path, _)| path);
        hidden_paths.find(|path| is_mentioned(path) && path.exists())
    }

    pub fn is_withheld(&self, name: &str, value: &str) -> bool {
        Environment::is_credential(name, value)
            && !matches_any(&self.allowed_variables, name)
            && !matches_any(&self.agent_variables, name)
    }

    pub fn list_withheld_variables(&self, environment: &Environment) -> Vec<String> {
        environment
            .iter()
            .filter(|(name, value)| self.is_withheld(name, value))
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// The names of the credentials that the agent gets and its commands should not.
    pub fn list_agent_credentials(&self, environment: &Environment) -> Vec<String> {
        let is_own =
            |name: &str| matches_any(&self.agent_variables, name) && !matches_any(&self.allowed_variables, name);
        let credentials =
            environment.iter().filter(|(name, value)| is_own(name) && Environment::is_credential(name, value));
        credentials.map(|(name, _)| name.to_owned()).collect()
    }

    pub fn list_protected_paths(&self) -> impl Iterator<Item = &Path> {
        self.protected_paths.iter().map(PathBuf::as_path)
    }

    /// The existing hidden trees, for a mechanism whose deny rules have no exceptions.
    pub fn list_hidden_trees(&self) -> Vec<PathBuf> {
        let hidden_rules = self.list_rules().filter(|(path, access)| *access == PathAccess::Hidden && path.exists());
        let mut pending: Vec<_> = hidden_rules.map(|(path, _)| path.to_owned()).collect();
        let mut trees = Vec::new();
        while let Some(path) = pending.pop() {
            if self.has_visible_content(&path) {
                pending.extend(list_directory(&path).into_iter().filter(|entry| !self.rules.contains_key(entry)));
            } else {
                trees.push(path);
            }
        }
        trees
    }

    /// Whether an existing path in `directory` has a rule that is not `Hidden`.
    pub(crate) fn has_visible_content(&self, directory: &Path) -> bool {
        let mut inner_rules =
            self.rules.range(directory.to_owned()..).take_while(|(path, _)| path.starts_with(directory));
        inner_rules.any(|(path, access)| *access != PathAccess::Hidden && path.exists())
    }

    /// Patterns for the credential variables that pass. A final `*` matches any suffix, and case is ignored.
    pub fn list_allowed_variables(&self) -> &[String] {
        &self.allowed_variables
    }

    /// The deepest rule above the real path `path`.
    pub(crate) fn lookup_rule<'a>(&self, path: &'a Path) -> (&'a Path, PathAccess) {
        let rule = path.ancestors().find_map(|ancestor| Some((ancestor, *self.rules.get(ancestor)?)));
        rule.unwrap_or((path, PathAccess::ReadOnly))
    }

    fn set_access(&mut self, paths: &[PathBuf], access: PathAccess) {
        let paths = paths.iter().filter(|path| !self.pinned_paths.contains(*path));
        self.rules.extend(paths.map(|path| (path.clone(), access)));
    }

    fn pin_hidden_paths(&mut self, paths: &[PathBuf]) {
        self.pinned_paths.extend(paths.iter().cloned());
        let paths: BTreeSet<_> = paths.iter().map(PathBuf::as_path).collect();
        self.rules.retain(|path, _| !path.ancestors().any(|ancestor| paths.contains(ancestor)));
        self.rules.extend(self.pinned_paths.iter().map(|path| (path.clone(), PathAccess::Hidden)));
    }

    fn allow_variable_paths(&mut self, expander: &mut TemplateExpander, patterns: &[String]) {
        let is_allowed = |template: &&str| template.strip_prefix('$').is_some_and(|name| matches_any(patterns, name));
        self.allow_reading(
            expander.expand(&defaults::HIDDEN_PATHS.iter().copied().filter(is_allowed).collect::<Vec<_>>()),
        );
    }

    /// A linked worktree holds copies of the files that are hidden in the main working tree.
    fn mirror_hidden_paths(&mut self, repository: &Repository) {
        let Some(main_root) = repository.common_dir.parent().filter(|root| *root != repository.root) else { return };
        let hidden_paths = self.list_rules().filter(|(_, access)| *access == PathAccess::Hidden);
        let copies =
            hidden_paths.filter_map(|(path, _)| Some(repository.root.join(path.strip_prefix(main_root).ok()?)));
        self.set_access(&copies.filter(|copy| *copy != repository.root).collect::<Vec<_>>(), PathAccess::Hidden);
    }
}

fn downgrade(access: PathAccess) -> PathAccess {
    if access == PathAccess::Writable { PathAccess::ReadOnly } else { access }
}

fn resolve_all(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().map(|path| real_path(&path)).collect()
}

/// Resolves symlinks in every component except the last.
fn resolve_parent(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(|| real_path(path), |(parent, name)| real_path(parent).join(name))
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)),
        None => name.eq_ignore_ascii_case(pattern),
    })
}
