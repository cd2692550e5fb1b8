//! Print mode with `stream-json` output.

use std::{io, process};

use serde_json::{Value, json};

use crate::MODELS;
use crate::conversation::Conversation;

fn usage(calls: u64) -> Value {
    json!({
        "input_tokens": 100 * calls,
        "cache_read_tokens": 40 * calls,
        "output_tokens": 20 * calls,
        "thinking_tokens": 5 * calls,
        "total_tokens": 120 * calls,
    })
}

fn emit(event: &str, body: &Value) {
    println!("{}", json!({ "event": event, event: body }));
}

fn reject(error: &str) -> ! {
    emit("result", &json!({ "conversation_id": "", "status": "ERROR", "response": "", "error": error }));
    process::exit(1)
}

pub(crate) fn run(flags: &[(String, String)]) {
    let values = |name| flags.iter().filter(move |(flag, _)| flag == name).map(|(_, value)| value.as_str());
    let flag = |name| values(name).next();
    let prompt = flag("--print").map_or_else(
        || {
            let input = io::read_to_string(io::stdin()).expect("read the input");
            let message: Value = serde_json::from_str(&input).expect("one message");
            message["message"]["content"].as_str().expect("text").to_owned()
        },
        str::to_owned,
    );
    match flag("--model") {
        Some(model) if !MODELS.contains(&model) => reject(&format!("invalid model selection: {model}")),
        Some(model) if model.starts_with("gemini") && flag("--effort").is_some() => {
            reject("the model conflicts with --effort")
        }
        _ if prompt.starts_with('/') && flag("--disable-slash-commands").is_none() => reject("unknown command"),
        _ => {}
    }
    let resumed =
        flag("--conversation").map(|id| Conversation::resume(id).unwrap_or_else(|| reject("conversation not found")));
    let mut conversation = resumed.unwrap_or_else(Conversation::new);
    let skips = flag("--dangerously-skip-permissions").is_some();
    let init = json!({ "permission_mode": if skips { "always-proceed" } else { "request-review" } });
    println!("{}", json!({ "event": "init", "conversation_id": conversation.id, "init": init }));

    let (mut calls, mut denied, added) = (0, Vec::new(), values("--add-dir").collect::<Vec<_>>());
    let step = |index: u64, state: &str, kind: &str, mut more: Value| {
        (more["step_index"], more["state"], more["step_type"]) = (index.into(), state.into(), kind.into());
        emit("step_update", &more);
    };
    let played = conversation.play(&prompt, |tool| {
        step(calls * 2, "DONE", "agent_response", json!({ "usage": usage(1) }));
        let mut info = json!({ "name": tool.name, "parameters": tool.parameters });
        step(calls * 2 + 1, "ACTIVE", "tool", json!({ "tool_name": tool.name, "tool_info": info }));
        let state = if skips || tool.is_free_in(flag("--mode").unwrap_or_default(), &added) {
            tool.carry_out();
            info["output"] = "ok".into();
            "DONE"
        } else {
            denied.push(json!({ "action": "tool", "display_name": tool.name }));
            info["error"] = json!({ "message": "permission denied" });
            "ERROR"
        };
        step(calls * 2 + 1, state, "tool", json!({ "tool_name": tool.name, "tool_info": info }));
        calls += 1;
    });
    let mut result = json!({ "conversation_id": conversation.id, "status": "SUCCESS", "response": "" });
    match played {
        Err(error) => {
            (result["status"], result["error"], result["finished_reason"]) =
                ("ERROR".into(), error.into(), "error".into())
        }
        Ok(_) if !denied.is_empty() => result["denied_actions"] = denied.into(),
        Ok(answer) => {
            step(calls * 2, "ACTIVE", "agent_response", json!({ "text_delta": answer }));
            step(calls * 2, "DONE", "agent_response", json!({ "usage": usage(1) }));
            (calls, result["response"]) = (calls + 1, answer.into());
        }
    }
    result["usage"] = usage(calls);
    emit("result", &result);
}
