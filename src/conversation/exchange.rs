//! A conversation in the strict message order that model APIs require, for conversion to another
//! agent's format.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Call, Part, Speaker, Turn};

const SUMMARY_INTRODUCTION: &str = "This is a summary of our conversation so far.";
const MISSING_RESULT_TEXT: &str = "No result was recorded.";
const MISSING_PROMPT_TEXT: &str = "Go on.";
/// The maximum size of the turns that are kept before a summary. Agents omit the latest turns from
/// a summary and keep those turns verbatim.
const MAX_BYTES_BEFORE_SUMMARY: usize = 100_000;

/// The input from which an agent's module serializes a new session.
pub struct ConversionInput {
    /// The new session's id.
    pub id: String,
    /// The path of the project.
    pub project: PathBuf,
    /// The title of the session.
    pub title: Option<String>,
    /// The creation time of the session.
    pub time: Timestamp,
    /// The exchanges of the conversation, in order.
    pub exchanges: Vec<Exchange>,
}

/// A prompt and the model's replies to it.
pub struct Exchange {
    /// The timestamp of the prompt.
    pub time: Option<Timestamp>,
    /// The text and image parts of the prompt.
    pub prompt: Vec<Part>,
    /// The model's replies.
    pub steps: Vec<Step>,
}

/// One reply of the model.
pub struct Step {
    /// The timestamp of the reply.
    pub time: Option<Timestamp>,
    /// The model that generated the reply.
    pub model: Option<String>,
    /// The text of the reply.
    pub text: String,
    /// The tool calls. Each has a unique id, and an object as its input.
    pub calls: Vec<CompletedCall>,
}

/// A tool call and its result.
pub struct CompletedCall {
    /// The call.
    pub call: Call,
    /// The text and image parts of the result.
    pub result: Vec<Part>,
    /// Whether the tool failed.
    pub failed: bool,
}

/// The number of items of each kind that a conversion omits.
#[derive(Debug, Default, Serialize)]
pub struct OmittedCounts {
    /// Reasoning blocks, which are valid only for the model that signed them.
    pub thinking: usize,
    /// Turns that a compaction had replaced by its summary.
    pub summarized_turns: usize,
    /// Turns that the user undid.
    pub undone_turns: usize,
    /// System messages, such as the output of the agent's commands.
    pub notes: usize,
    /// Results whose call is missing.
    pub stray_results: usize,
    /// Images in a reply, or in a format that models reject.
    pub images: usize,
    /// The transcripts of subagents. Their final answers are converted.
    pub subagents: usize,
    /// Records of an unknown type.
    pub unknown_records: usize,
}

impl Exchange {
    /// Groups `turns` into exchanges, and counts the omitted items in `omitted_counts`.
    pub fn from_turns(mut turns: Vec<Turn>, omitted_counts: &mut OmittedCounts) -> Vec<Self> {
        omitted_counts.undone_turns = turns.extract_if(.., |turn| turn.undone).count();
        omitted_counts.summarized_turns = count_summarized_turns(&turns);

        let mut exchanges: Vec<Self> = Vec::new();
        for mut turn in turns.drain(omitted_counts.summarized_turns..) {
            let is_unsupported = |part: &mut Part| {
                matches!(part, Part::Image { .. })
                    && (turn.speaker == Speaker::Assistant || part.to_image_url().is_none())
            };
            omitted_counts.images += turn.parts.extract_if(.., is_unsupported).count();
            let create_exchange = |prompt| Self { time: turn.time, prompt, steps: Vec::new() };
            match (turn.speaker, &turn.parts[..]) {
                (_, []) => {}
                (_, [Part::Summary { text }, ..]) => {
                    exchanges.push(create_exchange(vec![create_text_part(&format!(
                        "{SUMMARY_INTRODUCTION}\n\n{text}"
                    ))]));
                }
                (Speaker::System, _) => omitted_counts.notes += 1,
                (Speaker::User, _) => exchanges.push(create_exchange(turn.parts)),
                (Speaker::Assistant, _) => {
                    if exchanges.is_empty() {
                        exchanges
                            .push(create_exchange(vec![create_text_part(MISSING_PROMPT_TEXT)]));
                    }
                    if let Some(step) = Step::from_turn(turn, omitted_counts)
                        && let Some(exchange) = exchanges.last_mut()
                    {
                        exchange.steps.push(step);
                    }
                }
                (Speaker::Tool, _) => {
                    attach_results(exchanges.last_mut(), turn.parts, omitted_counts)
                }
            }
        }
        let steps = exchanges.iter_mut().flat_map(|exchange| &mut exchange.steps);
        for (index, answered) in steps.flat_map(|step| &mut step.calls).enumerate() {
            answered.normalize_tool_call(index);
        }
        exchanges
    }

    /// Returns the text of the prompt.
    pub fn get_prompt_text(&self) -> String {
        Turn::new(Speaker::User, self.prompt.clone()).to_text().trim().to_owned()
    }
}

impl Step {
    fn from_turn(turn: Turn, omitted_counts: &mut OmittedCounts) -> Option<Self> {
        let mut texts = Vec::new();
        let mut calls = Vec::new();
        for part in turn.parts {
            match part {
                Part::Text { text } => texts.push(text),
                Part::ToolCall(call) => {
                    calls.push(CompletedCall { call, result: vec![], failed: false })
                }
                Part::Thinking { .. } => omitted_counts.thinking += 1,
                _ => omitted_counts.stray_results += 1,
            }
        }
        let step = Self { time: turn.time, model: turn.model, text: texts.join("\n\n"), calls };
        (!step.text.is_empty() || !step.calls.is_empty()).then_some(step)
    }
}

impl CompletedCall {
    /// Rewrites the name, id, input and result of the call into a form that every model accepts.
    fn normalize_tool_call(&mut self, call_index: usize) {
        let Self { call, result, .. } = self;
        let is_allowed =
            |character: &char| character.is_ascii_alphanumeric() || "_-".contains(*character);
        let name =
            call.name.chars().map(|character| if is_allowed(&character) { character } else { '_' });
        call.name = if call.name.is_empty() { "tool".into() } else { name.take(64).collect() };
        call.id = format!("call_{call_index:06}");
        if !call.input.is_object() {
            call.input = json!({ "input": call.input.take() });
        }
        result.retain(|part| !matches!(part, Part::Text { text } if text.trim().is_empty()));
        if result.is_empty() {
            result.push(create_text_part(MISSING_RESULT_TEXT));
        }
    }
}

/// Returns the number of leading `turns` that the last summary replaces. They are omitted because
/// the whole conversation may exceed the model's context window.
fn count_summarized_turns(turns: &[Turn]) -> usize {
    let is_summary = |turn: &Turn| matches!(turn.parts[..], [Part::Summary { .. }, ..]);
    let summary_index = turns.iter().rposition(is_summary).unwrap_or_default();
    let mut first_kept_index = summary_index;
    let mut byte_count = 0;
    for (index, turn) in turns[..summary_index].iter().enumerate().rev() {
        byte_count += turn.to_text().len();
        if byte_count > MAX_BYTES_BEFORE_SUMMARY {
            break;
        }
        if index == 0 || turn.speaker == Speaker::User {
            first_kept_index = index;
        }
    }
    first_kept_index
}

/// Attaches each tool result in `parts`, and the images after it, to the pending call in `exchange`
/// that it refers to.
fn attach_results(
    exchange: Option<&mut Exchange>,
    parts: Vec<Part>,
    omitted_counts: &mut OmittedCounts,
) {
    let steps = exchange.map_or(&mut [][..], |exchange| &mut exchange.steps);
    let mut current = None;
    for mut part in parts {
        if let Part::ToolResult { call, text, failed } = part {
            let is_pending = |answered: &&mut CompletedCall| {
                answered.result.is_empty()
                    && (answered.call.id == call || answered.call.id.is_empty() || call.is_empty())
            };
            current = steps.iter_mut().rev().flat_map(|step| &mut step.calls).find(is_pending);
            if let Some(answered) = &mut current {
                answered.failed = failed;
            }
            part = Part::Text { text };
        }
        match &mut current {
            Some(answered) => answered.result.push(part),
            None => omitted_counts.stray_results += 1,
        }
    }
}

fn create_text_part(text: &str) -> Part {
    Part::Text { text: text.to_owned() }
}
