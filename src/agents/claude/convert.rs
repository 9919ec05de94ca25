//! Serializes another agent's conversation as Claude Code records.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::agents::content::format_time;
use crate::conversation::{CompletedCall, ConversionInput, Part, Step};

pub fn build_records(input: &ConversionInput) -> Vec<Value> {
    let mut messages = Vec::new();
    for exchange in &input.exchanges {
        messages.push((exchange.time, build_user_message(build_blocks(&exchange.prompt))));
        for step in &exchange.steps {
            messages.push((step.time, build_reply(step)));
            if !step.calls.is_empty() {
                messages.push((
                    step.time,
                    build_user_message(step.calls.iter().map(build_tool_result).collect()),
                ));
            }
        }
    }
    let mut parent = None;
    let build_record = |(time, message): (Option<_>, Value)| {
        let id = Uuid::new_v4().to_string();
        json!({
            "parentUuid": parent.replace(id.clone()), "isSidechain": false, "type": message["role"],
            "message": message, "uuid": id, "timestamp": format_time(time.unwrap_or(input.time)),
            "userType": "external", "cwd": input.project, "sessionId": input.id,
        })
    };
    let build_title =
        |title| json!({ "type": "custom-title", "customTitle": title, "sessionId": input.id });
    messages.into_iter().map(build_record).chain(input.title.iter().map(build_title)).collect()
}

fn build_user_message(content: Vec<Value>) -> Value {
    json!({ "role": "user", "content": content })
}

/// Builds the assistant message without a model, so that Claude Code resumes with its configured
/// model.
fn build_reply(step: &Step) -> Value {
    let text = (!step.text.is_empty()).then(|| json!({ "type": "text", "text": step.text }));
    let calls = step.calls.iter().map(|CompletedCall { call, .. }| {
        json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.input })
    });
    json!({
        "id": format!("msg_{}", Uuid::new_v4().simple()), "type": "message", "role": "assistant",
        "content": Vec::from_iter(text.into_iter().chain(calls)),
        "stop_reason": if step.calls.is_empty() { "end_turn" } else { "tool_use" },
        "stop_sequence": null, "usage": { "input_tokens": 0, "output_tokens": 0 },
    })
}

fn build_tool_result(CompletedCall { call, result, failed }: &CompletedCall) -> Value {
    json!({ "type": "tool_result", "tool_use_id": call.id, "content": build_blocks(result), "is_error": failed })
}

fn build_blocks(parts: &[Part]) -> Vec<Value> {
    let build_block = |part: &Part| match part {
        Part::Image { media_type, data } => json!({
            "type": "image", "source": { "type": "base64", "media_type": media_type, "data": data },
        }),
        _ => json!({ "type": "text", "text": part.to_text() }),
    };
    parts.iter().map(build_block).collect()
}
