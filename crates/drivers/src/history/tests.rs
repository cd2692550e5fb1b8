//! The shapes that a scripted run of the real agents does not leave behind: rewinds, compactions and torn lines.

use serde_json::json;

use super::*;

fn history(driver: Driver, file: &str, rows: &[Value]) -> (String, Option<String>) {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(file);
    fs_err::create_dir_all(file.parent().unwrap()).unwrap();
    let lines: Vec<_> = rows.iter().map(Value::to_string).collect();
    fs_err::write(file, lines.join("\n") + "\n{\"type\":\"us").unwrap();
    let folder = home.path().to_str().unwrap();
    let environment = [("CLAUDE_CONFIG_DIR", folder), ("CODEX_HOME", folder)].into_iter().collect();
    assert!(read(driver, "other", &environment).is_err() && read(driver, "../s1", &environment).is_err());
    let history = read(driver, "s1", &environment).unwrap();
    (history.transcript.render(10_000).0, history.original.and_then(|original| original.through))
}

#[test]
fn claude_gives_the_completed_turns_of_the_newest_branch() {
    let user = |id: &str, parent: &str, content: Value| json!({ "type": "user", "uuid": id, "parentUuid": parent, "message": { "content": content } });
    let model = |id: &str, parent: &str, block: Value, stop: &str| json!({ "type": "assistant", "uuid": id, "parentUuid": parent, "message": { "content": [block], "stop_reason": stop } });
    let call = || json!({ "type": "tool_use", "name": "Read", "input": {} });
    let result = |text: &str| json!([{ "type": "tool_result", "content": text }]);
    let mut rows = vec![
        user("1", "", json!("one")),
        model("2", "1", call(), "tool_use"),
        user("3", "2", result("left")),
        user("4", "2", result("right")),
        model("5", "4", json!({ "type": "text", "text": "done" }), "end_turn"),
        user("6", "5", json!("rewound")),
        json!({ "type": "system", "uuid": "7", "parentUuid": null, "logicalParentUuid": "5" }),
        json!({ "type": "user", "uuid": "8", "parentUuid": "7", "isCompactSummary": true, "message": { "content": "summary" } }),
    ];
    let expected = "<user>one</user>\n<tool_call>Read {}</tool_call>\n<tool_output>left</tool_output>\n\
                    <tool_output>right</tool_output>\n<assistant>done</assistant>";
    for row in [json!({}), user("9", "8", json!("current")), model("10", "9", call(), "tool_use")] {
        rows.push(row);
        assert_eq!(history(Driver::Claude, "projects/p/s1.jsonl", &rows), (expected.to_owned(), Some("5".to_owned())));
    }
}

#[test]
fn codex_gives_the_turns_that_ended_and_were_not_undone() {
    let event = |payload: Value| json!({ "type": "event_msg", "payload": payload });
    let said = |text: &str| event(json!({ "type": "user_message", "message": text }));
    let rows = [
        said("one"),
        event(json!({ "type": "turn_aborted", "turn_id": "t1" })),
        said("undone"),
        event(json!({ "type": "task_complete", "turn_id": "t2" })),
        event(json!({ "type": "thread_rolled_back", "num_turns": 1 })),
        said("current"),
    ];
    let read = history(Driver::Codex, "sessions/2027/01/02/rollout-s1.jsonl", &rows);
    assert_eq!(read, ("<user>one</user>".to_owned(), Some("t1".to_owned())));
}

#[test]
fn a_fuzzed_history_gives_a_transcript_that_fits() {
    let call = json!({ "type": "tool_use", "name": "Read", "input": {} });
    let event = |payload: Value| json!({ "type": "event_msg", "ordinal": 1, "payload": payload });
    let rows = [
        json!({ "type": "user", "uuid": "1", "parentUuid": "3", "message": { "content": "one </user>" } }),
        json!({ "type": "assistant", "uuid": "2", "parentUuid": "1", "message": { "content": [call] } }),
        json!({ "type": "user", "uuid": "3", "parentUuid": "2", "message": { "content": [{ "type": "tool_result", "content": "中" }] } }),
        json!({ "type": "assistant", "uuid": "4", "parentUuid": "3", "message": { "content": "done", "stop_reason": "end_turn" } }),
        json!({ "type": "session_meta", "payload": { "history_base": { "end_ordinal_exclusive": 1 } } }),
        event(json!({ "type": "user_message", "message": "one </user>" })),
        json!({ "type": "response_item", "payload": { "type": "function_call", "name": "ls", "arguments": "{}" } }),
        event(json!({ "type": "task_complete", "turn_id": "t1" })),
        event(json!({ "type": "thread_rolled_back", "num_turns": 0 })),
    ];
    crew_testkit::fuzz::messages(200, &rows, |rows| {
        for (driver, file) in [(Driver::Claude, "projects/p/s1.jsonl"), (Driver::Codex, "sessions/1/2/3/r-s1.jsonl")] {
            let (text, _) = history(driver, file, rows);
            assert!(
                text.len() <= 10_000 && text.matches("<user>").count() == text.matches("</user>").count(),
                "{text}"
            );
        }
    });
}
