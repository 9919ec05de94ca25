//! Finds the position in another session from which a session continues.

use std::fs::File;

use super::{AgentInstance, LineIdentifier, Lines, Projects, Workspace};
use crate::agents::{self, Entry};
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::format::{Base, Chain, Position};
use crate::state::SegmentLocation;

/// The result of looking up a session's base, which is the session that it continues.
pub enum BaseLookup {
    /// The stored form of the base.
    Found(Base),
    /// This machine has no such file, or the file has no line with that ordinal.
    Missing,
    /// The file could not be read. Headers are immutable, so the continuing session must not be
    /// archived until a later run can read it.
    Unreadable(Error),
}

/// Looks up `base` among the local files of `instance`. An `Err` is a failure of the state
/// database.
pub fn resolve_base(
    workspace: &Workspace,
    instance: &AgentInstance,
    base: &agents::Base,
) -> Result<BaseLookup> {
    let files = workspace.repository.state().find_files_by_name(&instance.key, base.reference)?;
    let mut parents = files.iter().filter_map(|file| instance.get_entry(file));
    let Some(parent) = parents
        .find(|entry| instance.get_schema().get_base_reference(entry) == Some(base.reference))
    else {
        return Ok(BaseLookup::Missing);
    };
    let stream = workspace.machine.get_stream(instance, &parent);
    let location = locate_ordinal(workspace, instance, &parent, base.ordinal).context(|| {
        format!(
            "cannot read {}, which it was forked from",
            instance.get_full_path(&parent.get_path()).display()
        )
    });
    Ok(match location {
        Ok(Some((position, _))) => {
            BaseLookup::Found(Base { stream, position, ordinal: base.ordinal })
        }
        Ok(None) => BaseLookup::Missing,
        Err(error) => BaseLookup::Unreadable(error),
    })
}

/// Returns the position and the byte offset after the line with `ordinal` in the local file
/// `entry`.
pub fn locate_ordinal(
    workspace: &Workspace,
    instance: &AgentInstance,
    entry: &Entry,
    ordinal: u64,
) -> Result<Option<(Position, u64)>> {
    let file =
        disk::open_regular(&instance.get_full_path(&entry.get_path()), File::options().read(true))?;
    let mut lines = Lines::read_all(&file, entry)?;
    let mapper = instance.create_mapper(&workspace.machine.home, entry);
    let repository = &workspace.repository;
    let stream = workspace.machine.get_stream(instance, entry);
    let projects = Projects::new(workspace)?;
    let segments = repository.state().list_segments(SegmentLocation::Archive, &stream, 0)?;
    let mut identifier = LineIdentifier::new(repository.store(), &projects, segments);
    let mut chain = Chain::default();
    let mut offset = 0;
    while let Some(line) =
        identifier.identify_line(lines.next()?, instance.get_schema(), &mapper, &mut chain)?
    {
        chain.push(line.line_id);
        offset += line.record.bytes().len() as u64;
        if line.record_metadata.ordinal == Some(ordinal) {
            return Ok(Some((chain.position, offset)));
        }
    }
    Ok(None)
}
