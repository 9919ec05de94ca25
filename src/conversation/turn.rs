//! A turn of a conversation, and its parts.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Anchor, Call};

/// One message from one speaker.
#[derive(Clone, Debug, Serialize)]
pub struct Turn {
    /// The id of the turn in its session.
    pub anchor: Anchor,
    /// The author of the turn.
    #[serde(rename = "role")]
    pub speaker: Speaker,
    /// The timestamp of the turn.
    pub time: Option<Timestamp>,
    /// The model that generated the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The token usage of the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Whether the user rewound the session to before this turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
    /// The content of the turn.
    pub parts: Vec<Part>,
}

/// The author of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool that the model called.
    Tool,
    /// The agent itself.
    System,
}

/// One content block of a turn.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the field names are self-explanatory")]
pub enum Part {
    /// Plain text.
    Text { text: String },
    /// The model's reasoning.
    Thinking { text: String },
    /// A summary that replaces the preceding turns in the model's context.
    Summary { text: String },
    /// A base64-encoded image.
    Image { media_type: String, data: String },
    /// A tool call.
    ToolCall(Call),
    /// The result of the tool call whose id is `call`.
    ToolResult { call: String, text: String, failed: bool },
}

/// The token counts of a model request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The number of uncached input tokens.
    pub input: u64,
    /// The number of input tokens that were read from the cache.
    pub cached: u64,
    /// The number of output tokens.
    pub output: u64,
}

impl Turn {
    /// Creates a turn with `speaker` and `parts`, and without metadata.
    pub fn new(speaker: Speaker, parts: Vec<Part>) -> Self {
        let anchor = Anchor::default();
        Self { anchor, speaker, time: None, model: None, usage: None, undone: false, parts }
    }

    /// Creates a turn whose only part is `text`.
    pub fn from_text(speaker: Speaker, text: &str) -> Self {
        Self::new(speaker, vec![Part::Text { text: text.to_owned() }])
    }

    /// Returns the searchable text of all parts.
    pub fn to_text(&self) -> Cow<'_, str> {
        match &self.parts[..] {
            [only] => only.to_text(),
            parts => parts.iter().map(Part::to_text).collect::<Vec<_>>().join("\n").into(),
        }
    }

    /// Returns the tool calls in the turn.
    pub fn list_calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}

impl Part {
    /// Returns the content as plain text.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text { text }
            | Self::Thinking { text }
            | Self::Summary { text }
            | Self::ToolResult { text, .. } => text.into(),
            Self::ToolCall(call) => call.to_text().into(),
            Self::Image { .. } => "".into(),
        }
    }

    /// Returns the text of the part, or `None` for a tool call or an image.
    pub fn as_text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Text { text }
            | Self::Thinking { text }
            | Self::Summary { text }
            | Self::ToolResult { text, .. } => Some(text),
            Self::ToolCall(_) | Self::Image { .. } => None,
        }
    }

    /// Returns an image as a `data:` URL, if it has a raster format that browsers and models
    /// accept. Other formats may contain scripts.
    pub fn to_image_url(&self) -> Option<String> {
        let Self::Image { media_type, data } = self else { return None };
        let is_raster =
            ["png", "jpeg", "gif", "webp"].contains(&media_type.strip_prefix("image/")?);
        let is_base64 =
            data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        (is_raster && is_base64).then(|| format!("data:{media_type};base64,{data}"))
    }
}

impl Usage {
    /// Returns the saturating sum of `self` and `other`.
    #[must_use]
    pub fn saturating_add(self, other: Self) -> Self {
        self.combine_counts(other, u64::saturating_add)
    }

    /// Applies `operation` to each pair of corresponding counts.
    pub(super) fn combine_counts(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            input: operation(self.input, other.input),
            cached: operation(self.cached, other.cached),
            output: operation(self.output, other.output),
        }
    }
}
