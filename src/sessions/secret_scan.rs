//! Finds the secrets of a session group, so that their repeats can be masked too.

use std::collections::HashSet;

use git2::Oid;
use rayon::prelude::*;

use crate::error::Result;
use crate::format::{Segment, SessionGroupId, Stream, is_extracted_blob};
use crate::secrets::{Scanner, SecretValue};
use crate::state::SegmentLocation;
use crate::workspace::Workspace;

/// The result of scanning one session group.
#[derive(Default)]
pub struct SecretScan {
    /// The distinct values that the rules found, sorted.
    pub values: Vec<SecretValue>,
    /// Whether any segment has a finding, or could not be scanned.
    pub has_findings: bool,
    /// The scanned segments without a finding.
    pub clean_ids: Vec<Oid>,
}

impl SecretScan {
    /// Scans the archived segments of `group_id`, except those in `skipped_ids`.
    pub fn scan_group(
        workspace: &Workspace,
        agent: &str,
        group_id: SessionGroupId,
        skipped_ids: &HashSet<Oid>,
    ) -> Result<Self> {
        let stream = Stream { agent: agent.to_owned(), group_id, file: String::new() };
        let store = workspace.repository.store();
        let segments =
            workspace.repository.state().list_group_segments(SegmentLocation::Archive, &stream)?;
        let text_segments = Vec::from_iter(
            segments.iter().filter(|segment| !is_extracted_blob(&segment.header.stream.file)),
        );
        let mut new_segments = text_segments.clone();
        new_segments.retain(|segment| !skipped_ids.contains(&segment.id));

        let scanner = Scanner::new(&workspace.config.secrets).with_agents(&workspace.config.agents);
        let load_body = |segment: &Segment| store.read_body(segment).ok();
        let scan_segment =
            |segment: &&Segment| scanner.scan_segment(segment, &text_segments, load_body);
        let results: Vec<_> = new_segments.par_iter().map(scan_segment).collect();

        let mut scan = Self::default();
        for (segment, result) in new_segments.iter().zip(results) {
            // An unreadable segment is not clean, and neither is one with a command whose output
            // is in a later segment.
            let is_clean = result.as_ref().is_some_and(|result| {
                !result.has_findings && !result.rule_matches.has_pending_command()
            });
            if is_clean {
                scan.clean_ids.push(segment.id);
            } else {
                scan.has_findings = true;
            }
            scan.values.extend(result.into_iter().flat_map(|result| result.values));
        }
        scan.values.sort();
        scan.values.dedup();
        Ok(scan)
    }
}

/// Returns a scanner that also masks the repeats of the secrets in the session group of `stream`.
pub fn create_group_scanner(workspace: &Workspace, stream: &Stream) -> Result<Scanner> {
    let scan = SecretScan::scan_group(workspace, &stream.agent, stream.group_id, &HashSet::new())?;
    Ok(Scanner::new(&workspace.config.secrets).with_known_values(&scan.values))
}
