//! Parses Claude Code's records into turns.

use serde_json::Value;

use crate::agents::content::{self, get_count, get_owned_text, get_text, parse_parts};
use crate::conversation::{Node, ParsedRecord, Part, Speaker, Turn, Usage};

/// The record types without conversation content, apart from the `api-request*` types.
const METADATA_TYPES: [&str; 24] = [
    "agent-name",
    "ai-title",
    "atis-latch",
    "attachment",
    "bridge-session",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "frame-link",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "relocated",
    "result",
    "started",
    "summary",
    "system",
    "tools-used",
    "worktree-state",
];
/// The `leafUuid` of a rewind to before the first prompt.
const NIL_NODE_ID: &str = "00000000-0000-0000-0000-000000000000";

pub fn parse_record(record: &Value) -> Option<ParsedRecord> {
    let message = &record["message"];
    let time = content::get_time(&record["timestamp"]);
    let parse_content =
        || parse_parts(if message.is_string() { message } else { &message["content"] });
    let turns = match get_text(&record["type"]) {
        "user" if record["isMeta"] == true => Vec::new(),
        "user" if record["isCompactSummary"] == true => {
            let to_summary = |part: Part| Part::Summary { text: part.to_text().into_owned() };
            content::split_into_turns(
                Speaker::System,
                time,
                parse_content().into_iter().map(to_summary).collect(),
            )
        }
        "user" if is_interruption(&message["content"][0]) => {
            content::split_into_turns(Speaker::System, time, parse_content())
        }
        "user" => content::split_into_turns(Speaker::User, time, parse_content()),
        "assistant" => {
            let model = get_owned_text(&message["model"]).filter(|model| model != "<synthetic>");
            let empty_reply = Turn::new(Speaker::Assistant, Vec::new());
            content::build_reply_turns(
                Turn { time, model, usage: parse_usage(&message["usage"]), ..empty_reply },
                parse_content(),
            )
        }
        // The user typed this prompt while the model was responding.
        "attachment" if record["attachment"]["type"] == "queued_command" => {
            content::split_into_turns(
                Speaker::User,
                time,
                parse_parts(&record["attachment"]["prompt"]),
            )
        }
        "system" if record["subtype"] == "local_command" => {
            content::split_into_turns(Speaker::System, time, parse_parts(&record["content"]))
        }
        kind if METADATA_TYPES.contains(&kind) || kind.starts_with("api-request") => Vec::new(),
        _ => return None,
    };
    Some(ParsedRecord {
        reply: if record["type"] == "assistant" { get_owned_text(&message["id"]) } else { None },
        node: parse_node(record),
        branch: get_owned_text(&record["gitBranch"]).filter(|branch| branch != "HEAD"),
        ..ParsedRecord::from_turns(turns)
    })
}

fn is_interruption(block: &Value) -> bool {
    get_text(&block["text"]).starts_with("[Request interrupted by user")
}

fn parse_node(record: &Value) -> Option<Node> {
    if record["type"] == "last-prompt" && record["explicit"] == true {
        let leaf = get_owned_text(&record["leafUuid"]).filter(|leaf| leaf != NIL_NODE_ID);
        return Some(Node { id: String::new(), parent: leaf });
    }
    if record["isSidechain"] == true {
        return None;
    }
    let id = get_owned_text(&record["uuid"])?;
    let parent =
        get_owned_text(content::get_first_member(record, &["parentUuid", "logicalParentUuid"]));
    // Only a prompt starts a new root. Any other record without a parent follows the previous
    // record.
    let is_first = record["type"] == "user" && record.get("parentUuid").is_some();
    Some(if parent.is_some() || is_first { Node { id, parent } } else { Node::without_parent(id) })
}

fn parse_usage(usage: &Value) -> Option<Usage> {
    usage.is_object().then(|| Usage {
        input: get_count(&usage["input_tokens"]) + get_count(&usage["cache_creation_input_tokens"]),
        cached: get_count(&usage["cache_read_input_tokens"]),
        output: get_count(&usage["output_tokens"]),
    })
}
