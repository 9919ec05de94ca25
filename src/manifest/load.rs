//! Finds and reads the manifest.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use super::diagnostic::{SpannedError, ValidationError};
use super::yaml::Outline;
use super::{Config, Environment, ManifestError, ManifestRecords, resolve, schema, yaml};

const MAX_BYTES: u64 = 256 << 10;

impl Config {
    /// Loads the manifest at `path`. If `path` is `None`, loads the default manifest, which may be
    /// absent.
    pub fn load(path: Option<&Path>, env: &Environment) -> Result<Self, ManifestError> {
        let default_path = env.get_default_manifest_path();
        let file = path.unwrap_or(&default_path);
        let create_error =
            |validation_error| ManifestError::new(file, "", vec![(validation_error, None)]);
        let text = match read_manifest_text(file) {
            Ok(text) => Some(text),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                match explain_missing_manifest(file, path.is_some()) {
                    Some(error) => return Err(create_error(error)),
                    None => None,
                }
            }
            Err(cause) => return Err(create_error(create_read_error(&cause))),
        };
        let records = ManifestRecords::load(file, env).map_err(|error| {
            let hint = "restore or delete that file; without it, `exclude` is matched without its earlier results";
            create_error(ValidationError::new(error.message).hint(hint))
        })?;
        let mut config = Self::from_text(text.as_deref().unwrap_or_default(), file, env, records)?;
        config.context.has_file = text.is_some();
        Ok(config)
    }

    /// Resolves `text` without the records of earlier runs. `path` is used only in error messages.
    pub fn parse(text: &str, path: &Path, env: &Environment) -> Result<Self, ManifestError> {
        Self::from_text(text, path, env, ManifestRecords::default())
    }

    fn from_text(
        text: &str,
        path: &Path,
        env: &Environment,
        records: ManifestRecords,
    ) -> Result<Self, ManifestError> {
        let text = text.trim_start_matches('\u{feff}');
        let create_error = |mut errors: Vec<SpannedError>| {
            errors.extend(yaml::find_no_break_space(text));
            ManifestError::new(path, text, errors)
        };
        let document = yaml::parse_document(text).map_err(|error| create_error(vec![error]))?;
        let (manifest, mut problems) = schema::check_document(document);
        let (mut config, mut resolve_problems) =
            resolve::resolve_manifest(&manifest, env, &records);
        // Do not report a key as missing from a section that already has a schema error, such as a
        // misspelling of that key.
        resolve_problems.retain(|problem| {
            !problems
                .iter()
                .any(|schema_problem| schema_problem.key_path.is_within(&problem.key_path))
        });
        problems.append(&mut resolve_problems);
        if problems.is_empty() {
            config.apply_records(records, path, env);
            return Ok(config);
        }

        let outline = Outline::parse(text);
        let located = problems.into_iter().map(|problem| {
            let span = outline.locate(&problem);
            (problem.validation_error, span)
        });
        Err(create_error(located.collect()))
    }
}

fn read_manifest_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(ErrorKind::FileTooLarge.into());
    }
    String::from_utf8(bytes).map_err(|_| ErrorKind::InvalidData.into())
}

fn create_read_error(cause: &io::Error) -> ValidationError {
    match cause.kind() {
        ErrorKind::FileTooLarge => {
            ValidationError::new(format!("the file is larger than {} KiB", MAX_BYTES >> 10))
                .hint("check that this is the right file")
        }
        ErrorKind::InvalidData => {
            ValidationError::new("the file is not UTF-8 text").hint("save it as UTF-8")
        }
        _ => ValidationError::new(format!("cannot read the file: {cause}"))
            .hint("check that it is a file, and that you may read it"),
    }
}

/// Returns an error if the missing file at `path` indicates a misconfiguration. Using the defaults
/// in that case would sync to no remote.
fn explain_missing_manifest(path: &Path, is_explicit: bool) -> Option<ValidationError> {
    if let Some(link) = path.ancestors().find(|path| path.is_symlink() && !path.exists()) {
        let validation_error =
            ValidationError::new(format!("{} is a dangling symlink", link.display()));
        return Some(validation_error.hint("restore its target, or remove the symlink"));
    }
    if is_explicit {
        let validation_error = ValidationError::new("the manifest file does not exist");
        return Some(validation_error.hint("check the path, or create it with `chronicle init`"));
    }
    let misnamed = ["yml", "json"]
        .map(|extension| path.with_extension(extension))
        .into_iter()
        .find(|path| path.exists())?;
    let validation_error = ValidationError::new(format!(
        "the manifest file does not exist, but {} does",
        misnamed.display()
    ));
    Some(validation_error.hint("rename that file to chronicle.yaml, or name it with `--manifest`"))
}
