//! Finds the directories whose repository is undetermined. A repository pattern may cover them.

use super::Workspace;
use super::directory_state::{DirectoryState, read_directory_state};
use super::project_locator::{ProjectLocation, ProjectLocator};
use crate::error::Result;
use crate::format::{Format, Header, Segment, Stream};
use crate::manifest::Remote;
use crate::state::SegmentLocation;

/// Returns whether `location`, of the session group of `stream`, may be in a repository that
/// nothing names, and is new to `remote`.
pub fn is_repository_undetermined(
    workspace: &Workspace,
    locator: &ProjectLocator,
    remote: &Remote,
    stream: &Stream,
    location: &ProjectLocation,
) -> Result<bool> {
    let directory = &location.directory;
    if !location.repositories.is_empty() || directory == "~" {
        return Ok(false);
    }
    let state = workspace.repository.state();
    let segments = state.list_group_segments(SegmentLocation::Archive, stream)?;
    let directory_state = read_directory_state(&workspace.machine, directory);
    if !lacks_evidence(workspace, &segments, directory, directory_state) {
        return Ok(false);
    }
    // An unreadable clone may have replaced the clone that was recorded at its path.
    if directory_state == DirectoryState::Missing
        && !locator.list_possible_repositories(location)?.is_empty()
    {
        return Ok(false);
    }
    let sent = state.list_group_segments(SegmentLocation::Remote(&remote.storage_name), stream)?;
    Ok(!sent.iter().any(|segment| segment.header.dirs.contains(directory)))
}

/// Returns whether neither the group's `segments` nor `directory_state` shows that `directory` was
/// in no repository.
fn lacks_evidence(
    workspace: &Workspace,
    segments: &[Segment],
    directory: &str,
    directory_state: DirectoryState,
) -> bool {
    let is_readable = directory_state == DirectoryState::Readable;
    let with_directory =
        Vec::from_iter(segments.iter().filter(|segment| segment.header.dirs.contains(directory)));
    let Some(first) = find_first_segment(with_directory.iter().copied()) else {
        // A project that the lines only refer to counts if the group has no working directory.
        return !is_readable && segments.iter().all(|segment| segment.header.dirs.is_empty());
    };
    if first.header.is_imported() {
        // A session that was handed back is matched by its owner's directories.
        let with_any = segments.iter().filter(|segment| !segment.header.dirs.is_empty());
        return find_first_segment(with_any).is_none_or(|segment| segment.header.is_imported());
    }
    // The same path on another machine may be an unrelated directory.
    if is_readable && workspace.machine.is_writer_of(first) {
        return false;
    }
    let mut headers = with_directory.iter().map(|segment| &segment.header);
    !headers.any(|header| header.writer == first.header.writer && names_all_clones(header))
}

fn find_first_segment<'s>(segments: impl Iterator<Item = &'s Segment>) -> Option<&'s Segment> {
    segments.min_by_key(|segment| segment.header.written)
}

/// Returns whether the tokens of `header` name the clone of each directory that was in one.
fn names_all_clones(header: &Header) -> bool {
    header.format > Format::default() && !header.has_undetermined_repository
}
