//! Derives new line ids for the versions of a document, parents first.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Purpose;
use super::replacements::Replacements;
use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::{LineId, Position, Segment, Versions};
use crate::store::Store;

/// Returns whether the line id of the redacted `part` differs from the id derived from `body`.
pub fn has_revealing_line_id(part: &Segment, body: &[u8]) -> bool {
    part.line_ids != [part.header.start.line_id.derive_next_id(derive_identity(part, body))]
}

fn derive_identity(part: &Segment, body: &[u8]) -> u64 {
    let is_last = part.header.version.is_some();
    compute_digest([body, &[u8::from(is_last)]])
}

/// Returns the line ids and content digests that change among the versions in `segments`.
pub fn derive_line_ids(
    store: &Store,
    segments: &[Segment],
    purpose: Purpose,
) -> Result<Replacements> {
    let versions = Versions::new(segments);
    let Replacements { mut new_line_ids, mut new_digests } = match purpose {
        Purpose::Unify => map_older_revisions(segments),
        Purpose::Redact { .. } => Replacements::default(),
    };
    let mut last_parts: Vec<_> =
        segments.iter().filter(|part| part.header.version.is_some()).collect();
    last_parts.sort_by_key(|part| part.header.start.line);
    for last_part in last_parts {
        let (Some(version), Some(parts)) =
            (&last_part.header.version, versions.find_parts(last_part.get_end_position()))
        else {
            continue;
        };
        let replace = |parent: &Position| Position {
            line_id: *new_line_ids.get(&parent.line_id).unwrap_or(&parent.line_id),
            ..*parent
        };
        let parents: Vec<_> = version.parents.iter().map(replace).collect();
        let is_target = match purpose {
            Purpose::Unify => false,
            Purpose::Redact { targets, .. } => parts.iter().any(|part| targets.contains(&part.id)),
        };
        if new_line_ids.contains_key(&last_part.get_end_position().line_id)
            || !is_target && parents == version.parents
        {
            continue;
        }

        let mut line_id = Versions::derive_start_position(&parents).line_id;
        let mut content_digest = LineId::default();
        new_line_ids.insert(parts[0].header.start.line_id, line_id);
        for part in parts {
            let body = match purpose {
                Purpose::Unify => store.read_body(part)?,
                Purpose::Redact { load_body, .. } => load_body(part)?,
            };
            let identity = derive_identity(part, &body);
            line_id = line_id.derive_next_id(identity);
            content_digest = content_digest.derive_next_id(identity);
            new_line_ids.insert(part.get_end_position().line_id, line_id);
        }
        new_digests.insert(last_part.get_end_position().line_id, content_digest.into());
    }
    new_line_ids.retain(|old, new| old != new);
    Ok(Replacements { new_line_ids, new_digests })
}

/// Maps the line ids of each segment to those of its copy with the highest revision.
fn map_older_revisions(segments: &[Segment]) -> Replacements {
    let mut by_priority: Vec<&Segment> = segments.iter().collect();
    by_priority
        .sort_by_key(|segment| (Reverse(segment.header.revision), segment.get_end_position()));
    let mut best_by_origin = HashMap::new();
    let mut new_line_ids = HashMap::new();
    let mut new_digests = HashMap::new();
    for segment in by_priority {
        let origin = (&segment.header.stream, segment.header.derive_origin_id());
        let best = *best_by_origin.entry(origin).or_insert(segment);
        if best.get_end_position() == segment.get_end_position() {
            continue;
        }
        new_line_ids.insert(segment.header.start.line_id, best.header.start.line_id);
        new_line_ids.insert(segment.get_end_position().line_id, best.get_end_position().line_id);
        if let Some(version) = &best.header.version {
            new_digests.insert(segment.get_end_position().line_id, version.digest);
        }
    }
    new_line_ids.retain(|old, new| old != new);
    Replacements { new_line_ids, new_digests }
}
