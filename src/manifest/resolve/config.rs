//! Assembles the [`Config`] from the resolved sections.

use super::overrides::SelectedSettings;
use super::resolver::Resolver;
use crate::manifest::declared::Manifest;
use crate::manifest::diagnostic::{KeyPath, Problem, ValidationError};
use crate::manifest::{Config, Environment, ManifestRecords, names};

const VERSION: u32 = 1;

/// Returns this machine's configuration, which is complete only if no problems are returned.
pub fn resolve_manifest(
    manifest: &Manifest,
    env: &Environment,
    records: &ManifestRecords,
) -> (Config, Vec<Problem>) {
    let mut resolver = Resolver::new(env);
    let top_level = KeyPath::default();
    let version = manifest.version.map(|version| (top_level.join("version"), version));
    resolver.convert_value(version, check_version);
    let declared_name = manifest.machine.as_deref();
    let machine_entry = declared_name.map(|name| (top_level.join("machine"), name));
    resolver.convert_value(machine_entry, names::check_machine);
    let host = declared_name.unwrap_or(env.host());
    let machine = declared_name.or(host.split('.').next()).unwrap_or(host);

    let SelectedSettings { layers, protection_layers, other_excludes, context } =
        resolver.select_settings(manifest, machine, host, records);
    let level = layers
        .select_field("canonicalization", |settings| &settings.canonicalization)
        .get_value("level", |canonicalization| &canonicalization.level);
    let providers = layers.select_field("providers", |settings| &settings.providers);
    let on_failure = layers.get_value("on_failure", |settings| &settings.on_failure);
    let encryption = resolver.resolve_encryption(&layers);
    let mut config = Config {
        machine: machine.to_owned(),
        remotes: resolver.resolve_remotes(&layers, &protection_layers, encryption.as_ref()),
        agents: resolver.resolve_agents(&layers),
        tokens: resolver.resolve_tokens(&layers),
        projects: resolver.resolve_projects(&layers),
        level: level.map(|(_, level)| *level).unwrap_or_default(),
        exclude: resolver.resolve_exclude(&protection_layers),
        materialize: resolver.resolve_materialize(&layers),
        secrets: resolver.resolve_secrets(&layers, &protection_layers, encryption.is_some()),
        encryption,
        providers: providers.0.into_iter().flat_map(|(_, mapping)| mapping.clone()).collect(),
        schedule: resolver.resolve_schedule(&layers),
        on_failure: on_failure.map(|(_, command)| command.clone()),
        context,
    };
    for (name, exclude) in other_excludes {
        config.exclude.add_other_machine(&name, exclude);
    }
    (config, resolver.problems)
}

fn check_version(version: u32) -> Result<(), ValidationError> {
    if version == VERSION {
        return Ok(());
    }
    Err(ValidationError::new(format!("manifest version {version} is not supported"))
        .hint(format!("write `version: {VERSION}`, or upgrade chronicle")))
}
