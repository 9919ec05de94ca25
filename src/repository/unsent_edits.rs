//! Prevents publishing text that a user removed before it was sent, and digests of that text.

use std::collections::HashSet;

use crate::digest::ContentHash;
use crate::error::Result;
use crate::format::{Header, LineId, Position, Rewrite, Segment, Stream, remove_superseded};
use crate::manifest::Remote;
use crate::repository::Repository;
use crate::state::SegmentLocation;
use crate::store::format_tip_ref;

impl Repository {
    /// Returns the line ids of `stream` that any of `remotes` has accepted.
    pub fn list_sent_line_ids(
        &self,
        remotes: &[Remote],
        stream: &Stream,
    ) -> Result<HashSet<LineId>> {
        let mut line_ids = HashSet::new();
        for remote in remotes {
            let name = &remote.storage_name;
            let tip = self.store.get_reference(&format_tip_ref(name))?;
            let Some(tree) = self.store.get_commit_tree(tip)? else { continue };
            // The catalog also lists unsent segments: those in the outbox, and those in an outbox
            // that was dropped after an edit.
            for (path, copy) in
                self.state.list_segment_paths(SegmentLocation::Remote(name), stream)?
            {
                if self.store.has_path(tree, &path)? {
                    line_ids.extend(copy.line_ids);
                }
            }
        }
        Ok(line_ids)
    }

    /// Loads the archived segments of `stream` that reach `line`, without the originals of unsent
    /// edits. An original that was sent is kept, because other machines have it.
    pub fn load_current_segments(&self, stream: &Stream, line: u32) -> Result<Vec<Segment>> {
        let mut segments = self.state.list_segments(SegmentLocation::Archive, stream, line)?;
        self.remove_unsent_originals(&mut segments, line)?;
        Ok(segments)
    }

    /// Removes the originals of unsent edits from `segments`, which reach `line`.
    pub fn remove_unsent_originals(&self, segments: &mut Vec<Segment>, line: u32) -> Result<()> {
        let Some(superseded) = segments.iter().find(|segment| segment.annotations.is_superseded)
        else {
            return Ok(());
        };
        let sent_headers = self.state.list_remote_headers(&superseded.header.stream)?;
        let sent_origins: HashSet<ContentHash> =
            sent_headers.iter().map(Header::derive_origin_id).collect();
        for segment in segments.iter_mut() {
            if sent_origins.contains(&segment.header.derive_origin_id()) {
                segment.annotations.is_superseded = false;
            }
        }
        remove_superseded(segments, line);
        Ok(())
    }

    /// Returns `header` without the positions that only unsent originals have, or `None` if it has
    /// no such position.
    ///
    /// The line id at such a position is a digest of the original, and could confirm a guess of its
    /// text.
    pub fn remove_unsent_positions(&self, header: &Header) -> Result<Option<Header>> {
        match (header.replaces, header.transcript) {
            (Some(rewrite), _) => self.remove_unsent_rewrite(header, rewrite),
            (None, Some(position)) => self.remove_unsent_transcript_position(header, position),
            (None, None) => Ok(None),
        }
    }

    fn remove_unsent_rewrite(&self, header: &Header, rewrite: Rewrite) -> Result<Option<Header>> {
        let segments = self.state.list_segments(SegmentLocation::Archive, &header.stream, 0)?;
        let position = self.find_public_position(segments, rewrite.position)?;
        if position == rewrite.position {
            return Ok(None);
        }
        let replaces_sent_line = position.line > header.start.line;
        let replaces = replaces_sent_line.then_some(Rewrite { position, ..rewrite });
        Ok(Some(Header { replaces, ..header.clone() }))
    }

    fn remove_unsent_transcript_position(
        &self,
        header: &Header,
        position: Position,
    ) -> Result<Option<Header>> {
        let group_segments =
            self.state.list_group_segments(SegmentLocation::Archive, &header.stream)?;
        let Some(transcript) =
            group_segments.iter().find(|segment| segment.line_ids.contains(&position.line_id))
        else {
            return Ok(None);
        };
        let segments =
            self.state.list_segments(SegmentLocation::Archive, &transcript.header.stream, 0)?;
        let public_position = self.find_public_position(segments, position)?;
        if public_position == position {
            return Ok(None);
        }
        Ok(Some(Header { transcript: Some(public_position), ..header.clone() }))
    }

    /// Returns the last position up to `position` that is sent or will be, among one stream's
    /// `segments`.
    fn find_public_position(
        &self,
        segments: Vec<Segment>,
        mut position: Position,
    ) -> Result<Position> {
        let mut public_segments = segments.clone();
        self.remove_unsent_originals(&mut public_segments, 0)?;
        let public_line_ids: HashSet<&LineId> =
            public_segments.iter().flat_map(|segment| &segment.line_ids).collect();
        for segment in segments.iter().rev() {
            if !public_line_ids.contains(&position.line_id)
                && segment.line_ids.contains(&position.line_id)
            {
                position = segment.header.start;
            }
        }
        Ok(position)
    }
}
