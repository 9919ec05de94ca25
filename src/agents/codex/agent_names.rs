//! Codex names its agents `/root`, `/root/checker` and so on. These names are not paths, even if
//! `/root` is the home directory.

const ROOT_AGENT_NAME: &[u8] = b"/root";

/// Returns whether `value` of the field `key` is an agent's name, or documents such names.
pub fn contains_agent_names(key: &[u8], value: &[u8]) -> bool {
    const KEYS: [&[u8]; 5] = [b"author", b"recipient", b"sender", b"target", b"task_name"];
    value.starts_with(ROOT_AGENT_NAME) && (key.ends_with(b"agent_path") || KEYS.contains(&key))
        || value.starts_with(b"<multi_agent_role>")
        || key == b"description" && memchr::memmem::find(value, b"`/root/task").is_some()
}

/// Returns whether `text` starts with an agent's name, inside a message or a tool's arguments or
/// output. `before` is the preceding text.
pub fn starts_with_agent_name(before: &[u8], text: &[u8]) -> bool {
    const LABELS: [&[u8]; 3] = [b"Task name: ", b"Sender: ", br#"<agent name=\""#];
    const KEYS: [&[u8]; 3] = [br#"task_name\":"#, br#"agent_name\":"#, br#"\"target\":"#];
    let get_key = || before.strip_suffix(br#"\""#).unwrap_or_default().trim_ascii_end();
    text.starts_with(ROOT_AGENT_NAME)
        && (LABELS.iter().any(|label| before.ends_with(label))
            || KEYS.iter().any(|name| get_key().ends_with(name)))
}
