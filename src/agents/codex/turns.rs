//! Parses Codex's records into turns. Its display events duplicate the content of its response
//! items.

use serde_json::Value;

use crate::agents::content::{
    self, get_count, get_first_member, get_owned_text, get_text, parse_parts,
};
use crate::conversation::{ParsedRecord, Part, Speaker, Turn, Undo, Usage};

pub fn parse_record(record: &Value) -> Option<ParsedRecord> {
    let payload = &record["payload"];
    let time = content::get_time(&record["timestamp"]);
    let (speaker, parts) = match get_text(&record["type"]) {
        "session_meta" => return Some(parse_header(payload)),
        "turn_context" => {
            return Some(ParsedRecord {
                model: get_owned_text(&payload["model"]),
                ..ParsedRecord::default()
            });
        }
        "event_msg" => return Some(parse_event(payload, time)),
        "world_state" | "token_usage_record" | "inter_agent_communication_metadata" => {
            return Some(ParsedRecord::default());
        }
        "compacted" => {
            (Speaker::System, vec![Part::Summary { text: get_text(&payload["message"]).into() }])
        }
        "response_item" => parse_item(payload)?,
        // The oldest rollouts store the header and the items without a `payload` wrapper.
        "" if record["record_type"].is_string() || record["id"].is_string() => {
            return Some(parse_header(record));
        }
        _ => parse_item(record)?,
    };
    Some(ParsedRecord::from_turns(content::split_into_turns(speaker, time, parts)))
}

fn parse_header(header: &Value) -> ParsedRecord {
    let git = &header["git"];
    ParsedRecord {
        branch: get_owned_text(&git["branch"]),
        commit: get_owned_text(&git["commit_hash"]),
        repository_url: get_owned_text(&git["repository_url"]),
        ..ParsedRecord::default()
    }
}

fn parse_event(event: &Value, time: Option<jiff::Timestamp>) -> ParsedRecord {
    let info = &event["info"];
    match get_text(&event["type"]) {
        "token_count" if info.is_object() => {
            let last_usage = &info["last_token_usage"];
            let cached = get_count(&last_usage["cached_input_tokens"]);
            let input = get_count(&last_usage["input_tokens"]).saturating_sub(cached);
            let usage =
                Some(Usage { input, cached, output: get_count(&last_usage["output_tokens"]) });
            let turn = Turn { time, usage, ..Turn::new(Speaker::Assistant, Vec::new()) };
            // The event is repeated with the same total whenever a rate limit changes.
            let reply = Some(info["total_token_usage"]["total_tokens"].to_string());
            ParsedRecord { reply, ..ParsedRecord::from_turns([turn]) }
        }
        "thread_rolled_back" => {
            let undo = Undo::Prompts(get_count(&event["num_turns"]) as usize);
            ParsedRecord { undo: Some(undo), ..ParsedRecord::default() }
        }
        _ => ParsedRecord::default(),
    }
}

fn parse_item(item: &Value) -> Option<(Speaker, Vec<Part>)> {
    let kind = get_text(&item["type"]);
    let id = &item["call_id"];
    let parse_content = || parse_parts(get_first_member(item, &["content", "message"]));
    Some(match (kind, get_text(&item["role"])) {
        ("message" | "", "user") => (Speaker::User, parse_content()),
        ("message" | "", "assistant") => (Speaker::Assistant, parse_content()),
        ("message", _) | ("ghost_snapshot" | "compaction", _) => (Speaker::System, Vec::new()),
        ("agent_message", _) => (Speaker::System, parse_content()),
        ("reasoning", _) => {
            let reasoning_parts =
                [&item["summary"], &item["content"]].into_iter().flat_map(parse_parts);
            let to_thinking = |part: Part| Part::Thinking { text: part.to_text().into_owned() };
            (Speaker::Assistant, reasoning_parts.map(to_thinking).collect())
        }
        _ if kind.ends_with("_call") => {
            let name = [&item["name"], &item["function"]["name"], &item["type"]];
            let name = name.into_iter().find(|name| name.is_string())?;
            let input = get_first_member(item, &["arguments", "input", "action", "revised_prompt"]);
            (
                Speaker::Assistant,
                vec![content::build_call_part(
                    id,
                    name,
                    parse_embedded_object(input).as_ref().unwrap_or(input),
                )],
            )
        }
        _ if kind.ends_with("_output") || kind.ends_with("_result") => {
            let output = get_first_member(item, &["output", "result"]);
            let wrapped =
                parse_embedded_object(output).filter(|inner| inner["metadata"].is_object());
            let output = wrapped.as_ref().map_or(output, |inner| &inner["output"]);
            (Speaker::Tool, content::build_result_parts(id, output, false))
        }
        _ => return None,
    })
}

/// Returns the JSON object that is encoded in the string `value`, if there is one.
fn parse_embedded_object(value: &Value) -> Option<Value> {
    content::parse_json(value.as_str().filter(|text| text.starts_with('{'))?.as_bytes())
}
