//! The macOS backend: Seatbelt, through `sandbox-exec`.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::{PathAccess, SandboxPolicy};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The last matching rule applies. Opening an application or a launchd job would start an unconfined process, and
/// another process's information includes its environment.
const BASE_PROFILE: &str = r#"(version 1)
(allow default)
(deny file-write* lsopen appleevent-send job-creation process-info* signal)
(allow process-info* signal (target same-sandbox))
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|stdout|stderr|ttys[0-9]+|fd/[0-9]+)$"))
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/[CT]/"))"#;

#[cfg(target_os = "macos")]
pub(super) fn probe() -> Result<(), String> {
    match Command::new(PROGRAM)
        .args(["-p", BASE_PROFILE, "/bin/sh", "-c", ":"])
        .stdin(std::process::Stdio::null())
        .output()
    {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!(
            "Seatbelt does not work here ({}); it cannot run inside another sandbox",
            String::from_utf8_lossy(output.stderr.trim_ascii())
        )),
        Err(error) => Err(format!("{PROGRAM} does not start ({error})")),
    }
}

pub(super) fn create_command(policy: &SandboxPolicy, arguments: &[OsString]) -> Command {
    let mut command = Command::new(PROGRAM);
    let mut profile = vec![BASE_PROFILE.to_owned()];
    // Paths are parameters, so that no path is parsed as part of the profile.
    let mut add_rules = |path: &Path, rules: &[&str]| {
        let name = format!("PATH_{}", profile.len());
        let mut definition = OsString::from(format!("{name}="));
        definition.push(path);
        command.arg("-D").arg(definition);
        profile.push(rules.concat().replace('@', &format!("(param \"{name}\")")));
    };
    let allow_reading = "(allow file-read-data (subpath @))(allow network-outbound (remote unix-socket (subpath @)))";
    let deny_reading = "(deny file-read-data (subpath @))(deny network-outbound (remote unix-socket (subpath @)))";
    for (path, access) in policy.list_rules() {
        match access {
            PathAccess::Hidden => add_rules(path, &[deny_reading, "(deny file-write* file-link (subpath @))"]),
            PathAccess::ReadOnly => add_rules(path, &[allow_reading, "(deny file-write* (subpath @))"]),
            PathAccess::Writable => add_rules(path, &[allow_reading, "(allow file-write* file-link (subpath @))"]),
        }
    }
    for path in &policy.protected_paths {
        add_rules(path, &["(deny file-write* (literal @))"]);
    }
    // Rules match by path, so the directories above a restricted path must not be renamed.
    let restricted_paths = policy.list_rules().filter(|(_, access)| *access != PathAccess::Writable);
    let parents = restricted_paths.flat_map(|(path, _)| path.ancestors().skip(1));
    for directory in parents
        .filter(|path| policy.lookup_rule(path).1 == PathAccess::Writable)
        .collect::<std::collections::BTreeSet<_>>()
    {
        add_rules(directory, &["(deny file-write-unlink (literal @))"]);
    }
    if let Some(file) = &policy.private_home_file {
        add_rules(file, &[allow_reading]);
    }
    command.args(["-p", &profile.join("\n"), "--"]).args(arguments);
    command
}

#[cfg(test)]
mod tests {
    use crew_core::settings::SandboxSettings;

    use super::*;

    #[test]
    fn paths_are_parameters_and_inner_rules_follow_outer_rules() {
        let settings = SandboxSettings {
            deny_read: vec!["/data/\") (allow default)".to_owned()],
            allow_read: vec!["/data/\") (allow default)/public".to_owned()],
            ..SandboxSettings::default()
        };
        let policy =
            SandboxPolicy::new(&crew_core::Environment::default(), "/user".as_ref(), "/crew".as_ref(), &settings, &[]);
        let command = create_command(&policy, &["true".into()]);
        let arguments: Vec<_> = command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        let profile = arguments[arguments.len() - 3];
        let find_rule = |path: &str, rule: &str| {
            let name = arguments.iter().find_map(|argument| argument.strip_suffix(&format!("={path}"))).unwrap();
            profile.find(&format!("({rule} (subpath (param \"{name}\")))")).unwrap()
        };
        assert!(
            find_rule(&settings.deny_read[0], "deny file-read-data")
                < find_rule(&settings.allow_read[0], "allow file-read-data")
        );
        assert!(!profile.contains("/data"));
    }
}
