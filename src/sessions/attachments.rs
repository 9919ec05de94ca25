//! Assigns to each session of a session group its version of an attachment.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{ArchivedSession, Thread, ThreadKind};
use crate::error::Result;
use crate::format::{Forks, LineId, Position, Segment, Stream, Versions};
use crate::state::State;
use crate::workspace::{AgentInstance, load_forks};

/// Assigns the attachments of one session group to its sessions.
pub struct AttachmentAssigner<'a> {
    instance: &'a AgentInstance,
    forks: Forks,
    /// The id of each session's last conversation line, by session index.
    tips: OnceCell<Vec<Option<LineId>>>,
}

impl<'a> AttachmentAssigner<'a> {
    pub fn new(
        state: &State,
        instance: &'a AgentInstance,
        archived_sessions: &[ArchivedSession],
    ) -> Result<Self> {
        let forks = match archived_sessions {
            [first, _, ..] => load_forks(state, instance, first.threads[0].stream.group_id)?,
            _ => Forks::default(),
        };
        Ok(Self { instance, forks, tips: OnceCell::new() })
    }

    /// Adds the attachment that consists of `segments`. If `kind` is `None`, only its title is
    /// used.
    pub fn add_attachment(
        &self,
        archived_sessions: &mut [ArchivedSession<'a>],
        stream: &Stream,
        kind: Option<ThreadKind>,
        segments: &[Segment],
    ) {
        let versions = Versions::new(segments);
        for (id, session_index) in self.select_owners(archived_sessions, &versions, segments) {
            let archived_session = &mut archived_sessions[session_index];
            if let Some(kind) = kind {
                let thread =
                    Thread::empty(self.instance, stream, kind, &archived_session.summary.id);
                archived_session.threads.push(thread.with_versions(&versions, &[id]));
            } else if let Some(title) = &versions.get_header(id).title {
                archived_session.summary.title = Some(title.text.clone());
                archived_session.title = Some(title.clone());
            }
        }
    }

    /// Returns each version that a session selects, with the index of the session that has the
    /// highest affinity to that version.
    fn select_owners(
        &self,
        archived_sessions: &[ArchivedSession],
        versions: &Versions,
        segments: &[Segment],
    ) -> Vec<(Position, usize)> {
        let tips = self.tips.get_or_init(|| archived_sessions.iter().map(find_tip).collect());
        let mut best_by_id = BTreeMap::new();
        for (index, tip) in tips.iter().enumerate() {
            let mut heads = self.forks.select_heads(versions, segments, *tip, &[]);
            let Some((id, affinity)) = heads.pop() else { continue };
            let rank = (affinity, Reverse(index));
            let best = best_by_id.entry(id).or_insert(rank);
            *best = rank.max(*best);
        }
        best_by_id.into_iter().map(|(id, (_, Reverse(index)))| (id, index)).collect()
    }
}

fn find_tip(archived_session: &ArchivedSession) -> Option<LineId> {
    archived_session
        .threads
        .first()?
        .list_line_ids()
        .into_iter()
        .rfind(|line_id| line_id.is_conversation_line())
}
