//! The hosts, and the files that each one needs.

mod agy;
mod claude;
mod codex;
mod dsh;
mod grok;
mod sections;
mod status_line;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use serde_json::Value;

pub use self::dsh::{DSH_PLUGIN_FILES, dsh_profiles};
pub(crate) use self::status_line::masked_status_line;
use crate::planner::Planner;
use crate::setup::File;
use crate::texts::{ARGUMENTS_IN_MESSAGE, COMMANDS, Dialect, SHELLS, markdown};
use crate::{Context, Error, Plan, State};

/// An agent that crew can be installed into.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Grok,
    Agy,
    Dsh,
}

impl Host {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Grok, Self::Agy, Self::Dsh];

    /// Its name on crew's command line, which is also the name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Grok => "grok",
            Self::Agy => "agy",
            Self::Dsh => "dsh",
        }
    }

    /// The product's name.
    pub fn label(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Grok => "Grok",
            Self::Agy => "Antigravity",
            Self::Dsh => "DeepSeek Harness",
        }
    }

    /// Whether its program is on `PATH` or its settings folder exists.
    pub fn is_present(self, context: &Context) -> bool {
        let folder = self.folder(context);
        let has_folder = match self {
            // Gemini CLI uses `~/.gemini` too.
            Self::Agy => agy::OWN_FOLDERS.iter().any(|own| folder.join(own).is_dir()),
            // Jobs on crew's own copy of DSH make this folder too.
            Self::Dsh => folder.join("profiles").join(dsh::DEFAULT_PROFILE).is_dir(),
            _ => folder.is_dir(),
        };
        has_folder || context.program(self.name()).is_some()
    }

    pub fn plan_install(self, context: &Context) -> Result<Plan, Error> {
        context.refuse_temporary_copy()?;
        if self == Self::Dsh { dsh::install(context) } else { self.planner(context)?.install() }
    }

    pub fn plan_uninstall(self, context: &Context) -> Result<Plan, Error> {
        if self == Self::Dsh { dsh::uninstall(context) } else { self.planner(context)?.uninstall() }
    }

    pub fn state(self, context: &Context) -> State {
        let state =
            if self == Self::Dsh { dsh::state(context) } else { self.planner(context).and_then(Planner::state) };
        state.unwrap_or_else(|error| State::Unreadable { error: error.to_string() })
    }

    fn folder(self, context: &Context) -> PathBuf {
        let (variable, default) = match self {
            Self::Claude => (Some("CLAUDE_CONFIG_DIR"), ".claude"),
            Self::Codex => (Some("CODEX_HOME"), ".codex"),
            Self::Grok => (Some("GROK_HOME"), ".grok"),
            Self::Agy => (None, ".gemini"),
            Self::Dsh => (Some("DSH_HOME"), ".dsh"),
        };
        variable.and_then(|variable| context.folder_from(variable)).unwrap_or_else(|| context.home.join(default))
    }

    fn planner(self, context: &Context) -> Result<Planner, Error> {
        let files = match self {
            Self::Claude => claude::files,
            Self::Codex => codex::files,
            Self::Grok => grok::files,
            Self::Agy => agy::files,
            Self::Dsh => dsh::files,
        };
        Planner::read(self, context, |launch| files(&self.folder(context), launch, context))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let host = Self::ALL.into_iter().find(|host| host.name().eq_ignore_ascii_case(name));
        host.ok_or_else(|| Error::UnknownHost(name.to_owned()))
    }
}

/// The shells as `agents/NAME.md`, with the host's own front matter after the name and description.
fn markdown_agents(folder: &Path, dialect: &Dialect, extra: &[(&str, Value)]) -> [File; 2] {
    SHELLS.map(|shell| {
        let fields = [&[("name", shell.name.into()), ("description", shell.description().into())], extra].concat();
        File::whole(folder.join("agents").join(format!("{}.md", shell.name)), markdown(&fields, &shell.prompt(dialect)))
    })
}

/// The session commands as `commands/PREFIXNAME.md`.
fn commands(folder: &Path, dialect: &Dialect, prefix: &str) -> [File; 5] {
    COMMANDS.map(|command| {
        let text = markdown(&[("description", command.description.into())], &dialect.render(command.template));
        File::whole(folder.join("commands").join(format!("{prefix}{}.md", command.name)), text)
    })
}

/// The session commands as skills named `dsh-NAME`. They name no host, since people link hosts' skills folders together.
fn command_skills(folder: &Path) -> [File; 5] {
    let dialect = Dialect {
        tool: "`{}` (on the MCP server `dsh-crew`)",
        command: "the skill `dsh-{}`",
        agent: "`{}`",
        arguments: ARGUMENTS_IN_MESSAGE,
    };
    COMMANDS.map(|command| {
        skill(folder, &format!("dsh-{}", command.name), command.description, &dialect.render(command.template))
    })
}

fn skill(folder: &Path, name: &str, description: &str, body: &str) -> File {
    let text = markdown(&[("name", name.into()), ("description", description.into())], body);
    File::whole(folder.join("skills").join(name).join("SKILL.md"), text)
}
