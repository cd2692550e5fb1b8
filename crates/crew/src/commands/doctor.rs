//! `crew doctor`.

use clap::Args;
use crew_api::dsh::{PluginReport, SeamState};
use crew_api::images::Verdict;
use crew_api::{Ask, Client, Error, WorkerReport};
use crew_core::hub::WORKER as DSH;
use crew_core::{Environment, text};
use crew_hosts::{Context, Host, State};
use serde::Serialize;
use serde_json::json;

use super::{image, workers};
use crate::terminal::style::{BAD, BOLD, DIM, GOOD};
use crate::terminal::{Exit, Output, ProgressLine};

const SETUP: &str = "setup";
const HOSTS: &str = "hosts";
const PLUGIN: &str = "plugin in DSH";
const WORKERS: &str = "workers";
const JOBS: &str = "test jobs";
const PROVIDERS: &str = "image providers";

const IF_SILENT: &str = "If DSH is running on this profile, it cannot run crew, and its own output says why.";

#[derive(Debug, Args)]
pub(crate) struct Doctor {
    /// Install DeepSeek Harness if it is missing
    #[arg(long)]
    fix: bool,
    /// Also give each available worker one small real job
    #[arg(long, conflicts_with = "smoke")]
    probe: bool,
    /// Check only the way to DeepSeek Harness, with one small real job
    #[arg(long)]
    smoke: bool,
}

#[derive(Serialize)]
struct Finding {
    group: &'static str,
    subject: String,
    /// `null` for something that is absent and not needed.
    ok: Option<bool>,
    /// With the fix, where one is needed.
    detail: String,
}

impl Doctor {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        let home = &client.home;
        let mut findings = vec![
            file("settings", &home.settings_file(), home.settings().map(drop)),
            file("keys", &home.keys_file(), home.add_keys(&mut Environment::default())),
        ];
        let can_ask_workers = all_is_well(&findings);
        if !self.smoke {
            let context = crate::installer::context(&client)?;
            findings.extend(Host::ALL.map(|each| host(each, &context)));
            findings.extend(plugin(&crew_hosts::dsh_profiles(&context), &PluginReport::all(home)));
        }
        if can_ask_workers {
            findings.extend(self.workers(&client).await);
            if !self.smoke {
                let verdicts = image::check_providers(&client).await.into_iter();
                findings.extend(verdicts.map(|(id, verdict)| Finding::new(PROVIDERS, &id, verdict.ok, verdict.detail)));
            }
        } else {
            findings.push(Finding::new(WORKERS, "all", None, "not checked until the files above can be read"));
        }

        let ok = all_is_well(&findings);
        output.report(&json!({ "ok": ok, "findings": findings }), || {
            let groups = findings.chunk_by(|a, b| a.group == b.group).map(describe);
            let verdict = self.smoke.then(|| {
                if ok {
                    format!("{GOOD}smoke test passed — configuration OK{GOOD:#}")
                } else {
                    format!("{BAD}smoke test failed{BAD:#}")
                }
            });
            groups.chain(verdict).collect::<Vec<_>>().join("\n")
        })?;
        Ok(if ok { Exit::DONE } else { Exit::ENDED_OTHERWISE })
    }

    async fn workers(&self, client: &Client) -> Vec<Finding> {
        let reports = async {
            let is_settled = |dsh: &WorkerReport| dsh.installed || !dsh.enabled;
            if self.fix && !workers::ask(client, Some(DSH), Ask::Never).await?.iter().any(is_settled) {
                crate::supply::install_dsh(client).await?;
            }
            workers::ask(client, self.smoke.then_some(DSH), Ask::Always).await
        };
        let reports = match reports.await {
            Ok(reports) => reports,
            Err(error) => return vec![Finding::new(WORKERS, "all", Some(false), error)],
        };
        let mut findings: Vec<_> = reports.iter().map(|report| self.worker(report)).collect();
        if self.probe || self.smoke {
            let _line = ProgressLine::saying("Running test jobs");
            let jobs = reports.iter().filter(|worker| worker.available).map(|worker| test_job(client, &worker.name));
            findings.extend(futures::future::join_all(jobs).await);
        }
        findings
    }

    fn worker(&self, worker: &WorkerReport) -> Finding {
        let is_wanted = self.smoke || (worker.enabled && (worker.installed || worker.name == DSH));
        let version = worker.catalog.version.iter().map(String::as_str);
        let ready = || ["ready"].into_iter().chain(version).collect::<Vec<_>>().join(", ");
        let detail = worker.reason.clone().unwrap_or_else(ready);
        Finding::new(WORKERS, &worker.name, is_wanted.then_some(worker.available), detail)
    }
}

impl Finding {
    fn new(group: &'static str, subject: &str, ok: Option<bool>, detail: impl std::fmt::Display) -> Self {
        Self { group, subject: subject.to_owned(), ok, detail: detail.to_string() }
    }
}

fn all_is_well(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.ok != Some(false))
}

fn file(subject: &str, path: &std::path::Path, read: Result<(), Error>) -> Finding {
    match read {
        Err(error) => Finding::new(SETUP, subject, Some(false), error),
        Ok(()) if path.exists() => Finding::new(SETUP, subject, Some(true), path.display()),
        Ok(()) => Finding::new(SETUP, subject, None, format!("{} is optional, and absent", path.display())),
    }
}

fn host(host: Host, context: &Context) -> Finding {
    let install = format!("Run `crew install {host}`.");
    let (ok, detail) = match host.state(context) {
        State::Current => (Some(true), "installed and current".to_owned()),
        State::NotInstalled if host.is_present(context) => (None, format!("crew is not installed in it. {install}")),
        State::NotInstalled => (None, format!("`{host}` was not found on the PATH")),
        State::Stale { reasons } => {
            let others = if reasons.len() > 1 { format!(", and {} more", reasons.len() - 1) } else { String::new() };
            let first = text::preview(reasons.first().map_or("", String::as_str), 300);
            (Some(false), format!("stale: {first}{others}. {install}"))
        }
        State::Unreadable { error } => (Some(false), error),
    };
    Finding::new(HOSTS, host.name(), ok, detail)
}

/// What the plugin has said in each profile that loads it. It reports through crew, so silence can be a fault too.
fn plugin(profiles: &[String], reports: &[PluginReport]) -> Vec<Finding> {
    let of_profile = |profile: &String| {
        let silent = || vec![Finding::new(PLUGIN, profile, None, format!("has not reported yet. {IF_SILENT}"))];
        reports.iter().find(|report| report.profile == *profile).map_or_else(silent, seams)
    };
    profiles.iter().flat_map(of_profile).collect()
}

/// A line for each part of the plugin that is down in a profile's latest report, or one line for them all.
fn seams(report: &PluginReport) -> Vec<Finding> {
    let PluginReport { profile, pid, at, seams } = report;
    let is_running = crew_platform::command_line(*pid).is_some_and(|line| line.contains("dsh-bridge"));
    let (is, when) = if is_running { ("is", String::new()) } else { ("was", format!(" at its last report, {at:.0}")) };
    // A profile without a Web UI lacks services for good reason.
    let has_web = profile == "web" || seams.get("web").is_some_and(|seam| seam.state != SeamState::Waiting);
    let down = seams.iter().filter(|(_, seam)| seam.state != SeamState::Up).map(|(name, seam)| {
        let is_fault = has_web || seam.state == SeamState::Failed;
        let remedy = if is_fault { " Update crew and DSH, run `crew install dsh`, and restart DSH." } else { "" };
        let cause = seam.detail.as_deref().unwrap_or("no reason was given").trim_end_matches('.');
        let detail = format!("{is} down{when}: {cause}.{remedy}");
        Finding::new(PLUGIN, &format!("{profile}: {name}"), is_fault.then_some(false), detail)
    });
    let mut findings: Vec<_> = down.collect();
    if findings.is_empty() {
        let doubt = if is_running { String::new() } else { format!(". {IF_SILENT}") };
        let detail = format!("every seam {is} up{when}{doubt}");
        findings.push(Finding::new(PLUGIN, profile, is_running.then_some(true), detail));
    }
    findings
}

/// A key that is present can still be wrong, and only a job shows that.
async fn test_job(client: &Client, worker: &str) -> Finding {
    let (Verdict { ok, detail }, _) = crate::tools::test_worker(client, worker).await;
    Finding::new(JOBS, worker, ok, detail)
}

/// The findings of one group, under its name.
fn describe(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|finding| {
        let (style, mark) = match finding.ok {
            Some(true) => (GOOD, "ok"),
            Some(false) => (BAD, "fix"),
            None => (DIM, "-"),
        };
        let (subject, detail) = (text::one_line(&finding.subject, 60), text::one_line(&finding.detail, 1000));
        format!("  {style}{mark:3}{style:#} {subject:16} {detail}")
    });
    let heading = findings.first().map(|finding| format!("{BOLD}{}{BOLD:#}", finding.group));
    heading.into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}
