//! Temporary machines that run the real binary, and mocks of the agents that write sessions.
//!
//! This module does not use the library, so that a library bug cannot affect the expected values.

// Each of the two test binaries uses its own part of this module.
#![allow(dead_code)]

pub mod agent;
pub mod clones;
pub mod environment;
pub mod files;
pub mod import;
pub mod machine;
pub mod mcp;
pub mod memory;
pub mod opencode;
pub mod pair;
pub mod programs;
mod records;
pub mod remote;
pub mod secrets;
pub mod session;

use std::ops::Range;
use std::path::{Path, PathBuf};

/// Asserts that `text` contains `part`, and prints `text` on failure.
#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}

/// Asserts that `text` does not contain `part`, and prints `text` on failure.
#[track_caller]
pub fn assert_not_contains(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect `{part}` in:\n{text}");
}

/// Resolves `relative` against the crate's root directory.
pub fn get_project_file(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Returns the path of `relative` among the histories that real agents wrote, and panics if it is
/// missing. They are not part of the crate: they are in `$CHRONICLE_TEST_SAMPLES`, or else in
/// `../shared/samples`. Tests that call this are `#[ignore]`d, and `tests/run` runs them.
#[track_caller]
pub fn get_sample_path(relative: &str) -> PathBuf {
    let root = match std::env::var_os("CHRONICLE_TEST_SAMPLES") {
        Some(root) => PathBuf::from(root),
        None => get_project_file("../shared/samples"),
    };
    let path = root.join(relative);
    assert!(path.exists(), "{} does not exist; set CHRONICLE_TEST_SAMPLES", path.display());
    path
}

/// Returns the seeds that `CHRONICLE_TEST_SEEDS` names, as `7` or `100..200`, or else `default`.
pub fn get_seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("CHRONICLE_TEST_SEEDS") else { return default };
    let parse = |text: &str| text.parse().expect("CHRONICLE_TEST_SEEDS is like `7` or `100..200`");
    match text.split_once("..") {
        Some((start, end)) => parse(start)..parse(end),
        None => parse(&text)..parse(&text) + 1,
    }
}
