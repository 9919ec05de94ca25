//! A history that uses most features, so that optional keys appear in the output.

use serde_json::json;

use crate::support::agent::Agent::{Claude, Cursor};
use crate::support::files::{append, write};
use crate::support::pair::Pair;

pub const SETTINGS: &str = "tokens: { CODE: ~/dev }\nexclude: ['~/clients/**']";

/// Returns two synced machines. Their session has a fork, a secret, an image and sidecars.
pub fn create_history() -> Pair {
    let pair = Pair::create_unsynced(Claude);
    let Pair { laptop, desktop, original, copy, .. } = &pair;
    laptop.configure(SETTINGS);
    desktop.configure(SETTINGS);

    original.append_user_message("DB_PASSWORD=Summer2026!");
    let source = json!({ "type": "base64", "data": "iVBORw0KGgo1".repeat(6000) });
    original.append_reply(json!([
        { "type": "thinking", "thinking": "first thought", "signature": "c2ln" },
        { "type": "text", "text": "first answer" },
        { "type": "image", "source": source },
        { "type": "tool_use", "id": "call", "name": "Read", "input": { "file_path": laptop.format_path("dev/app/a.rs") } },
    ]));
    original.append_record(&json!({ "type": "custom-title", "customTitle": "first title" }));
    write(&original.get_sidecar_path("tool-results/a.txt"), "first output\n");
    write(&original.get_memory_path("MEMORY.md"), "first fact\n");
    let prompt = original.with_next_context(|context| Claude.build_prompt(context, "first"));
    append(&laptop.resolve_path(".claude/history.jsonl"), format!("{prompt}\n"));
    laptop.start_session(Cursor, "dev/site", "first of cursor");
    laptop.start_session(Claude, "clients/acme", "first of client");
    pair.sync_both_ways();

    original.append_user_message("left");
    copy.append_user_message("right");
    append(&copy.get_memory_path("MEMORY.md"), "second fact\n");
    pair.sync_both_ways();
    pair
}
