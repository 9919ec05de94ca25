//! Adds a hook to one file, and removes it again.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::command::{find_wait_timeout, may_contain_command};
use super::file::UserFile;
use super::format::Format;
use crate::error::{Context, Error, Result};
use crate::mode::Mode;

/// The result of installing or uninstalling a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The hook was added or updated.
    Installed,
    /// The hook was removed.
    Removed,
    /// The hook was already in the requested state.
    Unchanged,
    /// The agent has neither a directory nor a program on this machine.
    NoAgent,
    /// The file is read-only or managed by Nix, and was not modified.
    ReadOnly,
}

/// A file that can contain a hook.
pub(super) struct Location {
    pub path: PathBuf,
    pub format: &'static dyn Format,
    pub supports_wait: bool,
    /// The directory that is kept when the empty directories above `path` are removed.
    root: PathBuf,
    /// The path and the text of the file that makes the agent load `path` as part of a plugin.
    plugin_manifest: Option<(PathBuf, &'static str)>,
}

impl Location {
    pub fn new(root: &Path, relative_path: &str, format: &'static dyn Format) -> Self {
        let path = root.join(relative_path);
        Self { path, format, supports_wait: true, root: root.to_owned(), plugin_manifest: None }
    }

    pub fn with_plugin_manifest(self, relative_path: &str, text: &'static str) -> Self {
        Self { plugin_manifest: Some((self.root.join(relative_path), text)), ..self }
    }

    pub fn without_wait_support(self) -> Self {
        Self { supports_wait: false, ..self }
    }

    /// Returns the file and the arguments of its hook, or `None` if it has no hook of chronicle.
    pub fn read_hook(&self) -> Result<Option<(UserFile, Vec<String>)>> {
        let read = || {
            let file = UserFile::read_text(&self.path)?;
            match self.format.find_hook(&file.text) {
                // Invalid settings, or settings with comments, matter only if they hold the hook.
                Err(_) if !may_contain_command(&file.text) => Ok(None),
                arguments => arguments.map(|found| found.map(|arguments| (file, arguments))),
            }
        };
        read().context(|| format!("cannot read {}", self.path.display()))
    }

    /// Installs or updates the hook so that it runs `arguments`.
    pub fn add_hook(&self, arguments: &[String], mode: Mode) -> Result<Effect> {
        UserFile::read_text(&self.path)
            .and_then(|file| self.add_to_file(&file, arguments, mode))
            .context(|| format!("cannot add the hook to {}", self.path.display()))
    }

    /// Removes the hook, and keeps the rest of the file.
    pub fn remove_hook(&self, mode: Mode) -> Result<Effect> {
        let Some((file, _)) = self.read_hook()? else { return Ok(Effect::Unchanged) };
        if file.is_read_only() {
            return Ok(Effect::ReadOnly);
        }
        if mode == Mode::Real {
            self.remove_from_file(&file)
                .context(|| format!("cannot remove the hook from {}", self.path.display()))?;
        }
        Ok(Effect::Removed)
    }

    fn add_to_file(&self, file: &UserFile, arguments: &[String], mode: Mode) -> Result<Effect> {
        let installed_arguments = self.format.find_hook(&file.text)?;
        let requires_executable = self.format.requires_executable();
        if requires_executable && file.mode.is_some_and(|mode| mode & 0o100 == 0) {
            return Err(Error::failed("the script is not executable, so git ignores it")
                .hint("make the script executable, or remove the script"));
        }
        if file.is_read_only() {
            // A hook that Nix declares may use a different path for the program.
            let is_sufficient = installed_arguments.is_some_and(|installed| {
                find_wait_timeout(arguments).is_none() || find_wait_timeout(&installed).is_some()
            });
            return Ok(if is_sufficient { Effect::Unchanged } else { Effect::ReadOnly });
        }
        let missing_manifest = self.plugin_manifest.as_ref().filter(|(path, _)| !path.exists());
        if installed_arguments.as_deref() == Some(arguments) && missing_manifest.is_none() {
            return Ok(Effect::Unchanged);
        }
        let text = self.format.add_hook(&file.text, arguments)?;
        if mode == Mode::Real {
            if let Some((path, manifest_text)) = missing_manifest {
                UserFile::read_text(path)?.write_text(manifest_text, 0o600)?;
            }
            file.write_text(&text, if requires_executable { 0o755 } else { 0o600 })?;
        }
        Ok(Effect::Installed)
    }

    fn remove_from_file(&self, file: &UserFile) -> Result<()> {
        let is_empty_plugin = |text: &str| self.plugin_manifest.is_some() && text.trim() == "{}";
        if let Some(text) = self.format.remove_hook(&file.text)?
            && !is_empty_plugin(&text)
        {
            return file.write_text(&text, 0o600);
        }
        file.remove_file()?;
        self.remove_empty_parents(&self.path);
        if let Some((path, own_text)) = &self.plugin_manifest {
            let manifest = UserFile::read_text(path)?;
            if manifest.text == *own_text {
                manifest.remove_file()?;
                self.remove_empty_parents(path);
            }
        }
        Ok(())
    }

    fn remove_empty_parents(&self, path: &Path) {
        for directory in path.ancestors().skip(1) {
            if directory == self.root || fs::remove_dir(directory).is_err() {
                break;
            }
        }
    }
}
