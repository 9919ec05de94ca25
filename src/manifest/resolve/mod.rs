//! Applies a machine's overrides to the shared settings, and validates the result.

mod agents;
mod config;
mod declaration;
mod durations;
mod layers;
mod overrides;
mod projects;
mod protection;
mod remotes;
mod resolver;
mod tokens;

pub use config::resolve_manifest;
