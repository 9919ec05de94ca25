//! Keeps the keyrings of encrypted remotes consistent with the manifest and with each other.

use std::collections::BTreeSet;

use git2::ObjectType;
use jiff::Timestamp;

use super::identity::Identity;
use super::new_remote::{list_peer_remotes, remove_markers, require_fetches};
use super::recipient_lines::{format_recipient_lines, format_recipients_key};
use super::reconcile::Reconciler;
use super::starter_files::{has_descriptor, list_starter_files};
use super::trust::open_keyring;
use super::{load_codec, update_remote_catalog};
use crate::error::{Error, Result};
use crate::format::{Keyring, Membership, SegmentCodec};
use crate::manifest::{Encryption, Remote};
use crate::outcome::Outcome;
use crate::repository::Pin;
use crate::state::{Queue, SegmentLocation};
use crate::store::{History, format_outbox_ref, format_tip_ref};
use crate::workspace::Workspace;

/// A remote's keyring, and the membership that it should have.
struct KeyringPlan {
    keyring: Keyring,
    membership: Membership,
    /// Whether the remote, or its outbox, has any keyring.
    is_encrypted: bool,
    /// Whether the remote, or its outbox, has `keyring`.
    is_committed: bool,
    /// Whether this machine has no record of applying a list of recipients to the remote.
    is_first_contact: bool,
}

impl KeyringPlan {
    fn new(workspace: &Workspace, remote: &Remote, encryption: &Encryption) -> Result<Self> {
        let trusted = open_keyring(workspace, remote)?;
        let is_encrypted = trusted.is_some();
        let is_committed = trusted.as_ref().is_some_and(|trusted| trusted.is_committed);
        let mut reconciler = build_reconciler(workspace, remote, encryption)?;
        let keyring = if let Some(trusted) = trusted {
            trusted.keyring
        } else if let Some(pin) = workspace.repository.pins().get_pin(remote)? {
            // An emptied remote reuses its pinned keyring, which the other machines trust.
            pin.keyring
        } else {
            let former_memberships = list_former_memberships(workspace, &reconciler.listed)?;
            reconciler.other_memberships.extend(former_memberships);
            Keyring::generate_keys()
        };
        if is_encrypted {
            check_lockout(&reconciler, keyring.membership(), remote)?;
        } else if reconciler.listed.len() == 1 {
            check_first_encryption(workspace, remote)?;
        }
        let membership = reconciler.reconcile_membership(keyring.membership());
        let is_first_contact = reconciler.applied.is_none();
        Ok(Self { keyring, membership, is_encrypted, is_committed, is_first_contact })
    }

    fn list_added_recipients(&self) -> BTreeSet<String> {
        &self.membership.recipients - &self.keyring.membership().recipients
    }

    fn list_removed_recipients(&self) -> BTreeSet<String> {
        &self.keyring.membership().recipients - &self.membership.recipients
    }
}

/// Fails if a machine that is new to `remote` would remove every key except its own. Its manifest is
/// then most likely the one that `init --encrypt` wrote, and not a decision to remove those keys.
fn check_lockout(reconciler: &Reconciler, current: &Membership, remote: &Remote) -> Result<()> {
    let other_keys = Vec::from_iter(current.recipients.difference(&reconciler.listed));
    if reconciler.listed.len() > 1 || other_keys.is_empty() || reconciler.has_history(current) {
        return Ok(());
    }
    let lines = format_recipient_lines(&format_recipients_key(remote), &other_keys);
    let message = "this manifest lists one recipient, and a push would remove all others from the \
                   remote, so nothing was pushed";
    Err(Error::failed(message).hint(format!(
        "to revoke the other keys, list a second key of your own, such as a backup key; to keep \
         them, add these lines to this machine's manifest\n{lines}"
    )))
}

/// Fails if only other machines have sent to the plain `remote`, because a single recipient is then
/// most likely a new key that those machines lack.
fn check_first_encryption(workspace: &Workspace, remote: &Remote) -> Result<()> {
    let location = SegmentLocation::Remote(&remote.storage_name);
    let headers = workspace.repository.state().list_latest_headers(location, Timestamp::MAX)?;
    if headers.is_empty() || headers.iter().any(|header| header.writer == workspace.machine.writer)
    {
        return Ok(());
    }
    let message = "only other machines have sent to this plain remote, and a push would encrypt it \
                   for one recipient, so nothing was pushed";
    Err(Error::failed(message)
        .hint("turn encryption on at one of those machines first, or list their keys too"))
}

/// Commits the keyring that the manifest requires, and returns the codec for publishing.
///
/// Returns `None` if encryption is about to replace fetched segments that the archive lacks.
pub fn prepare_keys(
    workspace: &Workspace,
    remote: &Remote,
    outcome: &mut Outcome,
) -> Result<Option<SegmentCodec>> {
    let Some(encryption) = &remote.encryption else {
        return load_codec(workspace, remote).map(Some);
    };
    let mut plan = KeyringPlan::new(workspace, remote, encryption)?;
    if plan.is_committed && plan.membership == *plan.keyring.membership() {
        confirm_recipients(workspace, remote, outcome)?;
        return Ok(Some(SegmentCodec(Some(plan.keyring))));
    }

    let store = workspace.repository.store();
    let outbox = format_outbox_ref(&remote.storage_name);
    if !plan.list_removed_recipients().is_empty() {
        // The removed recipients could decrypt the unsent segments, so the segments are queued
        // again.
        store.set_reference(&outbox, None)?;
        update_remote_catalog(workspace, remote, &[])?;
        plan = KeyringPlan::new(workspace, remote, encryption)?;
    }
    if plan.is_first_contact && !plan.list_added_recipients().is_empty() {
        require_fetches(workspace, remote)?;
    }
    let unlisted_recipients = &plan.list_removed_recipients() - &list_recipients(encryption);

    let mut keyring = plan.keyring;
    keyring.set_membership(plan.membership);
    let wrapped = wrap_keyring(&keyring, remote, encryption)?;
    let mut edits = Vec::new();
    let base = if plan.is_encrypted {
        workspace.repository.get_remote_head(&remote.storage_name)?
    } else {
        let merge_queue = Queue::Merge(&remote.storage_name);
        if !workspace.repository.state().list_queued(merge_queue)?.is_empty() {
            return Ok(None);
        }
        // Plain history is dropped, but the README that the repository was created with stays.
        let tip = store.get_reference(&format_tip_ref(&remote.storage_name))?;
        edits = list_starter_files(store, tip)?;
        if has_descriptor(store, tip)? { None } else { tip }
    };
    let pack = store.create_pack_writer();
    edits.push((Keyring::FILE.to_owned(), Some(pack.add(ObjectType::Blob, &wrapped)?)));
    store.create_commit(pack, &outbox, base, History::Continued, &edits)?;
    update_remote_catalog(workspace, remote, &[])?;
    if plan.is_first_contact && !unlisted_recipients.is_empty() {
        outcome.notices.insert(format!(
            "Keys that this manifest lacks are removed from the remote `{}`: {}. If the manifest is \
             outdated, update it and run on this machine to add them again.",
            remote.name,
            join_keys(&unlisted_recipients)
        ));
    }
    Ok(Some(SegmentCodec(Some(keyring))))
}

/// Returns whether the outbox of `remote` is encrypted for a recipient that has been removed since.
pub fn has_pending_removal(workspace: &Workspace, remote: &Remote) -> Result<bool> {
    let Some(encryption) = &remote.encryption else { return Ok(false) };
    Ok(!KeyringPlan::new(workspace, remote, encryption)?.list_removed_recipients().is_empty())
}

/// Pins the keyring that `remote` has accepted, and the manifest's list if it needs no more
/// changes.
pub fn confirm_recipients(
    workspace: &Workspace,
    remote: &Remote,
    outcome: &mut Outcome,
) -> Result<()> {
    let Some(encryption) = &remote.encryption else { return Ok(()) };
    open_keyring(workspace, remote)?;
    let Some(pin) = workspace.repository.pins().get_pin(remote)? else { return Ok(()) };
    let listed = list_recipients(encryption);
    if pin.applied.as_ref().is_some_and(|applied| applied.listed == listed) {
        return Ok(());
    }
    let reconciler = build_reconciler(workspace, remote, encryption)?;
    let membership = pin.keyring.membership();
    if reconciler.reconcile_membership(membership) != *membership {
        return Ok(());
    }
    outcome.notices.extend(describe_differences(remote, membership, &listed));
    let applied = Some(reconciler.build_applied_list(membership));
    workspace.repository.pins().save_pin(remote, Pin { applied, ..pin })?;
    remove_markers(workspace, remote);
    Ok(())
}

/// Describes who can read `remote`, as of the last fetch. Fails if the private key cannot decrypt
/// the keyring, even if the keyring is pinned.
pub fn describe_access(workspace: &Workspace, remote: &Remote) -> Result<String> {
    let trusted = open_keyring(workspace, remote)?;
    let Some(encryption) = &remote.encryption else {
        return Ok("not encrypted".to_owned());
    };
    let Some(trusted) = trusted else {
        let mut plan = KeyringPlan::new(workspace, remote, encryption)?;
        plan.keyring.set_membership(plan.membership);
        wrap_keyring(&plan.keyring, remote, encryption)?;
        return Ok("encrypted from the next run on".to_owned());
    };
    wrap_keyring(&trusted.keyring, remote, encryption)?;
    let reconciler = build_reconciler(workspace, remote, encryption)?;
    check_lockout(&reconciler, trusted.keyring.membership(), remote)?;
    let membership = trusted.keyring.membership();
    let differences = describe_differences(remote, membership, &list_recipients(encryption));
    if !differences.is_empty() {
        return Ok(differences.join(" "));
    }
    Ok(format!("encrypted for {} keys, this machine's among them", membership.recipients.len()))
}

/// Encrypts `keyring` for its recipients, and fails if this machine could not decrypt the result.
fn wrap_keyring(keyring: &Keyring, remote: &Remote, encryption: &Encryption) -> Result<Vec<u8>> {
    let identity = Identity::read_file(&encryption.identity)?;
    let wrapped = keyring.wrap_keys()?;
    identity.unwrap_keyring(&wrapped, remote)?;
    Ok(wrapped)
}

fn build_reconciler(
    workspace: &Workspace,
    remote: &Remote,
    encryption: &Encryption,
) -> Result<Reconciler> {
    let mut reconciler = Reconciler {
        listed: list_recipients(encryption),
        applied: workspace.repository.pins().get_pin(remote)?.and_then(|pin| pin.applied),
        applied_elsewhere: BTreeSet::new(),
        other_memberships: Vec::new(),
        identity_id: Identity::read_file(&encryption.identity)
            .ok()
            .as_ref()
            .map(Identity::compute_id),
    };
    for other_remote in list_peer_remotes(workspace, remote) {
        // Opening the keyring updates the pin after a fetch. Errors are reported for `other_remote`
        // when it is processed.
        let _ = open_keyring(workspace, other_remote);
        let Ok(Some(pin)) = workspace.repository.pins().get_pin(other_remote) else { continue };
        reconciler.other_memberships.push(pin.keyring.membership().clone());
        if let Some(applied) = pin.applied {
            reconciler.applied_elsewhere.extend(applied.listed);
        }
    }
    Ok(reconciler)
}

/// Returns the memberships of pinned remotes that the manifest does not name, for example after a
/// URL change. Only their removals of `listed` keys are kept.
fn list_former_memberships(
    workspace: &Workspace,
    listed: &BTreeSet<String>,
) -> Result<Vec<Membership>> {
    let mut memberships = Vec::new();
    for pin in workspace.repository.pins().get_pins_except(&workspace.config.remotes)? {
        let mut membership = pin.keyring.membership().clone();
        membership.removed.retain(|key| listed.contains(key));
        memberships.push(membership);
    }
    Ok(memberships)
}

fn list_recipients(encryption: &Encryption) -> BTreeSet<String> {
    encryption.recipients.iter().map(ToString::to_string).collect()
}

/// Returns a sentence for each way in which `membership` differs from the manifest's list.
fn describe_differences(
    remote: &Remote,
    membership: &Membership,
    listed: &BTreeSet<String>,
) -> Vec<String> {
    let mut sentences = Vec::new();
    let unlisted_keys = &membership.recipients - listed;
    if !unlisted_keys.is_empty() {
        sentences.push(format!(
            "The remote `{}` can also be read by keys that this manifest lacks: {}. To remove one, \
             list it, run, and then remove it from the list.",
            remote.name,
            join_keys(&unlisted_keys)
        ));
    }
    let removed_keys = &membership.removed & listed;
    if !removed_keys.is_empty() {
        sentences.push(format!(
            "The remote `{}` cannot be read by removed keys that this manifest lists: {}. To add one \
             again, remove it from the list, run, and then list it.",
            remote.name,
            join_keys(&removed_keys)
        ));
    }
    sentences
}

fn join_keys(keys: &BTreeSet<String>) -> String {
    keys.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}
