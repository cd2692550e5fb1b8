//! Claude Code, Codex and Grok jobs, beside each one's own one-shot command with its sandbox on.

use crew_testkit::{Agent, Crew, id_of};

use super::measure::{compare, medians, time_command};

const CLAUDE_SANDBOX: &str = r#"{"sandbox":{"enabled":true,"failIfUnavailable":true}}"#;

pub(super) fn run(crew: Crew) {
    // A finished job's agent is kept for its next turn, and none of the timed jobs should pay for closing one.
    crew.set("limits.warm", 32);
    let peers: [(_, _, &[&str], _); 3] = [
        (Agent::Claude, "claude", &["--settings", CLAUDE_SANDBOX, "-p"], "`claude -p`"),
        (Agent::Codex, "codex", &["exec", "--sandbox", "workspace-write"], "`codex exec`"),
        (Agent::Grok, "grok", &["--sandbox", "workspace", "-p"], "`grok -p`"),
    ];
    for (agent, name, one_shot, peer) in peers {
        crew.install(agent);
        let ours = |arguments: &[&str]| time_command(&mut crew.prepare(arguments), "FINAL-quick");
        let first = crew.json(&["run", "--to", name, "@@quick"]);
        let [theirs, new, next] = medians(
            15,
            [
                &mut || time_command(crew.command(name).args(one_shot).arg("@@quick"), "FINAL-quick"),
                &mut || ours(&["run", "--to", name, "@@quick"]),
                &mut || ours(&["continue", id_of(&first), "@@quick"]),
            ],
        );
        compare(&format!("New {name} job"), new, peer, theirs);
        compare(&format!("Next turn of a {name} conversation"), next, peer, theirs);
        crew.restart();
    }
    crew.cli(&["config", "unset", "limits.warm"]).success();
}
