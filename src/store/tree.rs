//! Compares and edits git trees, at a cost proportional to the differences.

use std::collections::{BTreeMap, HashMap};

use git2::{ObjectType, Oid};

use super::{PackWriter, Store};
use crate::error::{Error, Result};

const DIRECTORY_MODE: i32 = 0o040_000;
const FILE_MODE: i32 = 0o100_644;
const SUBMODULE_MODE: i32 = 0o160_000;
/// Entries that exceed `MAX_DEPTH` or `MAX_PATH_LENGTH` are not chronicle's, and are skipped.
/// Actual histories are far below these limits.
const MAX_DEPTH: usize = 16;
const MAX_PATH_LENGTH: usize = 512;
const MAX_TREE_BYTES: usize = 16 << 20;
/// The limit on visits to one subtree. A tree can reference a subtree many times and so expand
/// exponentially, but a repeated subtree has no new blobs.
const MAX_COPY_COUNT: usize = 8;
/// A comparison with more changed entries fails.
const MAX_CHANGE_COUNT: usize = 4_000_000;

/// A path and its new blob. `None` deletes the path.
pub type Edit = (String, Option<Oid>);

/// A tree's modes and ids by name. A directory's name ends in a slash, which gives git's order.
type Entries = BTreeMap<Vec<u8>, (i32, Oid)>;

/// The differences between an old and a new tree.
#[derive(Default)]
pub struct Difference {
    /// The files that only the new tree has, or has with other content.
    pub added: Vec<(String, Oid)>,
    /// The files that only the old tree has, or had with other content.
    pub removed: Vec<(String, Oid)>,
    /// The new tree objects on the paths to the added files.
    pub trees: Vec<Oid>,
}

impl Store {
    /// Compares the trees `old` and `new`. `None` is an empty tree.
    pub fn compare_trees(&self, old: Option<Oid>, new: Option<Oid>) -> Result<Difference> {
        let mut difference = Difference::default();
        let mut directories = vec![(String::new(), old, new)];
        let mut change_count = 0;
        let mut visit_counts = HashMap::<_, usize>::new();
        while let Some((directory, old, new)) = directories.pop() {
            let visit_count = visit_counts.entry((old, new)).or_default();
            *visit_count += 1;
            if old == new || *visit_count > MAX_COPY_COUNT {
                continue;
            }
            let old = self.filter_oversized(old)?;
            let new = self.filter_oversized(new)?;
            difference.trees.extend(new);
            let old = self.read_entries(old)?;
            let new = self.read_entries(new)?;
            let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
            for name in names.filter(|name| old.get(*name) != new.get(*name)) {
                let path = format!("{directory}{}", String::from_utf8_lossy(name));
                let [old, new] = [&old, &new].map(|entries| {
                    entries.get(name).filter(|(mode, _)| *mode != SUBMODULE_MODE).map(|(_, id)| *id)
                });
                change_count += 1;
                if change_count > MAX_CHANGE_COUNT {
                    return Err(Error::failed(format!(
                        "a tree exceeds the limit of {MAX_CHANGE_COUNT} files"
                    )));
                } else if path.len() > MAX_PATH_LENGTH || path.matches('/').count() > MAX_DEPTH {
                    continue;
                } else if path.ends_with('/') {
                    directories.push((path, old, new));
                } else {
                    difference.removed.extend(old.map(|id| (path.clone(), id)));
                    difference.added.extend(new.map(|id| (path, id)));
                }
            }
        }
        Ok(difference)
    }

    /// Returns the id of the entry `name` in the root of `tree`.
    pub fn find_root_file(&self, tree: Oid, name: &str) -> Result<Option<Oid>> {
        Ok(self.read_entries(Some(tree))?.get(name.as_bytes()).map(|(_, id)| *id))
    }

    /// Returns the names and ids in the root of the tree of `commit`. The name of a directory or a
    /// submodule ends in a slash.
    pub fn list_root_entries(&self, commit: Oid) -> Result<Vec<(String, Oid)>> {
        let entries = self.read_entries(self.get_commit_tree(Some(commit))?)?.into_iter();
        let entries = entries.map(|(name, (mode, id))| {
            let slash = if mode == SUBMODULE_MODE { "/" } else { "" };
            (format!("{}{slash}", String::from_utf8_lossy(&name)), id)
        });
        Ok(entries.collect())
    }

    /// Returns whether `tree` has an entry at `path`, at any depth.
    pub fn has_path(&self, tree: Oid, path: &str) -> Result<bool> {
        let mut id = tree;
        // The name of a subtree ends in a slash.
        for name in path.split_inclusive('/') {
            let Some(entry_id) = self.find_root_file(id, name)? else { return Ok(false) };
            id = entry_id;
        }
        Ok(true)
    }

    /// Applies `edits` to the tree `base`, adds the changed trees to `pack`, and returns the new
    /// tree's id. Empty trees are omitted.
    pub(super) fn edit_tree(
        &self,
        pack: &PackWriter,
        base: Option<Oid>,
        edits: Vec<(&str, Option<Oid>)>,
    ) -> Result<Option<Oid>> {
        let mut entries = self.read_entries(base)?;
        let mut directories = BTreeMap::<_, Vec<_>>::new();
        let mut changed = Vec::new();
        for (path, blob) in edits {
            match path.find('/').map(|slash| path.split_at(slash + 1)) {
                Some((directory, rest)) => {
                    directories.entry(directory).or_default().push((rest, blob))
                }
                None => changed.push((path, FILE_MODE, blob)),
            }
        }
        for (directory, edits) in directories {
            let base = entries.get(directory.as_bytes()).map(|(_, id)| *id);
            changed.push((directory, DIRECTORY_MODE, self.edit_tree(pack, base, edits)?));
        }
        for (name, mode, id) in changed {
            match id {
                Some(id) => entries.insert(name.into(), (mode, id)),
                None => entries.remove(name.as_bytes()),
            };
        }

        let mut tree = Vec::new();
        for (name, (mode, id)) in &entries {
            let name = name.strip_suffix(b"/").unwrap_or(name);
            tree.extend([format!("{mode:o} ").as_bytes(), name, b"\0", id.as_bytes()].concat());
        }
        if tree.is_empty() {
            return Ok(None);
        }
        pack.add(ObjectType::Tree, &tree).map(Some)
    }

    fn filter_oversized(&self, tree: Option<Oid>) -> Result<Option<Oid>> {
        let Some(id) = tree else { return Ok(None) };
        Ok((self.get_object_size(id)? <= MAX_TREE_BYTES).then_some(id))
    }

    fn read_entries(&self, tree: Option<Oid>) -> Result<Entries> {
        let Some(id) = tree else { return Ok(Entries::new()) };
        if self.filter_oversized(tree)?.is_none() {
            let cause = format!("the tree {id} is larger than {} MiB", MAX_TREE_BYTES >> 20);
            return Err(Error::failed(cause).hint("remove that directory from the remote"));
        }
        let repository = self.lock_repository();
        let tree = repository.find_tree(id).map_err(|cause| self.create_read_error(id, cause))?;
        let entries = tree.iter().map(|entry| {
            let slash: &[u8] = if entry.filemode() == DIRECTORY_MODE { b"/" } else { b"" };
            ([entry.name_bytes(), slash].concat(), (entry.filemode(), entry.id()))
        });
        Ok(entries.collect())
    }
}
