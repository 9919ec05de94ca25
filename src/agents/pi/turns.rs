//! Parses Pi's records into turns.

use serde_json::Value;

use crate::agents::content::{self, get_count, get_owned_text, get_text, parse_parts};
use crate::conversation::{Node, ParsedRecord, Part, Speaker, Turn, Usage};

pub fn parse_record(record: &Value) -> Option<ParsedRecord> {
    let message = &record["message"];
    let time = content::get_time(&record["timestamp"]);
    let build_system_turns = |parts| content::split_into_turns(Speaker::System, time, parts);
    let turns = match (get_text(&record["type"]), get_text(&message["role"])) {
        ("session", _) => return Some(ParsedRecord::default()),
        ("message", "user") => {
            content::split_into_turns(Speaker::User, time, parse_parts(&message["content"]))
        }
        ("message", "assistant") => {
            let model = get_owned_text(&message["model"]);
            let usage = parse_usage(&message["usage"]);
            let empty_reply =
                Turn { time, model, usage, ..Turn::new(Speaker::Assistant, Vec::new()) };
            let mut turns =
                content::build_reply_turns(empty_reply, parse_parts(&message["content"]));
            turns.extend(build_system_turns(parse_parts(&message["errorMessage"])));
            turns
        }
        ("message", "toolResult") => {
            let failed = message["isError"] == true;
            build_system_turns(content::build_result_parts(
                &message["toolCallId"],
                &message["content"],
                failed,
            ))
        }
        ("message", "bashExecution") => {
            let text =
                format!("$ {}\n{}", get_text(&message["command"]), get_text(&message["output"]));
            build_system_turns(vec![Part::Text { text }])
        }
        ("message", "custom" | "hookMessage") => {
            build_system_turns(parse_parts(&message["content"]))
        }
        ("custom_message", _) => build_system_turns(parse_parts(&record["content"])),
        ("branch_summary", _) => build_system_turns(parse_parts(&record["summary"])),
        ("compaction", _) => {
            build_system_turns(vec![Part::Summary { text: get_text(&record["summary"]).into() }])
        }
        ("message", "system")
        | ("model_change" | "thinking_level_change" | "session_info" | "label", _)
        | ("custom" | "context_edit" | "usage", _) => Vec::new(),
        _ => return None,
    };
    let node = get_owned_text(&record["id"])
        .map(|id| Node { id, parent: get_owned_text(&record["parentId"]) });
    Some(ParsedRecord { node, ..ParsedRecord::from_turns(turns) })
}

fn parse_usage(usage: &Value) -> Option<Usage> {
    usage.is_object().then(|| Usage {
        input: get_count(&usage["input"]) + get_count(&usage["cacheWrite"]),
        cached: get_count(&usage["cacheRead"]),
        output: get_count(&usage["output"]),
    })
}
