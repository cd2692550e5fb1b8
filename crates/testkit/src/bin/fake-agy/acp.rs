//! `agy acp`, for one session at a time. It starts in `accept-edits`, as it does for a user who has saved that mode.

use std::io;

use crew_testkit::fake_agy::Build;
use serde_json::{Value, json};

use crate::MODELS;
use crate::conversation::{Conversation, Tool, log};

fn receive() -> Option<Value> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    println!("{message}");
}

fn update(session: &str, update: &Value) {
    send(json!({ "method": "session/update", "params": { "sessionId": session, "update": update } }));
}

fn select(id: &str, current: &Value, values: &[&str]) -> Value {
    let options: Vec<_> = values.iter().map(|value| json!({ "value": value, "name": value })).collect();
    json!({ "id": id, "name": id, "category": id, "type": "select", "currentValue": current, "options": options })
}

pub(crate) fn serve(build: Build) {
    let modes = &["default", "accept-edits", "plan", "auto"][..if build == Build::Auto { 4 } else { 3 }];
    let (mut conversation, mut mode) = (Conversation::new(), "accept-edits".to_owned());
    let mut chosen = json!({ "model": MODELS[0], "thought_level": "medium" });
    while let Some(message) = receive() {
        let text = |name: &str| message["params"][name].as_str().unwrap_or_default().to_owned();
        let mut outcome = Ok(None);
        match message["method"].as_str().unwrap_or_default() {
            "initialize" => {
                let able = json!({ "sessionCapabilities": { "resume": {} } });
                outcome = Ok(Some(json!({ "protocolVersion": 1, "agentCapabilities": able })));
            }
            "session/new" => conversation = Conversation::new(),
            "session/resume" => match Conversation::resume(&text("sessionId")) {
                Some(resumed) => conversation = resumed,
                None => outcome = Err("no such session".to_owned()),
            },
            "session/set_mode" => {
                mode = text("modeId");
                log(&["mode".to_owned(), mode.clone()]);
            }
            "session/set_config_option" => chosen[text("configId")] = text("value").into(),
            "session/prompt" => outcome = prompt(&mut conversation, &message["params"]["prompt"], &mode).map(Some),
            _ => continue,
        }
        let state = json!({
            "sessionId": conversation.id,
            "modes": { "currentModeId": mode, "availableModes": modes.iter().map(|id| json!({ "id": id, "name": id })).collect::<Value>() },
            "configOptions": [
                select("model", &chosen["model"], &MODELS),
                select("thought_level", &chosen["thought_level"], &["low", "medium", "high"]),
            ],
        });
        send(match outcome {
            Ok(result) => json!({ "id": message["id"], "result": result.unwrap_or(state) }),
            Err(error) => json!({ "id": message["id"], "error": { "code": -32603, "message": error } }),
        });
    }
}

fn prompt(conversation: &mut Conversation, blocks: &Value, mode: &str) -> Result<Value, String> {
    let text: String = blocks.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect();
    let (session, mut calls) = (conversation.id.clone(), 1);
    let answer = conversation.play(&text, |tool| {
        calls += 1;
        call(&session, &format!("call-{calls}"), tool, mode);
    })?;
    update(&session, &json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": answer } }));
    let usage = json!({
        "inputTokens": 100 * calls,
        "cachedReadTokens": 40 * calls,
        "outputTokens": 20 * calls,
        "thoughtTokens": 5 * calls,
        "totalTokens": 160 * calls,
    });
    Ok(json!({ "stopReason": "end_turn", "usage": usage }))
}

fn call(session: &str, id: &str, tool: &Tool, mode: &str) {
    let kind = match tool.name {
        "write_to_file" => "edit",
        "run_command" => "execute",
        _ => "other",
    };
    let locations: Value = tool.file.iter().map(|path| json!({ "path": path })).collect();
    let mut call = json!({ "toolCallId": id, "title": tool.name, "kind": kind, "rawInput": tool.parameters, "locations": locations });
    call["sessionUpdate"] = "tool_call".into();
    update(session, &call);
    let allowed = tool.is_free_in(mode, &[]) || {
        let options = ["allow_always", "allow_once", "reject_once"]
            .map(|kind| json!({ "optionId": kind, "name": kind, "kind": kind }));
        let params = json!({ "sessionId": session, "toolCall": { "toolCallId": id }, "options": options });
        send(json!({ "id": id, "method": "session/request_permission", "params": params }));
        let reply = std::iter::from_fn(receive).find(|reply| reply["id"] == id).unwrap_or_default();
        reply["result"]["outcome"]["optionId"] == "allow_once"
    };
    if allowed {
        tool.carry_out();
    }
    let status = if allowed { "completed" } else { "failed" };
    update(session, &json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status }));
}
