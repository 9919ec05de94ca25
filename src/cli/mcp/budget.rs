//! Limits the size of replies, so that they fit in a model's context window.

use crate::conversation::{Part, Turn};
use serde_json::{Value, json};

/// The approximate limit on the total size of the turns in one reply.
pub const MAX_REPLY_BYTES: usize = 24_000;
/// The limit on the text of each turn other than the requested hit.
pub const MAX_TURN_BYTES: usize = 1_500;
/// The limit on the text of the requested hit.
pub const MAX_HIT_BYTES: usize = 8_000;

/// Returns `turn` as JSON, with at most `length` bytes of its text, starting at `offset`.
pub fn serialize_turn(session: &str, turn: &Turn, offset: usize, length: usize) -> Value {
    let format_part = |part: &Part| match part {
        Part::Text { text } => text.clone(),
        Part::Thinking { text } => format!("[thinking] {text}"),
        Part::Summary { text } => format!("[summary] {text}"),
        Part::Image { .. } => "[image]".to_owned(),
        Part::ToolCall(call) => format!("[call {}] {}", call.name, call.format_arguments()),
        Part::ToolResult { text, failed: true, .. } => format!("[failed] {text}"),
        Part::ToolResult { text, .. } => text.clone(),
    };
    let full_text = Vec::from_iter(turn.parts.iter().map(format_part)).join("\n");
    let find_char_boundary = |index: usize| {
        (0..=index.min(full_text.len()))
            .rfind(|index| full_text.is_char_boundary(*index))
            .unwrap_or(0)
    };
    let start = find_char_boundary(offset);
    let end = find_char_boundary(offset.saturating_add(length));
    let mut reply = json!({
        "hit": format!("{session}:{}", turn.anchor), "role": turn.speaker, "time": turn.time,
        "text": full_text[start..end],
    });
    if end < full_text.len() {
        reply["more_from_offset"] = end.into();
    }
    reply
}
