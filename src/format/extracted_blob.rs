//! Stores a long run of base64, such as an image, once however often a session repeats it.
//!
//! The run is stored as a separate segment, and replaced by a marker with that segment's id.

use std::borrow::Cow;
use std::ops::Range;

use git2::Oid;
use memchr::memmem;

use super::{Header, LineId, Segment, Stream};
use crate::canonical::{Field, Record, RecordSchema};
use crate::digest::compute_digest;
use crate::error::{Error, Result};

const MIN_BLOB_BYTES: usize = 64 << 10;
const MARKER_PREFIX: &[u8] = b"{{SYNC_LIFTED:";
const MARKER_SUFFIX: &[u8] = b"}}";
const MARKER_BYTES: usize = MARKER_PREFIX.len() + 40 + MARKER_SUFFIX.len();
/// Separates the name of a file from the name of a blob that was extracted from it.
const NAME_SEPARATOR: &str = "#lifted-";

/// Returns whether a stream with the name `file` is an extracted blob.
pub fn is_extracted_blob(file: &str) -> bool {
    file.contains(NAME_SEPARATOR)
}

/// Returns a log's `body` with markers for its long base64 runs, and a segment for each run.
///
/// `store_blob` receives the zstd bytes of each new segment, and returns their object id.
pub fn extract_blobs<'a>(
    header: &Header,
    body: &'a [u8],
    record_schema: &dyn RecordSchema,
    store_blob: impl Fn(&[u8]) -> Result<Oid>,
) -> Result<(Cow<'a, [u8]>, Vec<Segment>)> {
    let mut new_body = Vec::new();
    let mut blobs = Vec::new();
    let mut offset = 0;
    while let Some(run) = find_next_run(body, offset, record_schema) {
        let blob = build_blob_segment(header, &body[run.clone()], &store_blob)?;
        new_body.extend_from_slice(&body[offset..run.start]);
        new_body.extend([MARKER_PREFIX, blob.id.to_string().as_bytes(), MARKER_SUFFIX].concat());
        blobs.push(blob);
        offset = run.end;
    }
    if blobs.is_empty() {
        return Ok((body.into(), blobs));
    }
    new_body.extend_from_slice(&body[offset..]);
    Ok((new_body.into(), blobs))
}

/// Builds the segment for `data`. Its header has no writer and no time, so that equal data gets
/// equal ids on all machines.
fn build_blob_segment(
    log_header: &Header,
    data: &[u8],
    store_blob: impl Fn(&[u8]) -> Result<Oid>,
) -> Result<Segment> {
    let zstd_version = zstd::zstd_safe::version_number().to_be_bytes();
    let name = compute_digest([env!("CARGO_PKG_VERSION").as_bytes(), &zstd_version, data]);
    let file = format!("{}{NAME_SEPARATOR}{name:016x}", log_header.stream.file);
    let header = Header {
        stream: Stream { file, ..log_header.stream.clone() },
        kind: log_header.kind.clone(),
        session: Some(String::new()),
        ..Header::default()
    };
    let line_ids = vec![LineId::default().derive_next_id(name)];
    let id = store_blob(&Segment::compress_segment(&header, &line_ids, data)?)?;
    Ok(Segment::new(id, header, line_ids))
}

/// Replaces each marker in `body` with the data that `load_blob` returns for its id.
pub fn inline_blobs(body: &[u8], load_blob: impl Fn(Oid) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let mut new_body = Vec::new();
    let mut offset = 0;
    for marker_start in memmem::find_iter(body, MARKER_PREFIX) {
        let id = parse_marker(&body[marker_start..]);
        let data =
            load_blob(id.ok_or_else(|| Error::failed("the segment has a malformed blob marker"))?)?;
        Segment::check_size(new_body.len() + marker_start - offset + data.len())?;
        new_body.extend_from_slice(&body[offset..marker_start]);
        new_body.extend(data);
        offset = marker_start + MARKER_BYTES;
    }
    new_body.extend_from_slice(&body[offset..]);
    Ok(new_body)
}

/// Returns the id in the marker that `text` starts with.
fn parse_marker(text: &[u8]) -> Option<Oid> {
    let hex = text.get(MARKER_PREFIX.len()..MARKER_BYTES)?.strip_suffix(MARKER_SUFFIX)?;
    Oid::from_str(str::from_utf8(hex).ok()?).ok()
}

/// Returns the first extractable run at or after the offset `from`. Probes are `MIN_BLOB_BYTES`
/// apart, so every run of that length contains a probed byte.
fn find_next_run(
    body: &[u8],
    from: usize,
    record_schema: &dyn RecordSchema,
) -> Option<Range<usize>> {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut probe = from;
    while probe < body.len() {
        let start = probe - body[from..probe].iter().rev().take_while(is_base64).count();
        let end = probe + body[probe..].iter().take_while(is_base64).count();
        if end - start >= MIN_BLOB_BYTES && is_opaque(body, start..end, record_schema) {
            return Some(start..end);
        }
        probe = end + MIN_BLOB_BYTES;
    }
    None
}

/// Returns whether `run` is in an opaque field. Text is not extracted, because the secret scanner
/// has to read it.
fn is_opaque(body: &[u8], run: Range<usize>, record_schema: &dyn RecordSchema) -> bool {
    let start = memchr::memrchr(b'\n', &body[..run.start]).map_or(0, |newline| newline + 1);
    let end =
        memchr::memchr(b'\n', &body[run.end..]).map_or(body.len(), |newline| run.end + newline);
    let line = &body[start..end];
    let run_offset = run.start - start;
    let record = Record::scan(line, record_schema);
    let is_data = |field: Field| {
        field.range.contains(&run_offset) && record_schema.is_opaque(&line[field.key])
    };
    record.find_protected_range(run_offset).is_some() && record.list_strings().any(is_data)
}
