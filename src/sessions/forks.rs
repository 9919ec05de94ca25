//! Lists the positions at which sessions diverged.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{Transcript, create_disabled_agents, create_group_scanner, get_recency_key};
use crate::agents::FileKind;
use crate::canonical::{Record, Syntax};
use crate::error::Result;
use crate::format::{Chain, LineId, Position, Title, TitleSource};
use crate::secrets::Scanner;
use crate::state::Activity;
use crate::workspace::{AgentInstance, Projects, Session, Workspace, list_open_fork_ids};

/// A position at which a session diverged.
#[derive(Debug, Serialize)]
pub struct Divergence {
    /// The agent's name in the manifest.
    pub agent: String,
    /// The session's name, or its first prompt if it has no name.
    pub title: Option<String>,
    /// The number of conversation lines that all sides share.
    pub shared: u32,
    /// The branches after the divergence, the earliest first.
    pub sides: Vec<Side>,
}

/// One branch of a divergence.
#[derive(Debug, Serialize)]
pub struct Side {
    /// The local ids of the sessions on this branch.
    pub sessions: Vec<String>,
    /// The id of each of `sessions` on every machine.
    pub fork_ids: Vec<String>,
    /// Whether all of `sessions` are closed.
    pub closed: bool,
    /// The machine that wrote the first line after the divergence.
    pub machine: String,
    /// The time of the first line after the divergence.
    pub time: Timestamp,
    /// The first line of the first prompt after the divergence.
    pub next_prompt: Option<String>,
}

/// Returns every divergence in the archive, the latest first.
pub fn find_forks(workspace: &Workspace) -> Result<Vec<Divergence>> {
    let disabled_instances = create_disabled_agents(workspace)?;
    let results = Transcript::map_transcripts(
        workspace,
        workspace.instances.iter().chain(&disabled_instances),
        |transcript| find_divergences(workspace, &transcript),
    )?;
    let mut divergences: Vec<_> =
        results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    divergences.sort_by_cached_key(|divergence| {
        divergence.sides.iter().map(|side| get_recency_key(side.time)).min()
    });
    Ok(divergences)
}

/// Returns the ids of the open sides of each session that has a local fork and several such sides.
pub fn find_open_forks(workspace: &Workspace) -> Result<BTreeSet<String>> {
    let state = workspace.repository.state();
    let mut ids = BTreeSet::new();
    for instance in &workspace.instances {
        for group_id in state.list_forked_groups(&instance.key)? {
            for Activity { stream, .. } in
                state.list_stream_activity(&instance.name, Some(group_id))?
            {
                if instance.get_file_kind(&stream.file) == Some(FileKind::Transcript) {
                    let transcript = Transcript::load_stream(workspace, instance, &stream)?;
                    ids.extend(list_open_fork_ids(&transcript.list_sessions()));
                }
            }
        }
    }
    Ok(ids)
}

fn find_divergences(workspace: &Workspace, transcript: &Transcript) -> Result<Vec<Divergence>> {
    let instance = transcript.instance;
    let sessions = transcript.list_sessions();
    let mut branches_by_position = BTreeMap::<Position, BTreeMap<LineId, Vec<&Session>>>::new();
    for session in sessions.iter().filter(|session| !session.branch.forks.is_empty()) {
        let mut position = Position::default();
        for line_id in session.branch.list_line_ids() {
            if session.branch.forks.contains(&line_id) {
                branches_by_position
                    .entry(position)
                    .or_default()
                    .entry(line_id)
                    .or_default()
                    .push(session);
            }
            position = position.advance_past(line_id);
        }
    }
    if branches_by_position.is_empty() {
        return Ok(Vec::new());
    }
    let scanner = create_group_scanner(workspace, &transcript.stream)?;
    let mut divergences = Vec::new();
    for (position, branches) in branches_by_position {
        let title = branches.values().flatten().find_map(|session| session.branch.get_title());
        let mut sides = Vec::new();
        for sessions in branches.values() {
            sides.extend(describe_side(workspace, instance, &scanner, position, sessions)?);
        }
        sides.sort_by_key(|side| side.time);
        if sides.len() > 1 {
            let agent = instance.name.clone();
            let title = title.map(|title| scanner.mask_title(&title.text));
            divergences.push(Divergence { agent, title, shared: position.line, sides });
        }
    }
    Ok(divergences)
}

/// Describes the branch of `sessions` after `position`. Returns `None` if the branch has no
/// conversation line there, or is only the agent's rewrite of the file.
fn describe_side(
    workspace: &Workspace,
    instance: &AgentInstance,
    scanner: &Scanner,
    position: Position,
    sessions: &[&Session],
) -> Result<Option<Side>> {
    let mut chain = Chain::default();
    chain.position = position;
    let tail = sessions[0].branch.get_tail_after(&chain);
    let mut line_ranges = tail.line_ranges().iter();
    let first_range = line_ranges.find(|(segment, lines)| {
        segment.line_ids[lines.clone()].iter().any(|line_id| line_id.is_conversation_line())
    });
    let Some((first_segment, _)) = first_range else { return Ok(None) };
    if let Some(rewrite) = first_segment.header.replaces {
        // Turns after a user's edit cannot be appended to another machine's unedited file.
        let branch = &sessions[0].branch;
        let is_edit = !first_segment.header.supersedes.is_empty();
        let has_new_turns = branch
            .get_last_header()
            .is_some_and(|last_header| rewrite.has_new_turns(branch.tip, last_header));
        if !is_edit || !has_new_turns {
            return Ok(None);
        }
    }
    let mapper = instance.create_directory_name_mapper(&workspace.machine.home);
    let projects = Projects::new(workspace)?;
    let mut time = None;
    let mut prompt = None;
    'search: for (segment, lines) in first_range.into_iter().chain(line_ranges) {
        for line in workspace.repository.store().read_lines(segment, lines.clone())?.iter() {
            let record = Record::scan(line, instance.get_schema());
            let record_metadata = instance.get_schema().read_metadata(&record);
            if record_metadata.is_conversation_line {
                time = time.or(record_metadata.time);
            }
            if let Some(canonical_prompt) = instance.get_schema().extract_prompt(line) {
                let mut text = Vec::new();
                let mut localize =
                    projects.create_localizer(instance, &mapper, &segment.header, Syntax::Text);
                localize(canonical_prompt.as_bytes(), &mut text);
                let text = String::from_utf8_lossy(&text);
                let masked_text = scanner.mask_text(&text);
                prompt = Title::new(&masked_text, TitleSource::Prompt);
                break 'search;
            }
        }
    }
    Ok(Some(Side {
        sessions: sessions.iter().map(|session| session.id.clone()).collect(),
        fork_ids: sessions.iter().filter_map(|session| session.fork_ids.last().cloned()).collect(),
        closed: sessions.iter().all(|session| session.is_closed),
        machine: first_segment.header.machine.clone(),
        time: time.unwrap_or(first_segment.header.active),
        next_prompt: prompt.map(|prompt| prompt.text),
    }))
}
