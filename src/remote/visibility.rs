//! Prevents pushing unencrypted history to a public repository.

use std::panic::resume_unwind;
use std::path::Path;
use std::{fs, thread};

use serde::{Deserialize, Serialize};

use super::Connector;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::manifest::Remote;
use crate::outcome::Outcome;
use crate::repository::compute_address_id;
use crate::transport::{Endpoint, Push, Visibility};
use crate::workspace::Workspace;

/// The number of pushes that are deferred if the probe has never succeeded. Later pushes proceed
/// without a result.
const MAX_DEFERRED_PUSHES: u32 = 2;

/// The result of earlier probes of one remote.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ProbeRecord {
    Public,
    Private,
    Unanswered { failure_count: u32 },
}

/// Returns whether history may be sent to `remote` only if its repository is private.
pub fn requires_privacy(remote: &Remote) -> bool {
    remote.encryption.is_none() && !remote.public
}

/// Returns the error for a public repository that [`requires_privacy`].
pub fn create_public_error() -> Error {
    Error::failed("the repository is public, so unencrypted history is not pushed to it").hint(
        "make the repository private, or add `encryption`; to publish your history, set \
         `public: true` on this remote",
    )
}

/// Connects to `remote` for a push. Fails if the visibility check forbids the push.
pub fn connect_to_push(
    workspace: &Workspace,
    connector: &Connector,
    remote: &Remote,
    outcome: &mut Outcome,
) -> Result<Push> {
    let endpoint = connector.create_endpoint(remote)?;
    if !requires_privacy(remote) {
        return endpoint.connect_to_push();
    }
    thread::scope(|scope| {
        // The probe runs during the connection's handshake, so it adds no round trip.
        let probe = scope.spawn(|| endpoint.probe_visibility(workspace.env));
        let push = endpoint.connect_to_push()?;
        let probe_result = probe.join().unwrap_or_else(|panic| resume_unwind(panic));
        tracing::debug!(
            "the visibility of the remote `{}` is {:?}",
            remote.name,
            probe_result.as_ref().ok()
        );
        check_probe_result(workspace, remote, &endpoint, probe_result, outcome)?;
        Ok(push)
    })
}

/// Records `probe_result`, and fails unless the push is allowed.
fn check_probe_result(
    workspace: &Workspace,
    remote: &Remote,
    endpoint: &Endpoint,
    probe_result: Result<Visibility>,
    outcome: &mut Outcome,
) -> Result<()> {
    if matches!(probe_result, Ok(Visibility::Unknown)) {
        return Ok(());
    }
    let get_record_path = |remote| {
        let file_name = format!("{}.json", compute_address_id(remote));
        workspace.env.get_data_directory().join("visibility").join(file_name)
    };
    // That one repository was private says nothing about another, to which git may redirect pushes.
    let url = endpoint.get_rewritten_push_url().unwrap_or(&remote.url).to_owned();
    let destination = Remote { url, ..remote.clone() };
    let path = get_record_path(&destination);
    let previous_record = match read_record(&get_record_path(remote)) {
        ProbeRecord::Public if !path.exists() => ProbeRecord::Public,
        _ => read_record(&path),
    };
    let record = match (&probe_result, previous_record) {
        (Ok(Visibility::Public), _) => ProbeRecord::Public,
        (Ok(Visibility::Private), _) => ProbeRecord::Private,
        (Err(_), ProbeRecord::Unanswered { failure_count })
            if failure_count <= MAX_DEFERRED_PUSHES =>
        {
            ProbeRecord::Unanswered { failure_count: failure_count + 1 }
        }
        _ => previous_record,
    };
    if record != previous_record {
        disk::write_atomically(&path, &serde_json::to_vec(&record)?)
            .context(|| format!("cannot write {}", path.display()))?;
    }

    let cause = match probe_result {
        Ok(Visibility::Public) => return Err(create_public_error()),
        Ok(Visibility::Private | Visibility::Unknown) => return Ok(()),
        Err(error) => error.message,
    };
    match record {
        ProbeRecord::Public => Err(Error::retry(format!(
            "nothing was pushed: the repository was public, and the new visibility check failed: {cause}"
        ))
        .hint("run again later; to send without the check, set `public: true` on this remote")),
        ProbeRecord::Unanswered { failure_count } if failure_count <= MAX_DEFERRED_PUSHES => {
            Err(Error::retry(format!(
                "nothing was pushed: cannot determine the repository's visibility: {cause}"
            ))
            .hint(format!(
                "make sure that it is private; after {MAX_DEFERRED_PUSHES} such runs, history is \
                 sent without the check"
            )))
        }
        ProbeRecord::Unanswered { .. } | ProbeRecord::Private => {
            outcome.notices.insert(format!(
                "Cannot check the visibility of the remote `{}`, so make sure that it is \
                 private: {cause}",
                remote.name
            ));
            Ok(())
        }
    }
}

/// Reads the record at `path`. A missing or invalid record is `Unanswered`, which defers the next
/// push.
fn read_record(path: &Path) -> ProbeRecord {
    let record = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    record.unwrap_or(ProbeRecord::Unanswered { failure_count: 0 })
}
