//! Detects a hook that Codex skips because the user has not trusted it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::settings::find_own_entry;

/// Codex limits the `timeout` of a `SessionEnd` hook to this many seconds.
const MAX_TIMEOUT_SECONDS: u64 = 3;

/// Returns whether the `config.toml` beside `hooks_path` lacks the hash of chronicle's hook in
/// `hooks_text`.
pub(super) fn is_untrusted(hooks_path: &Path, hooks_text: &str) -> bool {
    let entry = find_own_entry(hooks_text).ok().flatten();
    let Some(hash) = entry.as_ref().and_then(compute_hash) else { return false };
    let config = fs::read_to_string(hooks_path.with_file_name("config.toml"));
    !config.is_ok_and(|text| text.contains(&hash))
}

/// Returns the `trusted_hash` of `entry`: the SHA-256 of its normalized JSON, with sorted keys.
/// Returns `None` if `entry` has a key that chronicle does not write.
fn compute_hash(entry: &Value) -> Option<String> {
    let is_known = |key: &String| matches!(key.as_str(), "type" | "command" | "timeout");
    if !entry.as_object()?.keys().all(is_known) {
        return None;
    }
    let timeout = entry["timeout"].as_u64().unwrap_or(1).clamp(1, MAX_TIMEOUT_SECONDS);
    let identity = json!({
        "event_name": "session_end",
        "hooks": [{"async": false, "command": entry["command"], "timeout": timeout, "type": "command"}],
    });
    let digest = Sha256::digest(identity.to_string());
    Some(digest.iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}")))
}
