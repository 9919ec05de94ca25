//! Loads the built-in rules from the files in `rules/`.
//!
//! Increase [`super::RULES_VERSION`] with any change to those files.

use std::sync::LazyLock;

use serde::Deserialize;

use super::context::Context;
use super::expression::Expression;
use super::rule_file::parse_records;
use super::validator::Validator;

/// The rules for vendors, then those for contexts. More specific rules come first.
pub static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let files = [
        include_str!("rules/development.txt"),
        include_str!("rules/clouds.txt"),
        include_str!("rules/services.txt"),
        include_str!("rules/contexts.txt"),
    ];
    files.into_iter().flat_map(parse_records).collect()
});

pub static FORMS: LazyLock<Vec<Form>> =
    LazyLock::new(|| parse_records(include_str!("rules/forms.txt")));

/// A regular expression that is tried wherever one of its keywords occurs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub kind: String,
    #[serde(default)]
    pub start: Start,
    /// Separated by spaces, and escaped as [`super::rule_file::unescape_whitespace`] describes.
    pub keywords: String,
    /// The secret is the capture group `secret`, or else the whole match.
    pub expression: Expression,
    #[serde(default)]
    pub validator: Validator,
    /// A template for [`super::examples`].
    pub example: String,
}

/// The position at which a rule's match starts.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// At the keyword, if the keyword starts a word.
    #[default]
    Word,
    /// At the keyword, even inside a word.
    Anywhere,
    /// At the keyword in upper or lower case, even inside a word.
    AnyCase,
    /// After the last white space or quote before the keyword.
    Token,
}

/// The syntax between a name and its value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    /// The bytes that may follow the name, its closing quote and blanks; `a` matches any letter and
    /// `n` matches a line break. For any other byte, `expression` is not run. An empty string
    /// allows any byte.
    #[serde(default)]
    pub next: String,
    pub context: Context,
    /// Matches from the end of the name to the start of the value.
    pub expression: Expression,
}
