//! Claude Code's session file. Its rows form a tree, because a person can rewind; the conversation is the branch
//! that ends in the newest row.

use std::collections::{HashMap, HashSet};
use std::io;

use crew_core::Environment;
use crew_core::transcript::{Transcript, Voice};
use serde_json::Value;

use super::{find, for_each_row, words};
use crate::claude::user::folder;
use crate::lenient::Lenient;

struct Row {
    id: String,
    parent: Option<String>,
    part: Part,
    said: Vec<(Voice, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Prompt,
    ToolResult,
    /// The model's last message of a turn.
    Answer,
    /// Any other message of the model's.
    Work,
    Aside,
}

/// The session that the nearest Claude Code above this process is in now. What it told a server at the start is out
/// of date after `/clear` or `/resume`.
pub fn current_session(environment: &Environment) -> Option<String> {
    crew_platform::lineage(std::process::id())?.into_iter().find_map(|pid| {
        let state = fs_err::read(folder(environment).join(format!("sessions/{pid}.json"))).ok()?;
        serde_json::from_slice::<Value>(&state).ok()?["sessionId"].owned_text()
    })
}

/// Also gives the id of the last message that is in the transcript.
pub(super) fn read(session: &str, environment: &Environment) -> io::Result<(Transcript, Option<String>)> {
    let mut rows = Vec::new();
    let file = find(&folder(environment).join("projects"), 1, &format!("{session}.jsonl"))?;
    for_each_row(&file, |line| rows.extend(row(&line)))?;

    let parents: HashMap<_, _> = rows.iter().map(|row| (row.id.clone(), row.parent.clone())).collect();
    let mut branch = HashSet::new();
    let mut next = rows.last().map(|row| &row.id);
    while let Some(id) = next.filter(|id| branch.insert(*id)) {
        next = parents.get(id).and_then(Option::as_ref);
    }
    // The results of calls that were made together stand side by side, and only one of them is on the branch.
    let is_beside = |row: &Row| row.part == Part::ToolResult && row.parent.iter().any(|id| branch.contains(id));
    let rows: Vec<_> = rows.iter().filter(|row| branch.contains(&row.id) || is_beside(row)).collect();

    // The turn that is asking may not be on disk yet, so the last one there counts if it has been answered.
    let messages = || rows.iter().enumerate().rev().filter(|(_, row)| row.part != Part::Aside);
    let end = match messages().next() {
        Some((last, row)) if row.part == Part::Answer => last + 1,
        _ => messages().find(|(_, row)| row.part == Part::Prompt).map_or(0, |(prompt, _)| prompt),
    };
    let mut transcript = Transcript::default();
    for (voice, text) in rows[..end].iter().flat_map(|row| &row.said) {
        transcript.push(*voice, text);
    }
    let through = messages().find(|(place, _)| *place < end).map(|(_, row)| row.id.clone());
    Ok((transcript, through))
}

fn row(line: &Value) -> Option<Row> {
    let id = line["uuid"].owned_text().filter(|_| line["isSidechain"] != true)?;
    // A compaction begins a new tree, and names the row that it follows.
    let parent = line["parentUuid"].owned_text().or_else(|| line["logicalParentUuid"].owned_text());
    let content = &line["message"]["content"];
    let blocks = |kind: &'static str| content.items().iter().filter(move |block| block["type"] == kind);
    let (part, said) = match line["type"].text() {
        _ if line["isMeta"] == true || line["isCompactSummary"] == true => (Part::Aside, Vec::new()),
        "user" if blocks("tool_result").next().is_some() => {
            let output = |block: &Value| (Voice::ToolOutput, words(&block["content"]));
            (Part::ToolResult, blocks("tool_result").map(output).collect())
        }
        "user" => (Part::Prompt, vec![(Voice::User, words(content))]),
        "assistant" => {
            let is_last = matches!(line["message"]["stop_reason"].text(), "end_turn" | "stop_sequence" | "refusal");
            let call = |block: &Value| (Voice::ToolCall, format!("{} {}", block["name"].text(), block["input"]));
            let said = [(Voice::Assistant, words(content))].into_iter().chain(blocks("tool_use").map(call));
            (if is_last { Part::Answer } else { Part::Work }, said.collect())
        }
        // What the person typed while a turn was running.
        "attachment" if line["attachment"]["type"] == "queued_command" => {
            (Part::Aside, vec![(Voice::User, words(&line["attachment"]["prompt"]))])
        }
        _ => (Part::Aside, Vec::new()),
    };
    Some(Row { id, parent, part, said })
}
