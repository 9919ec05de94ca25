//! Renders a conversation as Markdown.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::escape::{escape_controls, escape_multiline, is_web_link};
use crate::conversation::{Part, Speaker, Turn};
use crate::query::Conversation;

/// Returns `conversation` as Markdown, with each image replaced by its media type.
pub fn render_markdown(conversation: &Conversation) -> String {
    let metadata = conversation
        .list_metadata()
        .into_iter()
        .map(|(label, value)| format!("- {label}: {}", escape_markup(&value)));
    let mut blocks = vec![
        format!("# {}", escape_markup(conversation.get_display_name())),
        Vec::from_iter(metadata).join("\n"),
    ];
    add_turns(&mut blocks, &conversation.turns, "##");
    for subagent in &conversation.subagents {
        blocks.push(format!("## Subagent {}", escape_markup(&subagent.name)));
        add_turns(&mut blocks, &subagent.turns, "###");
    }
    blocks.join("\n\n") + "\n"
}

fn add_turns(blocks: &mut Vec<String>, turns: &[Turn], level: &str) {
    for (index, turn) in turns.iter().enumerate() {
        if let Some((speaker_name, details)) = turn.build_heading(turns[..index].last()) {
            blocks.push(format!("{level} {speaker_name}"));
            if !details.is_empty() {
                blocks.push(format!("*{}*", escape_markup(&details)));
            }
        }
        blocks.extend(turn.parts.iter().map(|part| render_block(turn.speaker, part)));
    }
}

fn render_block(speaker: Speaker, part: &Part) -> String {
    match part {
        Part::Text { text } if speaker == Speaker::System => render_fenced(text),
        Part::Text { text } => render_prose(text),
        Part::Thinking { text } => render_quote(&format!("**Thinking**\n\n{}", render_prose(text))),
        Part::Summary { text } => render_quote(&format!("**Summary**\n\n{}", render_prose(text))),
        Part::Image { media_type, .. } => format!("*(an image, {})*", escape_markup(media_type)),
        Part::ToolCall(call) => {
            format!(
                "**{}**\n\n{}",
                escape_markup(&call.name),
                render_fenced(&call.format_arguments())
            )
        }
        Part::ToolResult { text, failed: false, .. } => render_fenced(text),
        Part::ToolResult { text, failed: true, .. } => {
            format!("It failed:\n\n{}", render_fenced(text))
        }
    }
}

/// Returns the Markdown in `source` with its HTML, images and unsafe links escaped.
fn render_prose(source: &str) -> String {
    const MAX_PASS_COUNT: usize = 8;
    let mut text = escape_multiline(source.trim());
    // Escaping an HTML block exposes its content as Markdown, which may contain an image, so the
    // escaping is repeated.
    for _ in 0..MAX_PASS_COUNT {
        // Only some viewers support tables, in which a cell boundary ends a code span.
        let offsets = [Options::empty(), Options::ENABLE_TABLES]
            .map(|options| find_escape_offsets(&text, options));
        let offsets = Vec::from_iter(BTreeSet::from_iter(offsets.concat()));
        if offsets.is_empty() {
            // A block quote terminates any unclosed code block inside it.
            let is_closed = Parser::new(&format!("{text}\n\n---")).last() == Some(Event::Rule);
            return if is_closed { text } else { render_quote(&text) };
        }
        let bounds = [&[0], &offsets[..], &[text.len()]].concat();
        text = Vec::from_iter(bounds.windows(2).map(|pair| &text[pair[0]..pair[1]])).join("\\");
    }
    render_fenced(source)
}

/// Returns the byte offsets in `text` at which a backslash must be inserted.
fn find_escape_offsets(text: &str, options: Options) -> Vec<usize> {
    let parser = Parser::new_ext(text, options);
    // A link definition applies to the whole document, so it could turn `![text]` in another turn
    // into an image.
    let mut offsets = Vec::from_iter(
        parser.reference_definitions().iter().map(|(_, definition)| definition.span.start),
    );
    for (event, range) in parser.into_offset_iter() {
        match event {
            Event::Html(_) => offsets.extend(
                text[range.clone()].match_indices('<').map(|(index, _)| range.start + index),
            ),
            Event::InlineHtml(_) => offsets.push(range.start),
            Event::Start(Tag::Image { .. }) => offsets.push(range.start + 1),
            Event::Start(Tag::Link { dest_url, .. })
                if dest_url.contains(':') && !is_web_link(&dest_url) =>
            {
                offsets.push(range.start)
            }
            _ => {}
        }
    }
    offsets
}

fn render_quote(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("> {line}").trim_end().to_owned())).join("\n")
}

fn render_fenced(text: &str) -> String {
    let max_backtick_count =
        text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(max_backtick_count.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", escape_multiline(text.trim_end()))
}

/// Returns `text` as one line with all Markdown syntax escaped.
fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in escape_controls(text, &[]).chars() {
        if "\\`*_[]<&#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
