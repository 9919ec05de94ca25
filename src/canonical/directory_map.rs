//! Translates another machine's directories to the corresponding local directories.

use std::path::Path;

use super::splicer::{Rule, Splicer};
use super::token_encodings::list_encodings;
use super::{Record, RecordSchema, Syntax};
use crate::manifest::Level;

/// Pairs of a writer's directory and a local directory, both with `~` for the home. The longest
/// matching directory applies.
#[derive(Clone, Default)]
pub struct DirectoryMap(Vec<(String, String)>);

impl DirectoryMap {
    /// Maps `from` to `to`, unless `from` is already mapped.
    pub fn add_pair(&mut self, from: &str, to: &str) {
        if self.0.iter().all(|(known, _)| known != from) {
            self.0.push((from.to_owned(), to.to_owned()));
        }
    }

    /// Returns each writer's directory with its local directory.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(from, to)| (from.as_str(), to.as_str()))
    }

    /// Returns whether `path` is in or below a mapped directory.
    pub fn covers_path(&self, path: &str) -> bool {
        self.iter().any(|(from, _)| Path::new(path).starts_with(from))
    }

    /// Returns the local path for the writer's `path`.
    pub fn translate_path(&self, path: &str) -> String {
        let covering = self.iter().filter(|(from, _)| Path::new(path).starts_with(from));
        match covering.max_by_key(|(from, _)| from.len()) {
            Some((from, to)) => format!("{to}{}", path.strip_prefix(from).unwrap_or_default()),
            None => path.to_owned(),
        }
    }

    /// Returns a translator for canonical text, or `None` if no directory differs.
    pub fn create_translator<'a>(
        &self,
        record_schema: &'a dyn RecordSchema,
        syntax: Syntax,
    ) -> Option<Translator<'a>> {
        if self.iter().all(|(from, to)| from == to) {
            return None;
        }
        let rules = self.iter().flat_map(|(from, to)| {
            let [from, to] = [from, to].map(|path| list_encodings(path, record_schema, syntax));
            from.into_iter().zip(to).map(|((from, boundary), (to, _))| Rule { from, to, boundary })
        });
        Some(Translator { splicer: Splicer::new(rules.collect()), record_schema, syntax })
    }
}

/// Rewrites another machine's directories as this machine's, within the canonical form.
pub struct Translator<'a> {
    splicer: Splicer,
    record_schema: &'a dyn RecordSchema,
    syntax: Syntax,
}

impl Translator<'_> {
    /// Translates `canonical`, a line or a document that was stored at `level`, and appends the
    /// result to `output`.
    pub fn translate_record(&self, canonical: &[u8], level: Level, output: &mut Vec<u8>) {
        let record = match self.syntax {
            Syntax::Json => Record::scan(canonical, self.record_schema),
            Syntax::Text => Record::from_plain_text(canonical),
        };
        let is_disposable = |offset| {
            let key = record.find_field(offset).map(|field| &canonical[field.key.clone()]);
            key.is_some_and(|key| self.record_schema.is_disposable_directory(key))
        };
        let is_mapped =
            |offset| record.is_mapped(offset, level, self.record_schema) && !is_disposable(offset);
        self.splicer.splice_text(canonical, 0..canonical.len(), is_mapped, output);
    }
}
