//! Maps mirror ids to OpenCode's native ids, which must be unique across sessions. The mapping is
//! reversible from the id alone, so it needs no stored state.

use std::ops::Range;

use crate::canonical::Record;
use crate::digest::compute_digest;

const SESSION_ID_PREFIX: &str = "ses_";

/// Returns whether `id` is safe as a file name and as a command-line argument.
pub fn is_safe_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Returns the native id for the mirror's session `id`. A fork's id is a UUID, which OpenCode
/// rejects without the prefix.
pub fn to_native_session_id(id: &str) -> String {
    if id.starts_with(SESSION_ID_PREFIX) {
        id.to_owned()
    } else {
        format!("{SESSION_ID_PREFIX}{id}")
    }
}

/// Returns the mirror id for the session id `native`. The ids that OpenCode generates contain no
/// hyphen.
pub fn to_mirror_session_id(native: &str) -> &str {
    native.strip_prefix(SESSION_ID_PREFIX).filter(|id| id.contains('-')).unwrap_or(native)
}

/// Returns the suffix for message and part ids of `session` that another session already uses. A
/// suffix preserves the sort order of the ids.
pub fn derive_suffix(session: &str) -> String {
    format!("-{:016x}", compute_digest([session.as_bytes()]))
}

/// Returns the ranges of the session, message and part ids in `record`, in order.
pub fn locate_id_fields(record: &Record) -> Vec<Range<usize>> {
    let paths: [&[&str]; 8] = [
        &["info", "id"],
        &["info", "sessionID"],
        &["info", "parentID"],
        &["parts", "id"],
        &["parts", "sessionID"],
        &["parts", "messageID"],
        &["parts", "tail_start_id"],
        &["parts", "state", "attachments", "sessionID"],
    ];
    let mut fields: Vec<_> = paths.iter().flat_map(|path| record.locate_values(path)).collect();
    fields.sort_by_key(|field| field.start);
    fields
}

/// Returns `line` with each id replaced for which `map_id` returns a new id.
pub fn replace_ids(line: &[u8], map_id: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    let mut output = Vec::with_capacity(line.len());
    let mut copied_length = 0;
    for field in locate_id_fields(&Record::scan_unprotected(line)) {
        if let Some(id) = str::from_utf8(&line[field.clone()]).ok().and_then(&map_id) {
            output.extend_from_slice(&line[copied_length..field.start]);
            output.extend_from_slice(id.as_bytes());
            copied_length = field.end;
        }
    }
    output.extend_from_slice(&line[copied_length..]);
    output
}
