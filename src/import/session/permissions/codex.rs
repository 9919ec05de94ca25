//! Restricts the sandbox and approval settings that Codex restores from a transcript.

use serde_json::{Value, json};

use crate::canonical::Record;
use crate::error::{Error, Result};

/// The keys that grant Codex further permissions, and that it does not require.
const OPTIONAL_CODEX_KEYS: [&str; 2] = ["file_system_sandbox_policy", "active_permission_profile"];

/// Returns the replacement for `line`, or `None` if it grants no permission.
pub fn restrict_line(line: &[u8]) -> Result<Option<Vec<u8>>> {
    match serde_json::from_slice::<Value>(line) {
        Ok(mut record) => {
            let is_changed = restrict_codex_settings(&mut record);
            Ok(is_changed.then(|| format!("{record}\n").into_bytes()))
        }
        // Codex may skip the invalid value, and still read the settings.
        Err(cause) if has_settings(&Record::scan_unprotected(line)) => {
            Err(Error::failed(format!("a record with permissions is not valid JSON: {cause}")))
        }
        Err(_) => Ok(None),
    }
}

fn has_settings(record: &Record) -> bool {
    let keys = record.list_strings().filter(|field| field.key == field.range);
    let mut names = keys.filter_map(|field| record.decode_string(&field.range));
    names.any(|name| {
        OPTIONAL_CODEX_KEYS.contains(&&*name) || get_restricted_setting(&name).is_some()
    })
}

/// Sets the settings in `value` to a read-only sandbox with approvals. Returns whether any changed.
fn restrict_codex_settings(value: &mut Value) -> bool {
    let mut is_changed = false;
    if let Some(object) = value.as_object_mut() {
        for key in OPTIONAL_CODEX_KEYS {
            is_changed |= object.shift_remove(key).is_some_and(|removed| !removed.is_null());
        }
        for (key, member) in object {
            is_changed |= match get_restricted_setting(key) {
                Some(setting) => replace_value(member, setting),
                None => restrict_codex_settings(member),
            };
        }
    }
    is_changed
}

fn get_restricted_setting(key: &str) -> Option<Value> {
    Some(match key {
        "approval_policy" => json!("on-request"),
        "approvals_reviewer" | "requested_approvals_reviewer" => json!("user"),
        "sandbox_policy" => json!({ "type": "read-only" }),
        "permission_profile" => {
            let root = json!({ "type": "special", "value": { "kind": "root" } });
            let entries = json!([{ "path": root, "access": "read" }]);
            let file_system = json!({ "type": "restricted", "entries": entries });
            json!({ "type": "managed", "file_system": file_system, "network": "restricted" })
        }
        _ => return None,
    })
}

/// Replaces `target` with `value`, and returns whether they differed.
fn replace_value(target: &mut Value, value: Value) -> bool {
    std::mem::replace(target, value) != *target
}
