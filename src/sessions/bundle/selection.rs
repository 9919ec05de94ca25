//! Selects the archived lines of one session: its side of each fork, its sidecars, and the lines
//! that it inherits from base sessions.

use std::collections::HashSet;
use std::ops::Range;

use crate::agents::{DirectoryNaming, FileKind};
use crate::error::{Error, Result};
use crate::format::{
    Branch, Header, LineId, Position, Segment, SessionGroupId, Stream, Versions, build_branches,
    remove_superseded_on_any_machine,
};
use crate::sessions::{Archive, SessionSummary, ThreadKind};
use crate::state::{SegmentLocation, State};
use crate::workspace::{AgentInstance, Projects};

/// The maximum length of a chain of base sessions, which also ends a cycle.
const MAX_BASE_DEPTH: usize = 256;

/// The lines of one file, as ranges of archived segments.
pub struct SelectedFile {
    pub stream: Stream,
    pub kind: FileKind,
    /// The id that the session had before any fork.
    pub session: String,
    /// The header that determines the file's project.
    pub location: Header,
    /// Whether the file's directory cannot be derived from its project.
    pub has_carried_directory: bool,
    pub pieces: Vec<(Segment, Range<usize>)>,
}

/// Returns the agent of `session`, and its files in the order of a bundle.
pub fn select_files<'a>(
    archive: &'a Archive,
    projects: &Projects,
    session: &SessionSummary,
) -> Result<(&'a AgentInstance, Vec<SelectedFile>)> {
    let state = archive.workspace.repository.state();
    let group_id = SessionGroupId::from_session_id(&session.id);
    let thread = (archive.load_group(projects, &session.agent, group_id)?.into_iter())
        .find(|archived| archived.summary.id == session.id)
        .and_then(|archived| archived.threads.into_iter().next())
        .filter(|thread| thread.kind == ThreadKind::Transcript)
        .filter(|thread| thread.get_file_kind() == FileKind::Transcript)
        .ok_or_else(|| {
            Error::usage("it is memory, or a session that is stored as one JSON document")
                .hint("export it with `--format markdown`")
        })?;
    let instance = thread.instance;
    let tip = thread.list_line_ids().into_iter().rfind(|line_id| line_id.is_conversation_line());
    let tip = tip.ok_or_else(|| Error::usage("it has no turns").hint("select another session"))?;
    let segments = load_edited_segments(state, &thread.stream)?;
    let transcript = select_transcript(instance, &segments, tip, false)?;
    let sidecars = select_sidecars(state, instance, &transcript, &segments)?;

    let mut files = vec![transcript];
    while let Some(base) =
        files[0].pieces.iter().find_map(|(segment, _)| segment.header.base.clone())
    {
        if files.len() > MAX_BASE_DEPTH {
            return Err(Error::failed(format!("it has more than {MAX_BASE_DEPTH} base sessions")));
        }
        let segments = load_edited_segments(state, &base.stream)?;
        files.insert(0, select_transcript(instance, &segments, base.position.line_id, true)?);
    }
    files.extend(sidecars);
    Ok((instance, files))
}

/// Loads the segments of `stream` without the originals of edited lines, even if a remote has them.
fn load_edited_segments(state: &State, stream: &Stream) -> Result<Vec<Segment>> {
    let mut segments = state.list_segments(SegmentLocation::Archive, stream, 0)?;
    remove_superseded_on_any_machine(&mut segments, 0);
    Ok(segments)
}

/// Selects the branch that has the line `tip`. If `is_base`, no line after `tip` is selected.
fn select_transcript(
    instance: &AgentInstance,
    segments: &[Segment],
    tip: LineId,
    is_base: bool,
) -> Result<SelectedFile> {
    let create_error = || {
        Error::failed(
            "the archive lacks lines that it continues, or has them only from before an edit",
        )
        .hint("run `chronicle run`, or export it with `--format markdown`")
    };
    let branches = build_branches(segments, 0);
    let has_tip = |branch: &&Branch| branch.list_line_ids().any(|line_id| line_id == tip);
    let branch = branches.iter().find(has_tip).ok_or_else(create_error)?;
    let mut pieces = clone_pieces(branch);
    if is_base {
        let find_tip = |(segment, lines): &(Segment, Range<usize>)| {
            lines.clone().find(|&index| segment.line_ids[index] == tip)
        };
        let (piece_index, line_index) = (pieces.iter().enumerate())
            .find_map(|(piece_index, piece)| Some((piece_index, find_tip(piece)?)))
            .ok_or_else(create_error)?;
        pieces.truncate(piece_index + 1);
        pieces[piece_index].1.end = line_index + 1;
    }
    if pieces.iter().any(|(segment, _)| segment.annotations.is_superseded) {
        return Err(create_error());
    }
    let ids = segments.iter().filter_map(|segment| segment.header.session.as_ref());
    let session = ids.min_by_key(|id| SessionGroupId::from_fork_id(id).is_some());
    let location = branch.get_location_header().ok_or_else(create_error)?;
    Ok(SelectedFile {
        stream: location.stream.clone(),
        kind: FileKind::Transcript,
        session: session.ok_or_else(create_error)?.clone(),
        location: location.clone(),
        has_carried_directory: instance.agent.get_directory_naming() == DirectoryNaming::Carried,
        pieces,
    })
}

fn clone_pieces(branch: &Branch) -> Vec<(Segment, Range<usize>)> {
    let pieces = branch.line_ranges().iter();
    pieces.map(|(segment, lines)| ((*segment).clone(), lines.clone())).collect()
}

/// Selects the sidecars of `transcript`, without what was written on another side of a fork.
fn select_sidecars(
    state: &State,
    instance: &AgentInstance,
    transcript: &SelectedFile,
    transcript_segments: &[Segment],
) -> Result<Vec<SelectedFile>> {
    let other_line_ids = collect_other_line_ids(transcript, transcript_segments);
    let mut sidecars = Vec::new();
    for activity in state.list_stream_activity(&instance.name, Some(transcript.stream.group_id))? {
        let stream = activity.stream;
        let Some(kind @ (FileKind::Log | FileKind::Attachment)) =
            instance.get_file_kind(&stream.file)
        else {
            continue;
        };
        if instance.get_schema().is_whole_session(&stream.file) {
            continue;
        }
        let mut segments = load_edited_segments(state, &stream)?;
        segments.retain(|segment| {
            let position = find_transcript_position(&segment.header, transcript_segments);
            position.is_none_or(|position| !other_line_ids.contains(&position.line_id))
        });
        let pieces =
            if kind.is_document() { select_version(&segments) } else { select_log(&segments) };
        if !pieces.is_empty() {
            let session = transcript.session.clone();
            let location = transcript.location.clone();
            sidecars.push(SelectedFile { stream, kind, session, location, pieces, ..*transcript });
        }
    }
    sidecars.sort_by(|left, right| left.stream.cmp(&right.stream));
    Ok(sidecars)
}

/// Returns the ids of the lines that only the other sides of the transcript's forks have.
fn collect_other_line_ids(transcript: &SelectedFile, segments: &[Segment]) -> HashSet<LineId> {
    let headers = transcript.pieces.iter().map(|(segment, _)| &segment.header);
    let replaced_tips =
        Vec::from_iter(headers.filter_map(|header| Some(header.replaces?.position)));
    let branches = build_branches(segments, 0);
    let sides = branches.iter().filter(|branch| !replaced_tips.contains(&branch.tip));
    let mut line_ids = HashSet::from_iter(sides.flat_map(Branch::list_line_ids));
    for (segment, lines) in &transcript.pieces {
        for line_id in &segment.line_ids[lines.clone()] {
            line_ids.remove(line_id);
        }
    }
    line_ids
}

/// Returns the end of the transcript at the time when the sidecar segment `header` was archived.
fn find_transcript_position(header: &Header, transcript_segments: &[Segment]) -> Option<Position> {
    let has_same_origin = |segment: &&Segment| {
        segment.header.writer == header.writer && segment.header.session == header.session
    };
    let get_distance =
        |segment: &&Segment| segment.header.written.duration_since(header.written).abs();
    let nearest = transcript_segments.iter().filter(has_same_origin).min_by_key(get_distance);
    header.transcript.or(nearest.map(Segment::get_end_position))
}

/// Selects the parts of a document's latest version.
fn select_version(segments: &[Segment]) -> Vec<(Segment, Range<usize>)> {
    let versions = Versions::new(segments);
    let head = versions.find_heads(segments.iter().map(Segment::get_end_position)).pop();
    let parts = head.and_then(|head| versions.find_parts(head)).unwrap_or_default();
    parts.into_iter().map(|part| (part.clone(), 0..1)).collect()
}

/// Selects the branch of a log that was written last.
fn select_log(segments: &[Segment]) -> Vec<(Segment, Range<usize>)> {
    let branches = build_branches(segments, 0);
    let get_write_time = |branch: &&Branch| branch.get_last_header().map(|header| header.written);
    let mut pieces =
        branches.iter().max_by_key(get_write_time).map(clone_pieces).unwrap_or_default();
    pieces.retain(|(segment, _)| !segment.annotations.is_superseded);
    pieces
}
