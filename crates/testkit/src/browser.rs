//! Chromium in a world. A Node process holds the page, and the test has it run one named step at a time.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::agents::installed;
use crate::{World, pins, system};

/// Names a folder outside `/tmp` for the screenshots that steps ask for. Without it they take none.
pub(crate) const SHOTS_VARIABLE: &str = "CREW_TEST_SHOTS";

/// One page, 1280 by 800, in English and the light theme.
///
/// A step is an export of the steps file: `async function name({ page, context, expect, shot }, input)`. `expect` is
/// Playwright's, and every wait lasts a minute. An uncaught error or a CSP violation in any page fails the step.
pub struct Browser {
    driver: Child,
    replies: BufReader<ChildStdout>,
}

impl Browser {
    /// Returns at once: the browser starts beside whatever the test does next.
    #[track_caller]
    pub fn start(world: &World, steps: impl AsRef<Path>) -> Self {
        let setup = json!({
            "steps": steps.as_ref(),
            "playwright": installed(&pins::npm_prefix(pins::PLAYWRIGHT).join("node_modules/playwright/test.mjs")),
            "chromium": system::require("chromium"),
            "shots": std::env::var(SHOTS_VARIABLE).ok(),
            "failure": world.root.join("failure.png"),
        });
        let mut command = world.command(installed(&pins::node()));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/browser.mjs")).arg(setup.to_string());
        // Chromium is started by a script that needs the system's tools, and keeps its files out of the world's home.
        command.env("PATH", "/usr/bin:/bin").env("HOME", "/tmp");
        let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("start the browser");
        let replies = BufReader::new(driver.stdout.take().expect("stdout is piped"));
        Self { driver, replies }
    }

    /// Runs a step and gives what it returned. A failure leaves `failure.png` in the world.
    #[track_caller]
    pub fn step(&mut self, name: &str, input: impl serde::Serialize) -> Value {
        let line = format!("{}\n", json!({ "name": name, "input": input }));
        let orders = self.driver.stdin.as_mut().expect("stdin is piped");
        orders.write_all(line.as_bytes()).expect("write to the browser");
        let mut reply = String::new();
        self.replies.read_line(&mut reply).expect("read from the browser");
        let mut reply: Value = serde_json::from_str(&reply).expect("the browser's driver stays");
        if let Some(error) = reply["error"].as_str() {
            panic!("the browser step `{name}` failed: {error}");
        }
        reply["output"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.driver.stdin.take());
        self.driver.wait().ok();
    }
}
