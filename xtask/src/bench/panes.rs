//! Panes: how soon a turn's end is reported, how fast output passes, and how soon a key is echoed.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use crew_testkit::{Agent, Crew, Gate, Step, wait_for};
use serde_json::json;

use super::measure::{Figure, compare, median, percentile, row, time};

const FLOOD_BYTES: usize = 30_000_000;

pub(super) fn run(crew: Crew) {
    crew.set("workers.claude.pane", json!(["claude", "--permission-mode", "default"]));
    for (agent, name) in [(Agent::Claude, "claude"), (Agent::Codex, "codex"), (Agent::Grok, "grok")] {
        crew.install(agent);
        row(&format!("Pane: {name}'s model answers, until `crew_send` returns"), turn_end(crew, name), "", "");
    }

    let line =
        (0..12).map(|word| format!("\x1b[3{}mword{word:03}\x1b[0m ", word % 8)).collect::<Vec<_>>().concat() + "\n";
    let text = crew.write(crew.root.join("coloured"), line.repeat(FLOOD_BYTES / line.len()));
    let text = text.display();
    // It times itself, and its last write returns only when the terminal has taken nearly everything.
    let timed = format!("s=$(date +%s%N); cat {text}; echo $(($(date +%s%N) - s)) > ../timing; mv ../timing ../took");
    let took = || {
        let file = crew.root.join("took");
        let nanos: f64 = wait_for("the flood's end", || fs_err::read_to_string(&file).ok()?.trim().parse().ok());
        _ = fs_err::remove_file(file);
        nanos / 1e6
    };
    crew.cli(&["config", "set", "cols", "120", "rows", "40"]).success();
    let ours = median(5, || {
        let _pane = Program::seat(crew, &format!("{timed}; sleep 600"));
        took()
    });
    let theirs = median(5, || {
        let _terminal = crew.tmux(["sh", "-c", &timed]);
        took()
    });
    compare("Pane: 30 MB of coloured text through PTY and emulator", ours, "tmux", theirs);

    let echoing = Program::seat(crew, "stty raw -echo; printf ready; cat");
    row("Pane: key press to echo, attached", format_args!("{} at p99", echo(crew, &echoing.pane)), "", "");
    let _flooding = Program::seat(crew, &format!("while :; do cat {text}; done"));
    row("Pane: the same while another pane floods", format_args!("{} at p99", echo(crew, &echoing.pane)), "", "");
}

/// This includes the agent's own time to take the answer in, run its hook and report.
fn turn_end(crew: Crew, name: &str) -> Figure {
    let mut host = crew.mcp(&[]);
    let pane = host.call("crew_seat", &json!({ "agent": name }))["paneId"].take();
    let mut turns = 0;
    let figure = median(11, || {
        turns += 1;
        let (gate, script) = (Gate::new(), format!("{name}{turns}"));
        crew.model.script(&script, [Step::text(&script).after(&gate)]);
        let call = host.begin_call("crew_send", &json!({ "pane": pane, "message": format!("go @@{script}") }));
        gate.wait_for_arrivals(1);
        std::thread::sleep(Duration::from_millis(300));
        time(|| {
            gate.open();
            assert_eq!(host.result(call)["output"], script);
        })
    });
    host.call("crew_dismiss", &json!({ "pane": pane }));
    figure
}

/// From a byte written to the terminal of `crew pane attach` until it comes back there.
#[expect(clippy::expect_used, reason = "a benchmark that cannot run has nothing to report")]
fn echo(crew: Crew, pane: &str) -> Figure {
    let mut terminal = crew.command("socat");
    terminal.args(["-", &format!("EXEC:crew pane attach {pane},pty,setsid,ctty")]);
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("start socat");
    let (mut keyboard, mut screen) = terminal.stdin.take().zip(terminal.stdout.take()).expect("both are piped");
    let mut read_until = |wanted: &str| {
        let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
        while !String::from_utf8_lossy(&seen).contains(wanted) {
            let count = screen.read(&mut buffer).ok().filter(|count| *count > 0).expect("the viewer stays");
            seen.extend(&buffer[..count]);
        }
    };
    read_until("\x1b[?2026l");
    let mut press = |_| {
        std::thread::sleep(Duration::from_millis(5));
        time(|| {
            keyboard.write_all(b"@").expect("press a key");
            read_until("@");
        })
    };
    let millis = (0..1000).map(&mut press).collect();
    keyboard.write_all(b"\x1d").and_then(|()| terminal.wait()).expect("detach");
    percentile(millis, 99)
}

/// A shell script in a pane, until this is dropped.
struct Program<'a> {
    crew: Crew<'a>,
    pane: String,
}

impl<'a> Program<'a> {
    fn seat(crew: Crew<'a>, script: &str) -> Self {
        crew.set("workers.script.pane", json!(["sh", "-c", format!(r"printf '\033]7501;state=idle\007'; {script}")]));
        Self { crew, pane: crew.cli(&["pane", "seat", "script"]).success().stdout.trim().to_owned() }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        self.crew.cli(&["pane", "dismiss", &self.pane]);
    }
}
