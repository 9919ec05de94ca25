//! Removes unreachable objects.

use std::collections::HashSet;
use std::fs;

use git2::Oid;

use super::Store;
use crate::error::{Context, Result};

impl Store {
    /// Returns the name and the target commit of every reference.
    pub fn list_references(&self) -> Result<Vec<(String, Oid)>> {
        let repository = self.lock_repository();
        let mut references = Vec::new();
        for reference in repository.references()? {
            let reference = reference?;
            let name = String::from_utf8_lossy(reference.name_bytes()).into_owned();
            references.extend(reference.target().map(|target| (name, target)));
        }
        Ok(references)
    }

    /// Copies all reachable objects into one new pack, and deletes every other pack.
    pub fn prune_objects(&self) -> Result<()> {
        let mut reachable_ids = HashSet::new();
        for (_, head) in self.list_references()? {
            let mut previous_tree = None;
            for commit in self.list_commits_between(None, Some(head))? {
                let tree = self.get_commit_tree(Some(commit))?;
                let difference =
                    self.compare_trees(std::mem::replace(&mut previous_tree, tree), tree)?;
                reachable_ids.extend(difference.added.into_iter().map(|(_, blob)| blob));
                reachable_ids.extend(difference.trees.into_iter().chain([commit]));
            }
        }
        let pack = self.create_pack_writer();
        for id in reachable_ids {
            self.copy_into(&pack, id)?;
        }
        let new_pack_path = pack.finish()?;
        for file in
            fs::read_dir(self.get_pack_directory()).context(|| format!("cannot prune {self}"))?
        {
            let path = file?.path();
            if path.extension().is_some_and(|extension| extension == "pack")
                && Some(&path) != new_pack_path.as_ref()
            {
                self.delete_pack(&path)?;
            }
        }
        Ok(())
    }
}
