//! Creates and walks commits. History is linear, so git never has to merge.

use git2::{ObjectType, Oid};
use jiff::Timestamp;

use super::pack::compute_object_id;
use super::{Edit, PackWriter, Store};
use crate::error::Result;
use crate::format::Descriptor;
use crate::manifest::Author;

/// The message of every commit.
pub const COMMIT_MESSAGE: &str = "Sync history";

/// The fields of a commit that chronicle has created.
#[derive(Clone, PartialEq)]
pub struct CommitInfo {
    pub tree: Oid,
    pub parent: Option<Oid>,
    /// The author, who is also the committer.
    pub author: Author,
    /// The commit's time, in seconds since the Unix epoch.
    pub timestamp: i64,
    pub is_signed: bool,
}

impl CommitInfo {
    /// Returns the commit's object, without a signature.
    pub fn format_unsigned(&self) -> String {
        let Self { tree, author, timestamp, .. } = self;
        let parent = self.parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        let author = format!("{author} {timestamp} +0000");
        format!("tree {tree}\n{parent}author {author}\ncommitter {author}\n\n{COMMIT_MESSAGE}\n")
    }
}

/// Whether a new commit has its base commit as a parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum History {
    /// The base commit is the parent.
    Continued,
    /// The commit has no parent, so objects that only earlier commits reference can be pruned.
    Dropped,
}

impl Store {
    /// Returns the tree of `commit`, or `None` if `commit` is `None`.
    pub fn get_commit_tree(&self, commit: Option<Oid>) -> Result<Option<Oid>> {
        let tree = |id| self.lock_repository().find_commit(id).map(|commit| commit.tree_id());
        commit.map(|id| tree(id).map_err(|cause| self.create_read_error(id, cause))).transpose()
    }

    /// Returns the commits after `base` up to and including `head`, oldest first.
    pub fn list_commits_between(&self, base: Option<Oid>, head: Option<Oid>) -> Result<Vec<Oid>> {
        let repository = self.lock_repository();
        let mut commits = Vec::new();
        let mut next = head;
        while let Some(id) = next
            && next != base
        {
            next = repository
                .find_commit(id)
                .map_err(|cause| self.create_read_error(id, cause))?
                .parent_ids()
                .next();
            commits.push(id);
        }
        commits.reverse();
        Ok(commits)
    }

    /// Returns whether `commit` has no parent.
    pub fn is_root(&self, commit: Oid) -> bool {
        self.lock_repository().find_commit(commit).is_ok_and(|commit| commit.parent_count() == 0)
    }

    /// Returns whether `commit` has several parents.
    pub fn is_merge(&self, commit: Oid) -> bool {
        self.lock_repository().find_commit(commit).is_ok_and(|commit| commit.parent_count() > 1)
    }

    /// Reads the commit `id`.
    pub fn read_commit(&self, id: Oid) -> Result<CommitInfo> {
        let repository = self.lock_repository();
        let commit =
            repository.find_commit(id).map_err(|cause| self.create_read_error(id, cause))?;
        let author = commit.author();
        let [name, email] = [author.name_bytes(), author.email_bytes()]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ok(CommitInfo {
            tree: commit.tree_id(),
            parent: commit.parent_ids().next(),
            author: Author { name, email },
            timestamp: commit.time().seconds(),
            is_signed: commit.header_field_bytes("gpgsig").is_ok(),
        })
    }

    /// Adds the commit `object` unless the store has it, and returns its id.
    pub fn add_commit_object(&self, object: &[u8]) -> Result<Oid> {
        let id = compute_object_id(ObjectType::Commit, object)?;
        if !self.has_object(id) {
            let pack = self.create_pack_writer();
            pack.add(ObjectType::Commit, object)?;
            pack.finish()?;
        }
        Ok(id)
    }

    /// Finishes `pack` with a commit of `edits` on top of `base`, and moves `reference` to it.
    pub fn create_commit(
        &self,
        pack: PackWriter,
        reference: &str,
        base: Option<Oid>,
        history: History,
        edits: &[Edit],
    ) -> Result<Oid> {
        let commit = self.write_commit(pack, base, history, edits)?;
        self.set_reference(reference, Some(commit))?;
        Ok(commit)
    }

    /// Like [`Self::create_commit`], but moves no reference.
    pub fn write_commit(
        &self,
        pack: PackWriter,
        base: Option<Oid>,
        history: History,
        edits: &[Edit],
    ) -> Result<Oid> {
        let mut all_edits: Vec<_> =
            edits.iter().map(|(path, blob)| (path.as_str(), *blob)).collect();
        let base_tree = self.get_commit_tree(base)?;
        // The first commit on a tree of an older format upgrades the format, so older releases
        // reject the tree.
        let base_descriptor = match base_tree {
            Some(tree) => self.read_descriptor(tree)?,
            None => None,
        };
        if !base_descriptor.is_some_and(|descriptor| descriptor.is_current()) {
            let descriptor = pack.add(ObjectType::Blob, &Descriptor::default().to_bytes()?)?;
            all_edits.push((Descriptor::FILE, Some(descriptor)));
        }
        let tree = self.edit_tree(&pack, base_tree, all_edits)?.unwrap_or(Oid::ZERO_SHA1);

        let info = CommitInfo {
            tree,
            parent: base.filter(|_| history == History::Continued),
            author: Author::default(),
            timestamp: Timestamp::now().as_second(),
            is_signed: false,
        };
        let commit = pack.add(ObjectType::Commit, info.format_unsigned().as_bytes())?;
        pack.finish()?;
        Ok(commit)
    }
}
