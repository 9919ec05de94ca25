//! Finds the fields of a JSON record without decoding it.
//!
//! A JSON parser would reject input that real transcripts contain: lone surrogates, invalid UTF-8,
//! raw control characters and deep nesting. This scanner tracks only quotes and brackets.

use std::borrow::Cow;
use std::ops::Range;

/// The maximum size of a stored line.
pub const MAX_LINE_BYTES: usize = 64 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A line or a document, with the byte ranges of its fields.
pub struct Record<'a> {
    bytes: &'a [u8],
    /// The fields, sorted by offset. It is empty unless `is_whole` is set.
    values: Vec<Field>,
    /// The ranges whose paths are not mapped, sorted and disjoint.
    protected_ranges: Vec<Range<usize>>,
    is_whole: bool,
}

/// A string without its quotes, or a number or literal that is the value of a key.
#[derive(Clone)]
pub struct Field {
    /// The byte range of the field.
    pub range: Range<usize>,
    /// The range of the nearest preceding key. It equals `range` if the field is a key.
    pub key: Range<usize>,
    /// The number of enclosing objects. Arrays are not counted.
    pub depth: u32,
}

/// The part of a record that a field protects from modification.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProtectionScope {
    /// The field protects nothing.
    None,
    /// The field protects its own value, such as base64 data.
    Value,
    /// The field protects the enclosing object, such as a signed thinking block.
    Object,
}

/// An object or array whose closing bracket has not been scanned yet.
struct OpenContainer {
    start: usize,
    key: Range<usize>,
    is_protected: bool,
}

impl<'a> Record<'a> {
    /// Scans `bytes` without a record schema, so that no range is protected.
    pub fn scan_unprotected(bytes: &'a [u8]) -> Self {
        Self::scan_with(bytes, |_, _| ProtectionScope::None)
    }

    /// Scans `bytes`. `get_scope` returns what a key with a string value protects.
    pub(super) fn scan_with(
        bytes: &'a [u8],
        get_scope: impl Fn(&[u8], &[u8]) -> ProtectionScope,
    ) -> Self {
        let mut record = Self { values: Vec::with_capacity(64), ..Self::from_plain_text(bytes) };
        match record.find_values(get_scope) {
            Some(()) => Self { is_whole: true, ..record },
            None => Self::from_plain_text(bytes),
        }
    }

    /// Creates a record that treats `bytes` as text without fields.
    pub fn from_plain_text(bytes: &'a [u8]) -> Self {
        Self { bytes, values: Vec::new(), protected_ranges: Vec::new(), is_whole: false }
    }

    /// Returns the scanned bytes.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Returns whether the record is one complete JSON object or array.
    pub fn is_complete_json(&self) -> bool {
        self.is_whole
    }

    /// Returns the range of the value of the top-level field `key`.
    pub fn locate_field(&self, key: &str) -> Option<Range<usize>> {
        self.filter_values(key).find(|value| value.depth == 1).map(|value| value.range.clone())
    }

    /// Returns the ranges of the values at the nested keys `path`, descending into arrays.
    pub fn locate_values<K: AsRef<str>>(&self, path: &[K]) -> impl Iterator<Item = Range<usize>> {
        self.locate_by_path(path, false)
    }

    /// Returns the ranges of [`Self::locate_values`], and the ranges of the keys and values in any
    /// object at `path`.
    pub fn locate_nested_values<K: AsRef<str>>(
        &self,
        path: &[K],
    ) -> impl Iterator<Item = Range<usize>> {
        self.locate_by_path(path, true)
    }

    fn locate_by_path<K: AsRef<str>>(
        &self,
        path: &[K],
        includes_nested: bool,
    ) -> impl Iterator<Item = Range<usize>> {
        // The number of enclosing keys of the current value that match a prefix of `path`.
        let mut matched_count = 0;
        self.values.iter().filter_map(move |value| {
            let depth = value.depth as usize;
            if includes_nested && depth > path.len() && matched_count == path.len() {
                return Some(value.range.clone());
            } else if value.key != value.range {
                return (depth == path.len() && matched_count == depth)
                    .then(|| value.range.clone());
            }
            matched_count = matched_count.min(depth.saturating_sub(1));
            let is_next = path
                .get(matched_count)
                .is_some_and(|key| self.bytes[value.key.clone()] == *key.as_ref().as_bytes());
            matched_count += usize::from(is_next && matched_count + 1 == depth);
            None
        })
    }

    /// Returns the raw bytes of the first value at `path`.
    pub fn get_field_at<K: AsRef<str>>(&self, path: &[K]) -> Option<&'a [u8]> {
        self.locate_values(path).next().map(|range| &self.bytes[range])
    }

    /// Returns the decoded strings at `path`.
    pub fn get_texts_at<K: AsRef<str>>(&self, path: &[K]) -> impl Iterator<Item = Cow<'a, str>> {
        self.locate_values(path).filter_map(|range| self.decode_string(&range))
    }

    /// Returns the raw bytes of the value of the top-level field `key`.
    pub fn get_field(&self, key: &str) -> Option<&'a [u8]> {
        self.locate_field(key).map(|range| &self.bytes[range])
    }

    /// Returns the decoded string in the top-level field `key`.
    pub fn get_text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.locate_field(key).and_then(|range| self.decode_string(&range))
    }

    /// Returns the decoded strings of all fields named `key`, at any depth.
    pub fn find_texts(&self, key: &str) -> impl Iterator<Item = Cow<'a, str>> {
        self.filter_values(key).filter_map(|value| self.decode_string(&value.range))
    }

    /// Returns all strings in order, including keys.
    pub fn list_strings(&self) -> impl Iterator<Item = Field> {
        let is_quoted = |value: &&Field| self.bytes[value.range.start - 1] == b'"';
        self.values.iter().filter(is_quoted).cloned()
    }

    /// Returns the range of the protected object or value that contains `offset`.
    pub fn find_protected_range(&self, offset: usize) -> Option<Range<usize>> {
        let next = self.protected_ranges.partition_point(|range| range.end <= offset);
        self.protected_ranges.get(next).filter(|range| range.contains(&offset)).cloned()
    }

    /// Returns the first field that ends after `offset`.
    pub(super) fn find_field(&self, offset: usize) -> Option<&Field> {
        self.values.get(self.values.partition_point(|value| value.range.end <= offset))
    }

    /// Protects `ranges` too. Of two ranges that overlap, the one that starts first is kept.
    pub(super) fn add_protected_ranges(&mut self, ranges: Vec<Range<usize>>) {
        if !ranges.is_empty() {
            self.protected_ranges.extend(ranges);
            self.protected_ranges.sort_by_key(|range| range.start);
            self.protected_ranges.dedup_by(|next, last| next.start < last.end);
        }
    }

    fn filter_values(&self, key: &str) -> impl Iterator<Item = &Field> {
        self.values.iter().filter(move |value| {
            self.bytes[value.key.clone()] == *key.as_bytes() && value.key != value.range
        })
    }

    /// Decodes the value at `range`, or returns `None` if it is not a string.
    pub fn decode_string(&self, range: &Range<usize>) -> Option<Cow<'a, str>> {
        let raw = &self.bytes[range.clone()];
        let quoted = &self.bytes[range.start - 1..=range.end];
        if quoted[0] != b'"' {
            return None;
        }
        if raw.contains(&b'\\')
            && let Ok(unescaped) = serde_json::from_slice(quoted)
        {
            return Some(Cow::Owned(unescaped));
        }
        Some(String::from_utf8_lossy(raw))
    }

    fn find_values(&mut self, get_scope: impl Fn(&[u8], &[u8]) -> ProtectionScope) -> Option<()> {
        let bytes = self.bytes;
        let content = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii_start();
        let mut offset = bytes.len() - content.len();
        let mut open_containers: Vec<OpenContainer> = Vec::new();
        let mut key = 0..0;
        let mut depth = 0;
        loop {
            match *bytes.get(offset)? {
                bracket @ (b'{' | b'[') => {
                    open_containers.push(OpenContainer {
                        start: offset,
                        key: key.clone(),
                        is_protected: false,
                    });
                    depth += u32::from(bracket == b'{');
                }
                b'}' | b']' => {
                    let closed = open_containers.pop()?;
                    key = closed.key;
                    depth -= u32::from(bytes[closed.start] == b'{');
                    if closed.is_protected {
                        self.protect_range(closed.start..offset + 1);
                    }
                    if open_containers.is_empty() {
                        return bytes[offset + 1..].trim_ascii().is_empty().then_some(());
                    }
                }
                _ if open_containers.is_empty() => return None,
                b'"' => {
                    let range = offset + 1..find_closing_quote(bytes, offset + 1)?;
                    offset = range.end;
                    if bytes[offset + 1..].trim_ascii_start().starts_with(b":") {
                        key = range.clone();
                    } else {
                        match get_scope(&bytes[key.clone()], &bytes[range.clone()]) {
                            ProtectionScope::None => {}
                            ProtectionScope::Value => self.protect_range(range.clone()),
                            ProtectionScope::Object => {
                                open_containers.last_mut()?.is_protected = true
                            }
                        }
                    }
                    self.values.push(Field { range, key: key.clone(), depth });
                }
                first
                    if first.is_ascii_alphanumeric()
                        && bytes[..offset].trim_ascii_end().ends_with(b":") =>
                {
                    let length =
                        bytes[offset..].iter().position(|byte| !byte.is_ascii_alphanumeric())?;
                    self.values.push(Field {
                        range: offset..offset + length,
                        key: key.clone(),
                        depth,
                    });
                    offset += length - 1;
                }
                _ => {}
            }
            offset += 1;
        }
    }

    fn protect_range(&mut self, range: Range<usize>) {
        let preceding_count =
            self.protected_ranges.partition_point(|earlier| earlier.start < range.start);
        self.protected_ranges.truncate(preceding_count);
        self.protected_ranges.push(range);
    }
}

fn find_closing_quote(bytes: &[u8], start: usize) -> Option<usize> {
    memchr::memchr_iter(b'"', &bytes[start..]).map(|found| start + found).find(|&quote| {
        bytes[start..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
    })
}
