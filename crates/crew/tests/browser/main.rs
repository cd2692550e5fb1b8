//! What people see in a browser: Chromium on the real binary, and on the real DSH Web.

#![cfg(test)]

mod dashboard;
mod dsh;
mod hub;
mod mishaps;
mod permission;
mod stray_clicks;

use crew_testkit::{Browser, Crew, sealed};

/// Runs a test with a browser whose steps are in the file of that name in this folder.
fn with_browser(steps: &str, body: impl FnOnce(Crew, &mut Browser)) {
    sealed(|world| {
        let mut browser = Browser::start(world, format!("{}/tests/browser/{steps}", env!("CARGO_MANIFEST_DIR")));
        body(Crew::new(world, env!("CARGO_BIN_EXE_crew")), &mut browser);
    });
}
