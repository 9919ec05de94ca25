//! The lines of a conversation, as Claude Code and Pi write them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::Result;
use crate::files::Agent;
use crate::text::Corpus;

pub struct Session {
    agent: Agent,
    id: String,
    cwd: String,
    /// The id of the last line.
    leaf: Option<String>,
    pub clock: Timestamp,
    rng: Rng,
}

impl Session {
    pub fn start(agent: Agent, cwd: String, clock: Timestamp, mut rng: Rng) -> Self {
        Self { agent, id: generate_uuid(&mut rng), cwd, leaf: None, clock, rng }
    }

    /// Continues the session from the end of the transcript at `path`.
    pub fn resume(agent: Agent, path: &Path, rng: Rng) -> Result<Self> {
        let mut session = Self::start(agent, String::new(), Timestamp::UNIX_EPOCH, rng);
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            let record: Value = serde_json::from_slice(&line?).unwrap_or_default();
            let field = |name| record[name].as_str().map(String::from);
            let line_id = field(if agent == Agent::Claude { "uuid" } else { "id" });
            session.leaf = line_id.or(session.leaf);
            session.id = field("sessionId").unwrap_or(session.id);
            session.cwd = field("cwd").unwrap_or(session.cwd);
            let time = field("timestamp").and_then(|time| time.parse().ok());
            session.clock = time.unwrap_or(session.clock);
        }
        Ok(session)
    }

    /// Returns the transcript path relative to the home directory, and the header line if there is
    /// one.
    pub fn build_header(&self) -> (PathBuf, Option<Value>) {
        let Self { agent, id, cwd, .. } = self;
        let (sessions, project, time) =
            (agent.get_session_directory(), agent.encode(cwd), self.format_time());
        match agent {
            Agent::Claude => (format!("{sessions}/{project}/{id}.jsonl").into(), None),
            Agent::Pi => {
                let name = format!("{}_{id}.jsonl", time.replace([':', '.'], "-"));
                let header = json!({
                    "type": "session", "version": 3, "id": id, "timestamp": time, "cwd": cwd,
                });
                (format!("{sessions}/-{project}--/{name}").into(), Some(header))
            }
        }
    }

    pub fn build_prompt(&mut self, text: &str) -> Value {
        self.build_message("user", json!([{"type": "text", "text": text}]))
    }

    /// Builds a prompt, a thinking block, a file read and a reply.
    pub fn build_exchange(&mut self, corpus: &Corpus) -> Vec<Value> {
        let [prompt, thinking, output, reply] =
            [150, 500, 5_000, 400].map(|mean| corpus.sample_excerpt(&mut self.rng, mean));
        let file = format!("{}/src/part_{}.py", self.cwd, self.rng.u8(..60));
        let (call, signature) =
            (format!("toolu_{:024x}", self.rng.u128(..1 << 96)), self.generate_random_text(400));

        let mut lines = vec![self.build_prompt(prompt)];
        match self.agent {
            Agent::Claude => {
                if self.rng.u8(..250) == 0 {
                    let data = self.generate_random_text(200_000);
                    let source = json!({"type": "base64", "media_type": "image/png", "data": data});
                    let blocks = lines[0]["message"]["content"].as_array_mut();
                    blocks.expect("a list").push(json!({"type": "image", "source": source}));
                }
                let thinking_block =
                    json!({"type": "thinking", "thinking": thinking, "signature": signature});
                let input = json!({"file_path": file});
                let read = json!({"type": "tool_use", "id": call, "name": "Read", "input": input});
                lines.extend(
                    [thinking_block, read]
                        .map(|block| self.build_message("assistant", json!([block]))),
                );
                let block = json!({"type": "tool_result", "tool_use_id": call, "content": output});
                let mut result = self.build_message("user", json!([block]));
                // Claude Code records a tool's output twice.
                result["toolUseResult"] =
                    json!({"type": "text", "file": {"filePath": file, "content": output}});
                lines.push(result);
            }
            Agent::Pi => {
                let blocks = json!([
                    {"type": "thinking", "thinking": thinking, "thinkingSignature": signature},
                    {"type": "toolCall", "id": call, "name": "read", "arguments": {"path": file}},
                ]);
                lines.push(self.build_message("assistant", blocks));
                let mut result =
                    self.build_message("toolResult", json!([{"type": "text", "text": output}]));
                result["message"]["toolCallId"] = call.into();
                lines.push(result);
            }
        }
        let reply = format!("{file} says: {reply}");
        lines.push(self.build_message("assistant", json!([{"type": "text", "text": reply}])));
        lines
    }

    fn build_message(&mut self, role: &str, content: Value) -> Value {
        self.clock += SignedDuration::from_millis(self.rng.i64(300..9_000));
        let mut message = json!({"role": role});
        message["content"] = content;
        let mut id = generate_uuid(&mut self.rng);
        let mut line = match self.agent {
            Agent::Claude => {
                if role == "assistant" {
                    let [input, output] =
                        [10_000, 1_000].map(|max_tokens| self.rng.u32(1..max_tokens));
                    message["id"] = format!("msg_{}", self.generate_random_text(18)).into();
                    message["model"] = "made-up-model".into();
                    message["usage"] = json!({"input_tokens": input, "output_tokens": output});
                }
                json!({
                    "parentUuid": self.leaf, "isSidechain": false, "type": role, "message": null,
                    "uuid": id, "timestamp": self.format_time(), "cwd": self.cwd, "sessionId": self.id,
                    "version": "2.1.0", "gitBranch": "main",
                })
            }
            Agent::Pi => {
                id.truncate(8);
                let time = self.format_time();
                json!({"type": "message", "id": id, "parentId": self.leaf, "timestamp": time})
            }
        };
        line["message"] = message;
        self.leaf = Some(id);
        line
    }

    fn format_time(&self) -> String {
        format!("{:.3}", self.clock)
    }

    /// Returns `length` random bytes in base64, which is incompressible like signatures and images.
    fn generate_random_text(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.rng.fill(&mut bytes);
        BASE64_STANDARD.encode(bytes)
    }
}

fn generate_uuid(rng: &mut Rng) -> String {
    let hex = format!("{:032x}", rng.u128(..));
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
