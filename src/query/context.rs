//! Reads the turns around a hit, and the concurrent prompts of other sessions.

use serde::Serialize;

use super::session_threads::ThreadRange;
use super::{Prompt, QueryEngine, SessionRef, SessionResult};
use crate::conversation::Turn;
use crate::error::{Error, Result};
use crate::sessions::ThreadKind;

/// The context of one turn.
#[derive(Serialize)]
pub struct TurnContext {
    /// The session that contains the turn.
    pub session: SessionResult,
    /// The name of the turn's file, or `None` for the transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The index of the requested turn in `turns`.
    pub position: usize,
    /// The requested turn and the adjacent turns.
    pub turns: Vec<Turn>,
    /// The prompts of other sessions at about the time of the turn.
    pub meanwhile: Vec<Prompt>,
}

impl QueryEngine<'_> {
    /// Returns up to `radius` turns on each side of a hit. A session id without an anchor selects
    /// the last turn.
    pub fn get_context(&self, session: &SessionRef, radius: usize) -> Result<TurnContext> {
        let anchor = session.get_anchor();
        let row = self.find_session(session)?;
        let mut threads = self.load_threads(&row)?;
        let scanner = self.create_audience_scanner(&threads)?;
        let (ThreadRange { thread, records }, record_index) = match anchor {
            Some(anchor) => {
                let (mut ranges, record_index) = threads.find_anchor(anchor)?;
                (ranges.swap_remove(0), record_index)
            }
            None => {
                let Some(last_range) = threads.main.pop() else {
                    return Err(Error::usage(format!("session {} has no turns", row.summary.id)));
                };
                let end_index = last_range.records.end;
                (last_range, end_index)
            }
        };

        // Many records contain no turn, so the window grows until it has `radius` turns on each
        // side.
        let mut width = radius.saturating_add(1).saturating_mul(2);
        let (mut turns, position) = loop {
            let window = record_index.saturating_sub(width)
                ..record_index.saturating_add(width).min(records.end);
            let turns = self.read_turns(&thread, window.clone(), scanner.as_ref());
            let is_hit = |turn: &Turn| {
                anchor.is_some_and(|anchor| {
                    anchor.record == turn.anchor.record && anchor.turn <= turn.anchor.turn
                })
            };
            let position = turns.iter().position(is_hit).unwrap_or(turns.len().saturating_sub(1));
            let has_enough_before = position >= radius && !turns.is_empty() || window.start == 0;
            if has_enough_before && (turns.len() - position > radius || window.end == records.end) {
                break (turns, position);
            }
            width = width.saturating_mul(4);
        };
        let time = turns.get(position).and_then(|turn| turn.time);
        turns.truncate(position.saturating_add(radius).saturating_add(1));
        turns.drain(..position.saturating_sub(radius));
        Ok(TurnContext {
            session: self.build_result(&row)?,
            file: (thread.kind != ThreadKind::Transcript)
                .then(|| thread.get_file_name().to_owned()),
            position: position.min(radius),
            turns,
            meanwhile: time
                .map_or(Ok(Vec::new()), |time| self.list_concurrent_prompts(row.key, time))?,
        })
    }
}
