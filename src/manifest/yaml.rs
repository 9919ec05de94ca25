//! Parses the manifest's text within size limits, and finds the source range of a value.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Error, Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::diagnostic::{Problem, SpannedError, ValidationError};

const MAX_DEPTH: usize = 16;
const MAX_ALIASES: usize = 1_000;
const MAX_VALUES: usize = 20_000;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Parses `text` as YAML or JSON. A text with only comments is parsed as null.
pub fn parse_document(text: &str) -> Result<Value, SpannedError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        // An unquoted `!pattern` is a YAML tag, which would otherwise be dropped without an error.
        reject_unsupported_tags: true,
        emit_comments: false,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        (explain_syntax_error(error.original_error()), error.location().map(get_character_range))
    })
}

fn explain_syntax_error(error: &Error) -> ValidationError {
    let validation_error = ValidationError::new(UserMessageFormatter.format_message(error));
    match error {
        Error::Budget { .. } => {
            ValidationError::new("the manifest exceeds a limit of the YAML parser").hint(format!(
                "the limits are {MAX_DEPTH} levels and {MAX_ALIASES} aliases, and with aliases \
             expanded, {MAX_VALUES} keys and values and {} MiB",
                MAX_EXPANDED_BYTES >> 20
            ))
        }
        Error::DuplicateMappingKey { .. } => {
            validation_error.hint("merge the two entries into one")
        }
        Error::MultipleDocuments { .. } => validation_error.hint("remove the `---` between them"),
        Error::UnknownAnchor { .. } | Error::UnsupportedTag { .. } => {
            validation_error.hint("put quotes around a value that starts with `*` or `!`")
        }
        _ => validation_error.hint(
            "indent with spaces, and put quotes around a value that contains YAML's punctuation",
        ),
    }
}

/// Returns an error for the first no-break space in `text`. YAML does not treat that character as
/// whitespace, so text that was copied from a web page can cause misleading errors.
pub fn find_no_break_space(text: &str) -> Option<SpannedError> {
    let index = text.chars().position(|character| character == '\u{a0}')?;
    let validation_error =
        ValidationError::new("the character U+00A0 (no-break space) is not allowed here")
            .hint("replace it with an ASCII space");
    Some((validation_error, Some(index..index + 1)))
}

/// Returns the range of `location` in characters, because syntax errors have no byte offsets.
fn get_character_range(location: Location) -> Range<usize> {
    let span = location.span();
    span.offset() as usize..(span.offset() + span.len()) as usize
}

/// The source location of each key and value. It is parsed only for a manifest with problems.
#[derive(Default)]
pub struct Outline(Vec<Entry>);

struct Entry {
    key: Spanned<String>,
    value: Spanned<Outline>,
}

impl Outline {
    pub fn parse(text: &str) -> Self {
        serde_saphyr::from_str(text).unwrap_or_default()
    }

    /// Returns the character range to underline for `problem`: the value if it is a scalar, and the
    /// key if the value is a collection or is missing.
    pub fn locate(&self, problem: &Problem) -> Option<Range<usize>> {
        let (last, parents) = problem.key_path.0.split_last()?;
        let parent =
            parents.iter().try_fold(self, |node, key| Some(&node.find_entry(key)?.value.value))?;
        let Entry { key, value } = parent.find_entry(last)?;
        let is_scalar =
            !problem.is_at_key && value.value.0.is_empty() && !value.defined.span().is_empty();
        Some(get_character_range(if is_scalar { value.defined } else { key.defined }))
    }

    fn find_entry(&self, key: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.key.value == key)
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

/// Defines the visitor methods for scalar values.
macro_rules! visit_scalars {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(value) = items.next_element::<Spanned<Self>>()? {
            let key = Spanned::new(self.0.len().to_string(), value.referenced, value.defined);
            self.0.push(Entry { key, value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            self.0.push(Entry { key, value });
        }
        Ok(self)
    }
}
