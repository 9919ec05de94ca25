//! Applies the detector to segments, text and JSON values.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::detector::{Detector, KnownSecrets, REPEAT_KIND, RuleMatches, SecretValue, view};
use super::edit::{self, Edit, Finding};
use super::layout::Layout;
use super::record;
use crate::agents;
use crate::canonical::{Syntax, find_marker_digests};
use crate::conversation::{Call, Part, Turn};
use crate::format::Header;
use crate::manifest::{AgentConfig, SecretsConfig};

/// Finds and replaces the secrets in segments and in text.
pub struct Scanner {
    pub(super) detector: Detector,
    declared_agents: Vec<AgentConfig>,
    /// Values that are masked wherever they occur.
    known: KnownSecrets,
    has_masked_repeat: AtomicBool,
}

/// A segment without its secrets.
pub struct Redacted {
    /// The header, with the number of secrets added to `redacted`.
    pub header: Header,
    /// The body, with markers in place of the secrets.
    pub body: Vec<u8>,
    /// The kinds of the secrets, sorted and deduplicated.
    pub kinds: Vec<String>,
}

/// A secret in a segment's body.
pub struct SecretMatch {
    /// The zero-based index of the secret's line in the body.
    pub line: usize,
    /// The kind of the rule that matched.
    pub kind: &'static str,
    /// A short prefix that identifies the secret, followed by asterisks.
    pub masked: String,
}

impl Scanner {
    /// Creates a scanner from `config`. The caller applies `config.action`.
    pub fn new(config: &SecretsConfig) -> Self {
        Self {
            detector: Detector::new(config),
            declared_agents: Vec::new(),
            known: KnownSecrets::default(),
            has_masked_repeat: AtomicBool::default(),
        }
    }

    /// Returns a scanner that parses the files of declared `agents` with their manifest
    /// declarations.
    pub fn with_agents(self, agents: &[AgentConfig]) -> Self {
        let declared_agents = agents.iter().filter(|agent| agent.declaration.is_some());
        Self { declared_agents: declared_agents.cloned().collect(), ..self }
    }

    /// Returns a copy of this scanner that also masks each occurrence of `values`.
    pub fn with_known_values(&self, values: &[SecretValue]) -> Self {
        let known = KnownSecrets::new(values);
        Self {
            detector: self.detector.clone(),
            declared_agents: self.declared_agents.clone(),
            known,
            has_masked_repeat: AtomicBool::default(),
        }
    }

    /// Returns whether this scanner has masked a known value that no rule found.
    pub fn has_masked_repeat(&self) -> bool {
        self.has_masked_repeat.load(Ordering::Relaxed)
    }

    pub(super) fn get_layout(&self, name: &str, kind: &str, file: &str) -> Layout {
        let declared_agent = self
            .declared_agents
            .iter()
            .find(|agent| agent.name == name && agent.kind.name() == kind);
        Layout::new(
            declared_agent
                .map(agents::create_declared_schema)
                .or_else(|| agents::create_schema(kind)),
            file,
        )
    }

    /// Returns the redacted segment, or `None` if nothing changes. A log keeps its line count.
    pub fn redact_segment(&self, header: &Header, body: &[u8]) -> Option<Redacted> {
        self.redact_with(header, body, &KnownSecrets::default(), &RuleMatches::default())
    }

    /// Redacts like [`Self::redact_segment`], and also replaces each occurrence of the `known`
    /// values. `rule_matches` must belong to `body`.
    pub fn redact_with(
        &self,
        header: &Header,
        body: &[u8],
        known: &KnownSecrets,
        rule_matches: &RuleMatches,
    ) -> Option<Redacted> {
        let layout = self.get_layout(&header.stream.agent, &header.kind, &header.stream.file);
        let (mut findings, mut edits) = self.plan_edits_with(&layout, body, known, rule_matches);
        if header.redacted > 0 {
            let digests = find_marker_digests(body);
            edits.extend(digests.map(|range| Edit { range, text: String::new() }));
            edits.sort_by_key(|edit| edit.range.start);
            edits.dedup_by(|next, last| next.range.start < last.range.end);
        }
        let title = header.title.as_ref().map_or("", |title| &title.text).as_bytes();
        let (title_findings, title_edits) =
            self.plan_edits_with(&Layout::TEXT, title, known, &RuleMatches::default());
        findings.extend(title_findings);
        if findings.is_empty() && edits.is_empty() {
            return None;
        }
        let mut header = header.clone();
        header.redacted += findings.iter().filter(|finding| !finding.continues).count();
        if let Some(redacted) = &mut header.title {
            redacted.text =
                String::from_utf8_lossy(&edit::apply_edits(title, &title_edits)).into_owned();
        }
        let kinds = BTreeSet::from_iter(findings.iter().map(|finding| finding.kind));
        let kinds = kinds.into_iter().map(str::to_owned).collect();
        Some(Redacted { header, body: edit::apply_edits(body, &edits), kinds })
    }

    /// Returns the values for [`KnownSecrets`] in a segment, or `None` if it has no secret.
    pub fn find_values(
        &self,
        header: &Header,
        body: &[u8],
        rule_matches: &RuleMatches,
    ) -> Option<Vec<SecretValue>> {
        let layout = self.get_layout(&header.stream.agent, &header.kind, &header.stream.file);
        let (findings, _) = self.plan_edits_with(&layout, body, &self.known, rule_matches);
        let title = header.title.as_ref().map_or("", |title| &title.text);
        if findings.is_empty() && self.mask_text(title) == title {
            return None;
        }
        Some(findings.iter().flat_map(|finding| SecretValue::from_finding(body, finding)).collect())
    }

    /// Returns the plain `text` with its secrets replaced by markers.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (_, edits) = self.plan_edits(&Layout::TEXT, text.as_bytes());
        if edits.is_empty() {
            return text.into();
        }
        String::from_utf8_lossy(&edit::apply_edits(text.as_bytes(), &edits)).into_owned().into()
    }

    /// Replaces the secrets in `value` with markers, including secrets that only their key
    /// identifies.
    pub fn mask_json(&self, value: &mut Value) {
        let layout = Layout { syntax: Syntax::Json, ..Layout::TEXT };
        let text = value.to_string();
        let (_, edits) = self.plan_edits(&layout, text.as_bytes());
        if !edits.is_empty() {
            *value = serde_json::from_slice(&edit::apply_edits(text.as_bytes(), &edits))
                .unwrap_or_default();
        }
    }

    /// Replaces the secrets in `turn` with markers.
    pub fn mask_turn(&self, turn: &mut Turn) {
        for part in &mut turn.parts {
            if let Part::ToolCall(call) = part {
                self.mask_json(&mut call.input);
                *call = Call::new(&call.id, &call.name, call.input.take());
            } else if let Some(text) = part.as_text_mut()
                && let Cow::Owned(masked) = self.mask_text(text)
            {
                *text = masked;
            }
        }
    }

    /// Returns the secrets that [`Self::redact_segment`] would remove from `body`, sorted by
    /// offset.
    pub fn find_matches(&self, header: &Header, body: &[u8]) -> Vec<SecretMatch> {
        let layout = self.get_layout(&header.stream.agent, &header.kind, &header.stream.file);
        let (findings, _) = self.plan_edits(&layout, body);
        let mut matches = Vec::new();
        let mut line = 0;
        let mut offset = 0;
        for Finding { range, kind, .. } in findings.into_iter().filter(|finding| !finding.continues)
        {
            line += memchr::memchr_iter(b'\n', &body[offset..range.start]).count();
            offset = range.start;
            let secret = view::read_view(&body[range]);
            let secret = String::from_utf8_lossy(&secret);
            let prefix = secret.chars().take((secret.chars().count() / 8).min(4));
            matches.push(SecretMatch {
                line,
                kind,
                masked: prefix.chain("****".chars()).collect(),
            });
        }
        matches
    }

    /// Returns the secrets in `body` and the edits that remove them, both sorted by offset.
    pub(super) fn plan_edits(&self, layout: &Layout, body: &[u8]) -> (Vec<Finding>, Vec<Edit>) {
        let (findings, edits) =
            self.plan_edits_with(layout, body, &self.known, &RuleMatches::default());
        if findings.iter().any(|finding| finding.kind == REPEAT_KIND) {
            self.has_masked_repeat.store(true, Ordering::Relaxed);
        }
        (findings, edits)
    }

    fn plan_edits_with(
        &self,
        layout: &Layout,
        body: &[u8],
        known: &KnownSecrets,
        rule_matches: &RuleMatches,
    ) -> (Vec<Finding>, Vec<Edit>) {
        let detected = self.detector.find_secrets(body, layout.is_log, known, rule_matches);
        let mut detected = detected.into_iter().peekable();
        let mut findings = Vec::new();
        let mut edits = Vec::new();
        while let Some(first) = detected.peek() {
            let record_range = if layout.is_log {
                edit::find_enclosing_lines(body, &first.range)
            } else {
                0..body.len()
            };
            let record_findings =
                std::iter::from_fn(|| detected.next_if(|next| next.range.start < record_range.end));
            let record_findings = record_findings
                .map(|finding| finding.with_offset(|offset| offset - record_range.start))
                .collect();
            let (clipped_findings, record_edits) =
                record::plan_edits(layout, &body[record_range.clone()], record_findings);
            findings.extend(
                clipped_findings
                    .into_iter()
                    .map(|finding| finding.with_offset(|offset| offset + record_range.start)),
            );
            edits.extend(
                record_edits
                    .into_iter()
                    .map(|edit| edit.with_offset(|offset| offset + record_range.start)),
            );
        }
        (findings, edits)
    }
}
