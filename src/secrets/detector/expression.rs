//! Compiles the built-in regular expressions on first use, after expanding their macros.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

/// Macros that any expression may use, in the order of their expansion.
const MACROS: [(&str, &str); 5] = [
    // One word of a shell command, as the secret.
    ("{value}", r#"(?<secret>'[^'"\n]+'|"[^"\n]+"|[^\s"'`;|]+)"#),
    // A string literal, as the secret.
    ("{string}", r#"(?<secret>'[^'"\n]+'|"[^"\n]+")"#),
    // The arguments of a command up to the start of any argument, including indented lines.
    ("{arguments}", r#"(?: (?:[^\n|;&"'`]|"[^"\n]*"|'[^'\n]*'|\n +)*?)?(?: | \\?\n)"#),
    // A line break, also between the items of a JSON array of lines, and the next line's prefix.
    ("{newline}", r#"(?:(?:\r?\n|","){prefix})"#),
    // A line number or grep's prefix, a diff's sign, and indentation.
    ("{prefix}", r"(?: *\d+(?:→|[\t:|-])|[\w./-]+[:-]\d+[:-]|[\w./-]+\.[a-z]+-)?[+>-]?[ \t]*"),
];

/// A regular expression over bytes that is anchored at the start of its input.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Expression {
    source: String,
    compiled: OnceLock<Regex>,
}

impl Expression {
    pub fn get_regex(&self) -> &Regex {
        self.compiled.get_or_init(|| compile_regex(&format!("^(?:{})", self.source)))
    }
}

impl From<String> for Expression {
    fn from(source: String) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

/// Compiles a built-in expression, which may use [`MACROS`].
pub fn compile_regex(source: &str) -> Regex {
    let mut expanded = source.to_owned();
    for (name, expansion) in MACROS {
        expanded = expanded.replace(name, expansion);
    }
    let regex = RegexBuilder::new(&expanded).unicode(false).build();
    regex.expect("the tests compile each built-in expression")
}

/// Returns the range of the group called `secret`, or else of the whole match.
pub fn get_secret_range(captures: &Captures) -> Range<usize> {
    captures.name("secret").unwrap_or_else(|| captures.get_match()).range()
}
