//! Edits a file that belongs to the user or to an agent.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::disk::{self, AtomicFile};
use crate::error::{Error, Result};
use crate::manifest::resolve_real_path;

/// The content of a file at the time of reading. For a missing file, `text` is empty.
pub struct UserFile {
    path: PathBuf,
    /// `path` with all symbolic links resolved.
    real_path: PathBuf,
    pub text: String,
    pub mode: Option<u32>,
}

impl UserFile {
    pub fn read_text(path: &Path) -> Result<Self> {
        let (text, mode) = match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => {
                (fs::read_to_string(path)?, Some(metadata.permissions().mode()))
            }
            Ok(_) => {
                return Err(Error::failed("the path is not a regular file")
                    .hint("move or remove the entry at that path"));
            }
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause.into()),
            Err(_) if path.is_symlink() => {
                return Err(Error::failed("the path is a dangling symbolic link")
                    .hint("restore the link's target, or remove the link"));
            }
            Err(_) => (String::new(), None),
        };
        Ok(Self { path: path.to_owned(), real_path: resolve_real_path(path), text, mode })
    }

    /// Returns whether the file must not be modified. The permission bits are checked too, because
    /// `access` always grants write access to root.
    pub fn is_read_only(&self) -> bool {
        let denies_writes = |path: &Path| {
            fs::metadata(path).is_ok_and(|metadata| {
                metadata.permissions().readonly() || access(path, Access::WRITE_OK).is_err()
            })
        };
        let directory = self.real_path.ancestors().skip(1).find(|directory| directory.exists());
        self.real_path.starts_with("/nix/store")
            || denies_writes(&self.real_path)
            || directory.is_some_and(denies_writes)
    }

    /// Atomically replaces the content at `real_path` with `text`. `mode` applies only to a new
    /// file.
    pub fn write_text(&self, text: &str, mode: u32) -> Result<()> {
        let mut temp_file = AtomicFile::new(&self.real_path)?;
        temp_file.file.write_all(text.as_bytes())?;
        temp_file.file.set_permissions(Permissions::from_mode(self.mode.unwrap_or(mode)))?;
        let is_unchanged =
            || Self::read_text(&self.path).is_ok_and(|current| current.text == self.text);
        if !temp_file.replace_target(is_unchanged)? {
            return Err(
                Error::retry("another program modified the file concurrently").hint("try again")
            );
        }
        Ok(())
    }

    /// Unlinks `path`. If `path` is a symbolic link, the target is kept.
    pub fn remove_file(&self) -> Result<()> {
        fs::remove_file(&self.path)?;
        Ok(self.path.parent().map_or(Ok(()), disk::flush_path)?)
    }
}
