//! Converts findings to edits that keep a log line or a document valid for its agent.

use std::collections::HashMap;
use std::ops::Range;

use super::detector::is_base64;
use super::edit::{Edit, Finding, merge_overlapping};
use super::layout::Layout;
use crate::canonical::{Field, Record, RecordSchema, Signed, Syntax, format_redaction_marker};

/// The top-level fields that link a log's records, which are never redacted.
const STRUCTURAL_FIELDS: [&str; 9] = [
    "id",
    "uuid",
    "parentId",
    "parentUuid",
    "logicalParentUuid",
    "leafUuid",
    "type",
    "timestamp",
    "version",
];
const REASONING_PLACEHOLDER: &str = "Reasoning was left out here, because it held a secret:";

/// Returns the replaceable fragments of `findings` in `bytes` and the edits that redact them, both
/// sorted by offset.
pub fn plan_edits(
    layout: &Layout,
    bytes: &[u8],
    mut findings: Vec<Finding>,
) -> (Vec<Finding>, Vec<Edit>) {
    let record_schema = layout.schema.as_deref().map(|schema| schema as &dyn RecordSchema);
    let record = match (layout.syntax, record_schema) {
        (Syntax::Text, _) => Record::from_plain_text(bytes),
        (Syntax::Json, Some(record_schema)) => Record::scan(bytes, record_schema),
        (Syntax::Json, None) => Record::scan_unprotected(bytes),
    };
    let strings: Vec<_> = record.list_strings().collect();
    if record.is_complete_json() {
        findings = clip_findings(layout, &record, &strings, &findings);
    }
    merge_overlapping(&mut findings);

    let mut edits = Vec::new();
    let mut signed_by_start = HashMap::new();
    for Finding { range, kind, .. } in &findings {
        let marker = format_redaction_marker(kind);
        let block = record.find_protected_range(range.start).zip(record_schema);
        let signed = block.map(|(block, record_schema)| {
            let scan_block =
                || record_schema.get_signature(&Record::scan(&bytes[block.clone()], record_schema));
            (&*signed_by_start.entry(block.start).or_insert_with(scan_block), block)
        });
        match signed {
            Some((Signed::Whole, range)) => {
                let text =
                    format!(r#"{{"type":"text","text":"{REASONING_PLACEHOLDER} {marker}"}}"#);
                edits.push(Edit { range, text });
                continue;
            }
            Some((Signed::By(signature), block))
                if !signature.contains(&(range.start - block.start)) =>
            {
                let edit = Edit { range: signature.clone(), text: String::new() };
                edits.push(edit.with_offset(|offset| offset + block.start));
            }
            _ => {}
        }
        let is_number =
            record.is_complete_json() && find_string_at(&strings, range.start).is_none();
        let text = if is_number { format!("\"{marker}\"") } else { marker };
        edits.push(Edit { range: range.clone(), text });
    }
    edits.sort_by_key(|edit| (edit.range.start, std::cmp::Reverse(edit.range.end)));
    edits.dedup_by(|next, last| next.range.start < last.range.end);
    (findings, edits)
}

/// Returns the fragments of `findings` that can be replaced in the complete JSON `record`.
fn clip_findings(
    layout: &Layout,
    record: &Record,
    strings: &[Field],
    findings: &[Finding],
) -> Vec<Finding> {
    let mut structural_ranges = Vec::new();
    if layout.is_log {
        structural_ranges
            .extend(STRUCTURAL_FIELDS.iter().filter_map(|key| record.locate_field(key)));
    }
    let mut opaque_ranges = Vec::new();
    if let Some(schema) = layout.schema.as_deref() {
        let record_schema: &dyn RecordSchema = schema;
        structural_ranges.extend(record_schema.locate_ids(record));
        opaque_ranges = find_opaque_data(record, strings, record_schema);
    }
    structural_ranges.sort_by_key(|field| field.start);

    let mut clipped_findings = Vec::new();
    for finding in findings {
        let mut fragments = clip_to_values(record.bytes(), strings, &finding.range);
        fragments.retain(|fragment| {
            let is_false_positive =
                find_range(&opaque_ranges, fragment.start).is_some_and(|data| data != fragment);
            !is_false_positive && find_range(&structural_ranges, fragment.start).is_none()
        });
        clipped_findings.extend(finding.split(fragments));
    }
    clipped_findings
}

fn find_string_at(strings: &[Field], offset: usize) -> Option<&Field> {
    let next = strings.partition_point(|string| string.range.end <= offset);
    strings.get(next).filter(|string| string.range.contains(&offset))
}

/// Returns the replaceable subranges of `secret_range`: those in the first value that it overlaps,
/// and in further items of that value's array. A nested key that contains all of `secret_range`
/// counts as a value.
fn clip_to_values(
    bytes: &[u8],
    strings: &[Field],
    secret_range: &Range<usize>,
) -> Vec<Range<usize>> {
    let first = strings.partition_point(|string| string.range.end <= secret_range.start);
    let overlapping_strings =
        strings[first..].iter().take_while(|string| string.range.start < secret_range.end);
    let contains_secret =
        |key: &Field| key.range.start <= secret_range.start && secret_range.end <= key.range.end;
    let mut values = overlapping_strings
        .filter(|string| string.range != string.key || string.depth != 1 && contains_secret(string))
        .peekable();
    let Some(key) = values.peek().map(|first| first.key.clone()) else {
        return Vec::from_iter(find_number(bytes, strings, secret_range));
    };
    let intersect_range = |value: &Field| {
        value.range.start.max(secret_range.start)..value.range.end.min(secret_range.end)
    };
    values.take_while(|value| value.key == key).map(intersect_range).collect()
}

/// Returns the full range of the first number that overlaps `secret_range`.
fn find_number(
    bytes: &[u8],
    strings: &[Field],
    secret_range: &Range<usize>,
) -> Option<Range<usize>> {
    let digit = secret_range.clone().find(|&offset| {
        bytes[offset].is_ascii_digit() && find_string_at(strings, offset).is_none()
    })?;
    let is_number_byte = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let start = digit - bytes[..digit].iter().rev().take_while(is_number_byte).count();
    Some(start..digit + bytes[digit..].iter().take_while(is_number_byte).count())
}

/// Returns the sorted ranges of the base64 data in opaque fields. A match that covers only part of
/// such a range is a false positive.
fn find_opaque_data(
    record: &Record,
    strings: &[Field],
    record_schema: &dyn RecordSchema,
) -> Vec<Range<usize>> {
    let bytes = record.bytes();
    let is_opaque = |Field { range, key, .. }: &&Field| {
        record.find_protected_range(range.start).is_some()
            && record_schema.is_opaque(&bytes[key.clone()])
            && bytes[range.clone()].iter().all(|byte| is_base64(byte) || *byte == b'=')
    };
    strings.iter().filter(is_opaque).map(|string| string.range.clone()).collect()
}

/// Returns the range that contains `offset`. `ranges` must be sorted, and disjoint or equal.
fn find_range(ranges: &[Range<usize>], offset: usize) -> Option<&Range<usize>> {
    let index = ranges.partition_point(|range| range.end <= offset);
    ranges.get(index).filter(|range| range.contains(&offset))
}
