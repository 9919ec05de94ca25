//! Installs, inspects and removes the hook of an agent or a git project.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::agents::list_locations;
use super::codex_trust;
use super::command::find_wait_timeout;
use super::file::UserFile;
use super::location::{Effect, Location};
use super::pre_push::{self, PrePush};
use crate::error::Result;
use crate::manifest::{AgentKind, Config, Environment};
use crate::mode::Mode;
use crate::schedule::search_path;
use crate::workspace::AgentInstance;

/// The hook of an agent or a git project, whether or not the hook is installed.
#[derive(Serialize)]
pub struct Hook {
    /// The agent's name in the manifest, or `git`.
    pub name: String,
    /// The path of the file that contains the hook, or that would contain it.
    pub file: PathBuf,
    /// The kind of the agent, or `None` for a git project.
    #[serde(skip)]
    pub kind: Option<AgentKind>,
    /// Whether the agent has a directory, or a program on `PATH`.
    #[serde(skip)]
    pub is_present: bool,
    #[serde(skip)]
    locations: Vec<Location>,
}

/// The properties of an installed hook.
pub(crate) struct Installed {
    pub file: PathBuf,
    pub program: PathBuf,
    /// Whether the agent skips the hook until the user trusts it.
    pub is_untrusted: bool,
}

impl Hook {
    /// Returns the hooks of all enabled agents that support hooks.
    pub fn list_for_agents(config: &Config, env: &Environment) -> Vec<Self> {
        let instances = AgentInstance::list_enabled(config, env);
        instances.iter().filter_map(|instance| Self::for_agent(instance, env)).collect()
    }

    pub(crate) fn for_agent(instance: &AgentInstance, env: &Environment) -> Option<Self> {
        let directory = instance.agent.get_config_directory();
        let locations = list_locations(instance.kind, directory, env.home());
        let program = instance.kind.name();
        // A program on `PATH` is no evidence for a second instance with its own `root`.
        let has_program = instance.name == program && search_path(program, env).next().is_some();
        Some(Self {
            name: instance.name.clone(),
            file: locations.first()?.path.clone(),
            kind: Some(instance.kind),
            is_present: has_program || directory.exists(),
            locations,
        })
    }

    /// Returns the pre-push hook of the git project that contains `directory`.
    pub fn for_project(directory: &Path) -> Result<Self> {
        let hooks_directory = pre_push::get_hooks_directory(directory)?;
        let location = Location::new(&hooks_directory, "pre-push", &PrePush);
        Ok(Self {
            name: "git".to_owned(),
            file: location.path.clone(),
            kind: None,
            is_present: true,
            locations: vec![location],
        })
    }

    /// Installs or updates the hook so that it runs `arguments`, and removes its other copies.
    pub fn install_hook(&mut self, arguments: &[String], mode: Mode) -> Result<Effect> {
        if !self.is_present {
            return Ok(Effect::NoAgent);
        }
        let is_waiting = find_wait_timeout(arguments).is_some();
        // A read-only hook cannot be moved, and a second hook would start two runs.
        let read_only_index = self.locations.iter().position(
            |location| matches!(location.read_hook(), Ok(Some((file, _))) if file.is_read_only()),
        );
        let preferred_index =
            self.locations.iter().position(|location| location.supports_wait || !is_waiting);
        let target = &self.locations[read_only_index.or(preferred_index).unwrap_or_default()];
        self.file = target.path.clone();
        let mut effect = target.add_hook(arguments, mode)?;
        if effect != Effect::ReadOnly {
            for other in self.locations.iter().filter(|other| other.path != target.path) {
                if other.remove_hook(mode)? == Effect::Removed {
                    effect = Effect::Installed;
                }
            }
        }
        Ok(effect)
    }

    /// Removes every copy of the hook. [`Effect::ReadOnly`] means that a copy remains.
    pub fn uninstall_hook(&mut self, mode: Mode) -> Result<Effect> {
        let mut overall_effect = Effect::Unchanged;
        for location in &self.locations {
            let effect = location.remove_hook(mode)?;
            if effect != Effect::Unchanged && overall_effect != Effect::ReadOnly {
                (overall_effect, self.file) = (effect, location.path.clone());
            }
        }
        Ok(overall_effect)
    }

    /// Returns the installed copies of the hook.
    pub(crate) fn list_installed(&self) -> Result<Vec<Installed>> {
        let mut copies = Vec::new();
        for location in &self.locations {
            let Some((file, arguments)) = location.read_hook()? else { continue };
            copies.push(Installed {
                file: location.path.clone(),
                program: arguments.into_iter().next().unwrap_or_default().into(),
                is_untrusted: self.kind == Some(AgentKind::Codex)
                    && codex_trust::is_untrusted(&location.path, &file.text),
            });
        }
        Ok(copies)
    }

    /// Returns the settings file that disables all hooks of the agent, including those of plugins.
    pub(crate) fn find_disabling_file(&self) -> Option<&Path> {
        let is_disabling = |location: &&Location| {
            UserFile::read_text(&location.path)
                .is_ok_and(|file| location.format.are_hooks_disabled(&file.text))
        };
        self.locations.iter().find(is_disabling).map(|location| location.path.as_path())
    }
}
