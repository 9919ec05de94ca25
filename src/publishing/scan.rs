//! Scans whole session groups before they are published, because a secret that is detected in one
//! line must be redacted in all other lines.

use std::collections::{BTreeSet, HashMap, HashSet};

use git2::Oid;
use rayon::prelude::*;

use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::{Segment, SessionGroupId, WriterId, is_extracted_blob};
use crate::manifest::{Remote, SecretAction};
use crate::secrets::{KnownSecrets, RULES_VERSION, Redacted, RuleMatches, Scanner, SecretValue};
use crate::state::SegmentLocation;
use crate::workspace::Workspace;

/// A value that equals no rules digest, so the next scan also reads the group's earlier segments.
const INCOMPLETE_SCAN: u64 = 0;

/// The results of scanning several session groups. The default value has no results.
#[derive(Default)]
pub struct ScanResults {
    segments: HashMap<Oid, SegmentScan>,
    /// The secret values, by agent name and session group. Groups without secrets are omitted.
    known_by_group: HashMap<(String, SessionGroupId), KnownSecrets>,
}

struct SegmentScan {
    has_findings: bool,
    rule_matches: RuleMatches,
}

/// The result of scanning one session group.
struct GroupScan {
    segments: Vec<(Oid, SegmentScan)>,
    values: BTreeSet<Vec<u8>>,
    known: KnownSecrets,
    /// Whether the state has to be updated.
    is_changed: bool,
    /// Whether a later segment may have the output of a command that prints a credential.
    has_pending_command: bool,
}

/// Scans `groups`, each a non-empty list of segments that are about to be published.
pub fn scan_groups(
    workspace: &Workspace,
    scanner: &Scanner,
    groups: &[&[Segment]],
) -> Result<ScanResults> {
    let rules_digest = compute_rules_digest(workspace)?;
    let scan = |segments: &&[Segment]| scan_group(workspace, scanner, segments, rules_digest);
    let scans = groups.par_iter().with_max_len(1).map(scan).collect::<Result<Vec<_>>>()?;

    let state = workspace.repository.state();
    let mut results = ScanResults::default();
    state.run_transaction(|| {
        for (segments, scan) in groups.iter().zip(scans) {
            let stream = &segments[0].header.stream;
            if scan.is_changed {
                let rules_digest =
                    if scan.has_pending_command { INCOMPLETE_SCAN } else { rules_digest };
                state.save_secret_values(stream, rules_digest, &scan.values)?;
            }
            results.segments.extend(scan.segments);
            if !scan.values.is_empty() {
                results.known_by_group.insert((stream.agent.clone(), stream.group_id), scan.known);
            }
        }
        Ok(())
    })?;
    Ok(results)
}

/// Makes the next scan of a session group read its earlier segments, if one of its `new_segments`
/// may have a secret. `remote` may have redacted copies of those, so that they are not published.
pub fn invalidate_scan(
    workspace: &Workspace,
    remote: &Remote,
    new_segments: &[Segment],
) -> Result<()> {
    if remote.secret_action == SecretAction::Keep {
        return Ok(());
    }
    let Some(segment) =
        new_segments.iter().find(|segment| may_have_kept_secrets(workspace, segment))
    else {
        return Ok(());
    };
    let state = workspace.repository.state();
    let stream = &segment.header.stream;
    match state.get_secret_values(stream, compute_rules_digest(workspace)?)? {
        Some(values) => {
            state.run_transaction(|| state.save_secret_values(stream, INCOMPLETE_SCAN, &values))
        }
        None => Ok(()),
    }
}

fn compute_rules_digest(workspace: &Workspace) -> Result<u64> {
    let secrets = &workspace.config.secrets;
    let rules = serde_json::to_vec(&(RULES_VERSION, &secrets.patterns, &secrets.allow))?;
    Ok(compute_digest([&rules[..]]))
}

fn may_have_kept_secrets(workspace: &Workspace, segment: &Segment) -> bool {
    let mut remotes = workspace.config.remotes.iter();
    remotes.any(|remote| {
        remote.secret_action == SecretAction::Keep
            && segment.annotations.source == Some(remote.derive_id())
    })
}

fn scan_group(
    workspace: &Workspace,
    scanner: &Scanner,
    segments: &[Segment],
    rules_digest: u64,
) -> Result<GroupScan> {
    let repository = &workspace.repository;
    let stream = &segments[0].header.stream;
    let recorded = repository.state().get_secret_values(stream, rules_digest)?;
    let mut earlier_segments = Vec::new();
    if recorded.is_none() {
        // Segments from other machines were already redacted by their writers, unless their remote
        // keeps secrets.
        let ids: HashSet<Oid> = segments.iter().map(|segment| segment.id).collect();
        earlier_segments =
            repository.state().list_group_segments(SegmentLocation::Archive, stream)?;
        earlier_segments.retain(|segment| {
            (workspace.machine.is_writer_of(segment) || may_have_kept_secrets(workspace, segment))
                && !ids.contains(&segment.id)
        });
    }

    let mut group_segments = Vec::from_iter(segments.iter().chain(&earlier_segments));
    group_segments.retain(|segment| !is_binary_blob(segment));
    let load_body = |segment: &Segment| {
        let body = repository.store().read_body(segment).ok()?;
        workspace.progress.add_completed(body.len() as u64);
        Some(body)
    };
    // An unreadable segment gets no result, so the error is reported when it is published.
    let scan_segment = |segment: &&Segment| {
        Some((segment.id, scanner.scan_segment(segment, &group_segments, load_body)?))
    };
    let results: Vec<_> = group_segments.par_iter().filter_map(scan_segment).collect();

    let recorded_count = recorded.as_ref().map(BTreeSet::len);
    let mut values = recorded.unwrap_or_default();
    let mut scanned_segments = Vec::new();
    let mut has_pending_command = false;
    for (id, result) in results {
        has_pending_command |= result.has_pending_output;
        values.extend(result.values.into_iter().map(|value| value.0));
        let scan =
            SegmentScan { has_findings: result.has_findings, rule_matches: result.rule_matches };
        scanned_segments.push((id, scan));
    }
    let is_changed = has_pending_command || recorded_count != Some(values.len());
    let known = KnownSecrets::new(&Vec::from_iter(values.iter().cloned().map(SecretValue)));
    Ok(GroupScan { segments: scanned_segments, values, known, is_changed, has_pending_command })
}

/// Returns whether `segment` is an extracted blob. It is not text, and other segments refer to it
/// by its id.
fn is_binary_blob(segment: &Segment) -> bool {
    is_extracted_blob(&segment.header.stream.file) && segment.header.writer == WriterId::default()
}

impl ScanResults {
    /// Returns `segment` without its secrets, or `None` if it has none.
    pub fn redact_segment(
        &self,
        scanner: &Scanner,
        segment: &Segment,
        load_body: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Option<Redacted>> {
        let header = &segment.header;
        let known = self.known_by_group.get(&(header.stream.agent.clone(), header.stream.group_id));
        let scan = self.segments.get(&segment.id);
        let is_clean =
            known.is_none() && scan.is_some_and(|scan| !scan.has_findings) && header.redacted == 0;
        if is_clean || is_binary_blob(segment) {
            return Ok(None);
        }
        let unscanned = RuleMatches::default();
        let rule_matches = scan.map_or(&unscanned, |scan| &scan.rule_matches);
        let no_values = KnownSecrets::default();
        Ok(scanner.redact_with(header, &load_body()?, known.unwrap_or(&no_values), rule_matches))
    }
}
