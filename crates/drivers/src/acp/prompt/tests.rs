//! Damaged updates, in any dialect.

use super::*;
use crate::lenient::Lenient;

/// `own` is a notification of the dialect's, with its method.
pub(crate) fn fuzz_dialect<D: Dialect>(dialect: fn() -> D, own: (&str, Value)) {
    let text = json!({ "type": "text", "text": "中" });
    let standard = [
        json!({ "sessionUpdate": "agent_message_chunk", "messageId": "1", "content": text }),
        json!({ "sessionUpdate": "agent_thought_chunk", "content": text }),
        json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "title": "ls", "rawInput": { "a": 1 }, "_meta": {} }),
        json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "failed", "rawOutput": text,
                "content": [{ "type": "content", "content": text }] }),
    ];
    let stream = standard.map(|update| ("session/update", update)).into_iter().chain([own]);
    let stream = stream.map(|(method, update)| json!([method, { "update": update }])).collect();
    crate::link::fuzz_reader(&stream, &async |messages, link| {
        let (mut reading, mut dialect) = (Reading::default(), dialect());
        for message in messages {
            let message = UntypedMessage { method: message[0].text().to_owned(), params: message[1].clone() };
            reading.hear(message, &mut dialect, link).await;
        }
    });
}

#[test]
fn fuzzed_updates_give_sound_events() {
    fuzz_dialect(|| crate::acp::Standard, ("session/update", json!({ "sessionUpdate": "plan", "entries": [] })));
}
