//! The texts in `assets/`, rendered in each host's own names for tools, commands and agents.

use serde_json::Value;

/// The `instructions` of the MCP server: when to delegate, how to fan out and how to wait.
pub const SERVER_INSTRUCTIONS: &str = include_str!("../assets/instructions.md");

/// In every file that is all crew's.
pub(crate) const MARK: &str = "Written by `crew install`";

/// How one host names things.
pub(crate) struct Dialect {
    /// A tool's name, in which `{}` stands for the server's own name for it. The next two are alike.
    pub(crate) tool: &'static str,
    pub(crate) command: &'static str,
    pub(crate) agent: &'static str,
    /// Stands for what the user typed after a command.
    pub(crate) arguments: &'static str,
}

/// For hosts that substitute nothing into a skill.
pub(crate) const ARGUMENTS_IN_MESSAGE: &str = "whatever the user's message gives with this skill's name.";

impl Dialect {
    /// Fills in `{{tool:NAME}}`, `{{command:NAME}}`, `{{agent:NAME}}`, `{{arguments}}` and `{{instructions}}`.
    pub(crate) fn render(&self, template: &str) -> String {
        let template = crate::format::plain(&template.replace("{{instructions}}", SERVER_INSTRUCTIONS.trim_end()));
        let mut text = template.replace("{{arguments}}", self.arguments);
        for (opening, pattern) in [("{{tool:", self.tool), ("{{command:", self.command), ("{{agent:", self.agent)] {
            while let Some((before, rest)) = text.split_once(opening)
                && let Some((name, after)) = rest.split_once("}}")
            {
                text = format!("{before}{}{after}", pattern.replace("{}", name));
            }
        }
        text
    }
}

/// A subagent that passes its task to a worker.
pub(crate) struct Shell {
    pub(crate) name: &'static str,
    tier: &'static str,
    suits: &'static str,
}

pub(crate) const SHELLS: [Shell; 2] = [
    Shell {
        name: "ds-flash",
        tier: "flash",
        suits: "routine work: mechanical edits, translations, searches, simple tests",
    },
    Shell { name: "ds-pro", tier: "pro", suits: "hard work: debugging, design, changes across many files, reviews" },
];

/// All that a shell needs.
pub(crate) const SHELL_TOOLS: [&str; 2] = ["dsh_spawn_worker", "dsh_worker_result"];

impl Shell {
    pub(crate) fn description(&self) -> String {
        format!(
            "Hands a task to a crew worker on the {} tier, for {}. The worker sees only the prompt, so make it \
             complete. It may also give cwd, isolation, allow_concurrent_cwd and verify.",
            self.tier, self.suits
        )
    }

    pub(crate) fn prompt(&self, dialect: &Dialect) -> String {
        self.render(include_str!("../assets/shell.md"), dialect)
    }

    /// A command that starts the shell, for a host that does not tell its model about custom agents.
    pub(crate) fn summons(&self, dialect: &Dialect) -> String {
        self.render(include_str!("../assets/summon.md"), dialect)
    }

    fn render(&self, template: &str, dialect: &Dialect) -> String {
        dialect.render(&template.replace("{{name}}", self.name).replace("{{tier}}", self.tier))
    }
}

/// A session command.
pub(crate) struct Command {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) template: &'static str,
}

pub(crate) const COMMANDS: [Command; 5] = [
    Command {
        name: "config",
        description: "Show or change crew's settings for this session (tier=, effort=, timeout=, policy=, reset)",
        template: include_str!("../assets/commands/config.md"),
    },
    Command {
        name: "on",
        description: "Turn delegation to crew's workers on for this session",
        template: include_str!("../assets/commands/on.md"),
    },
    Command {
        name: "off",
        description: "Turn delegation to crew's workers off for this session",
        template: include_str!("../assets/commands/off.md"),
    },
    Command {
        name: "status",
        description: "Show this session's crew jobs, or those of all sessions",
        template: include_str!("../assets/commands/status.md"),
    },
    Command {
        name: "playbook",
        description: "How to delegate to crew's workers: writing tasks, fanning out, waiting, checking results",
        template: include_str!("../assets/commands/playbook.md"),
    },
];

/// Markdown with front matter. Values are written as JSON, which is YAML that no text can break.
pub(crate) fn markdown(fields: &[(&str, Value)], body: &str) -> String {
    let fields: Vec<_> = fields.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    format!("---\n# {MARK}\n{}\n---\n\n{body}", fields.join("\n"))
}
