//! Selects the entries of `machines` that apply to this machine, and validates the other entries.

use std::collections::HashSet;

use super::layers::{Layer, Layers};
use super::resolver::Resolver;
use crate::manifest::declared::{Manifest, Settings};
use crate::manifest::diagnostic::{KeyPath, Problem, ValidationError};
use crate::manifest::{ConfigContext, Exclude, ManifestRecords};

/// The shared settings and the overrides that apply to this machine.
pub(super) struct SelectedSettings<'a> {
    pub layers: Layers<'a, Settings>,
    /// The layers for `exclude`, `include` and `secrets.patterns`, which may have more former
    /// overrides.
    pub protection_layers: Layers<'a, Settings>,
    /// The name and the `exclude` of each entry for another machine.
    pub other_excludes: Vec<(String, Exclude)>,
    pub context: ConfigContext,
}

impl Resolver<'_> {
    /// Selects the entries that are named `machine` or `host`, or that `records` list as applied.
    pub(super) fn select_settings<'m>(
        &mut self,
        manifest: &'m Manifest,
        machine: &str,
        host: &str,
        records: &ManifestRecords,
    ) -> SelectedSettings<'m> {
        let shared = (KeyPath::default(), &manifest.settings);
        let mut layers = vec![shared.clone()];
        let mut context = ConfigContext::default();
        let mut former_layers = Vec::new();
        let mut other_excludes = Vec::new();
        let mut has_own_entry = false;
        let mut seen_names = HashSet::new();
        for (name, settings) in manifest.machines.iter().flatten() {
            let key_path = KeyPath::default().join("machines").join(name);
            let name = name.to_lowercase();
            if !seen_names.insert(name.clone()) {
                let error = ValidationError::new(format!("the machine `{name}` has two entries"))
                    .hint("merge the entries: machine names are case-insensitive");
                self.problems.push(error.at_key(&key_path));
            }
            let is_own = name == machine.to_lowercase() || name == host.to_lowercase();
            has_own_entry |= is_own;
            let Some(settings) = settings else { continue };
            if is_own {
                layers.push((key_path, settings));
                context.overrides.push(name);
            } else if records.iter().any(|record| record.overrides.contains(&name)) {
                former_layers.push((name, (key_path, settings)));
            } else {
                let exclude = self.check_other_machine(shared.clone(), (key_path, settings));
                other_excludes.push((name, exclude));
            }
        }

        // A host name can change without user action, which must not publish more data. An entry
        // for the new name shows that the rename was intentional, so only the former patterns still
        // apply.
        let mut protection_layers = layers.clone();
        for (name, layer) in former_layers {
            if !has_own_entry {
                layers.push(layer.clone());
            }
            if !has_own_entry || has_patterns(layer.1) {
                context.notices.push(describe_former_override(&name, machine, has_own_entry));
                context.overrides.push(name);
                protection_layers.push(layer);
            }
        }
        SelectedSettings {
            layers: Layers(layers),
            protection_layers: Layers(protection_layers),
            other_excludes,
            context,
        }
    }

    /// Records the errors in another machine's `entry` that do not depend on its environment
    /// variables, and returns the `exclude` of `entry`.
    fn check_other_machine(&mut self, shared: Layer<Settings>, entry: Layer<Settings>) -> Exclude {
        let mut resolver = Resolver::new(self.env);
        let layers = Layers(vec![shared, entry.clone()]);
        let encryption = resolver.resolve_encryption(&layers);
        resolver.resolve_remotes(&layers, &layers, encryption.as_ref());
        resolver.resolve_agents(&layers);
        resolver.resolve_tokens(&layers);
        resolver.resolve_projects(&layers);
        resolver.resolve_materialize(&layers);
        resolver.resolve_schedule(&layers);
        resolver.resolve_secrets(&layers, &layers, false);
        let exclude = resolver.resolve_exclude(&Layers(vec![entry.clone()]));
        let is_reportable = |problem: &Problem| {
            problem.key_path.is_within(&entry.0) && !problem.validation_error.is_unset_variable
        };
        self.problems.extend(resolver.problems.into_iter().filter(is_reportable));
        exclude
    }
}

/// Returns whether `settings` declares `exclude`, `secrets.patterns` or a remote's filter.
fn has_patterns(settings: &Settings) -> bool {
    let mut remotes = settings.remotes.iter().flat_map(|remotes| remotes.values()).flatten();
    settings.exclude.is_some()
        || remotes.any(|remote| remote.include.is_some() || remote.exclude.is_some())
        || settings.secrets.as_ref().is_some_and(|secrets| secrets.patterns.is_some())
}

fn describe_former_override(name: &str, machine: &str, has_own_entry: bool) -> String {
    let kept = if has_own_entry {
        "Its `include`, `exclude` and `secrets.patterns` stay"
    } else {
        "Its settings stay"
    };
    format!(
        "The override `machines.{name}` no longer applies by name, because this machine is now \
         called `{machine}`. {kept} in force here until you rename or remove that entry."
    )
}
