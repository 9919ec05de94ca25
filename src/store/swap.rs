//! Exchanges two stores on a file system without `RENAME_EXCHANGE`, such as NFS.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::disk;

/// Exchanges `new` and `directory` in three renames. While `directory` is missing, the new store is
/// at the path where [`finish_swap`] looks for it.
pub(super) fn swap_with_renames(new: &Path, directory: &Path) -> io::Result<()> {
    let pending_path = get_pending_path(directory);
    // An earlier swap crashed after its first rename. Its store was salvaged from `directory`.
    if pending_path.exists() {
        fs::remove_dir_all(&pending_path)?;
    }
    fs::rename(new, &pending_path)?;
    disk::flush_parent(directory)?;
    fs::rename(directory, new)?;
    finish_swap(directory)
}

/// Moves the new store of an unfinished swap, if there is one, to the missing `directory`.
pub(super) fn finish_swap(directory: &Path) -> io::Result<()> {
    match fs::rename(get_pending_path(directory), directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn get_pending_path(directory: &Path) -> PathBuf {
    directory.with_extension("pending")
}
