//! A package cache that confined programs may write to, so that the user's own caches can stay read-only.
//! Caches hold code, so each project has its own for each level.

use std::io;
use std::path::{Path, PathBuf};

use crate::git::{self, Repository};
use crate::store::{self, Area};
use crate::{Access, Result, Sweep, Workspaces, files, platform};

/// Each variable and its folder. None of them moves a tool's settings or toolchains.
const CACHES: [(&str, &str); 10] = [
    ("npm_config_cache", "npm"),
    ("NPM_CONFIG_CACHE", "npm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go-modules"),
    ("GOCACHE", "go-build"),
    ("CCACHE_DIR", "ccache"),
];

/// Cargo keeps these in the same folder as its cache.
const CARGO_SETTINGS: [&str; 4] = ["config.toml", "config", "credentials.toml", "credentials"];

const LOCK: &str = "cache";
/// Written in a cache whenever it is handed out.
const USED: &str = "used";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackageCache {
    /// Set these over the caller's environment.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// Make exactly these writable, and not their parent: crew writes in them, so they must not be replaceable by links.
    pub folders: Vec<PathBuf>,
}

impl PackageCache {
    fn add(&mut self, variable: &'static str, folder: PathBuf) -> io::Result<()> {
        fs_err::create_dir_all(&folder)?;
        if !self.folders.contains(&folder) {
            self.folders.push(folder.clone());
        }
        self.variables.push((variable, folder));
        Ok(())
    }
}

impl Workspaces {
    /// Prepares the package cache. An unconfined program must not get it: it would run what confined ones left there.
    pub fn package_cache(&self, folder: &Path, access: Access) -> Result<PackageCache> {
        let root = self.cache_root(&project_of(&files::real_folder(folder)?), access);
        let _lock = self.store.lock(LOCK)?;
        store::write_atomically(&root.join(USED), b"")?;
        let mut cache = PackageCache::default();
        for (variable, folder) in CACHES {
            cache.add(variable, root.join(folder))?;
        }
        let own_home = self.environment.path("CARGO_HOME").or_else(|| Some(self.environment.home()?.join(".cargo")));
        match own_home {
            // The caller is itself a program that was given this very cache.
            Some(home) if home.parent() == Some(&root) && home.file_name().is_some() => {
                cache.add("CARGO_HOME", home)?;
            }
            _ => {
                let home = root.join(format!("cargo-{}", store::key(own_home.as_deref().unwrap_or(&root))));
                cache.add("CARGO_HOME", home.clone())?;
                for name in CARGO_SETTINGS {
                    let original = own_home.as_ref().map(|own| own.join(name)).filter(|path| path.is_file());
                    link_setting(original.as_deref(), &home.join(name))?;
                }
            }
        }
        Ok(cache)
    }

    /// Moves Cargo's build folder into the cache where its usual place is out of the command's reach.
    pub fn redirect_cargo_target(&self, cache: &mut PackageCache, folder: &Path, access: Access) -> Result<()> {
        // A member of a Cargo workspace builds in the workspace's folder.
        let top = Repository::around(folder).map_or_default(|repository| repository.root);
        let is_member =
            || folder.ancestors().skip(1).any(|above| above.starts_with(&top) && above.join("Cargo.toml").is_file());
        let is_elsewhere =
            self.environment.path("CARGO_TARGET_DIR").map_or_else(is_member, |target| !target.starts_with(folder));
        if access == Access::ReadOnly || is_elsewhere {
            cache.add("CARGO_TARGET_DIR", self.cargo_target(&project_of(folder), folder, access))?;
        }
        Ok(())
    }

    pub(crate) fn cargo_target(&self, project: &Path, folder: &Path, access: Access) -> PathBuf {
        self.cache_root(project, access).join("cargo-target").join(store::key(folder))
    }

    fn cache_root(&self, project: &Path, access: Access) -> PathBuf {
        let level = if access == Access::ReadOnly { "read-only" } else { "workspace" };
        self.store.area(Area::Cache).join(format!("{}-{level}", store::key(project)))
    }

    /// A cache is as old as its last use.
    pub fn prune_caches(&self, sweep: Sweep) -> Result<u64> {
        let mut bytes = 0;
        for mut cache in self.store.list(Area::Cache)?.iter().map(fs_err::DirEntry::path) {
            let lock = self.store.lock(LOCK)?;
            if !sweep.is_old(&cache.join(USED)) {
                continue;
            }
            // Moved aside, so that no job waits for the deletion or finds half a cache.
            let aside = cache.with_extension("unused");
            if !sweep.dry_run && aside != cache {
                files::remove_tree(&aside)?;
                files::if_present(fs_err::rename(&cache, &aside))?;
                cache = aside;
            }
            drop(lock);
            bytes += sweep.remove(&cache)?;
        }
        Ok(bytes)
    }
}

/// A path that stands for the project around `folder`, the same for all worktrees of a repository.
fn project_of(folder: &Path) -> PathBuf {
    let Some(Repository { root, git_dir, common_dir }) = Repository::around(folder) else { return folder.to_owned() };
    let marker = root.join(".git");
    // A job can write a `.git` that names any repository, but cannot make that repository name it back.
    let is_linked = git_dir.parent() == Some(&common_dir.join("worktrees"))
        && git::follow(&git_dir, &files::read_setting(&git_dir.join("gitdir"))).as_ref() == Some(&marker);
    if is_linked { common_dir } else { marker }
}

/// Makes `link` stand for `original`, in place of whatever an earlier command left there.
fn link_setting(original: Option<&Path>, link: &Path) -> io::Result<()> {
    if original.is_some() && fs_err::read_link(link).ok().as_deref() == original {
        return Ok(());
    }
    if link.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        files::remove_tree(link)?;
    }
    files::if_present(fs_err::remove_file(link))?;
    original.map_or(Ok(()), |original| platform::share_file(original, link))
}
