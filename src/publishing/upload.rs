//! Groups unsent commits into pushes.

use std::collections::HashSet;

use git2::Oid;

use crate::error::Result;
use crate::store::Store;

/// The objects of consecutive commits, which are sent in one push.
#[derive(Default)]
pub struct Upload {
    pub commits: Vec<Oid>,
    trees: HashSet<Oid>,
    blobs: HashSet<Oid>,
    /// The paths of the added files.
    pub paths: Vec<String>,
    /// The total size of the added files.
    pub byte_count: usize,
    pub largest_blob_bytes: usize,
}

impl Upload {
    /// Collects the first of `commits`, which follow `tip`, and as many further ones as fit into
    /// `max_bytes`.
    pub fn from_commits(
        store: &Store,
        tip: Option<Oid>,
        commits: &[Oid],
        max_bytes: usize,
    ) -> Result<Self> {
        let mut upload = Self::default();
        let mut old_tree = store.get_commit_tree(tip)?;
        for &commit in commits {
            let new_tree = store.get_commit_tree(Some(commit))?;
            let difference = store.compare_trees(old_tree, new_tree)?;
            let sizes = difference.added.iter().map(|(_, blob)| store.get_object_size(*blob));
            let sizes = sizes.collect::<Result<Vec<_>>>()?;
            let byte_count = upload.byte_count + sizes.iter().sum::<usize>();
            // A few small files, such as the keyring, do not get a push of their own.
            if byte_count > max_bytes && upload.byte_count > max_bytes / 16 {
                break;
            }
            upload.byte_count = byte_count;
            upload.largest_blob_bytes = sizes.into_iter().fold(upload.largest_blob_bytes, Ord::max);
            upload.commits.push(commit);
            upload.trees.extend(difference.trees);
            for (path, blob) in difference.added {
                upload.blobs.insert(blob);
                upload.paths.push(path);
            }
            old_tree = new_tree;
        }
        Ok(upload)
    }

    /// Returns the objects to send. Commits and trees are first, because a host reads them for each
    /// later push.
    pub fn list_objects(&self) -> Vec<Oid> {
        self.commits.iter().chain(&self.trees).chain(&self.blobs).copied().collect()
    }
}
