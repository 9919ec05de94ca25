//! Opens the bare git repository, and accesses its references and objects.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use git2::{ErrorCode, Odb, OdbObject, Oid, Repository, RepositoryInitOptions};

use crate::disk;
use crate::error::{Context, Error, Result};
use crate::libgit2::configure_libgit2;

/// An open store.
pub struct Store {
    directory: PathBuf,
    repository: Mutex<Repository>,
    /// The object database, which threads can read concurrently.
    pub(super) objects: Odb<'static>,
}

impl Store {
    /// Opens the store at `directory`, and creates it if it is missing.
    pub fn open(directory: &Path) -> Result<Self> {
        configure_libgit2();
        let open = || -> Result<Self> {
            if !directory.exists() {
                super::swap::finish_swap(directory)?;
            }
            if !directory.exists() {
                create_repository(directory)?;
            }
            let repository = Repository::open_bare(directory)?;
            let objects = Odb::new()?;
            objects.add_disk_alternate(&directory.join("objects").to_string_lossy())?;
            repository.set_odb(&objects)?;
            Ok(Self {
                directory: directory.to_owned(),
                repository: Mutex::new(repository),
                objects,
            })
        };
        let opened = open().context(|| format!("cannot open the store {}", directory.display()));
        if directory.exists() { opened.map_err(suggest_repair) } else { opened }
    }

    /// Creates a store at `directory` with the objects and references of `original`, which is never
    /// modified.
    pub fn create_overlay(directory: &Path, original: &Path) -> Result<Self> {
        let overlay = Self::open(directory)?;
        if original.exists() {
            overlay.objects.add_disk_alternate(&original.join("objects").to_string_lossy())?;
            for (name, target) in Self::open(original)?.list_references()? {
                overlay.set_reference(&name, Some(target))?;
            }
        }
        Ok(overlay)
    }

    /// Returns the commit that the reference `name` points to, or `None` if the reference is
    /// missing.
    pub fn get_reference(&self, name: &str) -> Result<Option<Oid>> {
        match self.lock_repository().refname_to_id(name) {
            Err(cause) if cause.code() == ErrorCode::NotFound => Ok(None),
            found => found
                .map(Some)
                .context(|| format!("cannot read {name} in {self}"))
                .map_err(suggest_repair),
        }
    }

    /// Durably points the reference `name` to `target`, or deletes it if `target` is `None`.
    pub fn set_reference(&self, name: &str, target: Option<Oid>) -> Result<()> {
        // Only the holder of the run lock writes references, so an existing lock file is from a
        // crash.
        let _ = fs::remove_file(self.directory.join(format!("{name}.lock")));
        let repository = self.lock_repository();
        match target {
            Some(target) => repository.reference(name, target, true, "").map(drop),
            None => {
                repository.find_reference(name).map_or(Ok(()), |mut reference| reference.delete())
            }
        }
        .context(|| format!("cannot update {name} in {self}"))
    }

    /// Returns whether the store has the object `id`.
    pub fn has_object(&self, id: Oid) -> bool {
        self.objects.exists(id)
    }

    /// Returns the size of the object `id` without reading its data.
    pub fn get_object_size(&self, id: Oid) -> Result<usize> {
        Ok(self.objects.read_header(id).map_err(|cause| self.create_read_error(id, cause))?.0)
    }

    /// Reads the object `id`.
    pub fn read_object(&self, id: Oid) -> Result<OdbObject<'_>> {
        self.objects.read(id).map_err(|cause| self.create_read_error(id, cause))
    }

    pub(super) fn create_read_error(&self, id: Oid, cause: git2::Error) -> Error {
        suggest_repair(Error::failed(format!(
            "cannot read the object {id} in {self}: {}",
            cause.message()
        )))
    }

    /// Returns the path of the file `name` in the repository's directory.
    pub fn get_file_path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub(super) fn get_pack_directory(&self) -> PathBuf {
        self.directory.join("objects/pack")
    }

    pub(super) fn lock_repository(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Display for Store {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.directory.display().fmt(formatter)
    }
}

pub(super) fn suggest_repair(error: Error) -> Error {
    error.hint("run `chronicle verify --repair`")
}

/// Creates the repository in a temporary directory and renames it to `directory`, so that a crash
/// leaves no partial repository.
fn create_repository(directory: &Path) -> Result<()> {
    let temp_directory = directory.with_extension("new");
    let _ = fs::remove_dir_all(&temp_directory);
    let mut options = RepositoryInitOptions::new();
    let repository =
        Repository::init_opts(&temp_directory, options.bare(true).external_template(false))?;
    repository.config()?.set_bool("core.fsyncObjectFiles", true)?;
    for file in ["HEAD", "config"] {
        disk::flush_path(&temp_directory.join(file))?;
    }
    fs::rename(temp_directory, directory)?;
    Ok(disk::flush_parent(directory)?)
}
