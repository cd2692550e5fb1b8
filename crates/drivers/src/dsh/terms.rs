//! DSH's own names for crew's words, which the plugin inside DSH needs as well.

use crew_core::{Ability, Access};

pub use super::models::serving;

/// DSH's name for an access level.
pub fn sandbox_mode(access: Access) -> &'static str {
    match access {
        Access::ReadOnly => "read-only",
        Access::Workspace => "workspace-write",
        Access::Full => "danger-full-access",
    }
}

/// The tools that stand for these abilities.
pub fn withheld_tools(withheld: &[Ability]) -> Vec<&'static str> {
    crate::turn::tools_and_subagents(withheld, tools_of)
}

fn tools_of(ability: Ability) -> &'static [&'static str] {
    match ability {
        Ability::Edit => &["write", "edit", "str_replace_editor"],
        Ability::Shell => &["bash", "pwsh", "terminal_open"],
        Ability::Web => &["web_fetch", "web_search"],
        Ability::Subagents => &["subagent", "subagent_fork", "workflow"],
    }
}
