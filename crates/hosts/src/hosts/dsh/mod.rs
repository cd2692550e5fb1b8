//! DSH: the plugin as a package, and its name in a profile's list of bundles.
//!
//! The package goes into `profiles/node_modules`, where every profile finds it. A profile's own `node_modules` is
//! pnpm's, which would delete the package at the next `dsh plugin add`.

mod package;
mod profile;
mod replaced;

use std::path::Path;
use std::process::{Command, Stdio};

use semver::Version;

pub use self::package::DSH_PLUGIN_FILES;
use self::package::NAME;
use self::profile::Profile;
use crate::context::Launch;
use crate::planner::{Planner, why_stale};
use crate::setup::File;
use crate::{Context, Error, Host, Plan, State};

pub(super) const DEFAULT_PROFILE: &str = "web";

/// The oldest DSH that the plugin is tested on. Its manifest tells DSH the same.
const OLDEST: &str = "0.2.1-rc.2";

/// The manifests of the profiles that are meant and have crew in them.
pub(super) fn files(home: &Path, _: &Launch, context: &Context) -> Vec<File> {
    meant(home, context).iter().map(Profile::manifest).collect()
}

fn meant(home: &Path, context: &Context) -> Vec<Profile> {
    let mut profiles = Profile::all(home);
    profiles.retain(|profile| match &context.dsh.profile {
        Some(name) => profile.name == *name,
        None => profile.name == DEFAULT_PROFILE || profile.mentions_crew(),
    });
    profiles
}

/// The names of the profiles that load the plugin. [`Host::state`] reports one that cannot be read.
pub fn dsh_profiles(context: &Context) -> Vec<String> {
    let profiles = meant(&Host::Dsh.folder(context), context).into_iter();
    profiles.filter(|profile| profile.loads_crew().unwrap_or(false)).map(|profile| profile.name).collect()
}

pub(super) fn install(context: &Context) -> Result<Plan, Error> {
    let home = Host::Dsh.folder(context);
    let profile = Profile::named(&home, context.dsh.profile.as_deref().unwrap_or(DEFAULT_PROFILE))?;
    check_version(context)?;
    let plugins = replaced::find(&profile)?;
    if !plugins.is_empty() && !context.dsh.replace {
        return Err(Error::OldPlugins { profile: profile.name, plugins });
    }
    let mut plan = Planner::read(Host::Dsh, context, |_| vec![profile.manifest()])?.install()?;
    // A running DSH loads the plugin as soon as the manifest names it, so the manifest comes last.
    let mut changes = profile.scaffold()?;
    if profile.has_own_package()? {
        let archive = format!("./{NAME}-{}.tgz", env!("CARGO_PKG_VERSION"));
        plan.notes.push(profile.package_note(&format!("add {archive}"), "Update"));
        plan.notes.push("`cargo xtask dist` builds that file from crew's source, into target/dist.".to_owned());
    } else {
        changes.extend(package::write(&home, &context.launch()?)?);
    }
    changes.extend(replaced::take_over(&plugins, &profile, context, &mut plan.notes)?);
    plan.changes.splice(..0, changes);
    Ok(plan)
}

pub(super) fn uninstall(context: &Context) -> Result<Plan, Error> {
    let home = Host::Dsh.folder(context);
    if let Some(name) = &context.dsh.profile {
        Profile::named(&home, name)?;
    }
    let leaving = meant(&home, context);
    let mut plan = Host::Dsh.planner(context)?.uninstall()?;
    for profile in &leaving {
        if plan.changes.iter().any(|change| change.path == profile.manifest_path() && change.after.is_none()) {
            plan.changes.extend(profile.unscaffold()?);
        }
        if profile.has_own_package()? {
            plan.notes.push(profile.package_note(&format!("remove {NAME}"), "Remove"));
        }
    }
    if !Profile::all(&home).iter().any(|profile| !leaving.contains(profile) && profile.mentions_crew()) {
        let (changes, folders) = package::remove(&home)?;
        plan.changes.extend(changes);
        plan.folders_to_remove.extend(folders);
    }
    Ok(plan)
}

pub(super) fn state(context: &Context) -> Result<State, Error> {
    let home = Host::Dsh.folder(context);
    let (mut is_installed, mut needs_package, mut reasons) = (false, false, Vec::new());
    for profile in meant(&home, context) {
        if !profile.loads_crew()? {
            continue;
        }
        is_installed = true;
        needs_package |= !profile.has_own_package()?;
        let plugins = replaced::find(&profile)?;
        if !plugins.is_empty() {
            reasons.push(format!("the profile `{}` also loads {}", profile.name, plugins.join(", ")));
        }
    }
    if needs_package {
        for change in package::write(&home, &context.launch()?)? {
            reasons.push(why_stale(&change)?);
        }
    }
    Ok(match (is_installed, reasons.is_empty()) {
        (false, _) => State::NotInstalled,
        (true, true) => State::Current,
        (true, false) => State::Stale { reasons },
    })
}

/// A DSH that cannot be asked gets the plugin, and applies the manifest's bound itself.
fn check_version(context: &Context) -> Result<(), Error> {
    let ask = |program| {
        let mut command = Command::new(program);
        let output = command.arg("--version").env_clear().envs(&context.env).stdin(Stdio::null()).output().ok()?;
        Version::parse(String::from_utf8_lossy(&output.stdout).trim()).ok()
    };
    match (context.program("dsh").and_then(ask), Version::parse(OLDEST)) {
        (Some(found), Ok(oldest)) if found < oldest => Err(Error::OldDsh { found: found.to_string(), oldest: OLDEST }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugins_manifest_agrees_with_the_installer() {
        let (_, text) = DSH_PLUGIN_FILES.iter().find(|(name, _)| *name == "package.json").unwrap();
        let manifest: serde_json::Value = serde_json::from_str(text).unwrap();
        assert_eq!(manifest["name"], NAME);
        assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
        assert_eq!(manifest["engines"]["dsh"], format!(">={OLDEST}"));
    }
}
