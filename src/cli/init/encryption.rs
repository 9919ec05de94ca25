//! The output of `chronicle init --encrypt`, which never edits an existing manifest.

use std::path::Path;

use crate::cli::failure::Failure;
use crate::cli::invocation::Invocation;
use crate::error::Error;
use crate::manifest::{Encryption, render_encryption};
use crate::remote::{MachineKey, SHARED_RECIPIENTS_KEY, format_recipient_lines};

/// Selects this machine's key, and fails with the lines to add unless the manifest uses that key.
pub fn check_existing_manifest(invocation: &Invocation) -> Result<MachineKey, Failure> {
    let config = invocation.load_config()?;
    let own_encryption = config.remotes.iter().find(|remote| remote.encryption.is_some());
    if let Some(remote) = own_encryption.filter(|_| config.encryption.is_none()) {
        let message = format!("`--encrypt` does not set up `remotes.{}.encryption`", remote.name);
        let hint = "create its `identity` with `age-keygen -o FILE`; `chronicle doctor` then prints \
                    the lines to add";
        return Err(Error::failed(message).hint(hint).into());
    }
    let configured_path = config.encryption.as_ref().map(|encryption| &*encryption.identity);
    let key = MachineKey::select_key(configured_path, &invocation.env)?;
    let identity = key.format_identity(&invocation.env);
    let (problem, steps) = match &config.encryption {
        None => ("has no `encryption`", vec![format_encryption_step(&key, &identity)]),
        Some(encryption) => (
            "is not set up for this machine's key",
            list_missing_steps(encryption, &key, &identity, &config.machine),
        ),
    };
    if steps.is_empty() {
        return Ok(key);
    }
    let path = invocation.get_manifest_path();
    let error = Error::failed(format!("{} {problem}, and was not changed", path.display()));
    Err(error.hint(format!("{}\n{}", describe_key(&key), steps.join("\n"))).into())
}

/// Describes the key of a new manifest.
pub fn describe_selected_key(key: &MachineKey) -> String {
    format!(
        "{}\nIf other machines encrypt the remote already, add this line to their manifests.\n{}",
        describe_key(key),
        format_recipient_lines(SHARED_RECIPIENTS_KEY, &[key.get_public_key()])
    )
}

/// Describes a key that the existing `manifest` lists.
pub fn describe_listed_key(key: &MachineKey, manifest: &Path) -> String {
    format!("{} lists the key {} already.", manifest.display(), key.path.display())
}

fn describe_key(key: &MachineKey) -> String {
    format!(
        "{} {}. Keep a copy elsewhere, because the remote cannot be read without a key.",
        if key.is_new { "Generated the key" } else { "Selected the key" },
        key.path.display()
    )
}

fn format_encryption_step(key: &MachineKey, identity: &str) -> String {
    let recipient = key.get_public_key();
    format!(
        "Add this to every machine's manifest.\nIn YAML:\n{}\nIn Nix:\n\
         services.chronicle.settings.encryption = {{ recipients = [ \"{recipient}\" ]; identity = \"{identity}\"; }};",
        render_encryption(recipient, identity)
    )
}

fn list_missing_steps(
    encryption: &Encryption,
    key: &MachineKey,
    identity: &str,
    machine: &str,
) -> Vec<String> {
    let mut steps = Vec::new();
    if key.path != encryption.identity {
        steps.push(format!(
            "The configured key {} is missing or unusable. Provide it, or add this override.\n\
             In YAML, under `machines`:\n  \"{machine}\": {{ encryption: {{ identity: {identity} }} }}\n\
             In Nix, on this machine:\n  services.chronicle.settings.encryption.identity = lib.mkForce \"{identity}\";",
            encryption.identity.display()
        ));
    }
    if !key.is_among(&encryption.recipients) {
        steps.push(format!(
            "Add this line to every machine's manifest, and run chronicle on a machine that has access.\n{}",
            format_recipient_lines(SHARED_RECIPIENTS_KEY, &[key.get_public_key()])
        ));
    }
    steps
}
