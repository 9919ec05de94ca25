//! Describes the shape of JSON values, without the parts that differ between runs.

use std::collections::BTreeSet;

use serde_json::Value;

/// The keys whose values are names from a fixed set, and therefore part of the interface.
const ENUM_KEYS: [&str; 9] =
    ["action", "fault", "grade", "kind", "level", "role", "source", "speaker", "stage"];

/// The objects whose keys are data, such as a project's path, and which are shown as `*`.
const MAP_KEYS: [&str; 8] =
    ["agents", "days", "machines", "models", "months", "projects", "remotes", "sessions"];

/// One line for each path to a scalar, such as `.stages[].changes[].action = "sent"`.
#[derive(Default)]
pub struct KeyPaths(BTreeSet<String>);

impl KeyPaths {
    /// Adds the paths in `value`, each after `prefix`.
    pub fn add(&mut self, prefix: &str, value: &Value) {
        let description = match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (key, field) in fields {
                    let key = if ends_in_key(prefix, &MAP_KEYS) { "*" } else { key };
                    self.add(&format!("{prefix}.{key}"), field);
                }
                return;
            }
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.add(&format!("{prefix}[]"), item);
                }
                return;
            }
            Value::String(_) if ends_in_key(prefix, &ENUM_KEYS) => format!(" = {value}"),
            Value::String(_) => ": string".to_owned(),
            Value::Number(_) => ": number".to_owned(),
            Value::Bool(_) => ": boolean".to_owned(),
            Value::Null | Value::Array(_) | Value::Object(_) => format!(" = {value}"),
        };
        self.0.insert(format!("{prefix}{description}\n"));
    }

    pub fn into_text(self) -> String {
        self.0.into_iter().collect()
    }
}

fn ends_in_key(path: &str, keys: &[&str]) -> bool {
    path.rsplit('.').next().is_some_and(|key| keys.contains(&key))
}
