//! Putting a worker's permission request to the person, through the host's own dialog.

use crew_api::{Client, Error};
use crew_core::Answer;
use rmcp::RoleServer;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ProtocolVersion};
use rmcp::service::RequestContext;
use serde_json::json;

use crate::tools::approval::{Approval, pass_on};

/// Claude Code shows four lines of a message, and cuts each at the terminal's edge. These fit one of 80 columns.
const CLAUDE_STEP_LINES: usize = 3;
const CLAUDE_COLUMNS: usize = 72;

/// From this revision on, a server cannot send requests. It returns them, and is called again with the answers.
pub(super) fn is_stateless(request: &RequestContext<RoleServer>) -> bool {
    request.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
}

pub(super) fn can_ask(request: &RequestContext<RoleServer>) -> bool {
    let offered = request.client_capabilities().and_then(|able| able.elicitation);
    offered.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

impl Approval {
    /// Nobody should allow a command whose end they cannot see.
    fn message(&self, source: &str) -> String {
        if source != super::host::CLAUDE_CODE {
            // Grok joins the lines with nothing between them.
            return format!("{}\n{}", self.heading, self.step.replace('\n', " ⏎\n"));
        }
        let mut lines = wrapped(&self.step.replace('\n', " ⏎ ").replace('\t', " "));
        if lines.len() > CLAUDE_STEP_LINES {
            lines.truncate(CLAUDE_STEP_LINES - 1);
            lines.push(format!("… and more. Read it first, in a terminal: crew show {}", self.job));
        }
        format!("{}\n{}", self.heading, lines.join("\n"))
    }

    /// The form has a field, because some hosts accept an empty form without showing it to anyone.
    pub(super) fn form(&self, source: &str) -> Result<ElicitRequestParams, Error> {
        let allow = json!({ "type": "boolean", "title": "Allow this step", "default": false });
        let schema = json!({ "type": "object", "properties": { "allow": allow }, "required": ["allow"] });
        Ok(serde_json::from_value(
            json!({ "mode": "form", "message": self.message(source), "requestedSchema": schema }),
        )?)
    }

    /// Passes on the person's answer. A dialog that was dismissed leaves the question open.
    pub(super) async fn settle(self, result: ElicitResult, client: &Client) {
        let allowed = result.content.and_then(|content| content.get("allow")?.as_bool());
        let answer = match (result.action, allowed) {
            (ElicitationAction::Accept, Some(true)) => Answer::Approve,
            (ElicitationAction::Accept, Some(false)) | (ElicitationAction::Decline, _) => Answer::Deny,
            _ => return,
        };
        pass_on(client, &self.job, self.question, answer).await;
    }
}

fn wrapped(text: &str) -> Vec<String> {
    let (mut lines, mut line, mut columns) = (Vec::new(), String::new(), 0);
    for character in text.chars() {
        if columns >= CLAUDE_COLUMNS {
            lines.push(std::mem::take(&mut line));
            columns = 0;
        }
        // Too wide an estimate only wraps early.
        columns += if character.is_ascii() { 1 } else { 2 };
        line.push(character);
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_shown_whole_or_is_said_to_be_cut() {
        let job = crew_core::JobId::from_random(1);
        let message = |step: &str, source| {
            let (question, heading) = (String::new(), "Run: ".to_owned());
            Approval { job: job.clone(), question, heading, step: step.to_owned() }.message(source)
        };
        assert_eq!(message("ls\nrm x", "grok"), "Run: \nls ⏎\nrm x");
        assert_eq!(message("ls\nrm x", "claude-code"), "Run: \nls ⏎ rm x");
        let line = "删".repeat(CLAUDE_COLUMNS / 2);
        assert_eq!(message(&line.repeat(3), "claude-code"), format!("Run: \n{line}\n{line}\n{line}"));
        let cut = message(&(line.repeat(3) + "!"), "claude-code");
        assert!(cut.lines().count() == 4 && cut.ends_with(&format!("crew show {job}")), "{cut}");
    }
}
