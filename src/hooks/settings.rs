//! A hook in a JSON file, at `hooks.SessionEnd[].hooks[]`.

use std::time::Duration;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::command::{find_wait_timeout, format_shell_command, parse_shell_command};
use super::format::Format;
use crate::error::{Error, Result};

const EVENT: &str = "SessionEnd";

/// The agent's timeout exceeds that of `--wait` by this much, so that the hook can report it.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(5);

/// The unit in which an agent reads a hook's `timeout`.
pub enum TimeoutUnit {
    Seconds,
    Milliseconds,
}

pub struct Settings(pub TimeoutUnit);

impl Format for Settings {
    fn find_hook(&self, text: &str) -> Result<Option<Vec<String>>> {
        Ok(find_own_entry(text)?.as_ref().and_then(parse_arguments))
    }

    fn add_hook(&self, text: &str, arguments: &[String]) -> Result<String> {
        let mut settings = parse_settings(text)?;
        remove_own_hooks(&mut settings);
        let mut entry = json!({"type": "command", "command": format_shell_command(arguments)?});
        if let Some(wait_timeout) = find_wait_timeout(arguments) {
            let seconds = (wait_timeout + TIMEOUT_MARGIN).as_secs();
            entry["timeout"] = match self.0 {
                TimeoutUnit::Seconds => seconds.into(),
                TimeoutUnit::Milliseconds => (1000 * seconds).into(),
            };
        }
        let group = json!({"hooks": [entry]});
        match &mut settings["hooks"][EVENT] {
            Value::Array(groups) => groups.push(group),
            absent => *absent = json!([group]),
        }
        serialize_settings(&settings, text)
    }

    fn remove_hook(&self, text: &str) -> Result<Option<String>> {
        let mut settings = parse_settings(text)?;
        remove_own_hooks(&mut settings);
        remove_key_if_empty(&mut settings["hooks"], EVENT, &json!([]));
        remove_key_if_empty(&mut settings, "hooks", &json!({}));
        serialize_settings(&settings, text).map(Some)
    }

    fn are_hooks_disabled(&self, text: &str) -> bool {
        parse_settings(text).is_ok_and(|settings| settings["disableAllHooks"] == true)
    }
}

/// Returns the JSON object of chronicle's hook in `text`.
pub(super) fn find_own_entry(text: &str) -> Result<Option<Value>> {
    let settings = parse_settings(text)?;
    let groups = settings["hooks"][EVENT].as_array().into_iter().flatten();
    let mut entries = groups.filter_map(|group| group["hooks"].as_array()).flatten();
    Ok(entries.find(|entry| parse_arguments(entry).is_some()).cloned())
}

fn parse_settings(text: &str) -> Result<Value> {
    let create_error = |cause: String| Error::failed(cause).hint("fix the file, then try again");
    let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.trim().is_empty());
    let settings: Value = serde_json::from_str(text.unwrap_or("{}"))
        .map_err(|cause| create_error(format!("the file is not JSON: {cause}")))?;
    let has_expected_structure = settings.is_object()
        && settings.get("hooks").is_none_or(Value::is_object)
        && settings["hooks"].get(EVENT).is_none_or(Value::is_array);
    if !has_expected_structure {
        return Err(create_error(format!(
            "the JSON structure does not allow an array at `hooks.{EVENT}`"
        )));
    }
    Ok(settings)
}

/// Removes chronicle's hooks from `settings`, and the groups that become empty as a result.
fn remove_own_hooks(settings: &mut Value) {
    let groups = settings.get_mut("hooks").and_then(|hooks| hooks.get_mut(EVENT));
    let Some(Value::Array(groups)) = groups else { return };
    groups.retain_mut(|group| match group.get_mut("hooks") {
        Some(Value::Array(hooks)) if !hooks.is_empty() => {
            hooks.retain(|hook| parse_arguments(hook).is_none());
            !hooks.is_empty()
        }
        _ => true,
    });
}

fn parse_arguments(hook: &Value) -> Option<Vec<String>> {
    parse_shell_command(hook["command"].as_str()?)
}

fn remove_key_if_empty(object: &mut Value, key: &str, empty: &Value) {
    if let Some(object) = object.as_object_mut().filter(|object| object.get(key) == Some(empty)) {
        object.shift_remove(key);
    }
}

/// Serializes `settings` with the indentation of `original_text`, to keep the diff small in a
/// dotfiles repository.
fn serialize_settings(settings: &Value, original_text: &str) -> Result<String> {
    let indents = original_text.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    let indent = indents.into_iter().find(|indent| !indent.is_empty()).unwrap_or("  ");
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    settings.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned() + "\n")
}
