//! `chronicle init`

mod encryption;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use super::exit::{CommandResult, Exit};
use super::invocation::Invocation;
use super::output;
use crate::error::{Context, Error, Result};
use crate::manifest::{self, Environment, SCHEMA_FILE};
use crate::remote::MachineKey;

/// Write a short commented manifest, if there is none
///
/// A copy of the schema goes beside it, for editors to complete and check its keys. Neither file
/// is ever overwritten.
#[derive(clap::Args)]
pub struct Args {
    /// The git repository to sync through: an SSH address, an HTTPS URL or a path
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// Encrypt the remotes, with ~/.ssh/id_ed25519 if it has no passphrase, or else a new key
    ///
    /// If the manifest exists already, this prints the lines that it lacks for this machine's key.
    #[arg(long)]
    encrypt: bool,
    /// Print the files' paths as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let path = invocation.get_manifest_path();
        let is_new = !is_path_occupied(&path);
        let key = if is_new {
            self.write_manifest(&path, &invocation.env)?
        } else if self.encrypt && self.remote.is_none() {
            Some(encryption::check_existing_manifest(invocation)?)
        } else {
            let hint = if self.encrypt {
                "`chronicle init --encrypt` without `--remote` prints the lines to add to it"
            } else {
                "edit the manifest, or rename it and run `chronicle init` again"
            };
            return Err(Error::failed(format!("{} exists already", path.display()))
                .hint(hint)
                .into());
        };

        if self.json {
            let schema = path.with_file_name(SCHEMA_FILE);
            let mut paths = json!({
                "manifest": path.to_string_lossy(),
                "schema": schema.exists().then(|| schema.to_string_lossy()),
            });
            if let Some(key) = &key {
                paths["identity"] = json!(key.path.to_string_lossy());
                paths["recipient"] = json!(key.get_public_key());
            }
            output::print_json(&paths)?;
        } else if !invocation.quiet {
            let summary = match &key {
                Some(key) if !is_new => encryption::describe_listed_key(key, &path),
                key => self.describe_new_manifest(&path, key.as_ref()),
            };
            summary.lines().try_for_each(output::print_line)?;
        }
        Ok(Exit::Done)
    }

    /// Writes the manifest at `path` and its schema. Returns the key that `--encrypt` has selected.
    fn write_manifest(&self, path: &Path, env: &Environment) -> Result<Option<MachineKey>> {
        let remote = self.remote.clone().map(resolve_relative_url).transpose()?;
        if let Some(address) = &remote {
            manifest::validate_remote_url(address, env)?;
        }
        let key = self.encrypt.then(|| MachineKey::select_key(None, env)).transpose()?;
        let encryption = key.as_ref().map(|key| {
            manifest::render_encryption(key.get_public_key(), &key.format_identity(env))
        });
        let text = manifest::render_starter_manifest(remote.as_deref(), encryption.as_deref());

        // The manifest is written last, so that `init` can be repeated after a failure.
        let schema = path.with_file_name(SCHEMA_FILE);
        if !is_path_occupied(&schema) {
            create_new_file(&schema, &format!("{:#}\n", manifest::build_schema()))?;
        }
        create_new_file(path, &text)?;
        Ok(key)
    }

    fn describe_new_manifest(&self, path: &Path, key: Option<&MachineKey>) -> String {
        let mut lines = vec![format!("Wrote {}", path.display())];
        lines.extend(key.map(encryption::describe_selected_key));
        lines.push(String::from(match self.remote {
            Some(_) => "Next: `chronicle run`, here and on your other machines.",
            None => "Next: add a remote to it. Until then, `chronicle run` archives locally.",
        }));
        lines.join("\n")
    }
}

/// Makes a `remote` such as `./x` or `../x` absolute, because later runs have other working
/// directories.
fn resolve_relative_url(remote: String) -> Result<String> {
    if !remote.starts_with("./") && !remote.starts_with("../") {
        return Ok(remote);
    }
    let path = std::path::absolute(&remote)
        .context(|| format!("cannot make the remote path {remote} absolute"))?;
    Ok(path.to_string_lossy().replace('$', "$$"))
}

/// Returns whether `path` exists, even as a dangling symlink, which a dotfile manager may have
/// created.
fn is_path_occupied(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Atomically creates the file at `path`. Fails if it exists.
fn create_new_file(path: &Path, text: &str) -> Result<()> {
    let write_file = || -> io::Result<()> {
        let directory = path.parent().unwrap_or(path);
        fs::create_dir_all(directory)?;
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(directory)?;
        file.write_all(text.as_bytes())?;
        file.persist_noclobber(path)?;
        Ok(())
    };
    write_file().context(|| format!("cannot write {}", path.display()))
}
