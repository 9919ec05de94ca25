//! Parses the content blocks of the model APIs, which all agents store in similar forms.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::conversation::{Call, Part, Speaker, Turn};

/// The start and end delimiters of the text that agents add to every session's prompts.
const BOILERPLATE: [(&str, &str); 9] = [
    ("<system-reminder>", "</system-reminder>"),
    ("<local-command-caveat>", "</local-command-caveat>"),
    ("<environment_context>", "</environment_context>"),
    ("<user_instructions>", "</user_instructions>"),
    ("# AGENTS.md instructions", "</INSTRUCTIONS>"),
    ("<session_context>", "</session_context>"),
    ("<user_info>", "</user_info>"),
    ("<image name=", ">"),
    ("</image", ">"),
];

/// Parses `record` as JSON. Lone surrogates and invalid UTF-8 become replacement characters.
pub fn parse_json(record: &[u8]) -> Option<Value> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")
            .expect("the escape pattern is a valid regex")
    });
    let text = String::from_utf8_lossy(record);
    let text = text.trim_start_matches('\u{feff}');
    let replace_surrogate = |escape: &Captures| {
        escape.get(1).map_or("\u{fffd}", |valid_escape| valid_escape.as_str()).to_owned()
    };
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&ESCAPES.replace_all(text, replace_surrogate)))
        .ok()
}

pub fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn get_owned_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub fn get_count(value: &Value) -> u64 {
    // No reply uses 2^32 tokens, and the limit keeps sums of counts from overflowing.
    value.as_u64().filter(|count| *count < 1 << 32).unwrap_or_default()
}

pub fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the first member of `value` named in `keys` that is not null.
pub fn get_first_member<'v>(value: &'v Value, keys: &[&str]) -> &'v Value {
    keys.iter().map(|key| &value[key]).find(|member| !member.is_null()).unwrap_or(&Value::Null)
}

pub fn get_time(value: &Value) -> Option<Timestamp> {
    value.as_str().map_or_else(|| parse_time(&value.to_string()), parse_time)
}

/// Parses `text` as RFC 3339, or as seconds or milliseconds since the Unix epoch.
pub fn parse_time(text: &str) -> Option<Timestamp> {
    // This value is in the year 5138 as seconds, and in 1973 as milliseconds.
    const MIN_MILLISECONDS: i64 = 100_000_000_000;
    match text.parse() {
        Ok(number @ MIN_MILLISECONDS..) => Timestamp::from_millisecond(number).ok(),
        Ok(number) => Timestamp::from_second(number).ok(),
        Err(_) => text.parse().ok(),
    }
}

/// Returns the parts of a message's `content`, which is a string or a list of blocks.
pub fn parse_parts(content: &Value) -> Vec<Part> {
    match content {
        Value::String(text) => vec![Part::Text { text: text.clone() }],
        Value::Array(blocks) => blocks.iter().flat_map(parse_parts).collect(),
        _ => match get_text(&content["type"]) {
            "tool_result" | "tool-result" => {
                let failed = content["is_error"] == true;
                build_result_parts(
                    &content["tool_use_id"],
                    get_first_member(content, &["content", "output"]),
                    failed,
                )
            }
            kind => Vec::from_iter(parse_part(kind, content)),
        },
    }
}

fn parse_part(kind: &str, block: &Value) -> Option<Part> {
    match kind {
        "tool_use" | "tool_call" | "toolCall" | "server_tool_use" => Some(build_call_part(
            &block["id"],
            &block["name"],
            get_first_member(block, &["input", "arguments"]),
        )),
        "thinking" | "reasoning" => Some(Part::Thinking {
            text: get_owned_text(get_first_member(block, &["thinking", "text"]))?,
        }),
        "image" => parse_image(if block["source"].is_object() { &block["source"] } else { block }),
        "input_image" | "file" => {
            let url =
                get_text(get_first_member(block, &["image_url", "url"])).strip_prefix("data:")?;
            let (media_type, data) = url.split_once(";base64,")?;
            let is_image = media_type.starts_with("image/");
            is_image.then(|| Part::Image { media_type: media_type.into(), data: data.into() })
        }
        _ => Some(Part::Text { text: get_owned_text(&block["text"])? }),
    }
}

pub fn parse_image(source: &Value) -> Option<Part> {
    let media_type = get_owned_text(get_first_member(source, &["media_type", "mimeType"]))?;
    Some(Part::Image { media_type, data: get_owned_text(&source["data"])? })
}

pub fn build_call_part(id: &Value, name: &Value, input: &Value) -> Part {
    Part::ToolCall(Call::new(get_text(id), get_text(name), input.clone()))
}

/// Returns the result part for the tool call `call_id`, followed by the images in `content`.
pub fn build_result_parts(call_id: &Value, content: &Value, failed: bool) -> Vec<Part> {
    let mut parts = parse_parts(content);
    let texts = parts.extract_if(.., |part| !matches!(part, Part::Image { .. }));
    let text = match Vec::from_iter(texts).as_mut_slice() {
        [] if content.is_object() => content.to_string(),
        [Part::Text { text }] => std::mem::take(text),
        parts => parts.iter().map(Part::to_text).collect::<Vec<_>>().join("\n"),
    };
    parts.insert(0, Part::ToolResult { call: get_text(call_id).to_owned(), text, failed });
    parts
}

/// Splits the `parts` of one message into turns. Tool results and text that the agent added to a
/// prompt are attributed to `Speaker::Tool` and `Speaker::System` instead of `speaker`.
pub fn split_into_turns(speaker: Speaker, time: Option<Timestamp>, parts: Vec<Part>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for mut part in parts {
        let speaker = match &mut part {
            Part::ToolResult { .. } => Speaker::Tool,
            Part::Image { .. }
                if turns.last().is_some_and(|turn| turn.speaker == Speaker::Tool) =>
            {
                Speaker::Tool
            }
            Part::Text { text } if speaker == Speaker::User => {
                text.drain(..text.len() - strip_boilerplate(text).len());
                match text.trim() {
                    "" => continue,
                    text if is_wrapped_in_agent_tags(text) => Speaker::System,
                    _ => Speaker::User,
                }
            }
            _ => speaker,
        };
        match turns.last_mut().filter(|last| last.speaker == speaker) {
            Some(last) => last.parts.push(part),
            None => turns.push(Turn { time, ..Turn::new(speaker, vec![part]) }),
        }
    }
    turns
}

/// Splits the `parts` of a model's reply into turns. The first turn is always `empty_reply` with
/// its parts filled in, so that the token usage is counted.
pub fn build_reply_turns(empty_reply: Turn, parts: Vec<Part>) -> Vec<Turn> {
    let mut turns = split_into_turns(Speaker::Assistant, empty_reply.time, parts);
    match turns.first_mut().filter(|first| first.speaker == Speaker::Assistant) {
        Some(first) => *first = Turn { parts: std::mem::take(&mut first.parts), ..empty_reply },
        None => turns.insert(0, empty_reply),
    }
    turns
}

fn strip_boilerplate(mut text: &str) -> &str {
    while let Some((_, rest)) = BOILERPLATE
        .iter()
        .find_map(|(start, end)| text.trim_start().strip_prefix(start)?.split_once(end))
    {
        text = rest.trim_start();
    }
    text
}

/// Returns whether `text` has the form `<command-name>…</command-args>`. Pasted HTML does not
/// match, because its tag names are single words.
fn is_wrapped_in_agent_tags(text: &str) -> bool {
    let first = text.strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
    let last = text.strip_suffix('>').and_then(|rest| Some(rest.rsplit_once("</")?.1));
    let is_agent_tag = |tag: &str| tag.contains(['-', '_']) && !tag.contains([' ', '!']);
    first.is_some_and(is_agent_tag) && last.is_some_and(is_agent_tag)
}

/// Formats `time` with milliseconds, as JavaScript's `toISOString` does.
pub fn format_time(time: Timestamp) -> String {
    format!("{time:.3}")
}
