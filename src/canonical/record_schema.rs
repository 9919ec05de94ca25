//! The agent-specific rules that canonicalization applies to a record.

use std::ops::Range;

use super::{ProtectionScope, Record};
use crate::manifest::Level;

/// The effect of redacting a secret in a protected object.
pub enum Signed {
    /// The object has no signature, so only the secret is replaced.
    No,
    /// The object is unusable without a valid signature, so all of it is removed.
    Whole,
    /// The signature in this range is cleared.
    By(Range<usize>),
}

/// Locates the paths, ids and immutable text in an agent's records.
pub trait RecordSchema: Sync {
    /// Returns what the field `key` with the string `value` protects.
    fn get_protection_scope(&self, key: &[u8], value: &[u8]) -> ProtectionScope;

    /// Returns the ranges of the values in `record` that are protected regardless of their key.
    fn locate_immutable_values(&self, _record: &Record) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Returns the ranges of the ids that link `record` to other records, if they are not in the
    /// standard fields.
    fn locate_ids(&self, _record: &Record) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Returns how the protected object `block` is signed.
    fn get_signature(&self, _block: &Record) -> Signed {
        Signed::No
    }

    /// Returns whether the protected field `key` contains base64-encoded binary data.
    fn is_opaque(&self, _key: &[u8]) -> bool {
        false
    }

    /// Returns whether the apparent path at the start of `text`, which follows `before`, is not a
    /// path.
    fn is_non_path_text(&self, _before: &[u8], _text: &[u8]) -> bool {
        false
    }

    /// Returns whether the field `key` names a directory that the agent may delete, so that it must
    /// not be translated to another clone.
    fn is_disposable_directory(&self, _key: &[u8]) -> bool {
        false
    }

    /// Returns the lowest level at which paths in the field `key` are mapped.
    fn get_min_level(&self, key: &[u8]) -> Level;

    /// Returns the ranges in `record` that may contain the id of its own session.
    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>>;

    /// Returns the ranges in `record` of the reference to the file that its session continues, and
    /// of the byte offset in that file.
    fn locate_base_fields(&self, _record: &Record) -> Option<[Range<usize>; 2]> {
        None
    }

    /// Returns the ranges of the model provider ids in `record`.
    fn locate_provider_fields(&self, _record: &Record) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Returns the common prefix of the directory names of all projects at or below `path`. It is
    /// empty if the names are not derived from project paths.
    fn derive_directory_prefix(&self, _path: &str) -> String {
        String::new()
    }
}

impl<'a> Record<'a> {
    /// Scans arbitrary `bytes`, and protects the ranges that `record_schema` specifies.
    pub fn scan(bytes: &'a [u8], record_schema: &dyn RecordSchema) -> Self {
        let mut record =
            Self::scan_with(bytes, |key, value| record_schema.get_protection_scope(key, value));
        let immutable_values = record_schema.locate_immutable_values(&record);
        record.add_protected_ranges(immutable_values);
        record
    }

    /// Returns whether a path that starts at `offset` is mapped at `level`.
    pub(super) fn is_mapped(
        &self,
        offset: usize,
        level: Level,
        record_schema: &dyn RecordSchema,
    ) -> bool {
        let (before, text) = self.bytes().split_at(offset);
        if self.find_protected_range(offset).is_some()
            || record_schema.is_non_path_text(before, text)
        {
            return false;
        }
        if level == Level::Text {
            return true;
        }
        let Some(field) = self.find_field(offset) else { return false };
        let min_level = if field.key == field.range {
            Level::Fields
        } else {
            record_schema.get_min_level(&self.bytes()[field.key.clone()])
        };
        min_level <= level
    }
}
