//! Decides who may read a remote, from the manifest and what the remotes record. It does no I/O.
//!
//! Only changes to the manifest's list are applied, because an outdated list would otherwise undo
//! the changes of other machines. Where the previous list is unknown, privacy takes precedence.

use std::collections::BTreeSet;

use crate::format::Membership;
use crate::repository::AppliedList;

/// The inputs that determine the membership of one remote.
pub struct Reconciler {
    /// The manifest's recipients.
    pub listed: BTreeSet<String>,
    /// The list that this machine last applied to this remote.
    pub applied: Option<AppliedList>,
    /// The union of the lists that this machine last applied to the manifest's other remotes.
    pub applied_elsewhere: BTreeSet<String>,
    /// The memberships of other remotes, whose removals also apply to this remote.
    pub other_memberships: Vec<Membership>,
    /// The id of this machine's private key, if its file can be read.
    pub identity_id: Option<String>,
}

impl Reconciler {
    /// Returns the membership that should replace `current`. The operation is idempotent.
    pub fn reconcile_membership(&self, current: &Membership) -> Membership {
        let mut next = current.clone();
        for key in self.find_removals_elsewhere(current) {
            next.remove_recipient(key);
            next.raise_generation(key, self.get_latest_generation(current, key));
        }
        let dropped_keys = self.find_dropped_keys(current);
        for key in &dropped_keys {
            next.remove_recipient(key);
            next.raise_generation(key, self.get_latest_generation(current, key));
        }
        for key in &self.listed {
            if !next.removed.contains(key) {
                next.add_recipient(key);
                next.raise_generation(key, self.get_latest_generation(current, key));
            } else if self.is_relisted(&next, key) {
                next.add_recipient(key);
                next.raise_generation(key, next.get_generation(key).saturating_add(1));
            }
        }
        if let Some(identity_id) = &self.identity_id {
            let listed_recipients = &self.listed & &next.recipients;
            let dropped_recipients = &dropped_keys & &current.recipients;
            for key in listed_recipients.union(&dropped_recipients) {
                next.record_listed_key(identity_id, key);
            }
        }
        next
    }

    /// Returns the list to pin after the remote has accepted `membership`.
    pub fn build_applied_list(&self, membership: &Membership) -> AppliedList {
        let mut dropped =
            self.applied.as_ref().map(|applied| applied.dropped.clone()).unwrap_or_default();
        dropped.retain(|key, _| !self.listed.contains(key));
        for key in membership.removed.difference(&self.listed) {
            let was_listed = match &self.applied {
                Some(applied) => applied.listed.contains(key),
                None => self.applied_elsewhere.contains(key) || self.was_listed(membership, key),
            };
            if was_listed {
                dropped.insert(key.clone(), membership.get_generation(key));
            }
        }
        AppliedList { listed: self.listed.clone(), dropped }
    }

    /// Returns whether a pin or a remote records what this machine's manifest has listed before.
    pub fn has_history(&self, current: &Membership) -> bool {
        self.applied.is_some()
            || !self.applied_elsewhere.is_empty()
            || self.is_identity_recorded(current)
    }

    /// Returns the keys that another remote has removed and that no remote has added again since.
    fn find_removals_elsewhere(&self, current: &Membership) -> Vec<&String> {
        let mut keys = Vec::new();
        for other in &self.other_memberships {
            for key in &other.removed {
                if other.get_generation(key) == self.get_latest_generation(current, key) {
                    keys.push(key);
                }
            }
        }
        keys
    }

    /// Returns the keys that this manifest listed before and no longer lists.
    fn find_dropped_keys(&self, current: &Membership) -> BTreeSet<String> {
        if let Some(applied) = &self.applied {
            return &applied.listed - &self.listed;
        }
        let mut previous_keys = self.applied_elsewhere.clone();
        let is_history_known = self.has_history(current);
        for key in &current.recipients {
            // Without a previous list, a removal is indistinguishable from a manifest that predates
            // the key.
            if !is_history_known || self.was_listed(current, key) {
                previous_keys.insert(key.clone());
            }
        }
        &previous_keys - &self.listed
    }

    /// Returns whether this machine dropped the listed `key`, and no machine has added it again
    /// since. A manifest that lists a removed key for the first time may predate the removal.
    fn is_relisted(&self, membership: &Membership, key: &str) -> bool {
        let Some(applied) = &self.applied else { return false };
        applied.dropped.get(key) == Some(&membership.get_generation(key))
    }

    fn is_identity_recorded(&self, current: &Membership) -> bool {
        let Some(identity_id) = &self.identity_id else { return false };
        self.iter_memberships(current).any(|membership| membership.has_identity(identity_id))
    }

    fn was_listed(&self, current: &Membership, key: &str) -> bool {
        let Some(identity_id) = &self.identity_id else { return false };
        self.iter_memberships(current).any(|membership| membership.has_listed_key(identity_id, key))
    }

    fn get_latest_generation(&self, current: &Membership, key: &str) -> u32 {
        let memberships = self.iter_memberships(current);
        memberships.map(|membership| membership.get_generation(key)).max().unwrap_or_default()
    }

    fn iter_memberships<'a>(
        &'a self,
        current: &'a Membership,
    ) -> impl Iterator<Item = &'a Membership> {
        self.other_memberships.iter().chain([current])
    }
}
