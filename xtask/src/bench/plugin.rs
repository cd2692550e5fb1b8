//! What the plugin adds to DSH's start.

use crew_testkit::{Agent, Crew, DshWeb};
use serde_json::json;

use super::measure::{Figure, percentile, row, time, time_command};

const ROUNDS: usize = 11;

pub(super) fn run(crew: Crew) {
    crew.install(Agent::Dsh);
    beside_plain_dsh(crew, "DSH Web's start, until it serves a page", "web", || {
        let mut web = None;
        time(|| web = Some(DshWeb::start_as_it_is(&crew)))
    });
    beside_plain_dsh(crew, "A whole headless run of DSH", "headless", || {
        time_command(crew.command("dsh").args(["--profile", "headless", "@@quick"]), "FINAL-quick")
    });
    crew.cli(&["uninstall", "dsh"]).success();
}

/// The two take turns, because a start varies by more than the difference between them.
fn beside_plain_dsh(crew: Crew, work: &str, profile: &str, start: impl Fn() -> f64) {
    crew.cli(&["install", "dsh", "--profile", profile]).success();
    let patch = crew.home.join(".dsh/profiles").join(profile).join("cordis.patch.yml");
    let sample = |is_disabled: bool| {
        crew.write(&patch, json!([{ "id": "crew", "disabled": is_disabled }]).to_string());
        start()
    };
    sample(false);
    let (with, without): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (sample(false), sample(true))).unzip();
    crew.write(&patch, "[]");
    let added: Figure = percentile(with.iter().zip(&without).map(|(with, without)| with - without).collect(), 50);
    row(
        work,
        percentile(with, 50),
        format_args!("without the plugin: {}", percentile(without, 50)),
        format_args!("{added} more"),
    );
}
