//! What a driver is asked to do, and what it gives back.

use std::path::{Path, PathBuf};

use crew_core::fork::Original;
use crew_core::images::ImageWork;
use crew_core::{Ability, Access, Enforcement, ErrorKind, Failure, JobId, Target};
use crew_images::Picture;
use crew_library::Shelf;
use crew_sandbox::{Confinement, PathAccess};
use serde::{Deserialize, Serialize};

use crate::UnconfinedShell;

#[derive(Clone)]
pub struct Turn {
    pub job: JobId,
    /// Reaches the model as text, byte for byte.
    pub prompt: String,
    /// They go with the prompt. A driver that finds that the model takes none fails with [`Failure::blind`].
    pub images: Vec<Picture>,
    /// For a job that serves an image tool.
    pub image_work: Option<ImageWork>,
    pub target: Target,
    pub cwd: PathBuf,
    pub access: Access,
    pub confinement: Confinement,
    pub unconfined_shell: UnconfinedShell,
    /// A route that cannot be confined may be taken, after an `Unconfined` event. Otherwise it must be refused.
    pub may_run_unconfined: bool,
    /// Writable at the `workspace` level, beside `cwd`.
    pub writable_paths: Vec<PathBuf>,
    pub package_cache: Option<PackageCache>,
    /// The folder with the repository's refs and objects, when it lies outside `cwd`, as a linked worktree's does.
    pub outer_git_dir: Option<PathBuf>,
    pub resume: Option<Resume>,
    /// The session to copy and go on from. A driver that cannot copy it fails with a lost session.
    pub fork: Option<Original>,
    /// The persona's body. It is the same on every turn of a conversation, and is never a template.
    pub instructions: Option<String>,
    /// What the persona does without, where the agent can be told. The level holds in any case.
    pub withheld: Vec<Ability>,
    pub skills: Option<Shelf>,
    /// For the worker's commands, as `crew_core::CREDENTIAL_VARIABLE`, where the runtime is shared.
    pub credential: String,
    /// Crew's own tools, for a job that may delegate.
    pub tools: Option<ToolServer>,
    pub showing: crate::Showing,
}

/// The vendor's session that a turn carries on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub session: String,
    /// The level at which the session last ran.
    pub access: Access,
}

/// Folders that crew owns and the variables that send package managers there, for a sandbox that can be told.
#[derive(Clone, Debug)]
pub struct PackageCache {
    /// Exactly these may be made writable, and not their parent.
    pub folders: Vec<PathBuf>,
    pub variables: Vec<(String, String)>,
}

/// An MCP server on standard input and output.
#[derive(Clone)]
pub struct ToolServer {
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The agent's last message. A turn that failed may have one too.
    pub answer: Option<String>,
    pub stop_reason: String,
    pub failure: Option<Failure>,
}

impl Outcome {
    pub fn done(answer: Option<String>) -> Self {
        Self { answer, stop_reason: "end_turn".to_owned(), failure: None }
    }

    pub fn failed(answer: Option<String>, stop_reason: &str, failure: Failure) -> Self {
        Self { answer, stop_reason: stop_reason.to_owned(), failure: Some(failure) }
    }

    /// The agent gave up its turn because a step was refused.
    pub fn cut_short_by_denial(answer: Option<String>) -> Self {
        let failure = Failure::new(ErrorKind::Denied, "The worker stopped when a step was denied")
            .remedy("Continue the job with other instructions, or with more access.");
        Self::failed(answer, "denied", failure)
    }
}

/// See [`Turn::withheld_tools_and_subagents`].
pub(crate) fn tools_and_subagents(
    withheld: &[Ability],
    names: fn(Ability) -> &'static [&'static str],
) -> Vec<&'static str> {
    let is_taken =
        |ability: &&Ability| withheld.contains(ability) || (**ability == Ability::Subagents && !withheld.is_empty());
    Ability::ALL.iter().filter(is_taken).flat_map(|ability| names(*ability)).copied().collect()
}

impl Turn {
    /// For an agent that takes no instructions: they open its session, whose history then keeps them.
    pub fn put_instructions_in_prompt(&mut self) {
        if let Some(instructions) = self.instructions.take().filter(|_| self.resume.is_none()) {
            let heading = "Keep to these instructions for the whole conversation.";
            let block = crew_core::framing::wrap_in_tag("instructions", &instructions);
            self.prompt = format!("{heading}\n\n{block}\n\n{}", self.prompt);
        }
    }

    /// The turn as it is once its fork has been copied to `session`.
    pub(crate) fn in_copy(&self, session: String) -> Self {
        Self { resume: Some(Resume { session, access: self.access }), fork: None, ..self.clone() }
    }

    /// The withheld tools, given the agent's names for each ability.
    pub(crate) fn withheld_tools(&self, names: fn(Ability) -> &'static [&'static str]) -> Vec<&'static str> {
        self.withheld.iter().flat_map(|ability| names(*ability)).copied().collect()
    }

    /// The same for an agent whose subagents start with every tool, and so would give back what was taken.
    pub(crate) fn withheld_tools_and_subagents(
        &self,
        names: fn(Ability) -> &'static [&'static str],
    ) -> Vec<&'static str> {
        tools_and_subagents(&self.withheld, names)
    }

    /// The confinement of a process that serves `turn`. Without a turn it runs no model, and needs none.
    pub(crate) fn get_confinement(turn: Option<&Self>) -> Confinement {
        turn.map_or_default(|turn| turn.confinement.clone())
    }

    pub(crate) fn get_enforcement(&self) -> Option<Enforcement> {
        let enforcement = if self.confinement.is_sandboxed() { Enforcement::Sandbox } else { Enforcement::Permissions };
        (self.access < Access::Full).then_some(enforcement)
    }

    /// Whether a request to read this path needs no approval. crew's sandbox blocks a hidden path by itself.
    pub(crate) fn may_read(&self, path: &Path) -> bool {
        self.confinement.is_sandboxed() || self.get_path_access(path) != PathAccess::Hidden
    }

    fn get_path_access(&self, path: &Path) -> PathAccess {
        let policy = self.confinement.get_policy().filter(|_| self.access < Access::Full);
        let home = crate::launch::home(&self.unconfined_shell.environment);
        let path = self.cwd.join(crew_platform::expand_home(path, Some(&home)));
        policy.map_or(PathAccess::Writable, |policy| policy.get_access(&path))
    }

    /// Whether the job's level lets it write this file unasked. Git runs what is in `.git` outside any sandbox.
    pub fn may_write(&self, path: &Path) -> bool {
        let path = crew_platform::real_path(&self.cwd.join(path));
        // What is still a link after resolving points to nothing yet, and a write would follow it anywhere.
        let is_resolved = !path.ancestors().any(Path::is_symlink) && !path.iter().any(|part| part == "..");
        let inside = |root: &PathBuf| {
            path.strip_prefix(root).is_ok_and(|rest| !rest.iter().any(|part| part.eq_ignore_ascii_case(".git")))
        };
        match self.access {
            Access::ReadOnly => false,
            Access::Workspace => {
                is_resolved
                    && self.get_path_access(&path) == PathAccess::Writable
                    && (inside(&self.cwd) || self.writable_paths.iter().any(inside))
            }
            Access::Full => true,
        }
    }
}
