//! The flags, settings and variables that hold a Claude Code process to a level.

use std::path::{Path, PathBuf};

use crew_core::{Ability, Access, Environment, Failure};
use crew_sandbox::Confinement;
use serde_json::{Value, json};

use super::user::{self, UserSettings};
use super::{confinement, endpoint};
use crate::{Launch, Turn};

const FLAGS: &[&str] = &[
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    "--setting-sources=",
    "--strict-mcp-config",
];

/// The others outlive the turn, reach the user's other sessions, or change the mode or the folder.
const TOOLS: &[&str] = &[
    "Agent",
    "AskUserQuestion",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "NotebookEdit",
    "PowerShell",
    "Read",
    "TodoWrite",
    "WebFetch",
    "WebSearch",
    "Write",
];

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

/// A process serves a next turn only when that needs the same setup.
#[derive(Clone, PartialEq)]
pub(super) struct Setup {
    pub(super) cwd: PathBuf,
    pub(super) environment: Environment,
    pub(super) confinement: Confinement,
    /// For the end of the system prompt.
    pub(super) instructions: String,
    flags: Vec<String>,
    tools: Vec<&'static str>,
    settings: Value,
}

impl Setup {
    pub(super) fn for_turn(launch: &Launch, turn: &Turn) -> Result<Self, Failure> {
        let mut setup = Self::new(launch, &turn.cwd, turn.access, turn.target.model.as_deref())?;
        setup.confinement = turn.confinement.clone();
        let main_root = turn.outer_git_dir.as_deref().and_then(Path::parent);
        user::add_project_restrictions(&mut setup.settings, [turn.cwd.as_path()].into_iter().chain(main_root))?;
        confinement::add_permission_rules(&mut setup.settings, &turn.confinement);
        if turn.confinement.is_sandboxed() {
            let sandbox = &mut setup.settings["sandbox"];
            sandbox["enabled"] = json!(turn.confinement.permits_vendor_sandbox());
            // A nested sandbox cannot always mount a `/proc` of its own. crew's already shows no outside process.
            sandbox["enableWeakerNestedSandbox"] = json!(true);
            // crew runs an approved command in the job's directory, so the shell must not stay in another.
            setup.environment.set("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1");
        }
        setup.instructions = user::instructions(&launch.environment, &turn.cwd, turn.confinement.get_policy());
        setup.instructions.extend(turn.instructions.as_deref());
        let withheld = turn.withheld_tools(tools_of);
        setup.tools.retain(|tool| !withheld.contains(tool) && turn.image_work.is_none());
        if let Some(skills) = &turn.skills {
            setup.tools.push("Skill");
            setup.flags.push(format!("--plugin-dir={}", skills.plugin().display()));
            // The tool would bring these along, and some of them change settings or schedule work.
            setup.environment.set("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS", "1");
        }
        // Claude Code lowers a level that the model lacks, and reports the one that it applied.
        if let Some(effort) = turn.target.effort.and_then(|effort| effort.nearest(EFFORTS)) {
            setup.environment.remove("CLAUDE_CODE_EFFORT_LEVEL");
            setup.flags.push(format!("--effort={effort}"));
        }
        // In a linked worktree the sandbox would let commands rewrite the main repository's refs, at any level.
        if let Some(git_dir) = turn.outer_git_dir.as_ref().filter(|_| turn.access < Access::Full) {
            deny_write(&mut setup.settings["sandbox"], git_dir);
        }
        if turn.access == Access::Workspace {
            // The sandbox lets commands write wherever the file tools may.
            setup.settings["permissions"]["additionalDirectories"] = json!(turn.writable_paths);
            if let Some(cache) = &turn.package_cache {
                setup.settings["sandbox"]["filesystem"]["allowWrite"] = json!(cache.folders);
                for (name, value) in &cache.variables {
                    setup.environment.set(name, value);
                }
            }
        }
        Ok(setup)
    }

    /// For a process that is only asked what it offers.
    pub(super) fn for_questions(launch: &Launch) -> Result<Self, Failure> {
        Self::new(launch, &launch.folder, Access::ReadOnly, launch.worker.model.as_deref())
    }

    fn new(launch: &Launch, cwd: &Path, access: Access, model: Option<&str>) -> Result<Self, Failure> {
        let user = UserSettings::read(&launch.environment)?;
        let mut environment = launch.environment.clone();
        for (name, value) in user.variables().filter(|(name, _)| !launch.worker.env.contains_key(*name)) {
            environment.set(name, value);
        }
        // What differs from shell to shell would cost the next turn its warm process.
        let mut environment = environment.lasting().collect();
        endpoint::redirect(&mut environment, launch, model)?;
        // Work in the background would give one prompt several results.
        environment.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        // The process is ended without notice, so its history must be on disk when a turn ends.
        environment.set("CLAUDE_CODE_EAGER_FLUSH", "1");
        // By itself it tries even a refused key ten times, and waits ten minutes for each answer.
        environment.set_default("CLAUDE_CODE_MAX_RETRIES", "3");
        environment.set_default("API_TIMEOUT_MS", "120000");

        let mut settings = user.kept(launch.worker.url.is_none());
        let sandbox = &mut settings["sandbox"];
        sandbox["enabled"] = json!(access != Access::Full);
        sandbox["failIfUnavailable"] = json!(true);
        sandbox["autoAllowBashIfSandboxed"] = json!(true);
        // The model may ask to leave the sandbox, which is a permission request.
        sandbox["allowUnsandboxedCommands"] = json!(true);
        if access == Access::ReadOnly {
            deny_write(sandbox, cwd);
        }

        // `bypassPermissions` refuses to start as root, so at `full` crew allows each request instead.
        let mode = if access == Access::ReadOnly { "default" } else { "acceptEdits" };
        let mut flags = vec![format!("--permission-mode={mode}")];
        flags.extend(model.map(|model| format!("--model={model}")));
        if access != Access::Full {
            // Claude Code would make the worktree itself, outside the sandbox.
            flags.push("--disallowedTools=Agent(isolation:worktree)".to_owned());
        }
        Ok(Self {
            cwd: cwd.to_owned(),
            environment,
            confinement: Confinement::Unconfined,
            instructions: String::new(),
            flags,
            tools: TOOLS.to_vec(),
            settings,
        })
    }

    pub(super) fn wants_sandbox(&self) -> bool {
        self.settings["sandbox"]["enabled"] == true
    }

    pub(super) fn without_sandbox(&self) -> Self {
        let mut setup = self.clone();
        setup.settings["sandbox"] = json!({ "enabled": false });
        setup
    }

    pub(super) fn arguments(&self, history: &[String]) -> Vec<String> {
        let fixed = FLAGS.iter().map(|flag| (*flag).to_owned());
        let own = [format!("--tools={}", self.tools.join(",")), format!("--settings={}", self.settings)];
        fixed.chain(self.flags.clone()).chain(own).chain(history.to_vec()).collect()
    }
}

/// The flags that load the turn's session, or a copy of the one that it forks.
pub(super) fn history(turn: &Turn) -> Vec<String> {
    let Some(original) = &turn.fork else {
        return turn.resume.iter().map(|resume| format!("--resume={}", resume.session)).collect();
    };
    let end = original.through.iter().map(|message| format!("--resume-session-at={message}"));
    [format!("--resume={}", original.session), "--fork-session".to_owned()].into_iter().chain(end).collect()
}

/// CodeBuddy has the same names.
pub(crate) fn tools_of(ability: Ability) -> &'static [&'static str] {
    match ability {
        Ability::Edit => &["Edit", "NotebookEdit", "Write"],
        Ability::Shell => &["Bash", "PowerShell"],
        Ability::Web => &["WebFetch", "WebSearch"],
        Ability::Subagents => &["Agent"],
    }
}

fn deny_write(sandbox: &mut Value, folder: &Path) {
    confinement::append_items(&mut sandbox["filesystem"]["denyWrite"], [json!(folder)]);
}
