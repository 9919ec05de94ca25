//! Runs `chronicle import`.

use std::path::Path;

use serde_json::Value;

use super::files::Snapshot;
use super::machine::Machine;

/// Imports `path`, asserts that it is unchanged, and returns the action for each imported file.
#[track_caller]
pub fn run_import(machine: &Machine, path: &Path, extra_args: &[&str]) -> Vec<String> {
    let before = Snapshot::from_directory(path);
    let report = machine.run_json(&[&["import", path.to_str().unwrap()], extra_args].concat(), 0);
    Snapshot::from_directory(path).assert_unchanged_since(&before);
    let action = |file: &Value| file["action"].as_str().unwrap().to_owned();
    report["imported"].as_array().unwrap().iter().map(action).collect()
}

pub const NO_ACTIONS: [&str; 0] = [];
