//! Panes on real PTYs, with small shell programs. The real agents are seated in the tests of the binary.

#![cfg(test)]
#![cfg(unix)]

mod bad_output;
mod lifecycle;
mod sending;

use std::time::Duration;

use crew_terminal::{Error, Input, Launch, Pane, Refusal, Reply, Rules, Size, Snapshot, State};
use tokio::time::{sleep, timeout};

const LONG: Duration = Duration::from_mins(1);
/// `report idle` says so by OSC 7501.
const PRELUDE: &str = r#"report() { printf '\e]7501;state=%s\e\\' "$1"; }"#;

fn bash(script: &str) -> Launch {
    Launch {
        command: vec!["bash".into(), "-c".into(), format!("{PRELUDE}\n{script}")],
        cwd: "/".into(),
        env: [("PATH".into(), "/usr/bin:/bin".into())].into(),
        size: Size::default(),
        rules: Rules { reports_state: true, ..Rules::default() },
    }
}

async fn ready(launch: Launch, state: State) -> Pane {
    let pane = Pane::spawn(launch).unwrap();
    let snapshot = pane.ready(LONG).await;
    assert_eq!(snapshot.status.state, state, "{snapshot}");
    pane
}

async fn say(pane: &Pane, message: &str) -> Reply {
    pane.send(Input::Message(message.into()), LONG).await.unwrap_or_else(|error| panic!("{error}"))
}

async fn press(pane: &Pane, keys: &[&str]) -> Reply {
    pane.send(Input::Keys(keys.iter().map(|key| key.parse().unwrap()).collect()), LONG).await.unwrap()
}

async fn refusal(pane: &Pane, expected: Refusal) -> Snapshot {
    match pane.send(Input::Message("a task".into()), LONG).await {
        Err(Error::Refused { reason, snapshot }) if reason == expected => *snapshot,
        other => panic!("expected {expected:?}: {other:#?}"),
    }
}

async fn until(pane: &Pane, condition: impl Fn(&Snapshot) -> bool) {
    let polling = async {
        while !condition(&pane.peek()) {
            sleep(Duration::from_millis(10)).await;
        }
    };
    assert!(timeout(LONG, polling).await.is_ok(), "{:?}\n{}", pane.status(), pane.peek());
}

async fn until_shown(pane: &Pane, text: &str) {
    until(pane, |snapshot| snapshot.screen.contains(text)).await;
}
