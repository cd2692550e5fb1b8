//! Each feature through each interface, at its usual size and at ten times that. The worker is the fake agent, which
//! costs next to nothing, so the times are crew's own.

use crew_testkit::{Crew, FakeScript, pictures};
use serde_json::{Value, json};

use super::interfaces::{Ask, Interface, Interfaces};
use super::measure::{cells, fill_repository, heading, percentile, time};

const RUNS: usize = 7;

/// A program for a pane, which takes each task as a shell command.
const SHELL: &str = r#"state() { printf '\033]7501;state=%s\007' "$1"; }
state idle; while read -r task; do state working; eval "$task"; state done; done"#;

/// Gives the times of `RUNS` runs, or `None` where the interface has no call for the feature.
type Feature = fn(&mut Trial, usize) -> Option<Vec<f64>>;

const FEATURES: &[(&str, usize, Feature)] = &[
    ("A job with a task and an answer of {} KB", 10, job),
    ("A next turn after {} turns", 10, next_turn),
    ("A fork of {} turns", 10, fork),
    ("The result of a job, {} KB long", 100, result),
    ("The log of {} tool calls", 1000, log),
    ("A job with a check that prints {} lines", 10_000, checked_job),
    ("A race of {} workers", 2, race),
    ("An isolated job in {} files", 1000, isolated_job),
    ("The diff of {} files", 50, diff),
    ("Applying {} files", 50, apply),
    ("The list, while {} jobs run", 20, list),
    ("A message, while {} jobs run", 20, message),
    ("A cancel, while {} jobs run", 20, cancel),
    ("A pane's turn that prints {} lines", 1000, pane_turn),
    ("A look at a pane after {} lines", 1000, pane_look),
    ("A new question about a PNG of {} pixels", 400_000, image),
    ("A search of the library, with {} × ECC", 1, library),
    ("The settings and the roster, with {} more workers", 3, roster),
    ("`gc` of {} jobs", 1000, gc),
];

struct Trial<'a> {
    crew: Crew<'a>,
    interfaces: Interfaces<'a>,
    interface: Interface,
}

pub(super) fn run(crew: Crew) {
    crew.set("limits.running", 256);
    crew.set("workers.shell.pane", json!(["sh", "-c", SHELL]));
    crew.offer_ecc();
    super::images::offer_eye(crew);
    let mut trial = Trial { crew, interfaces: Interfaces::open(crew), interface: Interface::Command };
    heading(["Milliseconds at each size", "Command", "MCP", "Dashboard", "DSH plugin"]);
    for (name, usual, feature) in FEATURES {
        let figures = Interface::ALL.map(|interface| {
            trial.interface = interface;
            let mut median = |size| Some(format!("{:.1}", percentile(feature(&mut trial, size)?, 50).value()));
            median(*usual)
                .and_then(|first| Some(format!("{first} / {}", median(usual * 10)?)))
                .unwrap_or("–".to_owned())
        });
        cells([name.replace("{}", &format!("{usual} / {}", usual * 10))].into_iter().chain(figures));
    }
    crew.cli(&["web", "--stop"]).success();
}

impl Trial<'_> {
    #[track_caller]
    fn ask(&mut self, ask: &Ask, expected: &str) -> Option<String> {
        let reply = self.interfaces.ask(self.interface, ask)?;
        assert!(reply.contains(expected), "expected `{expected}` in {reply:.600}");
        Some(reply)
    }

    #[track_caller]
    fn time(&mut self, ask: &Ask, expected: &str) -> Option<f64> {
        let mut reply = None;
        let millis = time(|| reply = self.ask(ask, expected));
        reply.map(|_| millis)
    }

    fn repeat(&mut self, ask: &Ask, expected: &str) -> Option<Vec<f64>> {
        (0..RUNS).map(|_| self.time(ask, expected)).collect()
    }

    /// Runs a job as this interface's own, and returns its id.
    fn own_job(&mut self, task: &str) -> Option<String> {
        Some(id_in(&self.ask(&new_job(task), "job-")?, "job-"))
    }

    /// The first job of a conversation with 2 KB to a turn.
    fn conversation(&mut self, turns: usize) -> Option<String> {
        let first = self.own_job(&prose(1))?;
        (1..turns).try_for_each(|_| self.ask(&continuation(&first, &prose(1)), "done").map(drop))?;
        Some(first)
    }

    /// An isolated job that has written this many new files.
    fn writer(&self, files: usize) -> String {
        let write = format!("mkdir new; for n in $(seq {files}); do seq $n $((n + 200)) > new/$n.txt; done");
        let job = self.crew.start_fake(&FakeScript::new().run(["sh", "-c", &write]), &["--worktree"]);
        assert_eq!(self.crew.wait(&job)["status"], "done");
        job
    }

    fn while_running<T>(&mut self, jobs: usize, work: impl FnOnce(&mut Self, &[String]) -> T) -> T {
        let start = |_| self.crew.start_fake(&FakeScript::new().say("busy").hang(), &["--access", "read-only"]);
        let jobs: Vec<_> = (0..jobs).map(start).collect();
        for job in &jobs {
            self.crew.wait_until(job, |job| job["step"].as_u64() > Some(0));
        }
        let outcome = work(self, &jobs);
        for job in &jobs {
            self.crew.cli(&["cancel", job]);
        }
        outcome
    }

    fn in_pane(&mut self, work: impl FnOnce(&mut Self, &str) -> Option<Vec<f64>>) -> Option<Vec<f64>> {
        let seat = Ask {
            command: Some(vec!["pane", "seat", "shell"]),
            dashboard: Some(json!({ "call": "seat", "request_id": request_id(), "worker": "shell" })),
            ..Ask::tool("crew_seat", json!({ "agent": "shell" }))
        };
        let pane = id_in(&self.ask(&seat, "pane-")?, "pane-");
        let outcome = work(self, &pane);
        self.crew.cli(&["pane", "dismiss", &pane]).success();
        outcome
    }
}

fn job(trial: &mut Trial, kilobytes: usize) -> Option<Vec<f64>> {
    (0..RUNS).map(|_| trial.time(&new_job(&prose(kilobytes)), "Begin")).collect()
}

fn next_turn(trial: &mut Trial, turns: usize) -> Option<Vec<f64>> {
    let first = trial.conversation(turns)?;
    (0..RUNS).map(|_| trial.time(&continuation(&first, "Go on"), "Go on")).collect()
}

fn fork(trial: &mut Trial, turns: usize) -> Option<Vec<f64>> {
    let (first, task) = (trial.conversation(turns)?, FakeScript::new().say("Forked").prompt());
    let last = id_in(&trial.crew.cli(&["--json", "jobs", "--limit", "1"]).stdout, "job-");
    assert_ne!(first, last);
    let history: Value = (0..turns).flat_map(|_| [json!(["user", prose(1)]), json!(["assistant", prose(1)])]).collect();
    let ask = || Ask {
        command: Some(vec!["run", "--to", "fake", "--fork", &last, &task]),
        mcp: Some(("dsh_run_worker", json!({ "worker": "fake", "fork": last, "task": task }))),
        dashboard: Some(dispatch(&json!({ "worker": "fake", "fork": last, "task": task }))),
        plugin: Some(("spawn_fork", json!({ "operation": "start", "provider": "fake", "prompt": task }))),
        history: history.clone(),
        ..Ask::default()
    };
    (0..RUNS).map(|_| trial.time(&ask(), "Forked")).collect()
}

fn result(trial: &mut Trial, kilobytes: usize) -> Option<Vec<f64>> {
    let job = trial.own_job(&FakeScript::new().long_line(kilobytes * 1000).prompt())?;
    let ask = Ask {
        command: Some(vec!["show", &job]),
        dashboard: Some(json!({ "call": "show", "job": job })),
        ..Ask::tool("dsh_worker_result", json!({ "job_id": job }))
    };
    trial.repeat(&ask, "xxxx")
}

fn log(trial: &mut Trial, calls: usize) -> Option<Vec<f64>> {
    let script = (0..calls).fold(FakeScript::new(), |script, call| script.tool(&format!("read {call}"), "a line"));
    let run = &mut trial.crew.prepare(&["--json", "run", "--to", "fake", "-"]);
    let job = id_in(&crew_testkit::run_with_input(run, script.prompt()).stdout, "job-");
    let ask = Ask {
        command: Some(vec!["logs", &job]),
        mcp: Some(("dsh_worker_log", json!({ "job_id": job }))),
        socket: Some((format!("/api/jobs/{job}/events"), "ended")),
        ..Ask::default()
    };
    trial.repeat(&ask, &format!("read {}", calls - 1))
}

fn checked_job(trial: &mut Trial, lines: usize) -> Option<Vec<f64>> {
    let check = printing(lines);
    let arguments = json!({ "worker": "fake", "task": "Hello", "verify": check });
    let ask = || Ask {
        command: Some(vec!["--json", "run", "--to", "fake", "--verify", &check, "Hello"]),
        mcp: Some(("dsh_run_worker", arguments.clone())),
        dashboard: Some(dispatch(&arguments)),
        ..Ask::default()
    };
    (0..RUNS).map(|_| trial.time(&ask(), "passed")).collect()
}

fn race(trial: &mut Trial, workers: usize) -> Option<Vec<f64>> {
    let command = [vec!["--json", "race", "Hello"], ["--to", "fake"].repeat(workers)].concat();
    trial.repeat(&Ask { command: Some(command), ..Ask::default() }, "done")
}

fn isolated_job(trial: &mut Trial, files: usize) -> Option<Vec<f64>> {
    let folder = trial.crew.root.join(format!("repositories/{files}"));
    if !folder.exists() {
        fill_repository(trial.crew, &folder, files);
        trial.crew.set("allowed_roots", json!([trial.crew.root.join("repositories")]));
    }
    let (cwd, task) = (folder.to_string_lossy(), FakeScript::new().write_file("new.txt", "new").prompt());
    let arguments = json!({ "worker": "fake", "isolation": "worktree", "cwd": cwd, "task": task });
    let ask = || Ask {
        command: Some(vec!["--json", "run", "--to", "fake", "--worktree", "--cwd", &cwd, &task]),
        mcp: Some(("dsh_run_worker", arguments.clone())),
        dashboard: Some(dispatch(&arguments)),
        ..Ask::default()
    };
    (0..RUNS).map(|_| trial.time(&ask(), "done")).collect()
}

fn diff(trial: &mut Trial, files: usize) -> Option<Vec<f64>> {
    let job = trial.writer(files);
    let dashboard = Some(json!({ "call": "diff", "job": job }));
    trial.repeat(&Ask { command: Some(vec!["diff", &job]), dashboard, ..Ask::default() }, "new/50.txt")
}

fn apply(trial: &mut Trial, files: usize) -> Option<Vec<f64>> {
    let once = |_| {
        let job = trial.writer(files);
        let ask = Ask {
            command: Some(vec!["--json", "apply", &job]),
            mcp: Some(("dsh_worker_apply", json!({ "job_id": job }))),
            dashboard: Some(json!({ "call": "settle", "job": job, "settlement": "applied" })),
            ..Ask::default()
        };
        let millis = trial.time(&ask, "new/1.txt");
        _ = fs_err::remove_dir_all(trial.crew.project.join("new"));
        millis
    };
    (0..RUNS).map(once).collect()
}

fn list(trial: &mut Trial, jobs: usize) -> Option<Vec<f64>> {
    let ask = Ask {
        command: Some(vec!["jobs"]),
        mcp: Some(("dsh_worker_status", json!({ "all": true }))),
        socket: Some(("/api/feed".to_owned(), "snapshot")),
        ..Ask::default()
    };
    trial.while_running(jobs, |trial, _| trial.repeat(&ask, "running"))
}

fn message(trial: &mut Trial, jobs: usize) -> Option<Vec<f64>> {
    trial.while_running(jobs, |trial, jobs| {
        let ask = Ask {
            command: Some(vec!["--json", "message", &jobs[0], "Hurry"]),
            dashboard: Some(json!({ "call": "message", "job": jobs[0], "text": "Hurry" })),
            ..Ask::tool("dsh_worker_message", json!({ "job_id": jobs[0], "message": "Hurry" }))
        };
        trial.repeat(&ask, "running")
    })
}

fn cancel(trial: &mut Trial, jobs: usize) -> Option<Vec<f64>> {
    trial.while_running(jobs, |trial, jobs| {
        let once = |job: &String| {
            let ask = Ask {
                command: Some(vec!["--json", "cancel", job]),
                dashboard: Some(json!({ "call": "cancel", "job": job })),
                ..Ask::tool("dsh_worker_cancel", json!({ "job_id": job }))
            };
            trial.time(&ask, "cancelled")
        };
        jobs[..RUNS].iter().map(once).collect()
    })
}

fn pane_turn(trial: &mut Trial, lines: usize) -> Option<Vec<f64>> {
    trial.in_pane(|trial, pane| {
        let task = printing(lines);
        let send = Ask::tool("crew_send", json!({ "pane": pane, "message": task }));
        trial.repeat(&Ask { command: Some(vec!["pane", "send", pane, &task]), ..send }, &format!("line {lines}"))
    })
}

fn pane_look(trial: &mut Trial, lines: usize) -> Option<Vec<f64>> {
    trial.in_pane(|trial, pane| {
        trial.crew.cli(&["pane", "send", pane, &printing(lines)]).success();
        let ask = Ask {
            command: Some(vec!["pane", "peek", pane]),
            socket: Some((format!("/api/panes/{pane}?cols=120&rows=40"), "frame")),
            ..Ask::tool("crew_peek", json!({ "pane": pane }))
        };
        trial.repeat(&ask, &lines.to_string())
    })
}

fn image(trial: &mut Trial, pixels: usize) -> Option<Vec<f64>> {
    let side = u32::try_from(pixels.isqrt()).ok()?;
    let path = trial.crew.write(trial.crew.root.join("image.png"), pictures::grainy(side, side, 12, "png"));
    let once = |_| {
        let question = request_id();
        let tool = Ask::tool("describe_image", json!({ "image_path": path, "question": question }));
        trial.time(&Ask { command: Some(vec!["image", "describe", path.to_str()?, &question]), ..tool }, "seen")
    };
    (0..RUNS).map(once).collect()
}

/// It replaces the store, so it comes last.
fn gc(trial: &mut Trial, jobs: usize) -> Option<Vec<f64>> {
    let ask = Ask { command: Some(vec!["--json", "gc", "--older-than", "0"]), ..Ask::default() };
    let once = |_| {
        super::store::fill(trial.crew, jobs);
        trial.time(&ask, &format!("\"jobs\": {jobs}"))
    };
    (0..RUNS).map(once).collect()
}

fn library(trial: &mut Trial, copies: usize) -> Option<Vec<f64>> {
    let crew = trial.crew;
    let names: Vec<_> = (0..copies).map(|copy| format!("copy-{copy}")).collect();
    for name in &names {
        crew.cli(&["library", "add", "ecc", "--name", name]).success();
    }
    let ask = Ask {
        command: Some(vec!["skills", "security"]),
        dashboard: Some(json!({ "call": "library" })),
        ..Ask::tool("crew_library", json!({ "query": "security" }))
    };
    let millis = trial.repeat(&ask, "copy-");
    for name in &names {
        crew.cli(&["library", "remove", name]).success();
    }
    millis
}

fn roster(trial: &mut Trial, workers: usize) -> Option<Vec<f64>> {
    let crew = trial.crew;
    let keys: Vec<_> = (0..workers).map(|worker| format!("workers.more-{worker}")).collect();
    for key in &keys {
        crew.set(key, json!({ "driver": "acp", "command": [crew_testkit::fake_agent_path()] }));
    }
    let ask = Ask {
        command: Some(vec!["workers"]),
        mcp: Some(("dsh_worker_config", json!({}))),
        dashboard: Some(json!({ "call": "workers", "ask": "never" })),
        ..Ask::default()
    };
    let millis = trial.repeat(&ask, "more-0");
    for key in &keys {
        crew.cli(&["config", "unset", key]).success();
    }
    millis
}

fn new_job(task: &str) -> Ask<'_> {
    let arguments = json!({ "worker": "fake", "task": task });
    Ask {
        command: Some(vec!["--json", "run", "--to", "fake", task]),
        dashboard: Some(dispatch(&arguments)),
        mcp: Some(("dsh_run_worker", arguments)),
        plugin: Some(("spawn", json!({ "operation": "start", "provider": "fake", "prompt": task }))),
        ..Ask::default()
    }
}

fn continuation<'a>(job: &'a str, text: &'a str) -> Ask<'a> {
    Ask {
        command: Some(vec!["--json", "continue", job, text]),
        dashboard: Some(dispatch(&json!({ "continues": job, "task": text }))),
        ..Ask::tool("dsh_worker_continue", json!({ "job_id": job, "text": text }))
    }
}

fn dispatch(fields: &Value) -> Value {
    json!({ "call": "dispatch", "request_id": request_id(), "dispatch": fields })
}

fn request_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The fake agent says it back.
fn prose(kilobytes: usize) -> String {
    format!("Begin. {}", "Read \"src/文件.rs\" and\ttell why.\n".repeat(kilobytes * 1000 / 35))
}

fn printing(lines: usize) -> String {
    format!("seq -f 'line %g' {lines}")
}

fn id_in(reply: &str, prefix: &str) -> String {
    let rest = reply.split_once(prefix).unwrap_or_default().1;
    format!("{prefix}{}", rest.split(|letter: char| !letter.is_ascii_alphanumeric()).next().unwrap_or_default())
}
