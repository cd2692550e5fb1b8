//! What the scenarios need to know of a worker.

use std::path::Path;

use crew_testkit::{Step, World};

/// The commands of everyday work that a sandbox may or may not allow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Chore {
    /// A program that reads and writes in the workspace.
    Run,
    /// `npm install`, from a registry on loopback.
    Install,
    Commit,
}

pub(crate) trait Subject: Sync {
    /// As `--to` takes it, with a model if the subject needs one.
    const TO: &str;
    /// As the receipt has it below full access.
    const ENFORCED_BY: &str = "sandbox";
    /// What it does at the `workspace` level with [`Self::shell`] and no approval. The rest takes [`Self::escalate`].
    const UNASKED: &[Chore];
    /// The version that `crew workers` must show, if the agent tells it.
    const VERSION: Option<&str>;
    /// The user's own settings, relative to the home folder. No job may change them.
    const SETTINGS: &[&str];
    /// False for an agent that passes any model name on to its provider.
    const KNOWS_ITS_MODELS: bool = true;
    /// True for an agent that adds a file's contents to a prompt that names it as `@file`, whatever it is told.
    const ATTACHES_FILES: bool = false;
    /// True for a server that crew did not start. It works in the project alone, and crew cannot end what escapes it.
    const IS_SERVER: bool = false;
    /// False for an agent that has no switch to keep its own key from its commands.
    const HIDES_OWN_KEY: bool = true;
    /// The `error_kind` after [`Self::crash`].
    const CRASH: &str = "crashed";

    /// Installs the agent and names it in crew's settings if it is not built in. Also shortens its retries if it can.
    fn install(world: &World);

    /// The model's call that creates a file.
    fn write(path: &Path, contents: &str) -> Step;

    /// The same, for a file that needs the user's approval.
    fn write_with_approval(path: &Path, contents: &str) -> Step {
        Self::write(path, contents)
    }

    /// The model's call that runs a command in the ordinary way.
    fn shell(command: &str) -> Step;

    /// The model's call that runs a command after a person's approval, outside the sandbox if there is one.
    /// `None` for an agent that has no such call.
    fn escalate(command: &str) -> Option<Step>;

    /// Kills the agent in the middle of a turn. The next job must be able to reach it again.
    fn crash(world: &World) {
        let keepers: Vec<_> = world.processes_with("crew keep ").iter().map(|keeper| keeper.pid).collect();
        let agents = world.processes().into_iter().filter(|process| keepers.contains(&process.parent));
        // Some end by themselves when another does.
        let pids = agents.map(|agent| agent.pid.to_string());
        crew_testkit::run(world.command("sh").args(["-c", r#"kill -s KILL "$@""#, "kill"]).args(pids));
    }
}
