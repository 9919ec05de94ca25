//! Removes the content of a record that repeats earlier records.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Anchor, ParsedRecord, Part, Speaker, Usage};
use crate::digest::compute_digest;

/// Matches an ANSI escape sequence, such as a color or a cursor movement.
static ANSI_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("the expression is valid"));

/// The state from earlier records that is required to read the next record.
#[derive(Default, Serialize, Deserialize)]
pub struct Reader {
    time: Option<Timestamp>,
    model: Option<String>,
    reply: Option<Reply>,
}

/// The usage and the part digests of the latest reply, including its tool results.
#[derive(Default, Serialize, Deserialize)]
struct Reply {
    id: String,
    usage: Usage,
    parts: Vec<u64>,
}

impl Reader {
    /// Removes repeated parts from `parsed_record`, and sets the anchor, time and model of its
    /// turns. `record` is the first 32 bits of its line id.
    pub fn read_record(&mut self, record: u32, parsed_record: &mut ParsedRecord) {
        if parsed_record.model.is_some() {
            self.model.clone_from(&parsed_record.model);
        }
        if let Some(id) = &parsed_record.reply
            && self.reply.as_ref().is_none_or(|reply| reply.id != *id)
        {
            self.reply = Some(Reply { id: id.clone(), ..Reply::default() });
        }
        for (index, turn) in parsed_record.turns.iter_mut().enumerate() {
            turn.anchor = Anchor { record, turn: index as u32 };
            turn.time = turn.time.or(self.time);
            self.time = turn.time;
            if turn.speaker == Speaker::Assistant && turn.model.is_none() {
                turn.model.clone_from(&self.model);
            }
            turn.parts.retain_mut(clean_part);
            let Some(reply) = &mut self.reply else { continue };
            if turn.speaker == Speaker::Tool || parsed_record.reply.is_some() {
                turn.parts.retain(|part| reply.insert_part(part));
                if let Some(usage) = &mut turn.usage {
                    *usage = reply.compute_usage_delta(*usage);
                }
            }
        }
        let has_usage = |usage: Option<Usage>| usage.is_some_and(|usage| usage != Usage::default());
        parsed_record.turns.retain(|turn| !turn.parts.is_empty() || has_usage(turn.usage));
    }
}

impl Reply {
    /// Records the digest of `part`, and returns whether the digest is new in this reply.
    fn insert_part(&mut self, part: &Part) -> bool {
        let (kind, call) = match part {
            Part::ToolCall(call) => ("call", &*call.id),
            Part::ToolResult { call, .. } => ("result", &**call),
            Part::Thinking { .. } => ("thinking", ""),
            _ => ("", ""),
        };
        let text = part.to_text();
        let part_digest = compute_digest([kind, call, &text].map(str::as_bytes));
        let is_new = !self.parts.contains(&part_digest);
        if is_new && !text.is_empty() {
            self.parts.push(part_digest);
        }
        is_new
    }

    /// Returns the usage that `cumulative` adds to the reply. Each record reports the total for the
    /// whole reply.
    fn compute_usage_delta(&mut self, cumulative: Usage) -> Usage {
        let delta = cumulative.combine_counts(self.usage, u64::saturating_sub);
        self.usage = self.usage.saturating_add(delta);
        delta
    }
}

/// Removes ANSI escape sequences from `part`, and returns `false` if it is blank text other than a
/// tool result.
fn clean_part(part: &mut Part) -> bool {
    let is_result = matches!(part, Part::ToolResult { .. });
    let Some(text) = part.as_text_mut() else { return true };
    if text.contains('\x1b')
        && let Cow::Owned(plain) = ANSI_ESCAPE.replace_all(text, "")
    {
        *text = plain;
    }
    is_result || !text.trim().is_empty()
}
