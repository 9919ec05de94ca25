//! Opens and locks the repository.

mod lock;

use std::fs::File;
use std::path::{Path, PathBuf};

use self::lock::QueryLock;
use super::PinStore;
use super::replacement_journal::ReplacementJournal;
use crate::disk;
use crate::error::{Context, Result};
use crate::manifest::Environment;
use crate::mode::Mode;
use crate::scratch::{self, ScratchDirectory};
use crate::state::{SegmentLocation, State, SyncedFiles};
use crate::store::{ARCHIVE_REF, Store};

const STORE_DIRECTORY: &str = "store.git";
const LOCK_FILE: &str = "lock";

/// The store, and the state, sync records and key pins that belong to it.
pub struct Repository {
    pub(super) store: Store,
    pub(super) state: State,
    pub(super) synced: SyncedFiles,
    pub(super) replacement_journal: ReplacementJournal,
    pins: PinStore,
    mode: Mode,
    /// Declared last, so that it is dropped after the fields that it guards.
    _guard: Option<Guard>,
}

#[allow(dead_code, reason = "the values are held only for their `Drop` implementations")]
enum Guard {
    Lock(File),
    Query(QueryLock),
    Scratch(ScratchDirectory),
}

impl Repository {
    /// Takes the run lock and opens the repository or, if `mode` is `Dry`, opens an overlay.
    pub fn open(env: &Environment, mode: Mode) -> Result<Self> {
        match mode {
            Mode::Real => Self::open_locked(env, Self::acquire_lock(env)?),
            Mode::Dry => Self::create_overlay(env),
        }
    }

    /// Opens the repository for writing, under a run lock for which other commands wait.
    pub fn open_for_query(env: &Environment) -> Result<Self> {
        prepare_directories(env)?;
        let lock = QueryLock::acquire_lock(&Self::get_lock_path(env))?;
        Self::open_guarded(env, Guard::Query(lock))
    }

    fn create_overlay(env: &Environment) -> Result<Self> {
        let scratch = ScratchDirectory::create(env)?;
        // In this order, a concurrent run can only leave the store ahead of the state, as a crash
        // does.
        let state = State::create_overlay(scratch.get_path(), &env.get_state_directory())?;
        let synced = SyncedFiles::create_overlay(scratch.get_path(), &env.get_data_directory())?;
        let store = Store::create_overlay(
            &scratch.get_path().join(STORE_DIRECTORY),
            &Self::get_store_path(env),
        )?;
        let repository = Self {
            store,
            state,
            synced,
            replacement_journal: ReplacementJournal::new(scratch.get_path()),
            pins: PinStore::new(env, Mode::Dry),
            mode: Mode::Dry,
            _guard: Some(Guard::Scratch(scratch)),
        };
        // `verify` has to open a damaged store, and `recover_state` reports the damage to others.
        let _ = repository.complete_replacement(env);
        Ok(repository)
    }

    /// Opens the repository for reading, without the lock. Returns `None` unless the state is
    /// consistent with the store.
    pub fn open_read_only(env: &Environment) -> Option<Self> {
        scratch::try_remove_abandoned(env);
        let state = State::open_read_only(&env.get_state_directory())?;
        let synced = SyncedFiles::open_existing(&env.get_data_directory())?;
        let store_path = Self::get_store_path(env);
        if !store_path.exists() {
            return None;
        }
        let store = Store::open(&store_path).ok()?;
        let is_consistent = state.get_tree(SegmentLocation::Archive)
            == store.get_commit_tree(store.get_reference(ARCHIVE_REF).ok()?)
            && state.list_forgotten_segments(SegmentLocation::Archive).ok()?.is_empty();
        is_consistent.then_some(Self {
            store,
            state,
            synced,
            replacement_journal: ReplacementJournal::new(&env.get_data_directory()),
            pins: PinStore::new(env, Mode::Dry),
            mode: Mode::Dry,
            _guard: None,
        })
    }

    pub fn get_store_path(env: &Environment) -> PathBuf {
        env.get_data_directory().join(STORE_DIRECTORY)
    }

    pub fn get_lock_path(env: &Environment) -> PathBuf {
        env.get_data_directory().join(LOCK_FILE)
    }

    /// Takes the run lock, which is held until the returned file and its clones are closed. It waits
    /// for a query that holds the lock, but not for a run.
    pub fn acquire_lock(env: &Environment) -> Result<File> {
        prepare_directories(env)?;
        lock::acquire_run_lock(&Self::get_lock_path(env))
    }

    /// Opens the repository for writing. `lock` is the result of [`Self::acquire_lock`].
    pub fn open_locked(env: &Environment, lock: File) -> Result<Self> {
        Self::open_guarded(env, Guard::Lock(lock))
    }

    fn open_guarded(env: &Environment, guard: Guard) -> Result<Self> {
        let repository = Self {
            store: Store::open(&Self::get_store_path(env))?,
            state: State::open(&env.get_state_directory())?,
            synced: SyncedFiles::new(&env.get_data_directory()),
            replacement_journal: ReplacementJournal::new(&env.get_data_directory()),
            pins: PinStore::new(env, Mode::Real),
            mode: Mode::Real,
            _guard: Some(guard),
        };
        repository.complete_replacement(env)?;
        Ok(repository)
    }

    /// Completes the journaled replacement of segments, if the archive has its commit. The
    /// operation is idempotent. An overlay reads the real journal, and leaves it in place.
    fn complete_replacement(&self, env: &Environment) -> Result<()> {
        let Some(entry) = ReplacementJournal::new(&env.get_data_directory()).read_entry()? else {
            return Ok(());
        };
        if self.store.get_reference(ARCHIVE_REF)? == Some(entry.commit.parse()?) {
            self.synced.replace_line_ids(&entry.replacements)?;
            self.update_archive_catalog()?;
        }
        self.replacement_journal.remove_entry()
    }

    /// Updates the catalog after a crash or a loss of the state, and removes forgotten segments.
    pub fn recover_state(&self) -> Result<()> {
        self.update_archive_catalog()?;
        self.apply_tombstones()
    }

    /// Replaces the state with an empty state in `directory`, for a check that must not use cached
    /// data.
    pub fn reset_state(&mut self, directory: &Path) -> Result<()> {
        self.state = State::open(directory)?;
        Ok(())
    }

    /// Exchanges the store with `other`, for reading keys from a separate fetch.
    pub fn swap_store(&mut self, other: &mut Store) {
        std::mem::swap(&mut self.store, other);
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn synced(&self) -> &SyncedFiles {
        &self.synced
    }

    pub fn pins(&self) -> &PinStore {
        &self.pins
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Drops the repository, and closes its databases concurrently, because closing flushes them.
    pub fn close_concurrently(self) {
        if self.synced.is_open() {
            rayon::join(|| drop(self.state), || drop(self.synced));
        }
    }

    pub fn repack_objects(&self) -> Result<()> {
        if self.mode == Mode::Real { self.store.consolidate_packs() } else { Ok(()) }
    }
}

/// Creates the data and state directories, and removes abandoned scratch directories.
fn prepare_directories(env: &Environment) -> Result<()> {
    for directory in [&env.get_data_directory(), &env.get_state_directory()] {
        disk::create_private_directory(directory)
            .context(|| format!("cannot create {}", directory.display()))?;
    }
    scratch::try_remove_abandoned(env);
    Ok(())
}
