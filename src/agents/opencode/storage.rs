//! The two locations of OpenCode's history on this machine.

use std::path::PathBuf;

use crate::agents::mirror::Mirror;

pub struct Storage {
    /// The path of OpenCode's database.
    pub database: PathBuf,
    pub mirror: Mirror,
}
