//! Formats public keys as the lines that the user adds to a manifest.

use std::fmt::Display;

use crate::manifest::Remote;

/// The key of the top-level list of recipients.
pub const SHARED_RECIPIENTS_KEY: &str = "encryption.recipients";

/// Returns the manifest key of the list of recipients that applies to `remote`.
pub fn format_recipients_key(remote: &Remote) -> String {
    if remote.has_shared_encryption {
        SHARED_RECIPIENTS_KEY.to_owned()
    } else {
        format!("remotes.{}.{SHARED_RECIPIENTS_KEY}", remote.name)
    }
}

/// Returns the YAML and the Nix lines that add `public_keys` to the list at `manifest_key`.
pub fn format_recipient_lines(manifest_key: &str, public_keys: &[impl Display]) -> String {
    let mut lines = vec![format!("In YAML, under `{manifest_key}`:")];
    lines.extend(public_keys.iter().map(|key| format!("  - {key}")));
    lines.push(format!("In Nix, in `services.chronicle.settings.{manifest_key}`:"));
    lines.extend(public_keys.iter().map(|key| format!("  \"{key}\"")));
    lines.join("\n")
}
