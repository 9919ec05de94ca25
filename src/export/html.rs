//! Renders a conversation as a self-contained HTML page without scripts.

use std::collections::HashMap;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use rayon::prelude::*;

use super::code::highlight_code;
use super::escape::{escape_multiline, is_web_link};
use crate::conversation::{Call, Part, Speaker, Turn};
use crate::query::Conversation;

/// Blocks scripts and external resources, in case any markup is left unescaped.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
/// The tool arguments that contain code in the language of the call's file.
const CODE_ARGUMENTS: [&str; 7] =
    ["content", "old_string", "new_string", "oldText", "newText", "oldString", "newString"];

/// Returns `conversation` as an HTML page.
pub fn render_html(conversation: &Conversation) -> String {
    let title = escape_html(conversation.get_display_name());
    let style = include_str!("page.css");
    let mut metadata = String::new();
    for (label, value) in conversation.list_metadata() {
        metadata += &format!("<div><dt>{label}</dt><dd>{}</dd></div>", escape_html(&value));
    }
    let turns = render_sections(&conversation.turns);
    let mut subagents = String::new();
    for subagent in &conversation.subagents {
        let body = render_sections(&subagent.turns);
        subagents += &render_collapsed("subagent", "Subagent", &subagent.name, &body);
    }
    format!(
        r#"<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1>{title}</h1><dl>{metadata}</dl></header>
<main>
{turns}{subagents}</main>
</body>
</html>
"#
    )
}

fn render_sections(turns: &[Turn]) -> String {
    let starts = (0..turns.len())
        .filter(|&index| turns[index].build_heading(turns[..index].last()).is_some());
    let bounds = Vec::from_iter(starts.chain([turns.len()]));
    bounds.par_windows(2).map(|bounds| render_section(&turns[bounds[0]..bounds[1]])).collect()
}

/// Renders the consecutive `turns` of one speaker, with each tool result nested in its call.
fn render_section(turns: &[Turn]) -> String {
    let parts = turns.iter().flat_map(|turn| turn.parts.iter().map(|part| (turn.speaker, part)));
    let body: String = group_results(parts).par_iter().map(render_block).collect();
    let (speaker_name, details) = turns[0].build_heading(None).unwrap_or_default();
    let class = speaker_name.to_lowercase();
    let undone = if turns[0].undone { " undone" } else { "" };
    let id = turns[0].anchor;
    let details = escape_html(&details);
    let heading = format!("<h2>{speaker_name} <small>{details}</small></h2>");
    format!("<section class=\"{class}{undone}\" id=\"{id}\">{heading}\n{body}</section>\n")
}

/// A part of a turn. For a tool call, `result` has the tool's output and images.
struct Block<'t> {
    speaker: Speaker,
    part: &'t Part,
    result: Vec<&'t Part>,
}

fn group_results<'t>(parts: impl Iterator<Item = (Speaker, &'t Part)>) -> Vec<Block<'t>> {
    let mut blocks = Vec::<Block>::new();
    let mut pending_calls = HashMap::new();
    // The index in `blocks` of the tool call to which the current part belongs.
    let mut call_index = None;
    for (speaker, part) in parts {
        call_index = match part {
            Part::ToolResult { call, .. } => pending_calls.remove(call),
            _ if speaker == Speaker::Tool => call_index,
            _ => None,
        };
        if let Part::ToolCall(call) = part {
            pending_calls.insert(&call.id, blocks.len());
        }
        match call_index {
            Some(index) => blocks[index].result.push(part),
            None => blocks.push(Block { speaker, part, result: Vec::new() }),
        }
    }
    blocks
}

fn render_block(Block { speaker, part, result }: &Block) -> String {
    match part {
        Part::ToolCall(call) => render_tool(call, result),
        Part::Text { text } if matches!(speaker, Speaker::User | Speaker::Assistant) => {
            render_prose(text)
        }
        Part::Thinking { text } => {
            render_collapsed("thinking", "Thinking", "", &render_prose(text))
        }
        Part::Summary { text } => render_collapsed("thinking", "Summary", "", &render_prose(text)),
        Part::ToolResult { .. } => render_collapsed("tool", "Result", "", &render_verbatim(part)),
        Part::Text { .. } | Part::Image { .. } => render_verbatim(part),
    }
}

fn render_tool(call: &Call, result: &[&Part]) -> String {
    let extension = call.files.first().and_then(|file| file.rsplit_once('.')).unwrap_or_default().1;
    let render_argument = |(name, value): (&str, String)| {
        let language = match name {
            "command" | "cmd" => "sh",
            _ if CODE_ARGUMENTS.contains(&name) => extension,
            _ => "",
        };
        format!("<h3>{}</h3>{}", escape_html(name), render_code(&value, language))
    };
    let mut body = String::from_iter(call.list_arguments().into_iter().map(render_argument));
    if !result.is_empty() {
        body.push_str("<h3>result</h3>");
    }
    body.extend(result.iter().map(|part| render_verbatim(part)));
    let has_failed = matches!(result, [Part::ToolResult { failed: true, .. }, ..]);
    render_collapsed(
        if has_failed { "tool failed" } else { "tool" },
        &call.name,
        &call.get_subject(),
        &body,
    )
}

fn render_collapsed(class: &str, label: &str, subject: &str, body: &str) -> String {
    let label = escape_html(label);
    let subject = escape_html(subject);
    format!(
        "<details class=\"{class}\"><summary><b>{label}</b> {subject}</summary>{body}</details>\n"
    )
}

fn render_verbatim(part: &Part) -> String {
    match (part, part.to_image_url()) {
        (_, Some(url)) => format!("<img alt=\"An image from the conversation\" src=\"{url}\">\n"),
        (Part::Image { media_type, .. }, None) => {
            format!("<p><i>An image, {}</i></p>\n", escape_html(media_type))
        }
        _ => render_code(&part.to_text(), ""),
    }
}

/// Converts the Markdown in `text` to HTML. Embedded HTML is escaped, and images become links.
fn render_prose(text: &str) -> String {
    let text = escape_multiline(text);
    let mut html = String::new();
    let mut events = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut open_links = Vec::new();
    let sanitized_events = std::iter::from_fn(|| {
        Some(match events.next()? {
            Event::Start(Tag::CodeBlock(kind)) => {
                let mut code = String::new();
                // This also consumes the event that ends the code block.
                while let Some(Event::Text(line)) = events.next() {
                    code.push_str(&line);
                }
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let language = info.split([' ', ',']).next().unwrap_or_default();
                Event::Html(render_code(&code, language).into())
            }
            Event::Start(Tag::HtmlBlock) => Event::Html("<pre>".into()),
            Event::End(TagEnd::HtmlBlock) => Event::Html("</pre>\n".into()),
            Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_link = is_web_link(&dest_url);
                open_links.push(if is_link { "</a>" } else { "</span>" });
                let tag = if is_link { "a rel=\"noreferrer\" href" } else { "span title" };
                Event::InlineHtml(format!("<{tag}=\"{}\">", escape_html(&dest_url)).into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml(open_links.pop()?.into()),
            Event::SoftBreak => Event::HardBreak,
            other => other,
        })
    });
    pulldown_cmark::html::push_html(&mut html, sanitized_events);
    html
}

fn render_code(text: &str, language: &str) -> String {
    let text = escape_multiline(text.trim_end());
    format!(
        "<pre><code>{}</code></pre>\n",
        highlight_code(&text, language).unwrap_or_else(|| escape_html(&text))
    )
}

fn escape_html(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    // Writing to a string cannot fail.
    let _ = pulldown_cmark_escape::escape_html(&mut html, &escape_multiline(text));
    html
}
