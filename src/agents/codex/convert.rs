//! Serializes another agent's conversation in the legacy rollout format, which every Codex version
//! reads.

use std::path::Path;

use serde_json::{Value, json};

use super::app_server::AppServer;
use crate::agents::content::{format_time, get_owned_text};
use crate::conversation::{CompletedCall, ConversionInput, Part};

const DEFAULT_PROVIDER: &str = "openai";

/// Returns the model provider of new sessions. Codex resumes only sessions that have this provider.
pub fn get_default_provider(root: &Path) -> String {
    let settings = AppServer::start_server(root)
        .and_then(|mut server| server.call_method("config/read", json!({}))?);
    let provider =
        settings.ok().and_then(|settings| get_owned_text(&settings["config"]["model_provider"]));
    provider.unwrap_or_else(|| DEFAULT_PROVIDER.to_owned())
}

pub fn build_records(input: &ConversionInput, provider: &str) -> Vec<Value> {
    let mut records = Vec::new();
    let mut push_record = |time: Option<_>, kind: &str, payload: Value| {
        let time = format_time(time.unwrap_or(input.time));
        records.push(json!({ "timestamp": time, "type": kind, "payload": payload }));
    };
    // The header omits the model and permissions, so Codex uses its configured values.
    let header = json!({
        "id": input.id, "timestamp": format_time(input.time), "cwd": input.project,
        "originator": "chronicle", "cli_version": env!("CARGO_PKG_VERSION"), "source": "cli",
        "model_provider": provider,
    });
    push_record(None, "session_meta", header);
    for exchange in &input.exchanges {
        push_record(
            exchange.time,
            "response_item",
            build_message("user", build_blocks(&exchange.prompt)),
        );
        push_record(
            exchange.time,
            "event_msg",
            json!({ "type": "user_message", "message": exchange.get_prompt_text() }),
        );
        for step in &exchange.steps {
            if !step.text.is_empty() {
                let content = vec![json!({ "type": "output_text", "text": step.text })];
                push_record(
                    step.time,
                    "event_msg",
                    json!({ "type": "agent_message", "message": step.text }),
                );
                push_record(step.time, "response_item", build_message("assistant", content));
            }
            let items = step
                .calls
                .iter()
                .map(build_tool_call)
                .chain(step.calls.iter().map(build_tool_result));
            for item in items {
                push_record(step.time, "response_item", item);
            }
        }
    }
    records
}

fn build_message(role: &str, content: Vec<Value>) -> Value {
    json!({ "type": "message", "role": role, "content": content })
}

fn build_tool_call(CompletedCall { call, .. }: &CompletedCall) -> Value {
    json!({
        "type": "function_call", "name": call.name, "arguments": call.input.to_string(),
        "call_id": call.id,
    })
}

fn build_tool_result(CompletedCall { call, result, .. }: &CompletedCall) -> Value {
    let output = match &result[..] {
        [Part::Text { text }] => json!(text),
        parts => json!(build_blocks(parts)),
    };
    json!({ "type": "function_call_output", "call_id": call.id, "output": output })
}

fn build_blocks(parts: &[Part]) -> Vec<Value> {
    let build_block = |part: &Part| match part.to_image_url() {
        Some(url) => json!({ "type": "input_image", "image_url": url }),
        None => json!({ "type": "input_text", "text": part.to_text() }),
    };
    parts.iter().map(build_block).collect()
}
