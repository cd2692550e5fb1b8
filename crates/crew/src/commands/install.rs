//! `crew install` and `crew uninstall`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use crew_api::{Client, Error};
use crew_core::text;
use crew_hosts::{Context, DshChoices, Host, Plan, State};
use serde::Serialize;
use serde_json::json;

use crate::installer;
use crate::terminal::style::{BAD, BOLD, BUSY, DIM, GOOD, WARN};
use crate::terminal::{self, Exit, Output};

const ALL: &str = "all";

#[derive(Debug, Args)]
pub(crate) struct Hosts {
    /// `all` is every host that is present
    #[arg(required = true, value_name = "HOST", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Host::ALL.map(Host::name).into_iter().chain([ALL])))]
    typed: Vec<String>,
    /// Show the changes and make none
    #[arg(long)]
    dry_run: bool,
    /// The profile of DSH. An install is into `web` otherwise, and an uninstall from every profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Switch off the DSH plugins that crew replaces and take over their settings, without asking
    #[arg(long)]
    replace: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Install,
    Uninstall,
}

/// What became of one host. It holds no file's text, which may have the user's keys in it.
#[derive(Serialize)]
struct Report {
    host: Host,
    /// Those that changed, or would.
    files: Vec<PathBuf>,
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    backup: Option<PathBuf>,
    error: Option<String>,
    /// `all` passes over a host that needs a decision first. The notes say which.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skipped: bool,
}

impl Hosts {
    pub(crate) fn execute(self, action: Action, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        let dsh = DshChoices { profile: self.profile.clone(), replace: self.replace };
        let context = Context { dsh, ..installer::context(&client)? };
        // Crew may be in a profile of a DSH that is no longer on the PATH.
        let is_there = |host: Host| {
            host.is_present(&context) || (action == Action::Uninstall && host.state(&context) != State::NotInstalled)
        };
        let is_meant = |host: &Host| self.names(host.name()) || (self.names(ALL) && is_there(*host));
        let hosts: Vec<_> = Host::ALL.into_iter().filter(is_meant).collect();
        if (self.profile.is_some() || self.replace) && !self.names(ALL) && !hosts.contains(&Host::Dsh) {
            return Err(Error::invalid("--profile and --replace are for the host `dsh`."));
        }
        if hosts.is_empty() && action == Action::Install {
            return Err(Error::invalid(format!(
                "No host is on the PATH or has a settings folder ({}). Install one, or name it: `crew install claude`.",
                Host::ALL.map(Host::name).join(", ")
            )));
        }
        if !self.dry_run {
            client.home.create_state()?;
        }

        // One host's broken file does not hold up the others.
        let reports: Vec<_> = hosts.into_iter().map(|host| self.report(action, host, &context, output)).collect();
        let ok = reports.iter().all(|report| report.error.is_none());
        output.report(&json!({ "ok": ok, "dry_run": self.dry_run, "hosts": reports }), || {
            let lines = reports.iter().flat_map(|report| self.describe(action, report));
            lines.chain(self.next_step(action, &reports)).collect::<Vec<_>>().join("\n")
        })?;
        Ok(if ok { Exit::DONE } else { Exit::USAGE })
    }

    fn names(&self, name: &str) -> bool {
        self.typed.iter().any(|typed| typed.eq_ignore_ascii_case(name))
    }

    fn plan_install(&self, host: Host, context: &Context, output: Output) -> Result<Plan, crew_hosts::Error> {
        let has_person = !output.json && terminal::has_person();
        match host.plan_install(context) {
            Err(crew_hosts::Error::OldPlugins { plugins, .. })
                if has_person && (self.dry_run || agrees_to_replace(&plugins)) =>
            {
                let dsh = DshChoices { replace: true, ..context.dsh.clone() };
                host.plan_install(&Context { dsh, ..context.clone() })
            }
            plan => plan,
        }
    }

    fn report(&self, action: Action, host: Host, context: &Context, output: Output) -> Report {
        let untouched = || Report {
            host,
            files: Vec::new(),
            notes: Vec::new(),
            diff: None,
            backup: None,
            error: None,
            skipped: false,
        };
        let carry_out = || {
            let mut plan = match action {
                Action::Install => self.plan_install(host, context, output),
                Action::Uninstall => host.plan_uninstall(context),
            }?;
            if action == Action::Install && !host.is_present(context) {
                plan.notes.push(format!("`{host}` was not found. The files will be there once you install it."));
            }
            let (diff, backup) = if self.dry_run { (Some(plan.diff()?), None) } else { (None, plan.apply()?.backup) };
            let files = plan.changes.into_iter().map(|change| change.path).collect();
            Ok(Report { files, notes: plan.notes, diff, backup, ..untouched() })
        };
        carry_out().unwrap_or_else(|error| match error {
            crew_hosts::Error::OldDsh { .. } | crew_hosts::Error::OldPlugins { .. } if !self.names(host.name()) => {
                Report { notes: vec![format!("{error}.")], skipped: true, ..untouched() }
            }
            error => Report { error: Some(format!("{error}.")), ..untouched() },
        })
    }

    fn describe(&self, action: Action, report: &Report) -> Vec<String> {
        let files = terminal::counted(report.files.len(), "file");
        let (style, outcome) = match (action, report.files.is_empty()) {
            _ if report.error.is_some() => (BAD, "failed".to_owned()),
            _ if report.skipped => (WARN, "skipped".to_owned()),
            (Action::Install, true) => (GOOD, "already installed".to_owned()),
            (Action::Uninstall, true) => (DIM, "not installed".to_owned()),
            _ if self.dry_run => (BUSY, format!("would change {files}")),
            (Action::Install, false) => (GOOD, format!("installed ({files} changed)")),
            (Action::Uninstall, false) => (GOOD, format!("uninstalled ({files} changed)")),
        };
        let backup = report.backup.iter().map(|folder| format!("Backup: {}", folder.display()));
        let remarks = (report.error.iter().map(|error| (BAD, error.clone())))
            .chain(report.notes.iter().map(|note| (WARN, note.clone())))
            .chain(backup.map(|line| (DIM, line)));

        let mut lines = vec![format!("{BOLD}{}{BOLD:#}: {style}{outcome}{style:#}", report.host.label())];
        lines.extend(remarks.map(|(style, words)| format!("    {style}{}{style:#}", text::printable(&words))));
        lines.extend(terminal::patch_lines(report.diff.as_deref().unwrap_or_default()));
        lines
    }

    fn next_step(&self, action: Action, reports: &[Report]) -> Option<String> {
        let changed: Vec<_> =
            reports.iter().filter(|report| !report.files.is_empty()).map(|report| report.host.label()).collect();
        let restart = format!("\nRestart {}.", changed.join(", "));
        match action {
            _ if reports.is_empty() => Some("No host is present.".to_owned()),
            _ if changed.is_empty() || self.dry_run => None,
            Action::Install if changed == [Host::Dsh.label()] => {
                Some(format!("{restart} Then open Settings → DSH Crew in `dsh web`. `crew doctor` checks the plugin."))
            }
            Action::Install => {
                Some(format!("{restart} Then say \"give this to ds-flash\". `crew doctor` checks the workers."))
            }
            Action::Uninstall => Some(restart),
        }
    }
}

fn agrees_to_replace(plugins: &[String]) -> bool {
    terminal::remark(format_args!(
        "DSH loads {}, which crew replaces and cannot run beside. `crew uninstall dsh` switches it back on.\n\
         Switch it off, and take over its settings? [y/N]",
        text::printable(&plugins.join(", "))
    ));
    let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    terminal::is_yes(&answer)
}
