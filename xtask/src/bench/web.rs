//! The dashboard in Chromium: its first paint, how soon an event shows, and its frames while it scrolls.

use std::time::Duration;

use crew_testkit::{Browser, Crew, FakeScript, id_of};
use serde_json::{Value, json};

use super::measure::{median, percentile, row};
use super::store;

const RUNNING_JOBS: usize = 200;

pub(super) fn run(crew: Crew) {
    let mut browser = Browser::start(&crew, concat!(env!("CARGO_MANIFEST_DIR"), "/src/bench/web.mjs"));
    store::fill(crew, store::MANY);
    browser.step("logIn", &crew.json(&["web", "--no-open"])["url"]);
    let paint = median(11, || millis(browser.step("firstPaint", ()))[0]);
    row("Dashboard: first paint of the list, with 100,000 stored jobs", paint, "", "");

    // A pause that is no multiple of a frame lets the events fall at every point of one.
    let clock = (0..100).fold(FakeScript::new().say("Ready ").wait_for_file("../tick"), |script, _| {
        script.run(["date", "+%s%3N"]).sleep(Duration::from_millis(107))
    });
    browser.step("open", json!({ "job": crew.start_fake(&clock, &[]), "tab": "Transcript", "shows": "Ready" }));
    crew.write("../tick", "");
    report("from an agent's words to the screen", browser.step("eventDelays", 80));

    // Each round is three events: a tool call, its result, and a message.
    let long = (0..3334).fold(FakeScript::new(), |script, round| {
        script.tool("read", "a line\nand another").say(format!("Read **file {round}**, and found `nothing`."))
    });
    // The script is too long for an argument.
    let dispatch = json!({ "worker": "fake", "task": long.say(" The end.").prompt(), "access": "read-only" });
    let job = crew.web().call(&json!({ "call": "dispatch", "request_id": "long", "dispatch": dispatch }));
    crew.wait(id_of(&job));
    browser.step("open", json!({ "job": job["id"], "tab": "Transcript", "shows": "found nothing. The end." }));
    scroll(&mut browser, "a transcript of 10,000 events", "[role=log]");

    let job = crew.run_fake(&FakeScript::new().run(["sh", "-c", "seq -f 'line %060g' 30000 > long.txt"]), &[]);
    browser.step("open", json!({ "job": job["id"], "tab": "Changes", "shows": "+30000" }));
    scroll(&mut browser, "a patch of 2 MB", ".panel");
    crew.git(&["clean", "-fq", "long.txt"]);

    crew.set("limits.running", RUNNING_JOBS);
    let busy = (0..600).fold(FakeScript::new().wait_for_file("../work"), |script, _| {
        script.tool("read", "").sleep(Duration::from_secs(1))
    });
    let jobs: Vec<_> = (0..RUNNING_JOBS).map(|_| crew.start_fake(&busy, &["--access", "read-only"])).collect();
    crew.write("../work", "");
    browser.step("openList", RUNNING_JOBS);
    scroll(&mut browser, "200 jobs that each call a tool every second", "crew-job-list");

    for job in jobs {
        crew.cli(&["cancel", &job]);
    }
    crew.cli(&["web", "--stop"]).success();
    store::fill(crew, 1);
}

fn scroll(browser: &mut Browser, what: &str, selector: &str) {
    let frames = browser.step("scrollFrames", json!({ "selector": selector, "step": 60 }));
    report(&format!("time between frames while scrolling {what}"), frames);
}

fn report(work: &str, samples: Value) {
    let samples = millis(samples);
    let figures = format!("{}; {} at p95", percentile(samples.clone(), 50), percentile(samples, 95));
    row(&format!("Dashboard: {work}"), figures, "", "");
}

fn millis(samples: Value) -> Vec<f64> {
    serde_json::from_value(samples).unwrap_or_default()
}
