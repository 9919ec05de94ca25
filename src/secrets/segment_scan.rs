//! Scans one segment of a session group. A command that prints a credential can have its result in
//! a later segment, if a run archived the transcript while the command was running.

use jiff::{SignedDuration, Timestamp};

use super::{RuleMatches, Scanner, SecretValue};
use crate::format::Segment;

/// How many bytes after a call are searched for its result.
const MAX_FOLLOWING_BYTES: usize = 16 << 20;
/// A call of this age without a result was interrupted, and no result is expected any more.
const MAX_CALL_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The secrets of one segment of a session group.
pub struct SegmentValues {
    /// The values that the rules found in the segment, and in the output of its commands.
    pub values: Vec<SecretValue>,
    /// Whether the segment itself has a finding.
    pub has_findings: bool,
    /// Whether the output of a command may be in a segment that is not archived yet.
    pub has_pending_output: bool,
    pub rule_matches: RuleMatches,
}

impl Scanner {
    /// Scans `segment`, and the output of its commands among `group_segments`. `load_body` returns
    /// `None` for a segment that cannot be read, and so does this function.
    pub fn scan_segment(
        &self,
        segment: &Segment,
        group_segments: &[&Segment],
        load_body: impl Fn(&Segment) -> Option<Vec<u8>>,
    ) -> Option<SegmentValues> {
        let body = load_body(segment)?;
        let rule_matches = RuleMatches::default();
        let found_values = self.find_values(&segment.header, &body, &rule_matches);
        let has_findings = found_values.is_some();
        let mut values = found_values.unwrap_or_default();
        let mut has_pending_output = false;
        if rule_matches.has_pending_command() {
            let (output_values, is_pending) =
                self.scan_with_successors(segment, body, group_segments, load_body);
            values.extend(output_values);
            has_pending_output = is_pending;
        }
        Some(SegmentValues { values, has_findings, has_pending_output, rule_matches })
    }

    /// Returns the values in `text`, which is the body of `segment`, joined with its successors, and
    /// whether a result is still expected.
    fn scan_with_successors(
        &self,
        segment: &Segment,
        mut text: Vec<u8>,
        group_segments: &[&Segment],
        load_body: impl Fn(&Segment) -> Option<Vec<u8>>,
    ) -> (Vec<SecretValue>, bool) {
        let mut later_segments = group_segments.to_vec();
        later_segments.retain(|other| {
            other.header.stream == segment.header.stream
                && other.header.start.line >= segment.get_end_position().line
                && other.id != segment.id
        });
        later_segments.sort_by_key(|other| other.header.start.line);
        let max_length = text.len() + MAX_FOLLOWING_BYTES;
        // A result is matched by the id of its call, so lines of other branches cause no false
        // match.
        for later_segment in later_segments {
            if text.len() >= max_length {
                break;
            }
            text.extend(load_body(later_segment).unwrap_or_default());
        }
        let rule_matches = RuleMatches::default();
        let values = self.find_values(&segment.header, &text, &rule_matches).unwrap_or_default();
        let is_recent = Timestamp::now().duration_since(segment.header.written) < MAX_CALL_AGE;
        let is_pending = rule_matches.has_pending_command() && text.len() < max_length && is_recent;
        (values, is_pending)
    }
}
