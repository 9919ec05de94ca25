//! Lists the secrets in the archive.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use serde::Serialize;

use super::SecretScan;
use crate::agents::Entry;
use crate::error::Result;
use crate::format::{Header, Segment, SessionGroupId, Stream, Versions, build_branches};
use crate::secrets::{Scanner, SecretMatch};
use crate::state::SegmentLocation;
use crate::workspace::Workspace;

/// One occurrence of a secret.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Secret {
    /// The agent's name in the manifest.
    pub agent: String,
    /// The project path, with `~` for the home directory.
    pub project: Option<String>,
    /// The session's id on the machine that wrote the secret, or `None` for project memory.
    pub session: Option<String>,
    /// The file's path, relative to the project's directory.
    pub file: String,
    /// The 1-based line number.
    pub line: usize,
    /// The name of the rule that matched.
    pub kind: &'static str,
    /// The masked value, which shows at most a short prefix.
    pub masked: String,
}

impl Secret {
    fn new(header: &Header, line: usize, secret_match: &SecretMatch) -> Self {
        Self {
            agent: header.stream.agent.clone(),
            project: header.project.clone(),
            session: header.session.clone(),
            file: Entry::format_path("", header.session.as_deref(), &header.stream.file),
            line,
            kind: secret_match.kind,
            masked: secret_match.masked.clone(),
        }
    }
}

/// Returns the secrets in the archive, sorted by file and line.
pub fn find_secrets(workspace: &Workspace) -> Result<Vec<Secret>> {
    let state = workspace.repository.state();
    let groups = Vec::from_iter(state.list_groups()?);
    let results =
        groups.par_iter().map(|(agent, group_id)| find_group_secrets(workspace, agent, *group_id));
    let mut secrets: Vec<_> = results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    // Forks and document versions share lines, so a secret can be reported more than once.
    secrets.sort();
    secrets.dedup();
    Ok(secrets)
}

/// Returns the secrets in one session group, including their repeats.
fn find_group_secrets(
    workspace: &Workspace,
    agent: &str,
    group_id: SessionGroupId,
) -> Result<Vec<Secret>> {
    let scan = SecretScan::scan_group(workspace, agent, group_id, &HashSet::new())?;
    let mut secrets = Vec::new();
    if !scan.has_findings {
        return Ok(secrets);
    }
    let scanner = Scanner::new(&workspace.config.secrets).with_agents(&workspace.config.agents);
    let scanner = scanner.with_known_values(&scan.values);
    for activity in workspace.repository.state().list_stream_activity(agent, Some(group_id))? {
        secrets.extend(find_stream_secrets(workspace, &scanner, &activity.stream)?);
    }
    Ok(secrets)
}

fn find_stream_secrets(
    workspace: &Workspace,
    scanner: &Scanner,
    stream: &Stream,
) -> Result<Vec<Secret>> {
    let segments =
        workspace.repository.state().list_segments(SegmentLocation::Archive, stream, 0)?;
    let scan_segment = |segment: &Segment| {
        let body = workspace.repository.store().read_body(segment)?;
        let line_count = memchr::memchr_iter(b'\n', &body).count();
        Ok((segment.id, (line_count, scanner.find_matches(&segment.header, &body))))
    };
    let scans_by_segment: HashMap<_, _> =
        segments.par_iter().map(scan_segment).collect::<Result<_>>()?;

    // Each branch or document version is one file, given as line ranges of its segments.
    let files: Vec<Vec<_>> = if segments.iter().any(|segment| segment.header.version.is_some()) {
        let versions = Versions::new(&segments);
        let version_parts =
            segments.iter().filter_map(|segment| versions.find_parts(segment.get_end_position()));
        version_parts
            .map(|parts| parts.into_iter().map(|part| (part, 0..usize::MAX)).collect())
            .collect()
    } else {
        build_branches(&segments, 0).iter().map(|branch| branch.line_ranges().to_vec()).collect()
    };
    let mut secrets = Vec::new();
    for line_ranges in files {
        let mut first_line_number = 1;
        for (segment, line_range) in line_ranges {
            let (line_count, secret_matches) = &scans_by_segment[&segment.id];
            for secret_match in secret_matches {
                if line_range.contains(&secret_match.line) {
                    let line_number = first_line_number + secret_match.line - line_range.start;
                    secrets.push(Secret::new(&segment.header, line_number, secret_match));
                }
            }
            first_line_number += line_range.len().min((*line_count).max(segment.line_ids.len()));
        }
    }
    Ok(secrets)
}
