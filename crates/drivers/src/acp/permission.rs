//! What an ACP permission request asks for, and whether the job's access level covers it.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ToolCall, ToolCallContent, ToolKind};
use crew_core::Access;
use crew_sandbox::{Confinement, PathAccess};
use serde_json::Value;

use crate::Turn;
use crate::approved_step::{FileChange, FileEdit, Step};

pub(super) fn is_within_level(call: &ToolCall, turn: &Turn) -> bool {
    let diff_paths = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(&diff.path),
        _ => None,
    });
    let paths: Vec<&PathBuf> = call.locations.iter().map(|location| &location.path).chain(diff_paths).collect();
    match call.kind {
        ToolKind::Read | ToolKind::Search | ToolKind::Think => paths.iter().all(|path| turn.may_read(path)),
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move if !paths.is_empty() => {
            paths.iter().all(|path| turn.may_write(path))
        }
        ToolKind::Execute | ToolKind::Fetch if turn.confinement.is_sandboxed() => true,
        _ => turn.access == Access::Full,
    }
}

/// Whether `call` is an edit that failed on a path which the sandbox makes read-only. Its error may not give the cause.
pub(super) fn is_blocked_edit(call: &ToolCall, confinement: &Confinement) -> bool {
    let Some(policy) = confinement.get_policy().filter(|_| confinement.is_sandboxed()) else { return false };
    let mut paths = call.locations.iter().map(|location| &location.path).filter(|path| path.is_absolute());
    call.kind == ToolKind::Edit
        && super::has_failed(call)
        && paths.any(|path| policy.get_access(path) != PathAccess::Writable)
}

/// The call as a step that crew can perform, if its input has a known form.
pub(super) fn parse_step(call: &ToolCall, turn: &Turn) -> Option<Step> {
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    if input["dangerouslyDisableSandbox"] == true {
        return Some(Step::Command { line: input["command"].as_str()?.to_owned(), directory: turn.cwd.clone() });
    }
    let diff_edits = call.content.iter().filter_map(|content| {
        let ToolCallContent::Diff(diff) = content else { return None };
        let new_text = diff.new_text.clone();
        let change = match diff.old_text.clone().filter(|text| !text.is_empty()) {
            Some(old_text) => FileChange::Replace { old_text, new_text, replace_all: false },
            None => FileChange::Write(new_text),
        };
        Some(FileEdit::new(&diff.path, change, turn))
    });
    let edits = FileEdit::from_tool_input(input, turn).map_or_else(|| diff_edits.collect(), |edit| vec![edit]);
    (!edits.is_empty()).then_some(Step::Edits(edits))
}

pub(super) fn describe_call(call: &ToolCall) -> String {
    let paths = call.locations.iter().map(|location| location.path.display().to_string());
    let parts: Vec<_> =
        [call.title.clone()].into_iter().chain(paths).chain(call.raw_input.iter().map(Value::to_string)).collect();
    parts.join(" ")
}
