//! Imports one session from an untrusted file: a bundle, or an agent's transcript.
//!
//! Only the content and a few validated names are taken from the file. Line ids and all other header
//! keys are derived on this machine.

mod archiver;
mod clones;
mod log;
mod permissions;
mod transcript;
mod validation;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::archiver::SessionEnd;
use self::archiver::archive_files;
use self::transcript::convert_transcript;
use self::validation::validate_bundle;
use super::{SourceKind, Summary};
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::format::Bundle;
use crate::manifest::{Config, Environment};
use crate::outcome::Outcome;
use crate::workspace::{AgentInstance, Workspace};

const HINT: &str = "ask for a new bundle from `chronicle export ID --format bundle -o FILE`";

/// A session that has been read from a file, but not yet archived.
pub struct SessionImport {
    path: PathBuf,
    bundle: Bundle,
    summary: Summary,
}

impl SessionImport {
    /// Reads the file at `path`, and changes nothing. `old_home` is the home directory in which a
    /// transcript was written, or `None` to infer it.
    pub fn read_file(
        config: &Config,
        env: &Environment,
        path: &Path,
        old_home: Option<&Path>,
    ) -> Result<Self> {
        let parse_file = || {
            let bytes = read_limited(path)?;
            let instances = AgentInstance::list_enabled(config, env);
            let mut summary = Summary::new(SourceKind::Bundle, env.home().to_owned(), false);
            let bundle = if Bundle::has_magic(&bytes) {
                Bundle::parse(&bytes)?
            } else {
                let (bundle, home) =
                    convert_transcript(config, env, &instances, path, bytes, old_home)?;
                let is_home_inferred = old_home.is_none() && home != env.home();
                summary = Summary::new(SourceKind::Transcript, home, is_home_inferred);
                bundle
            };
            let bundle = validate_bundle(bundle, &instances)?;
            Ok(Self { path: path.to_owned(), bundle, summary })
        };
        annotate_error(path, parse_file())
    }

    /// Adds the lines that the archive lacks, in one commit. Also returns the end of the imported
    /// transcript, unless the session was forgotten.
    pub fn archive_session(
        mut self,
        workspace: &Workspace,
        outcome: &mut Outcome,
    ) -> Result<(Summary, Option<SessionEnd>)> {
        let result = archive_files(workspace, self.bundle.files, &mut self.summary, outcome);
        let end = annotate_error(&self.path, result)?;
        Ok((self.summary, end))
    }
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let file = disk::open_regular(&path.canonicalize()?, File::options().read(true))?;
    Bundle::check_size(file.metadata()?.len())?;
    let mut bytes = Vec::new();
    file.take(Bundle::MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn annotate_error<T>(path: &Path, result: Result<T>) -> Result<T> {
    let add_hint = |error: Error| if error.hint.is_some() { error } else { error.hint(HINT) };
    result.context(|| format!("cannot import {}", path.display())).map_err(add_hint)
}
