//! Tests the detection and redaction of secrets, and the data that remotes receive.

mod cases;
mod commands;
mod forms;
mod guessing;
mod listing;
mod memory;
mod records;
mod rewriting;
mod rules;
mod sending;
mod split_output;
mod wrapping;

use chronicle::manifest::{SecretAction, SecretsConfig, TextPattern};
use chronicle::secrets::Scanner;

use crate::support::secrets::create_token;

const MARKER: &str = "[REDACTED:github-token]";

/// Returns the lines of a synthetic private key.
fn create_key_lines() -> Vec<String> {
    let (_, key) = chronicle::secrets::list_examples()
        .into_iter()
        .find(|(kind, _)| *kind == "private-key")
        .unwrap();
    key.lines().map(str::to_owned).collect()
}

fn create_scanner(patterns: &[&str]) -> Scanner {
    let patterns = patterns.iter().map(|text| TextPattern(text.parse().unwrap())).collect();
    Scanner::new(&SecretsConfig { action: SecretAction::Redact, patterns, allow: Vec::new() })
}
