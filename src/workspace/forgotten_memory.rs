//! Applies a tombstone for memory to this machine's copy of that memory.
//!
//! The session group of memory is derived from its directory. The copy is in another group if this
//! machine has the project at another path.

use std::collections::HashSet;

use super::{AgentInstance, Projects, Workspace, canonicalize_record};
use crate::agents::FileKind;
use crate::canonical::{Record, Syntax};
use crate::error::Result;
use crate::format::{LineId, Segment, Stream, Tombstone, Versions};
use crate::manifest::Level;
use crate::merge::{Line, split_lines};
use crate::repository::{FORGOTTEN_RECORD_KEY, digest_line, is_significant};

/// Records the forgotten lines for each local file that descends from a version which is about to
/// be removed, and returns a tombstone for each of those files.
pub fn extend_to_local_memory(workspace: &Workspace) -> Result<Vec<Tombstone>> {
    let repository = &workspace.repository;
    let mut local_tombstones = Vec::new();
    for (stream, tombstone) in repository.list_forgotten_memory()? {
        let Some(instance) = workspace.find_agent(&stream.agent) else { continue };
        let segments = repository.state().list_versions(&stream, FileKind::MergedDocument)?;
        let mut covered = segments.clone();
        covered.retain(|segment| segment.header.stream == stream && tombstone.covers(segment));
        if covered.is_empty() {
            continue;
        }
        let versions = Versions::new(&segments);
        for (group_id, record) in
            repository.synced().list_memory_records(&instance.key, &stream.file)?
        {
            let ancestors = versions.collect_ancestors(record.base);
            let is_ancestor = |segment: &Segment| ancestors.contains(&segment.get_end_position());
            if group_id == stream.group_id || !covered.iter().any(is_ancestor) {
                continue;
            }
            let local_stream = Stream { group_id, ..stream.clone() };
            let digests = digest_local_lines(workspace, instance, &covered)?;
            repository.synced().add_shared_log_line_ids(
                FORGOTTEN_RECORD_KEY,
                &local_stream,
                &digests,
            )?;
            local_tombstones.push(Tombstone::for_versions(
                &local_stream,
                &covered,
                &[],
                tombstone.purge,
            ));
        }
    }
    Ok(local_tombstones)
}

/// Returns the digests of the lines in `segments`, with the writer's paths and with local paths.
fn digest_local_lines(
    workspace: &Workspace,
    instance: &AgentInstance,
    segments: &[Segment],
) -> Result<Vec<LineId>> {
    let projects = Projects::new(workspace)?;
    let mapper = instance.create_directory_name_mapper(&workspace.machine.home);
    let mut digests = HashSet::new();
    for segment in segments {
        let body = workspace.repository.store().read_body(segment)?;
        let mut local_text = Vec::new();
        projects.create_localizer(instance, &mapper, &segment.header, Syntax::Text)(
            &body,
            &mut local_text,
        );
        let local_body =
            canonicalize_record(&mapper, &Record::from_plain_text(&local_text), Level::Text);
        let lines: Vec<Line<()>> =
            [body, local_body].iter().flat_map(|text| split_lines(text)).collect();
        let significant_lines = lines.iter().filter(|line| is_significant(line));
        digests.extend(significant_lines.map(|line| digest_line(&line.bytes)));
    }
    Ok(Vec::from_iter(digests))
}
