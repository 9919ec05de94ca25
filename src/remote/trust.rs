//! Opens a remote's keyring, and checks it against this machine's pin.

use git2::Oid;

use super::identity::Identity;
use super::starter_files::has_descriptor;
use crate::error::{Error, Result};
use crate::format::Keyring;
use crate::manifest::{Encryption, Remote};
use crate::repository::Pin;
use crate::store::format_tip_ref;
use crate::workspace::Workspace;

/// This limit exceeds the size of a keyring for hundreds of machines.
const MAX_KEYRING_BYTES: usize = 4 << 20;

/// The keyring to use for an encrypted remote.
pub struct TrustedKeyring {
    pub keyring: Keyring,
    /// Whether the remote, or its outbox, has `keyring`. If false, the remote has an earlier
    /// keyring.
    pub is_committed: bool,
}

/// Returns the keyring of `remote` and its outbox, or `None` if they have none.
pub fn open_keyring(workspace: &Workspace, remote: &Remote) -> Result<Option<TrustedKeyring>> {
    let head = workspace.repository.get_remote_head(&remote.storage_name)?;
    let Some(blob) = find_keyring_blob(workspace, head)? else {
        check_unencrypted_remote(workspace, remote, head)?;
        return Ok(None);
    };
    let Some(encryption) = &remote.encryption else {
        // The reserved pin prevents this machine from pushing plaintext if the remote is emptied.
        workspace.repository.pins().reserve_pin(remote)?;
        let cause = "the remote is encrypted and this manifest has no `encryption` for it, so nothing was fetched or pushed";
        return Err(
            Error::failed(cause).hint("copy `encryption` from the manifest of another machine")
        );
    };

    let pin = workspace.repository.pins().get_pin(remote)?;
    let keyring = match &pin {
        Some(pin) if pin.blob == blob && !pin.is_legacy => {
            return Ok(Some(TrustedKeyring { keyring: pin.keyring.clone(), is_committed: true }));
        }
        // A legacy pin may lack comments, but it also works without the private key.
        Some(pin) if pin.blob == blob => read_keyring(workspace, remote, blob, encryption)
            .unwrap_or_else(|_| pin.keyring.clone()),
        _ => read_keyring(workspace, remote, blob, encryption)?,
    };
    if let Some(pin) = &pin
        && !keyring.contains_keys_of(&pin.keyring)
    {
        if pin.keyring.contains_keys_of(&keyring) {
            // The remote was rolled back to a key that a removed recipient has.
            return Ok(Some(TrustedKeyring { keyring: pin.keyring.clone(), is_committed: false }));
        }
        let cause = "the remote's key differs from the key that this machine has pinned";
        return Err(workspace.repository.pins().create_mismatch_error(remote, cause));
    }

    // A keyring in the outbox is pinned only once its push has been accepted.
    let tip = workspace.repository.store().get_reference(&format_tip_ref(&remote.storage_name))?;
    if find_keyring_blob(workspace, tip)? == Some(blob) {
        let applied = pin.and_then(|pin| pin.applied);
        let pin = Pin { blob, keyring: keyring.clone(), applied, is_legacy: false };
        workspace.repository.pins().save_pin(remote, pin)?;
    }
    Ok(Some(TrustedKeyring { keyring, is_committed: true }))
}

/// Fails if `remote`, whose `head` has no keyring, was encrypted before. An emptied remote is
/// accepted if this machine will encrypt it again.
fn check_unencrypted_remote(
    workspace: &Workspace,
    remote: &Remote,
    head: Option<Oid>,
) -> Result<()> {
    if !workspace.repository.pins().was_encrypted(remote)? {
        return Ok(());
    }
    let cause = if remote.encryption.is_none() {
        "the remote was encrypted and this manifest has no `encryption` for it"
    } else if has_descriptor(workspace.repository.store(), head)? {
        "the remote was encrypted and no longer is"
    } else {
        return Ok(());
    };
    Err(workspace.repository.pins().create_mismatch_error(remote, cause))
}

fn read_keyring(
    workspace: &Workspace,
    remote: &Remote,
    blob: Oid,
    encryption: &Encryption,
) -> Result<Keyring> {
    let store = workspace.repository.store();
    if store.get_object_size(blob)? > MAX_KEYRING_BYTES {
        return Err(Error::failed(format!(
            "{} exceeds the limit of {} MiB",
            Keyring::FILE,
            MAX_KEYRING_BYTES >> 20
        )));
    }
    Identity::read_file(&encryption.identity)?
        .unwrap_keyring(store.read_object(blob)?.data(), remote)
}

fn find_keyring_blob(workspace: &Workspace, commit: Option<Oid>) -> Result<Option<Oid>> {
    let store = workspace.repository.store();
    store
        .get_commit_tree(commit)?
        .map_or(Ok(None), |tree| store.find_root_file(tree, Keyring::FILE))
}
