//! Finds Pi's running processes, which set their own name.

use std::fs;
use std::path::PathBuf;

/// Returns the working directory of each Pi process. Without Linux's `/proc`, there are none.
pub fn list_working_directories() -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let name = fs::read_to_string(process.path().join("comm")).unwrap_or_default();
        if matches!(name.trim_end(), "pi" | "pi-rpc")
            && let Ok(directory) = fs::read_link(process.path().join("cwd"))
        {
            directories.push(directory.to_string_lossy().trim_end_matches(" (deleted)").into());
        }
    }
    directories
}
