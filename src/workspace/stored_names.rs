//! Finds the name that a file has on a disk that ignores case, as macOS's does by default.
//!
//! The state records the names in directory listings. A file that is written or looked up under
//! a case variant has no record, although it exists.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use unicode_normalization::UnicodeNormalization;

/// A cache of the listed name of each path that is known to exist.
#[derive(Default)]
pub struct StoredNames(Mutex<HashMap<PathBuf, String>>);

impl StoredNames {
    /// Returns `relative` with each component that exists below `root` in its on-disk case.
    pub fn resolve_path(&self, root: &Path, relative: &str) -> String {
        let mut parent = root.to_owned();
        let resolve_component = |name: &str| {
            let name = self.find_name(&parent, name).unwrap_or_else(|| name.to_owned());
            parent.push(&name);
            name
        };
        relative.split('/').map(resolve_component).collect::<Vec<_>>().join("/")
    }

    /// Returns the entry of `parent` that the file system opens for `name`, if there is one.
    fn find_name(&self, parent: &Path, name: &str) -> Option<String> {
        // The name may be from a remote, and is validated only later.
        if matches!(name, "" | "." | "..") {
            return None;
        }
        let path = parent.join(name);
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !cache.contains_key(&path) {
            path.symlink_metadata().ok()?;
            let entries = fs::read_dir(parent).ok()?.flatten();
            let names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
            cache.extend(names.iter().map(|listed| (parent.join(listed), listed.clone())));
            if !cache.contains_key(&path) {
                let folded_name = fold_case(name);
                let listed = names.into_iter().find(|listed| fold_case(listed) == folded_name)?;
                cache.insert(path.clone(), listed);
            }
        }
        cache.get(&path).cloned()
    }
}

/// Removes the differences that APFS ignores: case and Unicode normalization.
fn fold_case(name: &str) -> String {
    name.nfd().flat_map(char::to_lowercase).collect()
}
