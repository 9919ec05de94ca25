//! Runs the built-in rules: one pass for all their keywords, then each rule at its keyword.
//!
//! The search is linear. An attempt reads a bounded window unless it matches, and a rule resumes
//! after the end of its last match.

use std::ops::Range;
use std::sync::LazyLock;

use super::bytes::{count_trailing, get_window};
use super::command_output::OutputSearch;
use super::csv::CsvSearch;
use super::encoding::is_standard_base64;
use super::expression::get_secret_range;
use super::keywords::{Keyword, KeywordIndex};
use super::name::Name;
use super::rule_file::unescape_whitespace;
use super::rules::{RULES, Rule, Start};
use super::tables::TableSearch;
use super::words::WORDS;
use super::{assignment, commands, kubernetes, private_key, wrapping};
use crate::secrets::edit::Finding;

/// A rule must match within this many bytes. The match may then be longer.
const WINDOW_BYTES: usize = 1024;
/// The maximum distance from the start of a token to a keyword in it.
const MAX_LOOKBEHIND_BYTES: usize = 128;

/// The margin that is searched at each end of a long run of base64.
const DATA_BLOCK_BYTES: usize = 256;

/// The search that a keyword starts.
#[derive(Clone, Copy)]
enum Target {
    /// The rule with this index in [`RULES`].
    Rule(usize),
    PrivateKey,
    KubernetesSecret,
    Command,
    Name,
}

static KEYWORDS: LazyLock<KeywordIndex<Target>> = LazyLock::new(|| {
    let mut keywords = Vec::new();
    for (index, rule) in RULES.iter().enumerate() {
        let ignores_case = rule.start == Start::AnyCase;
        for keyword in rule.keywords.split(' ') {
            let text = unescape_whitespace(keyword);
            keywords.push(Keyword { text, ignores_case, target: Target::Rule(index) });
        }
    }
    for (text, target) in [
        (private_key::KEYWORD, Target::PrivateKey),
        (kubernetes::KEYWORD, Target::KubernetesSecret),
    ] {
        keywords.push(Keyword { text: text.into(), ignores_case: false, target });
    }
    for text in commands::KEYWORDS {
        keywords.push(Keyword { text: text.into(), ignores_case: false, target: Target::Command });
    }
    for text in WORDS.keywords.split(' ') {
        let text = unescape_whitespace(text);
        keywords.push(Keyword { text, ignores_case: true, target: Target::Name });
    }
    KeywordIndex::new(keywords)
});

/// The findings of the built-in rules in a text.
pub struct SearchResult {
    pub findings: Vec<Finding>,
    /// Whether the text has a credential-printing command without its result.
    pub has_pending_command: bool,
}

/// Returns the findings of the built-in rules in `text`. The findings of more specific rules come
/// first.
pub fn find_built_in(text: &[u8]) -> SearchResult {
    let mut search = Search { text, rule_ends: vec![0; RULES.len()], ..Search::default() };
    for region in split_around_data(text) {
        KEYWORDS.visit_matches(&text[region.clone()], |keyword, offset| {
            let start = region.start + offset;
            let range = start..start + keyword.text.len();
            match keyword.target {
                Target::Rule(index) => search.apply_rule(index, start),
                Target::PrivateKey => search.find_private_key(range),
                Target::KubernetesSecret => search.find_kubernetes_data(range),
                Target::Command => search.outputs.visit_command(text, start),
                Target::Name => search.find_named_values(range),
            }
        });
    }
    search.find_tokens_with_split_prefix();
    let has_pending_command = search.outputs.visit_results(text);
    SearchResult { findings: search.into_findings(), has_pending_command }
}

/// Returns the regions of `text` without the interior of images, signatures and other long runs of
/// standard base64, where a match would be discarded as a chance match.
fn split_around_data(text: &[u8]) -> Vec<Range<usize>> {
    let mut regions = Vec::new();
    let mut region_start = 0;
    let mut data_block_count = 0;
    for (index, block) in text.chunks_exact(DATA_BLOCK_BYTES).enumerate() {
        data_block_count = if is_data_block(block) { data_block_count + 1 } else { 0 };
        if data_block_count >= 3 {
            let previous_start = (index - 1) * DATA_BLOCK_BYTES;
            if region_start < previous_start {
                regions.push(region_start..previous_start);
            }
            region_start = previous_start + DATA_BLOCK_BYTES;
        }
    }
    regions.push(region_start..text.len());
    regions
}

fn is_data_block(block: &[u8]) -> bool {
    // `fold` has no early exit, so the compiler vectorizes it.
    let is_data =
        |chunk: &[u8]| chunk.iter().fold(true, |all, byte| all & is_standard_base64(byte));
    block.chunks_exact(32).all(is_data)
}

#[derive(Default)]
struct Search<'a> {
    text: &'a [u8],
    /// For each rule, the end of its last match.
    rule_ends: Vec<usize>,
    /// The end of the last name, or of its value if the value is a secret.
    name_end: usize,
    tables: TableSearch,
    csv: CsvSearch,
    outputs: OutputSearch<'a>,
    private_keys: Vec<Finding>,
    /// The index of the rule and the range of each match.
    rule_matches: Vec<(usize, Range<usize>)>,
    named_values: Vec<Finding>,
}

impl Search<'_> {
    fn apply_rule(&mut self, index: usize, keyword_start: usize) {
        let rule = &RULES[index];
        if keyword_start < self.rule_ends[index] {
            return;
        }
        let start = match rule.start {
            Start::Word if !self.is_word_start(keyword_start) => return,
            Start::Word | Start::Anywhere | Start::AnyCase => keyword_start,
            Start::Token => find_token_start(self.text, keyword_start).max(self.rule_ends[index]),
        };
        if let Some(part) = wrapping::find_wrapped_part(rule, self.text, start) {
            self.rule_matches.push((index, part));
        }
        let Some(candidate) = find_candidate(rule, self.text, start) else { return };
        self.rule_ends[index] = candidate.end;
        for secret in rule.validator.select_secrets(self.text, candidate) {
            self.rule_matches.push((index, secret));
        }
    }

    /// Finds the wrapped tokens whose keyword contains the line break.
    fn find_tokens_with_split_prefix(&mut self) {
        for prefix in wrapping::find_split_prefixes(self.text) {
            KEYWORDS.visit_matches(&prefix.joined, |keyword, offset| {
                if let Target::Rule(index) = keyword.target
                    && offset == 0
                    && keyword.text.len() > prefix.head_length
                    && let Some(token) =
                        wrapping::find_wrapped_part(&RULES[index], self.text, prefix.start)
                {
                    self.rule_matches.push((index, token));
                }
            });
        }
    }

    /// Returns whether `offset` follows a separator, a percent-encoded byte or another secret.
    fn is_word_start(&self, offset: usize) -> bool {
        match &self.text[..offset] {
            [] | [.., b'%', _, _] => true,
            [.., previous] if !previous.is_ascii_alphanumeric() => true,
            _ => self.rule_matches.last().is_some_and(|(_, secret)| secret.end == offset),
        }
    }

    fn find_private_key(&mut self, keyword: Range<usize>) {
        if self.private_keys.last().is_none_or(|last| last.range.end <= keyword.start) {
            self.private_keys.extend(private_key::find_key_parts(self.text, keyword));
        }
    }

    fn find_kubernetes_data(&mut self, keyword: Range<usize>) {
        self.named_values.extend(kubernetes::find_data_values(self.text, keyword));
    }

    fn find_named_values(&mut self, keyword: Range<usize>) {
        if keyword.start < self.name_end {
            return;
        }
        let range = Name::find_range(self.text, keyword);
        self.name_end = range.end;
        let Some(name) = Name::parse(self.text, range) else { return };
        let mut secrets = assignment::find_values(self.text, &name);
        if let Some(last) = secrets.last() {
            self.name_end = last.end;
        }
        secrets.extend(self.tables.find_column_values(self.text, &name));
        secrets.extend(self.csv.find_column_values(self.text, &name));
        for range in secrets {
            self.named_values.push(Finding { range, kind: name.get_kind(), continues: false });
        }
    }

    fn into_findings(mut self) -> Vec<Finding> {
        let mut findings = self.private_keys;
        self.rule_matches.sort_by_key(|(index, _)| *index);
        for (index, range) in self.rule_matches {
            findings.push(Finding { range, kind: &RULES[index].kind, continues: false });
        }
        findings.extend(self.named_values);
        findings.extend(self.outputs.into_findings());
        findings
    }
}

fn find_token_start(text: &[u8], offset: usize) -> usize {
    let is_in_token = |byte: &u8| !byte.is_ascii_whitespace() && !b"\"'".contains(byte);
    offset - count_trailing(&text[..offset], MAX_LOOKBEHIND_BYTES, is_in_token)
}

/// Returns the range of the secret if the expression of `rule` matches at `start`.
fn find_candidate(rule: &Rule, text: &[u8], start: usize) -> Option<Range<usize>> {
    let regex = rule.expression.get_regex();
    let mut haystack = get_window(text, start, WINDOW_BYTES);
    if !regex.is_match(haystack) {
        return None;
    }
    let mut captures = regex.captures(haystack)?;
    // A match that nears the end of the window may have an optional part beyond it.
    while captures.get_match().end() > haystack.len() / 2 && start + haystack.len() < text.len() {
        haystack = get_window(text, start, haystack.len() * 2);
        captures = regex.captures(haystack)?;
    }
    let secret = get_secret_range(&captures);
    Some(start + secret.start..start + secret.end)
}
