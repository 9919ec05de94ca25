//! Catalogs the segments that a remote has, decrypting them if necessary.

use super::trust::open_keyring;
use crate::error::Result;
use crate::format::{Segment, SegmentCodec};
use crate::manifest::Remote;
use crate::workspace::Workspace;

/// Returns the codec for the segments on `remote` and in its outbox.
pub fn load_codec(workspace: &Workspace, remote: &Remote) -> Result<SegmentCodec> {
    Ok(SegmentCodec(open_keyring(workspace, remote)?.map(|trusted| trusted.keyring)))
}

/// Updates the catalog of `remote`. `known_segments` were just committed, and are not read again.
pub fn update_remote_catalog(
    workspace: &Workspace,
    remote: &Remote,
    known_segments: &[Segment],
) -> Result<()> {
    let repository = &workspace.repository;
    repository
        .catalog_remote(&remote.storage_name, known_segments, || load_codec(workspace, remote))
}
