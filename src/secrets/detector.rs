//! Finds secrets with the built-in rules, the manifest's patterns and a session's known values.

mod assignment;
mod bytes;
mod classification;
mod command_output;
mod commands;
mod context;
mod csv;
mod custom;
mod encoding;
mod examples;
mod expression;
mod keywords;
mod known;
mod kubernetes;
mod literal;
mod name;
mod private_key;
mod randomness;
mod rule_file;
mod rules;
mod search;
mod shell_syntax;
mod tables;
mod validator;
mod value;
pub mod view;
mod words;
mod wrapping;

use std::ops::Range;
use std::sync::OnceLock;

use self::bytes::{count_leading, count_trailing};
pub use self::encoding::is_base64;
pub use self::examples::list_examples;
pub use self::known::{KIND as REPEAT_KIND, KnownSecrets, SecretValue};
use super::edit::Finding;
use crate::canonical::find_markers;
use crate::manifest::{SecretsConfig, TextPattern};

/// Increases when the built-in rules change, which invalidates all data derived with older rules.
pub const RULES_VERSION: u32 = 6;

/// A finding with this many bytes of base64 around it is a chance match in encoded data.
const MIN_SURROUNDING_DATA_BYTES: usize = 200;

/// The built-in rules, with the manifest's additions and exceptions.
#[derive(Clone)]
pub struct Detector {
    patterns: Vec<TextPattern>,
    allow: Vec<TextPattern>,
}

/// Caches the rules' findings in one text, so that only its first scan runs the rules.
#[derive(Default)]
pub struct RuleMatches(OnceLock<search::SearchResult>);

impl RuleMatches {
    /// Returns whether the scanned text has a credential-printing command without its result.
    pub fn has_pending_command(&self) -> bool {
        self.0.get().is_some_and(|result| result.has_pending_command)
    }
}

impl Detector {
    pub fn new(config: &SecretsConfig) -> Self {
        Self { patterns: config.patterns.clone(), allow: config.allow.clone() }
    }

    /// Returns the secrets in `raw`, ordered by start. If `is_log` is set, no finding spans
    /// lines.
    pub fn find_secrets(
        &self,
        raw: &[u8],
        is_log: bool,
        known: &KnownSecrets,
        rule_matches: &RuleMatches,
    ) -> Vec<Finding> {
        let view = view::View::new(raw);
        let text = &view.text;
        let mut findings = rule_matches.0.get_or_init(|| self.match_rules(text)).findings.clone();
        findings.extend(known.find_occurrences(text));
        findings.retain(|Finding { range, .. }| {
            let is_allowed = self.allow.iter().any(|allow| allow.0.is_match(&text[range.clone()]));
            !range.is_empty() && !is_allowed && !is_inside_data(text, range)
        });
        if findings.is_empty() {
            return findings;
        }
        view.locate_ranges(findings.iter_mut().map(|finding| &mut finding.range));
        let mut gaps: Vec<_> = find_markers(raw).collect();
        if is_log {
            gaps.extend(memchr::memchr_iter(b'\n', raw).map(|offset| offset..offset + 1));
        }
        gaps.sort_by_key(|gap| gap.start);
        let pieces = findings.iter().flat_map(|finding| {
            let first = gaps.partition_point(|gap| gap.end <= finding.range.start);
            finding.subtract_ranges(gaps[first..].iter().cloned())
        });
        let mut pieces: Vec<_> = pieces.collect();
        pieces.sort_by_key(|piece| piece.range.start);
        pieces
    }

    fn match_rules(&self, text: &[u8]) -> search::SearchResult {
        let mut result = search::find_built_in(text);
        for pattern in &self.patterns {
            result.findings.extend(custom::find_matches(&pattern.0, text));
        }
        result
    }
}

/// Returns whether `range` is part of a long run of base64 in `text`.
fn is_inside_data(text: &[u8], range: &Range<usize>) -> bool {
    let before = count_trailing(&text[..range.start], MIN_SURROUNDING_DATA_BYTES, is_base64);
    let after = count_leading(&text[range.end..], MIN_SURROUNDING_DATA_BYTES, is_base64);
    before + after >= MIN_SURROUNDING_DATA_BYTES && text[range.clone()].iter().all(is_base64)
}

#[cfg(test)]
mod tests;
