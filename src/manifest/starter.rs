//! The manifest that `chronicle init` generates.

use serde_json::Value;

use super::{Environment, Recipient, url};
use crate::error::Result;

/// The file name of the schema that the generated manifest references in its own directory.
///
/// A relative name keeps working when both files move to another machine as dotfiles.
pub const SCHEMA_FILE: &str = "chronicle.schema.json";

/// Fails if `address` cannot be the URL of a remote.
pub fn validate_remote_url(address: &str, env: &Environment) -> Result<()> {
    url::resolve_url(address, env)?;
    Ok(())
}

/// Returns the YAML setting that encrypts for `recipient`, whose private key is in `identity`.
pub fn render_encryption(recipient: &Recipient, identity: &str) -> String {
    format!("encryption:\n  recipients:\n    - {recipient}\n  identity: {identity}")
}

/// Returns a short manifest with comments, with `remote` as `origin`, and with `encryption`, which is
/// an output of [`render_encryption`].
pub fn render_starter_manifest(remote: Option<&str>, encryption: Option<&str>) -> String {
    let remotes = match remote {
        // A JSON string is valid YAML, and is parsed as a string whatever it contains.
        Some(address) => format!("remotes:\n  origin:\n    url: {}", Value::from(address)),
        None => "# remotes:\n#   origin:\n#     url: git@example.com:me/sessions.git".to_owned(),
    };
    let encryption = encryption.map_or_else(String::new, |setting| {
        format!("\n# The public key of every machine, and this machine's private key.\n{setting}\n")
    });
    format!(
        r#"# yaml-language-server: $schema=./{SCHEMA_FILE}
# Every key is optional. Check your changes with `chronicle validate`.
version: 1

# A private git repository that all your machines can reach.
{remotes}
{encryption}
# Projects that are archived here but never sent.
# exclude: ["~/clients/**"]

# Directories that differ between machines. The home directory is mapped already.
# tokens:
#   PROJECTS: ~/code

# Overrides by machine name, so that this file can serve them all.
# machines:
#   work-mac:
#     tokens:
#       PROJECTS: ~/Dev
"#
    )
}
