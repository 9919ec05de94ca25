//! The files in which each agent can have a hook.

use std::path::Path;

use super::extension::Extension;
use super::format::Format;
use super::location::Location;
use super::settings::{Settings, TimeoutUnit};
use crate::manifest::AgentKind;

const SECONDS: &dyn Format = &Settings(TimeoutUnit::Seconds);
const MILLISECONDS: &dyn Format = &Settings(TimeoutUnit::Milliseconds);
const OPENCODE_PLUGIN: &dyn Format = &Extension(include_str!("opencode-plugin.ts"));
const PI_EXTENSION: &dyn Format = &Extension(include_str!("pi-extension.ts"));

/// Returns the locations of the hook of an agent whose configuration is in `directory`, in order of
/// preference. The list is empty if `kind` has no hook. `nix/agents.nix` uses the same paths.
pub(super) fn list_locations(kind: AgentKind, directory: &Path, home: &Path) -> Vec<Location> {
    match kind {
        AgentKind::Claude => vec![
            Location::new(directory, "skills/chronicle-hooks/hooks/hooks.json", SECONDS)
                .with_plugin_manifest(
                    "skills/chronicle-hooks/.claude-plugin/plugin.json",
                    r#"{"name":"chronicle-hooks","version":"1.0.0"}"#,
                )
                // Claude Code cancels a plugin's `SessionEnd` hook after 1.5 s, whatever its
                // `timeout`.
                .without_wait_support(),
            Location::new(directory, "settings.json", SECONDS),
        ],
        // Any change to a plugin revokes Codex's trust, and installing one edits `config.toml`.
        AgentKind::Codex => vec![Location::new(directory, "hooks.json", SECONDS)],
        AgentKind::Gemini => vec![
            Location::new(directory, "extensions/chronicle/hooks/hooks.json", MILLISECONDS)
                .with_plugin_manifest(
                    "extensions/chronicle/gemini-extension.json",
                    r#"{"name":"chronicle","version":"1.0.0"}"#,
                ),
            // Release 0.1.0 installed the hook here.
            Location::new(directory, "settings.json", MILLISECONDS),
        ],
        AgentKind::OpenCode => vec![
            Location::new(directory, "plugins/chronicle.ts", OPENCODE_PLUGIN),
            // The home-manager module uses this path if `directory` is a link.
            Location::new(home, ".opencode/plugins/chronicle.ts", OPENCODE_PLUGIN),
        ],
        AgentKind::Pi => vec![Location::new(directory, "extensions/chronicle.ts", PI_EXTENSION)],
        _ => Vec::new(),
    }
}
