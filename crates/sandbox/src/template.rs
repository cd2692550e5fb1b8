//! Expands path templates such as `~/.config/gh`, `$KUBECONFIG` and `/tmp/tmux-*`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crew_core::Environment;

/// A template below one of these directories also applies below the variable's value.
const XDG_DIRECTORIES: [(&str, &str); 4] = [
    ("~/.config/", "XDG_CONFIG_HOME"),
    ("~/.local/share/", "XDG_DATA_HOME"),
    ("~/.local/state/", "XDG_STATE_HOME"),
    ("~/.cache/", "XDG_CACHE_HOME"),
];

pub(crate) struct TemplateExpander<'a> {
    environment: &'a Environment,
    home: &'a Path,
    /// Directory listings, so that each directory is read once.
    listings: HashMap<PathBuf, Vec<String>>,
}

impl<'a> TemplateExpander<'a> {
    pub(crate) fn new(environment: &'a Environment, home: &'a Path) -> Self {
        Self { environment, home, listings: HashMap::new() }
    }

    /// The absolute paths that `templates` name, with symlinks unresolved. A final `*` matches existing entries.
    pub(crate) fn expand(&mut self, templates: &[impl AsRef<str>]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for template in templates.iter().map(|template| template.as_ref().trim()) {
            for path in self.substitute(template).into_iter().filter(|path| path.is_absolute()) {
                let prefix = path.file_name().and_then(|name| name.to_str()?.strip_suffix('*'));
                match prefix.zip(path.parent()) {
                    Some((prefix, parent)) => {
                        let names = self.list_directory(parent).iter().filter(|name| name.starts_with(prefix));
                        paths.extend(names.map(|name| parent.join(name)));
                    }
                    None => paths.push(path),
                }
            }
        }
        paths
    }

    fn substitute(&self, template: &str) -> Vec<PathBuf> {
        if let Some(reference) = template.strip_prefix('$') {
            let (name, suffix) = reference.split_once('/').map_or((reference, None), |(name, rest)| (name, Some(rest)));
            let values = std::env::split_paths(self.environment.get(name).unwrap_or_default());
            return values.map(|value| suffix.map_or(value.clone(), |suffix| value.join(suffix))).collect();
        }
        let relocated = XDG_DIRECTORIES.iter().filter_map(|(prefix, variable)| {
            Some(Path::new(self.environment.get(variable)?).join(template.strip_prefix(prefix)?))
        });
        [crew_platform::expand_home(template.as_ref(), Some(self.home))].into_iter().chain(relocated).collect()
    }

    fn list_directory(&mut self, directory: &Path) -> &[String] {
        self.listings.entry(directory.to_owned()).or_insert_with(|| {
            let entries = directory.read_dir().into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
        })
    }
}
