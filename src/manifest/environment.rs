//! The process environment, captured once so that no other module has to read it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

const DEFAULT_DATA_HOME: &str = ".local/share";

/// The environment variables, home directory and host name that chronicle runs with.
///
/// This type does not implement `Debug`, because variables may contain secrets.
#[derive(Clone)]
pub struct Environment {
    vars: HashMap<OsString, OsString>,
    home: PathBuf,
    host: String,
}

impl Environment {
    /// Captures this process's environment.
    pub fn from_process() -> Result<Self> {
        Self::from_vars(std::env::vars_os())
    }

    /// Creates an environment with only `vars`, which must include `HOME`.
    pub fn from_vars(
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self> {
        let vars: HashMap<OsString, OsString> = vars
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let home = parse_home(vars.get(OsStr::new("HOME")).map(Path::new)).map_err(|cause| {
            Error::usage(cause).hint("set it to the full path of your home directory")
        })?;
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        Ok(Self { vars, home, host })
    }

    /// Returns the home directory, without a trailing slash.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Returns the value of the variable `name`. An empty value counts as unset.
    pub fn get_variable(&self, name: &str) -> Option<&str> {
        self.vars.get(OsStr::new(name))?.to_str()
    }

    /// Returns the value of the variable `name` as an absolute path, with `~` expanded.
    pub fn get_path_variable(&self, name: &str) -> Option<PathBuf> {
        let path = self.resolve_user_path(self.vars.get(OsStr::new(name))?.as_ref());
        Some(path.ok()?.components().collect())
    }

    /// Makes `user_path` absolute, and expands a leading `~` that the shell left unexpanded.
    pub fn resolve_user_path(&self, user_path: &Path) -> Result<PathBuf> {
        let path = user_path
            .strip_prefix("~")
            .map_or_else(|_| user_path.into(), |rest| self.home.join(rest));
        std::path::absolute(path).map_err(|cause| {
            Error::usage(format!("cannot find {}: {cause}", user_path.display()))
                .hint("change to a working directory that exists")
        })
    }

    /// Returns the directory of the store.
    pub fn get_data_directory(&self) -> PathBuf {
        self.get_xdg_directory("XDG_DATA_HOME", DEFAULT_DATA_HOME)
    }

    /// Returns the directory of the store for a process that lacks `XDG_DATA_HOME`.
    pub fn get_default_data_directory(&self) -> PathBuf {
        self.home.join(DEFAULT_DATA_HOME).join("chronicle")
    }

    /// Returns the directory of the state, which can be recomputed.
    pub fn get_state_directory(&self) -> PathBuf {
        self.get_xdg_directory("XDG_STATE_HOME", ".local/state")
    }

    /// Returns the directory of the search index.
    pub fn get_cache_directory(&self) -> PathBuf {
        self.get_xdg_directory("XDG_CACHE_HOME", ".cache")
    }

    /// Returns the path of the manifest that is used if the user specifies none.
    pub fn get_default_manifest_path(&self) -> PathBuf {
        self.get_xdg_directory("XDG_CONFIG_HOME", ".config").join("chronicle.yaml")
    }

    /// Returns the host name, which may include a domain.
    pub(super) fn host(&self) -> &str {
        &self.host
    }

    /// Returns chronicle's directory below the XDG variable `name`, or below `default` in the home
    /// directory. A relative value is ignored, as the XDG specification requires.
    fn get_xdg_directory(&self, name: &str, default: &str) -> PathBuf {
        match self.vars.get(OsStr::new(name)).map(Path::new) {
            Some(base) if base.is_absolute() => base.join("chronicle"),
            _ => self.home.join(default).join("chronicle"),
        }
    }
}

/// Returns the value of `HOME` without redundant slashes, or the reason that it is invalid.
fn parse_home(home: Option<&Path>) -> std::result::Result<PathBuf, String> {
    match home {
        None => Err("HOME is not set".to_owned()),
        Some(home) if home.is_relative() => Err(format!("HOME is not absolute: {home:?}")),
        Some(home) if home.to_str().is_none() => Err(format!("HOME is not UTF-8: {home:?}")),
        Some(home) => Ok(home.components().collect()),
    }
}
