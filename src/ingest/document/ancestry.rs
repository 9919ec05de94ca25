//! Finds the archived state that a changed document equals or was edited from.
//!
//! The file is usually an edit of the last synced state, but it may be restored from a backup.
//! Content cannot distinguish the two cases, because an edit can reproduce any earlier state.

use std::collections::HashSet;

use super::backup::BackupEvidence;
use crate::digest::ContentHash;
use crate::documents::{DocumentHistory, DocumentLine, LineSource};
use crate::error::Result;
use crate::format::{Position, Versions};
use crate::merge::Text;
use crate::state::SyncedDocument;

/// The relation of a changed file to the archived versions.
pub(super) enum Ancestry {
    /// The file is the merge of these archived versions, so there is nothing to store.
    Archived(Vec<Position>),
    /// The file is a new version.
    Edited {
        parents: Vec<Position>,
        /// The text before the edit.
        previous_text: Text<LineSource>,
    },
}

/// A file whose bytes differ from those that were last synced.
pub(super) struct ChangedFile<'a> {
    pub versions: &'a Versions<'a>,
    /// The heads of the document in the archive.
    pub heads: &'a [Position],
    pub synced: Option<&'a SyncedDocument>,
    /// The digest of the file's canonical bytes.
    pub canonical_digest: ContentHash,
    /// Returns the evidence of a restore. A call may read transcripts.
    pub find_evidence: &'a dyn Fn() -> Result<Option<BackupEvidence>>,
}

impl ChangedFile<'_> {
    /// Returns the sorted ids of the archived versions that the file was last synced with.
    pub fn list_synced_versions(&self) -> Vec<Position> {
        let mut ids = self.versions.find_heads(self.get_recorded_base().iter().copied());
        ids.sort();
        ids
    }

    fn get_recorded_base(&self) -> &[Position] {
        self.synced.map_or(&[], |synced| &synced.base)
    }

    /// Returns the archived state of a document that is not merged, unless the file is an edit.
    ///
    /// If `is_session` is set, the file is a conversation, which an agent reverts by at most one
    /// version.
    pub fn find_archived_state(
        &self,
        raw_digest: ContentHash,
        is_session: bool,
    ) -> Result<Option<Vec<Position>>> {
        let has_digest = |id: &Position| self.versions.has_digest(*id, self.canonical_digest);
        // After a crash, a materialized version that was not recorded looks like an edit.
        if self.heads.len() == 1 && has_digest(&self.heads[0]) {
            return Ok(Some(self.heads.to_vec()));
        }
        let current = self.list_synced_versions();
        let ancestors = self.versions.collect_ancestors(if current.is_empty() {
            self.heads.to_vec()
        } else {
            current.clone()
        });
        let mut states =
            Vec::from_iter(ancestors.iter().copied().filter(has_digest).map(|id| vec![id]));
        // Tokens, levels and redaction change the canonical digest of a materialized file.
        for earlier in self.synced.iter().flat_map(|synced| &synced.earlier) {
            let ids = self.versions.find_heads(earlier.base.iter().copied());
            let is_ancestor = !ids.is_empty() && ids.iter().all(|id| ancestors.contains(id));
            if earlier.digest == raw_digest && is_ancestor {
                states.push(ids);
            }
        }
        let is_undo = |state: &Vec<Position>| self.versions.is_one_edit_behind(state, &current);
        let may_be_edit =
            !current.is_empty() && states.iter().any(|state| !is_session || is_undo(state));
        if may_be_edit && (self.find_evidence)()?.is_none() {
            return Ok(None);
        }
        Ok(states.pop())
    }

    /// Returns the ancestry of a merged document whose file has `lines`.
    pub fn find_ancestry(
        &self,
        history: &mut DocumentHistory,
        lines: &[DocumentLine],
    ) -> Result<Ancestry> {
        let latest = history.compare_state(self.heads, lines)?;
        // After a crash, a materialized version that was not recorded looks like an edit.
        if latest.is_exact && latest.text.iter().all(|line| line.source.is_some()) {
            return Ok(Ancestry::Archived(self.heads.to_vec()));
        }
        let parents = self.get_recorded_base().to_vec();
        let current_ids = self.list_synced_versions();
        if current_ids.is_empty() {
            let closest = history.find_closest(self.heads, lines)?;
            if closest.is_exact && !has_new_secret(&closest.text, &latest.text) {
                return Ok(Ancestry::Archived(closest.ids));
            }
            return Ok(Ancestry::Edited { parents, previous_text: closest.text });
        }

        let current = history.compare_state(&current_ids, lines)?;
        let Some(evidence) = (self.find_evidence)()? else {
            return Ok(Ancestry::Edited { parents, previous_text: current.text });
        };
        let closest = history.find_closest(&current_ids, lines)?;
        let is_replacement = evidence == BackupEvidence::RestoredDirectory
            && !closest.is_exact
            && has_only_replacements(&current.text, lines);
        if closest.ids == current_ids || is_replacement {
            Ok(Ancestry::Edited { parents, previous_text: current.text })
        } else if closest.is_exact && !has_new_secret(&closest.text, &current.text) {
            Ok(Ancestry::Archived(closest.ids))
        } else {
            Ok(Ancestry::Edited { parents: closest.ids, previous_text: closest.text })
        }
    }
}

/// Returns whether each line of `current` that is missing from `lines` was replaced by a similar
/// line.
fn has_only_replacements(current: &[DocumentLine], lines: &[DocumentLine]) -> bool {
    let removed = list_missing_lines(current, lines);
    let added = list_missing_lines(lines, current);
    let is_similar = |(old, new): (&&[u8], &&[u8])| {
        let [old_words, new_words] = [*old, *new].map(collect_words);
        old_words.intersection(&new_words).count() * 2 >= old_words.len().min(new_words.len())
    };
    !removed.is_empty()
        && removed.len() <= added.len()
        && removed.iter().zip(&added).all(is_similar)
}

/// Returns the content of each line of `text` that `other` does not have.
fn list_missing_lines<'t>(text: &'t [DocumentLine], other: &[DocumentLine]) -> Vec<&'t [u8]> {
    let other_contents: HashSet<_> = other.iter().map(DocumentLine::get_content).collect();
    let contents = text.iter().map(DocumentLine::get_content);
    contents.filter(|content| !other_contents.contains(content)).collect()
}

fn collect_words(line: &[u8]) -> HashSet<&[u8]> {
    let words = line.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).collect()
}

/// Returns whether `state` matches the file only through the marker of a changed secret.
fn has_new_secret(state: &[DocumentLine], current: &[DocumentLine]) -> bool {
    let mut secret_lines = state.iter().filter(|line| line.source.is_none());
    secret_lines.any(|line| current.iter().all(|other| other.get_content() != line.get_content()))
}
