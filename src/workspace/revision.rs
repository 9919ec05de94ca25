//! Reads the git repository, branch or commit in which a session began.

use std::collections::BTreeMap;

use super::Workspace;
use crate::agents::FileKind;
use crate::conversation::ParsedRecord;
use crate::error::Result;
use crate::format::Stream;
use crate::manifest::{Address, AgentKind, normalize_remote};
use crate::state::SegmentLocation;

/// The number of lines at the start of a transcript that are searched for its git branch or commit.
const MAX_REVISION_LINE_COUNT: usize = 32;

/// Returns the first record that names a git branch or commit, in a transcript of the session
/// group of `stream` that began on this machine.
pub fn read_first_revision(workspace: &Workspace, stream: &Stream) -> Result<Option<ParsedRecord>> {
    let Workspace { machine, repository, .. } = workspace;
    let Some(instance) = workspace.find_agent(&stream.agent) else { return Ok(None) };
    for segment in repository.state().list_group_segments(SegmentLocation::Archive, stream)? {
        let is_transcript =
            instance.get_file_kind(&segment.header.stream.file) == Some(FileKind::Transcript);
        if !is_transcript || segment.header.start.line > 0 || !machine.is_writer_of(&segment) {
            continue;
        }
        let line_count = segment.line_ids.len().min(MAX_REVISION_LINE_COUNT);
        let lines = repository.store().read_lines(&segment, 0..line_count)?;
        let mut records = lines.iter().filter_map(|line| instance.get_schema().parse_record(line));
        let found = records.find(|record| record.branch.is_some() || record.commit.is_some());
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// Returns the git remote, in normal form, that Codex recorded for each project directory of the
/// session group of `stream`.
pub fn read_recorded_remotes(
    workspace: &Workspace,
    stream: &Stream,
) -> Result<BTreeMap<String, String>> {
    let mut remotes = BTreeMap::new();
    let instance = workspace.find_agent(&stream.agent);
    let Some(instance) = instance.filter(|instance| instance.kind == AgentKind::Codex) else {
        return Ok(remotes);
    };
    let repository = &workspace.repository;
    for segment in repository.state().list_group_segments(SegmentLocation::Archive, stream)? {
        let header = &segment.header;
        let is_transcript =
            instance.get_file_kind(&header.stream.file) == Some(FileKind::Transcript);
        if !is_transcript || header.start.line > 0 || segment.line_ids.is_empty() {
            continue;
        }
        // The commit stage reports an unreadable segment.
        let Ok(lines) = repository.store().read_lines(&segment, 0..1) else { continue };
        let record = lines.iter().find_map(|line| instance.get_schema().parse_record(line));
        let remote = record.and_then(|record| normalize_url(&record.repository_url?));
        remotes.extend(header.project.clone().zip(remote));
    }
    Ok(remotes)
}

fn normalize_url(url: &str) -> Option<String> {
    match Address::parse(url).ok()? {
        Address::Http(address) => {
            let (_, authority) = address.origin.split_once("://")?;
            let host = authority.split(':').next()?;
            Some(normalize_remote(host, &address.path))
        }
        Address::Ssh(address) => Some(normalize_remote(&address.destination, &address.path)),
        _ => None,
    }
}
