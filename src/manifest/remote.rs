//! A remote of the manifest, and its id, which does not depend on its name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Author, Encryption, Filter, SecretAction};
use crate::digest::{ContentHash, compute_digest};

/// A git repository that machines exchange history through.
#[derive(Clone, Debug, Serialize)]
pub struct Remote {
    /// The remote's key in the manifest, which is a valid component of a git ref.
    pub name: String,
    /// A URL without a password, an scp-style address, or an absolute path.
    pub url: String,
    /// A valid branch name, if the manifest chose one.
    pub branch: Option<String>,
    /// A shell command to run instead of `ssh`.
    pub ssh_command: Option<String>,
    /// The file that contains an HTTPS token.
    pub token_file: Option<PathBuf>,
    /// Whether unencrypted history may be sent although anyone can read the repository.
    pub public: bool,
    /// The author of the commits, if the manifest names one.
    pub author: Option<Author>,
    /// Whether commits are signed with the key that git's configuration names.
    pub sign: bool,
    /// The patterns that limit which projects the remote gets.
    #[serde(flatten)]
    pub filter: Filter,
    /// The remote's own or the top-level encryption, or `None` if the remote is not encrypted.
    pub encryption: Option<Encryption>,
    /// Whether `encryption` is the top-level setting. Only such remotes share key removals.
    #[serde(skip)]
    pub has_shared_encryption: bool,
    /// The value of `secrets.action`, or its default for `encryption`.
    pub secret_action: SecretAction,
    /// The remote's name in the store and the state. It equals `name`, unless another manifest uses
    /// that name for a different remote.
    #[serde(skip)]
    pub storage_name: String,
}

/// A digest of a remote's URL and branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RemoteId(pub ContentHash);

impl Remote {
    /// Returns the reference on the remote that contains the history.
    pub fn format_branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch.as_deref().unwrap_or("main"))
    }

    /// Returns the id of the remote's repository and branch.
    pub fn derive_id(&self) -> RemoteId {
        let branch = self.branch.as_deref().unwrap_or("main");
        RemoteId(ContentHash(compute_digest([self.url.as_bytes(), b" ", branch.as_bytes()])))
    }
}
