//! Snapshots of the names that users and stored data depend on.
//!
//! serde and clap derive these names from Rust identifiers, so a rename can change them without
//! any other test failing. `UPDATE_EXPECT=1 cargo test interface::` rewrites the snapshots.

mod help;
mod json;
mod key_paths;
mod selectors;
mod stored;
mod width;
mod workload;
