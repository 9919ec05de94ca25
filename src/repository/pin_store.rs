//! Reads each pin file once in a run, and keeps a backup of it in the state directory.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::digest::compute_digest;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::manifest::{Environment, Remote};
use crate::mode::Mode;
use crate::repository::Pin;

const DIRECTORY_NAME: &str = "keys";

/// This machine's record of a remote's encryption.
#[derive(Clone)]
enum PinState {
    /// This machine has never fetched a keyring from the remote.
    Absent,
    /// The remote is encrypted, and this machine has no key for it. The pin file is empty.
    Reserved,
    Pinned(Box<Pin>),
}

/// The pins of all remotes. In a dry run, changes stay in memory.
pub struct PinStore {
    directory: PathBuf,
    backup_directory: PathBuf,
    mode: Mode,
    states_by_file_name: Mutex<HashMap<String, PinState>>,
}

impl PinStore {
    pub fn new(env: &Environment, mode: Mode) -> Self {
        Self {
            directory: env.get_data_directory().join(DIRECTORY_NAME),
            backup_directory: env.get_state_directory().join(DIRECTORY_NAME),
            mode,
            states_by_file_name: Mutex::default(),
        }
    }

    pub fn get_pin(&self, remote: &Remote) -> Result<Option<Pin>> {
        match self.get_state(&format_file_name(remote))? {
            PinState::Pinned(pin) => Ok(Some(*pin)),
            PinState::Absent | PinState::Reserved => Ok(None),
        }
    }

    /// Returns the pins of all remotes except `remotes`: former remotes, and remotes of other
    /// manifests.
    pub fn get_pins_except(&self, remotes: &[Remote]) -> Result<Vec<Pin>> {
        let excluded_names: Vec<String> = remotes.iter().map(format_file_name).collect();
        let mut pins = Vec::new();
        for file_name in list_pin_files(self.resolve_directory()?)? {
            if !excluded_names.contains(&file_name)
                && let PinState::Pinned(pin) = self.get_state(&file_name)?
            {
                pins.push(*pin);
            }
        }
        Ok(pins)
    }

    /// Returns whether this machine has ever recorded `remote` as encrypted.
    pub fn was_encrypted(&self, remote: &Remote) -> Result<bool> {
        Ok(!matches!(self.get_state(&format_file_name(remote))?, PinState::Absent))
    }

    pub fn save_pin(&self, remote: &Remote, pin: Pin) -> Result<()> {
        self.save_state(remote, &pin.to_json()?, PinState::Pinned(Box::new(pin)))
    }

    /// Records only that `remote` is encrypted, for a machine that has no key.
    pub fn reserve_pin(&self, remote: &Remote) -> Result<()> {
        if self.was_encrypted(remote)? {
            return Ok(());
        }
        self.save_state(remote, b"", PinState::Reserved)
    }

    /// Returns the error for a remote that does not match its pin.
    pub fn create_mismatch_error(&self, remote: &Remote, cause: &str) -> Error {
        Error::failed(format!("{cause}, so nothing was fetched or pushed")).hint(format!(
"if you recreated the remote on purpose, delete {}; otherwise, someone else has write access to it",
            self.directory.join(format_file_name(remote)).display()
        ))
    }

    fn get_state(&self, file_name: &str) -> Result<PinState> {
        if let Some(state) = self.lock_states().get(file_name) {
            return Ok(state.clone());
        }
        let path = self.resolve_directory()?.join(file_name);
        let bytes = read_optional_file(&path)?;
        let state = match bytes.as_deref() {
            None => PinState::Absent,
            Some([]) => PinState::Reserved,
            Some(json) => {
                let hint = "delete the file to trust the remote's current key";
                let pin = Pin::from_json(json)
                    .context(|| format!("cannot read {}", path.display()))
                    .map_err(|error| error.hint(hint))?;
                PinState::Pinned(Box::new(pin))
            }
        };
        if self.mode == Mode::Real {
            self.update_backup(file_name, bytes.as_deref())?;
        }
        self.lock_states().insert(file_name.to_owned(), state.clone());
        Ok(state)
    }

    fn save_state(&self, remote: &Remote, bytes: &[u8], state: PinState) -> Result<()> {
        let file_name = format_file_name(remote);
        if self.mode == Mode::Real {
            write_file(&self.resolve_directory()?.join(&file_name), bytes)?;
            self.update_backup(&file_name, Some(bytes))?;
        }
        self.lock_states().insert(file_name, state);
        Ok(())
    }

    /// Returns the pin directory, after restoring it from the backup if it is missing. A single
    /// missing pin is not restored, because a user deletes a pin to trust a new key.
    fn resolve_directory(&self) -> Result<&Path> {
        if self.directory.exists() || !self.backup_directory.exists() {
            return Ok(&self.directory);
        }
        if self.mode != Mode::Real {
            return Ok(&self.backup_directory);
        }
        let temporary_directory = self.directory.with_extension("new");
        let describe_failure = || format!("cannot restore {}", self.directory.display());
        disk::create_private_directory(&temporary_directory).context(describe_failure)?;
        for file_name in list_pin_files(&self.backup_directory)? {
            let bytes =
                fs::read(self.backup_directory.join(&file_name)).context(describe_failure)?;
            write_file(&temporary_directory.join(&file_name), &bytes)?;
        }
        fs::rename(&temporary_directory, &self.directory).context(describe_failure)?;
        Ok(&self.directory)
    }

    /// Makes the backup of `file_name` equal to `bytes`. `None` removes it.
    fn update_backup(&self, file_name: &str, bytes: Option<&[u8]>) -> Result<()> {
        let path = self.backup_directory.join(file_name);
        if read_optional_file(&path)?.as_deref() == bytes {
            return Ok(());
        }
        match bytes {
            Some(bytes) => write_file(&path, bytes),
            None => fs::remove_file(&path).context(|| format!("cannot remove {}", path.display())),
        }
    }

    fn lock_states(&self) -> MutexGuard<'_, HashMap<String, PinState>> {
        self.states_by_file_name.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns an id for the URL and branch of `remote`. Renaming a remote does not change it.
pub fn compute_address_id(remote: &Remote) -> String {
    format!(
        "{:016x}",
        compute_digest([remote.url.as_bytes(), remote.format_branch_ref().as_bytes()])
    )
}

fn format_file_name(remote: &Remote) -> String {
    format!("{}.json", compute_address_id(remote))
}

fn list_pin_files(directory: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(directory) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let entries = entries.context(|| format!("cannot read {}", directory.display()))?;
    let file_names = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned());
    Ok(file_names.filter(|file_name| file_name.ends_with(".json")).collect())
}

fn read_optional_file(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).context(|| format!("cannot read {}", path.display())),
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    disk::write_atomically(path, bytes).context(|| format!("cannot write {}", path.display()))
}
