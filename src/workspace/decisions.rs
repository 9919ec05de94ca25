//! Loads and archives the decisions about which sides of a fork stay open.

use super::Workspace;
use crate::digest::ContentHash;
use crate::error::Result;
use crate::format::{Branch, Decisions, Header, LineId, Stream};
use crate::state::SegmentLocation;

impl Workspace<'_> {
    /// Loads the decisions about the session group of `stream`.
    pub fn load_decisions(&self, stream: &Stream) -> Result<Decisions> {
        let state = self.repository.state();
        let segments =
            state.list_segments(SegmentLocation::Archive, &stream.to_decision_stream(), 0)?;
        Ok(Decisions::from_segments(segments))
    }

    /// Archives the decision to keep the side `kept` open, and to close the sides `closed`.
    pub fn archive_decision(&self, kept: &Branch, closed: &[&Branch]) -> Result<()> {
        let Some(last_header) = kept.get_last_header() else { return Ok(()) };
        let decisions = self.load_decisions(&last_header.stream)?;
        let pack = self.repository.store().create_pack_writer();
        let mut segments = Vec::new();
        for (side, tip) in decisions.create_decision(ContentHash(fastrand::u64(..)), kept, closed) {
            let line_id = LineId(side.id.0).derive_metadata_id(segments.len() as u64);
            let header = Header {
                kind: last_header.kind.clone(),
                session: last_header.session.clone(),
                active: last_header.active,
                // Relabelling updates this key, so that it cannot confirm a guess at a secret.
                transcript: Some(tip),
                decision: Some(Box::new(side)),
                ..self.machine.build_empty_header(last_header.stream.to_decision_stream())
            };
            segments.push(pack.add_segment(header, vec![line_id], b"{}\n")?);
        }
        self.repository.archive_segments(pack, &segments)
    }
}
