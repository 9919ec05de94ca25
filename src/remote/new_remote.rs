//! Defers committing a new remote's recipients until the other remotes have been fetched, because
//! they may record a recipient removal that the manifest lacks.
//!
//! An empty marker file for each pair of remotes records the fetch. The stages can then run as
//! separate processes, and two remotes need not be reachable at the same time.

use std::fs;
use std::path::PathBuf;

use super::trust::open_keyring;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::manifest::Remote;
use crate::mode::Mode;
use crate::repository::compute_address_id;
use crate::workspace::Workspace;

/// Records, for each remote that is new to this machine, that `fetched_remote` was just fetched.
pub fn record_fetch(workspace: &Workspace, fetched_remote: &Remote) -> Result<()> {
    if !fetched_remote.has_shared_encryption || workspace.repository.mode() != Mode::Real {
        return Ok(());
    }
    for remote in list_peer_remotes(workspace, fetched_remote) {
        // An unreadable pin is reported for its own remote.
        let Ok(pin) = workspace.repository.pins().get_pin(remote) else { continue };
        let path = get_marker_path(workspace, remote, fetched_remote);
        if pin.is_some_and(|pin| pin.applied.is_some()) || path.exists() {
            continue;
        }
        // The fetch is recorded only if the keyring, which lists the removed keys, can be opened.
        open_keyring(workspace, fetched_remote)?;
        disk::write_atomically(&path, b"")
            .context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Fails unless every other remote was fetched after `new_remote` entered the manifest.
pub fn require_fetches(workspace: &Workspace, new_remote: &Remote) -> Result<()> {
    if workspace.repository.mode() != Mode::Real {
        return Ok(());
    }
    for remote in list_peer_remotes(workspace, new_remote) {
        if !get_marker_path(workspace, new_remote, remote).exists() {
            let name = &remote.name;
            return Err(Error::retry(format!(
                "nothing was pushed: `{name}` must be fetched first, because it may have removed one of `encryption.recipients`"
            ))
            .hint(format!(
                "run when `{name}` is reachable; if it no longer exists, check \
                 `encryption.recipients` and remove `{name}` from the manifest"
            )));
        }
    }
    Ok(())
}

/// Removes the markers of `new_remote`, which has accepted its recipients.
pub fn remove_markers(workspace: &Workspace, new_remote: &Remote) {
    if workspace.repository.mode() == Mode::Real {
        // The markers are not read while the remote has a pin.
        let _ = fs::remove_dir_all(get_marker_directory(workspace, new_remote));
    }
}

fn get_marker_directory(workspace: &Workspace, new_remote: &Remote) -> PathBuf {
    workspace.env.get_state_directory().join("new-remotes").join(compute_address_id(new_remote))
}

fn get_marker_path(workspace: &Workspace, new_remote: &Remote, fetched_remote: &Remote) -> PathBuf {
    get_marker_directory(workspace, new_remote).join(compute_address_id(fetched_remote))
}

/// Returns the other remotes that have the same `encryption` key of the manifest as `remote`.
pub fn list_peer_remotes<'a>(
    workspace: &'a Workspace,
    remote: &'a Remote,
) -> impl Iterator<Item = &'a Remote> {
    workspace.config.remotes.iter().filter(|other| {
        other.name != remote.name && other.has_shared_encryption && remote.has_shared_encryption
    })
}
