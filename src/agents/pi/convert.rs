//! Serializes another agent's conversation as Pi records.

use serde_json::{Value, json};

use crate::agents::content::format_time;
use crate::conversation::{CompletedCall, ConversionInput, Part, Step};

pub fn build_records(input: &ConversionInput) -> Vec<Value> {
    let mut entries = Vec::new();
    let mut push_message = |time: Option<_>, mut message: Value| {
        let time = time.unwrap_or(input.time);
        message["timestamp"] = time.as_millisecond().into();
        entries
            .push(json!({ "type": "message", "timestamp": format_time(time), "message": message }));
    };
    for exchange in &input.exchanges {
        push_message(
            exchange.time,
            json!({ "role": "user", "content": build_blocks(&exchange.prompt) }),
        );
        for step in &exchange.steps {
            push_message(step.time, build_reply(step));
            for answered in &step.calls {
                push_message(step.time, build_tool_result(answered));
            }
        }
    }
    let time = format_time(input.time);
    let build_title = |title| json!({ "type": "session_info", "timestamp": time, "name": title });
    entries.extend(input.title.iter().map(build_title));
    for (index, entry) in entries.iter_mut().enumerate() {
        let format_id = |index: usize| format!("{index:08x}");
        entry["id"] = format_id(index).into();
        entry["parentId"] = index.checked_sub(1).map(format_id).into();
    }
    let header = json!({
        "type": "session", "version": 3, "id": input.id, "timestamp": time, "cwd": input.project,
    });
    [vec![header], entries].concat()
}

/// Builds the assistant message with an unknown provider, so that Pi resumes with its configured
/// model.
fn build_reply(step: &Step) -> Value {
    let text = (!step.text.is_empty()).then(|| json!({ "type": "text", "text": step.text }));
    let calls = step.calls.iter().map(|CompletedCall { call, .. }| {
        json!({ "type": "toolCall", "id": call.id, "name": call.name, "arguments": call.input })
    });
    let cost = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0 });
    json!({
        "role": "assistant", "content": Vec::from_iter(text.into_iter().chain(calls)),
        "api": "converted", "provider": "converted", "model": step.model.as_deref().unwrap_or("unknown"),
        "usage": { "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": cost },
        "stopReason": if step.calls.is_empty() { "stop" } else { "toolUse" },
    })
}

fn build_tool_result(CompletedCall { call, result, failed }: &CompletedCall) -> Value {
    json!({
        "role": "toolResult", "toolCallId": call.id, "toolName": call.name,
        "content": build_blocks(result), "isError": failed,
    })
}

fn build_blocks(parts: &[Part]) -> Vec<Value> {
    let build_block = |part: &Part| match part {
        Part::Image { media_type, data } => {
            json!({ "type": "image", "data": data, "mimeType": media_type })
        }
        _ => json!({ "type": "text", "text": part.to_text() }),
    };
    parts.iter().map(build_block).collect()
}
