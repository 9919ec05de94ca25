//! Opens the catalog and the full-text index, and updates them from the archive.

use tantivy::Searcher;

use super::full_text::FullTextIndex;
use super::{Catalog, indexing, titles, update};
use crate::cache::LockedCache;
use crate::error::{Cause, Error, Result};
use crate::outcome::FileDiagnostic;
use crate::sessions::Archive;
use crate::state::Database;

const CATALOG_FILE_NAME: &str = "catalog.sqlite";
const FULL_TEXT_DIRECTORY_NAME: &str = "words";

/// The parts of the index that a query requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The list of sessions, which requires no transcript reads. Titles may be missing.
    Sessions,
    /// The list of sessions with their titles, which requires a scan for secrets.
    Titles,
    /// The complete catalog and the full-text index.
    FullText,
}

/// The index, updated to the current archive.
pub(crate) struct Index {
    pub catalog: Catalog,
    /// `None` below [`Depth::FullText`]. The searcher keeps its files open, so it stays valid if
    /// the cache is cleared.
    searcher: Option<Searcher>,
    /// The files that could not be read. The next update retries them.
    pub skipped: Vec<FileDiagnostic>,
}

impl Index {
    /// Copies the catalog, but not the full-text index, from `source` to `destination`.
    pub fn copy_catalog(source: &LockedCache, destination: &LockedCache) -> Result<()> {
        Database::copy_file(
            &source.directory().join(CATALOG_FILE_NAME),
            &destination.directory().join(CATALOG_FILE_NAME),
        )
    }

    /// Returns the searcher, or an error if the index was opened below [`Depth::FullText`].
    pub fn get_searcher(&self) -> Result<&Searcher> {
        self.searcher.as_ref().ok_or_else(|| Error::failed("the full-text index is not open"))
    }

    /// Opens the index in `cache` and updates it. An outdated or unopenable catalog is discarded.
    pub fn open(archive: &Archive, cache: &LockedCache, depth: Depth) -> Result<Self> {
        let catalog_path = cache.directory().join(CATALOG_FILE_NAME);
        let policy = update::compute_indexing_policy(archive)?;
        let catalog = match Catalog::open(&catalog_path, &policy) {
            Err(error) if error.cause == Cause::InvalidIndex => {
                cache.remove_contents()?;
                Catalog::open(&catalog_path, &policy)?
            }
            result => result?,
        };
        update::update_catalog(archive, &catalog)?;
        if depth == Depth::Titles {
            titles::update_titles(archive, &catalog)?;
        }
        if depth != Depth::FullText {
            return Ok(Self { catalog, searcher: None, skipped: Vec::new() });
        }
        let mut full_text_index = FullTextIndex::open(
            &cache.directory().join(FULL_TEXT_DIRECTORY_NAME),
            catalog.get_generation()?,
        )?;
        let skipped = indexing::index_stale_groups(archive, &catalog, &mut full_text_index)?;
        Ok(Self { catalog, searcher: Some(full_text_index.create_searcher()?), skipped })
    }
}
