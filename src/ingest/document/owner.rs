//! Finds the end position of each sidecar's transcript, which identifies the sidecar's branch.

use std::collections::HashMap;

use crate::agents::FileKind;
use crate::error::Result;
use crate::format::Position;
use crate::ingest::Source;
use crate::state::State;

/// Sets `transcript` in each of `sources` that is a sidecar. The transcripts must have been read.
pub fn assign_transcript_positions(state: &State, sources: &mut [Source]) -> Result<()> {
    let mut positions_by_group = HashMap::new();
    for source in sources.iter_mut().filter(|source| source.entry.file_kind == FileKind::Attachment)
    {
        let key = (&source.instance.key, source.stream.group_id);
        let positions = match positions_by_group.get(&key) {
            Some(positions) => positions,
            None => positions_by_group.entry(key).or_insert(load_positions(state, source)?),
        };
        source.transcript = positions.get(&source.entry.session).copied();
    }
    Ok(())
}

/// Returns the end of each local transcript in the session group of `source`, by session id.
fn load_positions(state: &State, source: &Source) -> Result<HashMap<Option<String>, Position>> {
    let mut positions = HashMap::new();
    for file in state.list_group_files(&source.instance.key, source.stream.group_id)? {
        if let Some(cursor) = &file.cursor
            && source
                .instance
                .get_entry(&file)
                .is_some_and(|entry| entry.file_kind == FileKind::Transcript)
        {
            positions.insert(file.session, cursor.chain.position);
        }
    }
    Ok(positions)
}
