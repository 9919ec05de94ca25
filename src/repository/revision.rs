//! Detects changes to the store without opening it.

use std::fs;
use std::time::SystemTime;

use super::Repository;
use crate::manifest::Environment;
use crate::store::ARCHIVE_REF;

/// A value that changes when the archive's reference moves, or when packs are added or removed.
#[derive(PartialEq, Eq)]
pub struct StoreRevision {
    archive_reference: Option<Vec<u8>>,
    packs_modified_at: Option<SystemTime>,
}

impl StoreRevision {
    /// Reads the current revision without opening the store.
    pub fn read_current(env: &Environment) -> Self {
        let store_path = Repository::get_store_path(env);
        let packs_metadata = store_path.join("objects/pack").metadata();
        Self {
            archive_reference: fs::read(store_path.join(ARCHIVE_REF)).ok(),
            packs_modified_at: packs_metadata.and_then(|metadata| metadata.modified()).ok(),
        }
    }
}
