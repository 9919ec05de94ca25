//! Opens the archive and the index for a query, and repeats the query if either was invalid.

use std::collections::BTreeSet;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::{Answer, Depth, QueryContext, QueryEngine};
use crate::cache::LockedCache;
use crate::error::{Cause, Error, Result};
use crate::index::Index;
use crate::outcome::FileDiagnostic;
use crate::repository::StoreRevision;
use crate::scratch::ScratchDirectory;
use crate::secrets::Scanner;
use crate::sessions::Archive;
use crate::workspace::{Projects, Workspace};

/// The maximum number of retries when another process changes the store during a query.
const MAX_RETRY_COUNT: usize = 8;

/// Whether the existing index is reused for a query.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IndexAction {
    Keep,
    Discard,
}

impl<'a> QueryContext<'a> {
    /// Runs `query` on the archive. A corrupt or outdated index is rebuilt.
    pub fn query_archive<T>(
        &self,
        depth: Depth,
        query: impl Fn(&QueryEngine) -> Result<T>,
    ) -> Result<Answer<T>> {
        self.retry_while_store_changes(|| {
            retry_with_new_index(|index_action| self.query_once(depth, index_action, &query))
        })
    }

    /// Runs `query` on the overlay in `workspace`, with a copy of the index. The shared index
    /// must describe only trees that are in the store.
    pub fn query_overlay<T>(
        &self,
        workspace: Workspace,
        depth: Depth,
        query: &impl Fn(&QueryEngine) -> Result<T>,
    ) -> Result<Answer<T>> {
        let archive = Archive::from_workspace(workspace)?;
        retry_with_new_index(|index_action| {
            let scratch = ScratchDirectory::create(self.env)?;
            let cache = LockedCache::acquire_lock(scratch.get_path())?;
            if let Some(shared_cache) = self.lock_shared_cache(depth)? {
                // Update the shared catalog first, so that the copy needs only the overlay's
                // changes.
                let stored_archive = Archive::open(self.config, self.env, self.progress)?;
                open_index(&stored_archive, &shared_cache, depth, index_action)?;
                Index::copy_catalog(&shared_cache, &cache)?;
                if depth == Depth::FullText {
                    link_subdirectories(shared_cache.directory(), cache.directory())?;
                }
            }
            self.run_query(&archive, Index::open(&archive, &cache, depth)?, query)
        })
    }

    /// Locks the cache directory. Returns `None` if the directory is unusable and `depth` does not
    /// require it.
    fn lock_shared_cache(&self, depth: Depth) -> Result<Option<LockedCache>> {
        match LockedCache::acquire_lock(&self.env.get_cache_directory()) {
            Err(Error { cause: Cause::Io(_), .. }) if depth != Depth::FullText => Ok(None),
            result => result.map(Some),
        }
    }

    /// Repeats `attempt` while it fails or skips files and the store revision changes. For example,
    /// a purge deletes objects that the attempt still refers to.
    pub fn retry_while_store_changes<T>(
        &self,
        attempt: impl Fn() -> Result<Answer<T>>,
    ) -> Result<Answer<T>> {
        let mut retry_count = 0;
        loop {
            let revision = StoreRevision::read_current(self.env);
            let result = attempt();
            let is_complete = matches!(&result, Ok((_, skipped)) if skipped.is_empty());
            if is_complete
                || retry_count == MAX_RETRY_COUNT
                || StoreRevision::read_current(self.env) == revision
            {
                return result;
            }
            retry_count += 1;
        }
    }

    fn query_once<T>(
        &self,
        depth: Depth,
        index_action: IndexAction,
        query: &impl Fn(&QueryEngine) -> Result<T>,
    ) -> Result<Answer<T>> {
        // Lock the cache first, because an archive that is opened earlier may predate a finished
        // purge.
        let scratch;
        let cache = match self.lock_shared_cache(depth)? {
            Some(cache) => cache,
            None => {
                scratch = ScratchDirectory::create(self.env)?;
                LockedCache::acquire_lock(scratch.get_path())?
            }
        };
        let archive = Archive::open(self.config, self.env, self.progress)?;
        let state = archive.workspace.repository.state();
        let tombstone_count = state.list_tombstones()?.len();
        let index = open_index(&archive, &cache, depth, index_action)?;
        drop(cache);

        let answer = self.run_query(&archive, index, query)?;
        if state.list_tombstones()?.len() != tombstone_count {
            let error = Error::retry("sessions were forgotten while the query ran");
            return Err(error.hint("try again"));
        }
        Ok(answer)
    }

    fn run_query<T>(
        &self,
        archive: &Archive,
        mut index: Index,
        query: &impl Fn(&QueryEngine) -> Result<T>,
    ) -> Result<Answer<T>> {
        let skipped: BTreeSet<FileDiagnostic> =
            std::mem::take(&mut index.skipped).into_iter().collect();
        let engine = QueryEngine {
            skipped: Mutex::new(skipped),
            projects: Projects::new(&archive.workspace)?,
            scanner: Scanner::new(&self.config.secrets),
            audience: self.audience,
            archive,
            index,
        };
        let value = query(&engine)?;
        Ok((value, engine.skipped.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }
}

/// Runs `attempt` on the existing index. A corrupt or outdated index is discarded for a retry.
fn retry_with_new_index<T>(attempt: impl Fn(IndexAction) -> Result<T>) -> Result<T> {
    // tantivy does not validate its files, and panics on some kinds of corruption.
    match catch_unwind(AssertUnwindSafe(|| attempt(IndexAction::Keep))) {
        Ok(Err(Error { cause: Cause::InvalidIndex, .. })) | Err(_) => attempt(IndexAction::Discard),
        Ok(result) => result,
    }
}

/// Copies the full-text index in `source` with hard links, because tantivy never modifies a file.
fn link_subdirectories(source: &Path, destination: &Path) -> Result<()> {
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            continue;
        }
        let copy = destination.join(entry.file_name());
        fs::create_dir(&copy)?;
        for file in fs::read_dir(entry.path())? {
            let file = file?;
            let target = copy.join(file.file_name());
            // A linked lock file would share its lock with the original.
            let is_lock = target.extension().is_some_and(|extension| extension == "lock");
            if !is_lock && fs::hard_link(file.path(), &target).is_err() {
                fs::copy(file.path(), &target)?;
            }
        }
    }
    Ok(())
}

fn open_index(
    archive: &Archive,
    cache: &LockedCache,
    depth: Depth,
    index_action: IndexAction,
) -> Result<Index> {
    if index_action == IndexAction::Discard {
        cache.remove_contents()?;
    }
    Index::open(archive, cache, depth)
}
