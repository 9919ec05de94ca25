//! Validation errors in a manifest, and their display.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use miette::{Diagnostic, NamedSource, SourceSpan};
use serde::Serialize;

use super::url_secrets::find_secrets;
use crate::error::Error;

/// A longer source line, such as minified JSON, is omitted because it would fill the screen.
const MAX_DISPLAYED_LINE_LENGTH: usize = 400;

/// An error message, with a hint on how to fix the error.
#[derive(Debug)]
pub struct ValidationError {
    message: String,
    hint: Option<String>,
    /// Whether the cause is an unset variable, which another machine may have set.
    pub is_unset_variable: bool,
}

impl ValidationError {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, is_unset_variable: false }
    }

    pub fn from_unset_variable(name: &str) -> Self {
        let validation_error = Self::new(format!("the variable `{name}` is not set"))
            .hint(format!("set it, give it a default as in `${{{name}:-/some/path}}`, or write `$$` for a plain `$`"));
        Self { is_unset_variable: true, ..validation_error }
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Adds a hint with the item of `choices` that is closest to `input`, or with all `choices` if
    /// none is close.
    pub fn suggest(self, input: &str, choices: &[&str]) -> Self {
        match find_closest_choice(input, choices) {
            Some(choice) => self.hint(format!("did you mean `{choice}`?")),
            None => self.hint(format!("use one of: {}", choices.join(", "))),
        }
    }

    /// Attaches the error to the last key of `key_path`.
    pub fn at_key(self, key_path: &KeyPath) -> Problem {
        Problem { validation_error: self, key_path: key_path.clone(), is_at_key: true }
    }

    /// Attaches the error to the value at `key_path`.
    pub fn at_value(self, key_path: &KeyPath) -> Problem {
        Problem { validation_error: self, key_path: key_path.clone(), is_at_key: false }
    }
}

impl From<ValidationError> for Error {
    fn from(validation_error: ValidationError) -> Self {
        Self { hint: validation_error.hint, ..Self::usage(validation_error.message) }
    }
}

/// Returns the item of `choices` that `input` is most likely a misspelling of.
pub fn find_closest_choice<'left>(input: &str, choices: &[&'left str]) -> Option<&'left str> {
    let input = input.to_lowercase();
    let compute_similarity = |choice: &str| {
        let is_abbreviation = input.len() > 2 && choice.contains(&input);
        strsim::normalized_damerau_levenshtein(&input, choice)
            + if is_abbreviation { 0.4 } else { 0.0 }
    };
    let best = choices
        .iter()
        .max_by(|left, right| compute_similarity(left).total_cmp(&compute_similarity(right)))?;
    (compute_similarity(best) >= 0.6).then_some(best)
}

/// The keys and list indexes from the top of the manifest to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyPath(pub Vec<String>);

impl KeyPath {
    pub fn join(&self, key: impl Display) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }
}

impl Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// A validation error and its key path in the manifest.
#[derive(Debug)]
pub struct Problem {
    pub validation_error: ValidationError,
    pub key_path: KeyPath,
    pub is_at_key: bool,
}

/// A validation error and, if known, its character range in the source text.
pub type SpannedError = (ValidationError, Option<Range<usize>>);

/// All validation errors of a manifest.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("cannot use the manifest {manifest}")]
pub struct ManifestError {
    manifest: String,
    #[source_code]
    text: Arc<NamedSource<String>>,
    #[related]
    problems: Vec<ProblemReport>,
}

impl ManifestError {
    /// Creates the report for the `errors` in `text`, sorted by position.
    pub(super) fn new(path: &Path, text: &str, errors: Vec<SpannedError>) -> Self {
        let manifest = mask_source(&path.to_string_lossy());
        let mut problems: Vec<_> = errors
            .into_iter()
            .map(|(validation_error, span)| ProblemReport::new(&validation_error, text, span))
            .collect();
        problems.sort_by_key(|report| (report.line, report.column));
        let text = Arc::new(NamedSource::new(&manifest, mask_source(text)));
        Self { manifest, text, problems }
    }

    /// Returns the line, column, message and hint of each error.
    pub fn problems(&self) -> &[impl Serialize + Display + use<>] {
        &self.problems
    }
}

/// One validation error, prepared for display.
#[derive(Debug, thiserror::Error, Diagnostic, Serialize)]
#[error("{message}")]
struct ProblemReport {
    line: Option<usize>,
    column: Option<usize>,
    message: String,
    #[help]
    hint: Option<String>,
    #[label]
    #[serde(skip)]
    underline: Option<SourceSpan>,
}

impl ProblemReport {
    fn new(validation_error: &ValidationError, text: &str, span: Option<Range<usize>>) -> Self {
        let mut message = mask_source(&validation_error.message);
        let hint = validation_error.hint.as_deref().map(mask_source);
        let Some(span) = span else {
            return Self { line: None, column: None, message, hint, underline: None };
        };
        let (before, after) = text.split_at(count_prefix_bytes(text, span.start));
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = left.chars().count() + 1;
        let is_displayed = left.len() + right.len() <= MAX_DISPLAYED_LINE_LENGTH;
        if !is_displayed {
            message += &format!(" (line {line}, column {column})");
        }
        // A missing value has no text, so its whole line is underlined.
        let underline = match right {
            "" => (before.len() - left.len(), left.len()),
            _ => (before.len(), count_prefix_bytes(right, span.len())),
        };
        let underline = is_displayed.then_some(underline.into());
        Self { line: Some(line), column: Some(column), message, hint, underline }
    }
}

/// Returns the length in bytes of the first `character_count` characters of `text`.
fn count_prefix_bytes(text: &str, character_count: usize) -> usize {
    text.chars().take(character_count).map(char::len_utf8).sum()
}

/// Masks the passwords, private keys and control characters in `text`, preserving all byte offsets.
fn mask_source(text: &str) -> String {
    let unprintable = text
        .match_indices(|character: char| {
            character.is_control() && character != '\t' && character != '\n'
        })
        .filter(|(offset, _)| !text[*offset..].starts_with("\r\n"))
        .map(|(offset, found)| (offset..offset + found.len(), "?"));
    let mut masked = text.to_owned();
    let private_keys = text.match_indices("AGE-SECRET-KEY-").map(|(offset, prefix)| {
        let key = text[offset + prefix.len()..]
            .bytes()
            .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
        offset + prefix.len()..offset + prefix.len() + key.count()
    });
    let secrets = find_secrets(text).chain(private_keys).map(|range| (range, "*"));
    for (range, mask) in unprintable.chain(secrets) {
        masked.replace_range(range.clone(), &mask.repeat(range.len()));
    }
    masked
}
