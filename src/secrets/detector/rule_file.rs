//! Parses the files in `rules/`.
//!
//! A file is a list of records with an empty line between them. Each field is `name: value` without
//! quoting, an indented line continues a field, and `#` starts a comment line. YAML with the same
//! content would add 2.5 ms of parsing to every run.

use serde::de::DeserializeOwned;
use serde::de::value::{Error, MapDeserializer};

/// Replaces `\s`, `\t` and `\n` with a space, a tab and a line break.
pub fn unescape_whitespace(text: &str) -> String {
    if !text.contains('\\') {
        return text.into();
    }
    text.replace(r"\s", " ").replace(r"\t", "\t").replace(r"\n", "\n")
}

/// Deserializes each record in `source`.
pub fn parse_records<T: DeserializeOwned>(source: &str) -> Vec<T> {
    let records = source.split("\n\n").map(parse_fields).filter(|fields| !fields.is_empty());
    let deserialize = |fields: Vec<(&str, String)>| {
        let deserializer = MapDeserializer::<_, Error>::new(fields.into_iter());
        T::deserialize(deserializer).expect("the tests parse each file of built-in rules")
    };
    records.map(deserialize).collect()
}

fn parse_fields(record: &str) -> Vec<(&str, String)> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in record.lines().filter(|line| !line.starts_with('#')) {
        match fields.last_mut() {
            Some((_, value)) if line.starts_with(' ') => {
                value.push(' ');
                value.push_str(line.trim_start());
            }
            _ => {
                let (name, value) = line.split_once(':').expect("a field is `name: value`");
                fields.push((name, value.trim_start().into()));
            }
        }
    }
    fields
}
