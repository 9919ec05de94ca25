//! Assigns new line ids to archived lines, and updates all references to the old ids.
//!
//! There are two purposes. A line id that was derived from a secret must not be published with the
//! redacted line. Copies of one line with different line ids must not look like a divergence.

mod document;
mod log;
mod replacements;

use std::collections::{BTreeMap, HashMap, HashSet};

use git2::Oid;
use rayon::prelude::*;

pub use self::log::may_have_duplicates;
pub use self::replacements::Purpose;
use self::replacements::{LineIdMap, Replacements};
use crate::agents::{self, AgentSchema, FileKind};
use crate::digest::ContentHash;
use crate::error::Result;
use crate::format::{Header, LineId, Segment, SessionGroupId, Stream};
use crate::repository::LineSet;
use crate::state::{LineIdReplacement, SegmentLocation};
use crate::store::PackWriter;
use crate::workspace::{Projects, Workspace};

/// The new line ids for one stream.
struct Relabelling {
    stream: Stream,
    file_kind: FileKind,
    /// The segments that may have or refer to an old line id.
    segments: Vec<Segment>,
    new_line_ids: LineIdMap,
    new_digests: HashMap<LineId, ContentHash>,
    revision: u32,
}

/// Relabels each of `streams` from the given line on, in one commit, and returns whether any
/// changed.
pub fn relabel_streams(
    workspace: &Workspace,
    streams: &[(Stream, u32)],
    purpose: Purpose,
) -> Result<bool> {
    if streams.is_empty() {
        return Ok(false);
    }
    let projects = Projects::new(workspace)?;
    let plan =
        |(stream, line): &(Stream, u32)| plan_stream(workspace, &projects, stream, *line, purpose);
    let plans = streams.par_iter().map(plan).collect::<Result<Vec<_>>>()?;
    let mut plans: Vec<Relabelling> = plans.into_iter().flatten().collect();
    // A plan for memory covers the files of that name in every project.
    let mut memory_files = HashSet::new();
    plans.retain(|plan| {
        let Stream { agent, file, .. } = &plan.stream;
        plan.file_kind != FileKind::MergedDocument
            || memory_files.insert((agent.clone(), file.clone()))
    });
    if plans.is_empty() {
        return Ok(false);
    }
    if let Purpose::Unify = purpose {
        workspace.repository.drop_outboxes()?;
    }
    apply_plans(workspace, &plans)?;
    Ok(true)
}

/// Returns whether a line id of the redacted `segment` could confirm a guess at a secret in `body`.
pub fn has_revealing_line_id(workspace: &Workspace, segment: &Segment, body: &[u8]) -> bool {
    with_schema(workspace, &segment.header, |schema, file_kind| {
        if file_kind.is_document() {
            document::has_revealing_line_id(segment, body)
        } else {
            log::has_revealing_line_id(segment, body, schema, file_kind)
        }
    })
}

/// Calls `visit` with the record schema and the file kind of the segment with this `header`.
fn with_schema<T>(
    workspace: &Workspace,
    header: &Header,
    visit: impl FnOnce(Option<&dyn AgentSchema>, FileKind) -> T,
) -> T {
    let file = &header.stream.file;
    let instance = workspace.find_agent(&header.stream.agent);
    let fallback = if instance.is_some() { None } else { agents::create_schema(&header.kind) };
    let schema = instance.map(|instance| instance.get_schema()).or(fallback.as_deref());
    let file_kind = match schema.and_then(|schema| schema.get_file_kind(file)) {
        _ if file.starts_with('@') => FileKind::SharedLog,
        Some(file_kind) => file_kind,
        None if header.version.is_some() => FileKind::Attachment,
        None => FileKind::Log,
    };
    visit(schema, file_kind)
}

fn plan_stream(
    workspace: &Workspace,
    projects: &Projects,
    stream: &Stream,
    line: u32,
    purpose: Purpose,
) -> Result<Option<Relabelling>> {
    let state = workspace.repository.state();
    let store = workspace.repository.store();
    let mut segments = state.list_segments(SegmentLocation::Archive, stream, line)?;
    let Some(last_header) = segments.last().map(|last| last.header.clone()) else {
        return Ok(None);
    };
    with_schema(workspace, &last_header, |schema, file_kind| {
        let Replacements { new_line_ids, new_digests } = if file_kind.is_document() {
            segments = state.list_versions(stream, file_kind)?;
            document::derive_line_ids(store, &segments, purpose)?
        } else {
            let comparer = projects.create_comparer(&segments);
            let walker =
                log::LogWalker::new(store, &segments, schema, file_kind, comparer, purpose);
            Replacements { new_line_ids: walker.derive_line_ids(line)?, ..Replacements::default() }
        };
        if new_line_ids.is_empty() {
            return Ok(None);
        }
        let highest_revision = segments.iter().map(|segment| segment.header.revision).max();
        let increment = u32::from(matches!(purpose, Purpose::Redact { .. }));
        let revision = highest_revision.unwrap_or_default().saturating_add(increment);
        if file_kind == FileKind::Transcript {
            let group_segments =
                state.list_group_segments(SegmentLocation::Archive, stream)?.into_iter();
            segments.extend(group_segments.filter(|sidecar| sidecar.header.transcript.is_some()));
        }
        Ok(Some(Relabelling {
            stream: stream.clone(),
            file_kind,
            segments,
            new_line_ids,
            new_digests,
            revision,
        }))
    })
}

fn apply_plans(workspace: &Workspace, plans: &[Relabelling]) -> Result<()> {
    let repository = &workspace.repository;
    // A sidecar can be changed by its own plan and by its transcript's.
    let mut changes = BTreeMap::<(Stream, Oid), (Segment, Segment)>::new();
    let mut unchanged = Vec::new();
    for plan in plans {
        for old in &plan.segments {
            let key = (old.header.stream.clone(), old.id);
            let mut new = changes.get(&key).map_or(old, |(_, new)| new).clone();
            if plan.update_segment(&mut new) {
                changes.insert(key, (old.clone(), new));
            } else {
                unchanged.push((key, old));
            }
        }
    }

    let mut lines_by_stream = HashMap::<Stream, LineSet>::new();
    for (key, segment) in unchanged {
        if !changes.contains_key(&key) && !segment.annotations.is_superseded {
            lines_by_stream.entry(key.0).or_default().insert(segment, true);
        }
    }
    let (removed, relabelled): (Vec<_>, Vec<_>) = changes.into_values().unzip();
    let mut added = Vec::new();
    for segment in relabelled {
        let lines = lines_by_stream.entry(segment.header.stream.clone()).or_default();
        if segment.annotations.is_superseded || lines.insert(&segment, true) {
            added.push(segment);
        }
    }
    let pack = repository.store().create_pack_writer();
    added.par_iter_mut().try_for_each(|segment| rewrite_blob(workspace, &pack, segment))?;
    repository.update_archive(pack, &added, &removed, &list_replacements(plans))
}

/// Returns the changes to local records. The plans for one shared log become one change.
fn list_replacements(plans: &[Relabelling]) -> Vec<LineIdReplacement> {
    let mut line_ids_by_file = BTreeMap::<_, LineIdMap>::new();
    for plan in plans {
        let Stream { agent, file, .. } = &plan.stream;
        let key = (agent.to_string(), plan.get_local_group(), file.to_string());
        line_ids_by_file.entry(key).or_default().extend(&plan.new_line_ids);
    }
    let create_replacement = |((agent, group_id, file), new_line_ids)| LineIdReplacement {
        agent,
        group_id,
        file,
        new_line_ids,
    };
    line_ids_by_file.into_iter().map(create_replacement).collect()
}

/// Stores the body of the blob `segment.id` again, under the header and line ids of `segment`.
fn rewrite_blob(workspace: &Workspace, pack: &PackWriter, segment: &mut Segment) -> Result<()> {
    let body =
        Segment::decompress_body(workspace.repository.store().read_object(segment.id)?.data())?;
    segment.id = pack.add_segment(segment.header.clone(), segment.line_ids.clone(), &body)?.id;
    Ok(())
}

impl Relabelling {
    /// Returns the session group under which this machine records the file, or `None` if the file
    /// is shared between groups.
    fn get_local_group(&self) -> Option<SessionGroupId> {
        let is_shared = matches!(self.file_kind, FileKind::MergedDocument | FileKind::SharedLog);
        (!is_shared).then_some(self.stream.group_id)
    }

    /// Replaces the old line ids in `segment`, and returns whether it had any.
    fn update_segment(&self, segment: &mut Segment) -> bool {
        let new_digest = self.new_digests.get(&segment.get_end_position().line_id);
        let header = &mut segment.header;
        let is_sidecar = header.stream.file != self.stream.file;
        let mut line_ids: Vec<&mut LineId> = Vec::new();
        if is_sidecar {
            line_ids.extend(header.transcript.as_mut().map(|position| &mut position.line_id));
        } else {
            line_ids.extend(&mut segment.line_ids);
            line_ids.push(&mut header.start.line_id);
            line_ids.extend(header.replaces.as_mut().map(|rewrite| &mut rewrite.position.line_id));
            if let Some(version) = &mut header.version {
                line_ids.extend(version.parents.iter_mut().map(|parent| &mut parent.line_id));
                version.digest = *new_digest.unwrap_or(&version.digest);
            }
        }
        let mut is_changed = false;
        for line_id in line_ids {
            if let Some(new_line_id) = self.new_line_ids.get(line_id) {
                *line_id = *new_line_id;
                is_changed = true;
            }
        }
        if is_changed && !is_sidecar {
            header.revision = self.revision;
        }
        is_changed
    }
}
