//! Builders and accessors for the transcript records of each agent.

use serde_json::{Value, json};

use super::agent::Agent::{self, Claude, Codex, Copilot, Cursor, Declared, Gemini, Pi};
use super::agent::{Context, format_timestamp};

impl Agent {
    /// Builds the header line of a transcript, or returns `None` if the agent writes no header.
    pub fn build_header(self, context: &Context) -> Option<Value> {
        let time = format_timestamp(context.time);
        Some(match self {
            Claude => json!({ "type": "mode", "mode": "normal", "sessionId": context.session }),
            Pi | Declared => json!({
                "type": "session", "version": 3, "id": context.session, "timestamp": time,
                "cwd": context.project,
            }),
            Codex => json!({
                "timestamp": time, "ordinal": 0, "type": "session_meta",
                "payload": {
                    "session_id": context.session, "id": context.session, "timestamp": time,
                    "cwd": context.project, "model_provider": "mock", "history_mode": "paginated",
                },
            }),
            Gemini => json!({
                "sessionId": context.session, "projectHash": "43aaa320", "startTime": time,
                "lastUpdated": time, "kind": "main",
            }),
            Cursor => return None,
            Copilot => json!({
                "type": "session.start", "id": context.id, "parentId": null, "timestamp": time,
                "data": { "sessionId": context.session, "context": { "cwd": context.project } },
            }),
        })
    }

    /// Builds a message record whose `content` is a list of blocks.
    pub fn build_message(self, context: &Context, role: &str, content: Value) -> Value {
        let time = format_timestamp(context.time);
        let message = json!({ "role": role, "content": content });
        match self {
            Claude => json!({
                "parentUuid": context.parent, "isSidechain": false, "type": role, "message": message,
                "uuid": context.id, "timestamp": time, "cwd": context.project, "sessionId": context.session,
                "version": "2.1.358",
            }),
            Pi | Declared => json!({
                "type": "message", "id": &context.id[..8], "parentId": context.parent, "timestamp": time,
                "message": message,
            }),
            Codex => json!({
                "timestamp": time, "ordinal": context.ordinal, "type": "response_item",
                "payload": { "type": "message", "role": role, "content": content },
            }),
            Gemini => json!({
                "id": context.id, "timestamp": time, "content": content,
                "type": if role == "user" { role } else { "gemini" },
            }),
            Cursor => json!({ "role": role, "message": { "content": content } }),
            Copilot => json!({
                "type": format!("{role}.message"), "id": context.id, "parentId": context.parent,
                "timestamp": time,
                "data": { "content": content[0]["text"], "toolRequests": content.as_array().unwrap()[1..] },
            }),
        }
    }

    /// Returns the first text block of the message in `record`.
    pub fn get_text(self, record: &Value) -> Option<&str> {
        let pointer = match self {
            Claude | Pi | Cursor | Declared => "/message/content/0/text",
            Codex => "/payload/content/0/text",
            Gemini => "/content/0/text",
            Copilot => "/data/content",
        };
        record.pointer(pointer)?.as_str()
    }

    /// Returns the working directory that `record` contains.
    pub fn get_directory(self, record: &Value) -> Option<&str> {
        let pointer = match self {
            Codex => "/payload/cwd",
            Copilot => "/data/context/cwd",
            _ => "/cwd",
        };
        record.pointer(pointer)?.as_str()
    }

    /// Returns the id by which a later line references `record` as its parent.
    pub fn get_node_id(self, record: &Value) -> Option<&str> {
        match self {
            Claude => record["uuid"].as_str(),
            _ => record["id"].as_str().filter(|_| record["type"] != "session"),
        }
    }

    /// Builds a block whose `text` must never be edited: signed thinking, or the agent's
    /// equivalent.
    pub fn build_thinking(self, text: &str, signature: &str) -> Value {
        match self {
            Cursor => json!({ "type": "image", "data": text }),
            Claude => {
                json!({ "type": "thinking", "thinking": text, "signature": signature })
            }
            Declared => json!({ "type": "thinking", "thinkingSignature": text }),
            Pi => {
                json!({ "type": "thinking", "thinking": text, "thinkingSignature": signature })
            }
            Codex => json!({ "type": "reasoning", "encrypted_content": text }),
            Gemini => json!({ "thoughtSignature": text }),
            Copilot => json!({ "reasoningOpaque": text }),
        }
    }

    /// Builds a call of the agent's file-reading tool.
    pub fn build_read_call(self, path: &str) -> Value {
        match self {
            Claude | Cursor => json!({
                "type": "tool_use", "id": "toolu_1", "name": "Read", "input": { "file_path": path },
            }),
            Pi | Copilot | Declared => json!({
                "type": "toolCall", "id": "toolu_1", "name": "read", "arguments": { "path": path },
            }),
            Codex => {
                json!({ "type": "function_call", "arguments": json!({ "path": path }).to_string() })
            }
            Gemini => {
                json!({ "functionCall": { "name": "read_file", "args": { "file_path": path } } })
            }
        }
    }

    /// Builds the metadata lines that the agent appends on exit. `context.parent` is the last
    /// message.
    pub fn build_exit_records(self, context: &Context) -> Vec<Value> {
        match self {
            Claude => vec![
                json!({
                    "type": "last-prompt", "lastPrompt": "Go on", "leafUuid": context.parent,
                    "sessionId": context.session,
                }),
                json!({
                    "type": "cost-state", "sessionId": context.session, "totalCostUSD": 0.25,
                    "startTime": to_milliseconds(context),
                }),
            ],
            Gemini => vec![json!({ "$set": { "summary": format!("Summary {:.8}", context.id) } })],
            _ => Vec::new(),
        }
    }

    /// Builds a line of the agent's `history.jsonl`.
    pub fn build_prompt(self, context: &Context, text: &str) -> Value {
        match self {
            Claude => json!({
                "display": text, "pastedContents": {}, "timestamp": to_milliseconds(context),
                "project": context.project, "sessionId": context.session,
            }),
            Codex => {
                json!({ "session_id": context.session, "ts": to_milliseconds(context) / 1000, "text": text })
            }
            _ => panic!("{self:?} keeps no history of prompts"),
        }
    }
}

fn to_milliseconds(context: &Context) -> i64 {
    jiff::Timestamp::try_from(context.time).unwrap().as_millisecond()
}
