//! The state that all commands share.

use std::path::PathBuf;

use super::failure::Failure;
use super::progress::Bar;
use crate::error::Result;
use crate::manifest::{Config, Environment, ManifestError};
use crate::query::{Audience, QueryContext};

/// The global options and the environment that a command runs in.
pub struct Invocation {
    pub env: Environment,
    /// The manifest that `--manifest` or `CHRONICLE_MANIFEST` names.
    pub named_manifest: Option<PathBuf>,
    pub quiet: bool,
}

impl Invocation {
    pub fn new(manifest: Option<PathBuf>, quiet: bool) -> Result<Self> {
        let env = Environment::from_process()?;
        // clap's `env` attribute would neither expand `~` nor treat an empty value as unset.
        let named_manifest = manifest.or_else(|| env.get_path_variable("CHRONICLE_MANIFEST"));
        Ok(Self { env, named_manifest, quiet })
    }

    pub fn get_manifest_path(&self) -> PathBuf {
        self.named_manifest.clone().unwrap_or_else(|| self.env.get_default_manifest_path())
    }

    pub fn create_progress_bar(&self) -> Bar {
        Bar::new(self.quiet)
    }

    /// Loads the manifest and calls `operation` with a query context for `audience`.
    pub fn with_query_context<T>(
        &self,
        audience: Audience,
        operation: impl FnOnce(&QueryContext) -> Result<T>,
    ) -> Result<T, Failure> {
        let mut config = self.load_config()?;
        // An agent may start `mcp` without the variables that name the manifest.
        if audience == Audience::Model && self.named_manifest.is_none() {
            config.include_other_manifests(&self.env);
        }
        let progress = &self.create_progress_bar();
        Ok(operation(&QueryContext { config: &config, env: &self.env, progress, audience })?)
    }

    pub fn load_config(&self) -> Result<Config, ManifestError> {
        Config::load(self.named_manifest.as_deref(), &self.env)
    }
}
