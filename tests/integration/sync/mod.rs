//! Tests syncing between temporary machines, using the real binary and a bare repository.

mod branches;
mod directories;
mod exclude;
mod forget;
mod memory;
mod reports;
mod restore;
mod samples;
mod sidecars;
mod stages;
mod unsupported_files;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::machine::Machine;
use crate::support::pair::{Pair, collect_field, list_conversations};

/// Returns the ids of the sessions that `stage` changed according to the run's `report`.
#[track_caller]
fn list_reported_sessions<'a>(report: &'a Value, stage: &str) -> BTreeSet<&'a str> {
    let stage = report["stages"].as_array().unwrap().iter().find(|entry| entry["stage"] == stage);
    let changes = stage.unwrap()["changes"].as_array().unwrap();
    changes.iter().filter_map(|change| change["session"].as_str()).collect()
}

/// Runs chronicle on `machine` and returns the JSON report. Accepts exit status 3 (skipped files).
#[track_caller]
fn sync_or_skip(machine: &Machine) -> Value {
    let output = machine.create_command(&["run", "--json"]).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 3)), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}
