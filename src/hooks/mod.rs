//! Hooks that start a run when a session ends or a project is pushed.
//!
//! An agent has a hook only if `list_locations` in `agents.rs` lists its kind.

mod agents;
mod codex_trust;
mod command;
mod extension;
mod file;
mod format;
mod hook;
mod launcher;
mod location;
mod pre_push;
mod settings;

pub use self::command::DEFAULT_WAIT_TIMEOUT;
pub use self::hook::Hook;
pub use self::launcher::Launcher;
pub use self::location::Effect;

/// The Nix option that declares the agents' hooks.
pub const NIX_OPTION: &str = "services.chronicle.hooks.enable = true;";
