//! Parses Gemini CLI's records into turns. Gemini CLI appends a reply again each time the reply
//! grows.

use serde_json::Value;

use crate::agents::content::{
    self, get_count, get_first_member, get_items, get_owned_text, get_text,
};
use crate::conversation::{Node, ParsedRecord, Part, Speaker, Turn, Undo, Usage};

pub fn parse_record(record: &Value) -> Option<ParsedRecord> {
    if let Value::Array(messages) = get_first_member(record, &["messages", "history"]) {
        return Some(ParsedRecord::from_turns(messages.iter().filter_map(parse_message).flatten()));
    }
    let Some(turns) = parse_message(record) else {
        let is_known =
            !get_first_member(record, &["$set", "$patch", "$rewindTo", "sessionId"]).is_null();
        // These records replace or remove messages. They are counted as unknown, because the edits
        // are not applied.
        let is_edit = [&record["$set"]["messages"], &record["$patch"]["removeIds"]]
            .iter()
            .any(|value| !get_items(value).is_empty());
        let undo = get_owned_text(&record["$rewindTo"]).map(Undo::From);
        return (is_known && !is_edit).then(|| ParsedRecord { undo, ..ParsedRecord::default() });
    };
    let id = get_owned_text(&record["id"]);
    Some(ParsedRecord {
        reply: if record["type"] == "gemini" { id.clone() } else { None },
        node: id.map(Node::without_parent),
        ..ParsedRecord::from_turns(turns)
    })
}

fn parse_message(message: &Value) -> Option<Vec<Turn>> {
    let time = content::get_time(get_first_member(message, &["timestamp", "ts"]));
    let parts = parse_parts(get_first_member(message, &["content", "parts"]));
    Some(match get_text(get_first_member(message, &["type", "role"])) {
        "user" => content::split_into_turns(Speaker::User, time, parts),
        "info" | "warning" | "error" => content::split_into_turns(Speaker::System, time, parts),
        "gemini" | "model" => {
            let thoughts = get_items(&message["thoughts"]).iter().map(|thought| {
                let texts = [&thought["subject"], &thought["description"]].map(get_owned_text);
                Part::Thinking { text: Vec::from_iter(texts.into_iter().flatten()).join(": ") }
            });
            let calls = get_items(&message["toolCalls"]).iter();
            let results = calls.clone().flat_map(|call| parse_parts(&call["result"]));
            let parts = thoughts.chain(parts).chain(calls.map(parse_call)).chain(results).collect();
            let model = get_owned_text(&message["model"]);
            let usage = parse_usage(&message["tokens"]);
            content::build_reply_turns(
                Turn { time, model, usage, ..Turn::new(Speaker::Assistant, vec![]) },
                parts,
            )
        }
        _ => return None,
    })
}

fn parse_parts(parts: &Value) -> Vec<Part> {
    if let Value::Array(blocks) = parts {
        blocks.iter().flat_map(parse_parts).collect()
    } else if let Some(function_response) = parts.get("functionResponse") {
        let response = &function_response["response"];
        let output =
            Some(get_first_member(response, &["output", "error"])).filter(|value| !value.is_null());
        content::build_result_parts(
            &function_response["id"],
            output.unwrap_or(response),
            !response["error"].is_null(),
        )
    } else if let Some(call) = parts.get("functionCall") {
        vec![parse_call(call)]
    } else if let Some(data) = parts.get("inlineData") {
        Vec::from_iter(content::parse_image(data))
    } else if parts["thought"] == true {
        vec![Part::Thinking { text: get_text(&parts["text"]).into() }]
    } else {
        content::parse_parts(parts)
    }
}

fn parse_call(call: &Value) -> Part {
    content::build_call_part(&call["id"], &call["name"], &call["args"])
}

fn parse_usage(tokens: &Value) -> Option<Usage> {
    let cached = get_count(&tokens["cached"]);
    tokens.is_object().then(|| Usage {
        input: get_count(&tokens["input"]).saturating_sub(cached),
        cached,
        output: get_count(&tokens["output"]) + get_count(&tokens["thoughts"]),
    })
}
