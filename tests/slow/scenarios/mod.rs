//! Sync scenarios with many runs or large files. `tests/integration/sync` has the basic scenarios.

mod bytes;
mod clocks;
mod deletions;
mod document_backups;
mod edits;
mod encryption;
mod failures;
mod forgotten_memory;
mod line_identity;
mod manual_changes;
mod memory_merges;
mod memory_paths;
mod multiple_manifests;
mod paths;
mod privacy;
mod recipients;
mod recover_script;
mod recovery;
mod remotes;
mod retraction;
mod sidecar_conflicts;
mod storage_size;
mod titles;
mod tokens;
mod window;
mod writing;
