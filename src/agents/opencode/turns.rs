//! Parses the mirror's lines into turns.

use serde_json::Value;

use crate::agents::content::{
    self, get_count, get_first_member, get_items, get_owned_text, get_text,
};
use crate::conversation::{ParsedRecord, Part, Speaker, Turn, Usage};

pub fn parse_record(record: &Value) -> Option<ParsedRecord> {
    let info = &record["info"];
    let native_parts = get_items(&record["parts"]);
    let time = content::get_time(&info["time"]["created"]);
    let tools = native_parts.iter().filter(|part| part["type"] == "tool");
    let parts =
        native_parts.iter().filter(|part| part["synthetic"] != true).flat_map(
            |part| match get_text(&part["type"]) {
                "tool" => vec![content::build_call_part(
                    &part["callID"],
                    &part["tool"],
                    &part["state"]["input"],
                )],
                "text" if info["summary"] == true => {
                    vec![Part::Summary { text: get_text(&part["text"]).into() }]
                }
                _ => content::parse_parts(part),
            },
        );
    let results = tools.flat_map(|tool| {
        let state = &tool["state"];
        content::build_result_parts(
            &tool["callID"],
            get_first_member(state, &["output", "error"]),
            state["status"] == "error",
        )
    });
    Some(ParsedRecord::from_turns(match get_text(&info["role"]) {
        "user" => content::split_into_turns(Speaker::User, time, parts.collect()),
        "assistant" if info["summary"] == true => {
            let summary = parts.filter(|part| matches!(part, Part::Summary { .. }));
            content::split_into_turns(Speaker::System, time, summary.collect())
        }
        "assistant" => {
            let model = get_owned_text(&info["modelID"]);
            let usage = parse_usage(&info["tokens"]);
            let empty_reply =
                Turn { time, model, usage, ..Turn::new(Speaker::Assistant, Vec::new()) };
            content::build_reply_turns(empty_reply, parts.chain(results).collect())
        }
        _ if info.is_object() || record["title"].is_string() => Vec::new(),
        _ => return None,
    }))
}

fn parse_usage(tokens: &Value) -> Option<Usage> {
    tokens.is_object().then(|| Usage {
        input: get_count(&tokens["input"]) + get_count(&tokens["cache"]["write"]),
        cached: get_count(&tokens["cache"]["read"]),
        output: get_count(&tokens["output"]) + get_count(&tokens["reasoning"]),
    })
}
