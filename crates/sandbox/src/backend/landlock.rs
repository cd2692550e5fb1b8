//! The Linux backend for machines where bubblewrap cannot run.
//!
//! Landlock can only grant access to a whole tree. To exclude a path, its siblings are granted one by one. That would
//! stop a process from creating files beside the path, so paths inside a workspace are left to the monitor.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::list_directory;
use crate::sandbox::LaunchSpec;
use crate::{PathAccess, SandboxPolicy};

/// The first version that can forbid truncating a file (Linux 6.2).
const REQUIRED_ABI: ABI = ABI::V3;
const WRITABLE_DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

fn create_ruleset() -> Result<Ruleset, landlock::RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = strict.handle_access(AccessFs::from_write(REQUIRED_ABI) | AccessFs::ReadFile)?;
    // Signals and abstract sockets are confined from Linux 6.12.
    ruleset.set_compatibility(CompatLevel::BestEffort).scope(Scope::from_all(ABI::V6))
}

pub(super) fn is_supported() -> bool {
    // A restriction cannot be undone, so it is tried on a thread of its own.
    let probe = std::thread::spawn(|| create_ruleset()?.create()?.restrict_self());
    probe.join().is_ok_and(|status| status.is_ok())
}

/// Confines this process, and returns the command to execute in it.
pub(super) fn restrict_process(spec: &LaunchSpec, arguments: &[OsString]) -> io::Result<Command> {
    let policy = &spec.policy;
    let (program, arguments) = arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments);

    let is_hidden = |_: &Path, access| access == PathAccess::Hidden;
    let is_unwritable = |path: &Path, access| access != PathAccess::Writable && !policy.protected_paths.contains(path);
    let (mut readable_paths, mut writable_paths) = (Vec::new(), WRITABLE_DEVICES.map(PathBuf::from).to_vec());
    collect_paths(policy, Path::new("/"), &is_hidden, &mut readable_paths);
    readable_paths.extend(policy.private_home_file.clone());
    for (path, access) in policy.list_rules().filter(|(_, access)| *access != PathAccess::Hidden) {
        if path.parent().is_some_and(|parent| policy.lookup_rule(parent).1 == PathAccess::Hidden) {
            collect_paths(policy, path, &is_hidden, &mut readable_paths);
        }
        if access == PathAccess::Writable {
            collect_paths(policy, path, &is_unwritable, &mut writable_paths);
        }
    }
    let system_directory = crew_platform::real_path(&std::env::temp_dir());
    if !writable_paths.iter().any(|path| system_directory.starts_with(path)) {
        command.env("TMPDIR", &spec.temporary_directory);
    }
    let restrict = || {
        let ruleset = create_ruleset()?.create()?.add_rules(path_beneath_rules(readable_paths, AccessFs::ReadFile))?;
        ruleset.add_rules(path_beneath_rules(writable_paths, AccessFs::from_write(REQUIRED_ABI)))?.restrict_self()
    };
    restrict().map_err(io::Error::other)?;
    // With CAP_SYS_ADMIN or CAP_PERFMON, root could read other processes' environments in spite of Landlock.
    let kept =
        capabilities(None)?.permitted & (CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::CHOWN);
    set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() })?;
    Ok(command)
}

/// Adds the fewest trees that cover `root` without the existing paths whose rule `is_excluded`.
fn collect_paths(
    policy: &SandboxPolicy,
    root: &Path,
    is_excluded: &impl Fn(&Path, PathAccess) -> bool,
    paths: &mut Vec<PathBuf>,
) {
    let mut inner_rules = policy.rules.range(root.to_owned()..).take_while(|(path, _)| path.starts_with(root));
    // A missing hidden path in the home directory stays unreadable if it is created later.
    let is_relevant = |path: &Path| path.exists() || policy.home.starts_with(root) && path.starts_with(&policy.home);
    match inner_rules.find(|(path, access)| is_excluded(path, **access) && is_relevant(path)) {
        None => paths.push(root.to_owned()),
        Some((path, _)) if path == root => {}
        Some(_) => {
            // A rule on a symlink would apply to its target.
            for entry in list_directory(root).iter().filter(|entry| !entry.is_symlink()) {
                collect_paths(policy, entry, is_excluded, paths);
            }
        }
    }
}
