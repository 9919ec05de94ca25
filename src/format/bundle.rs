//! A file with one session, for handing it to another person: a preamble, and then segments.

use std::io::{BufRead, BufReader, Read};

use git2::Oid;
use serde_json::Value;

use super::{
    Header, LineId, MAX_SEGMENT_BYTES, Position, SEGMENT_SIZE, Segment, Version, Versions,
};
use crate::digest::compute_digest;
use crate::error::{Context, Error, Result};

/// The start of a skippable zstd frame of 24 bytes, and the first 16 of those bytes. The version
/// and the number of segments follow.
const MAGIC: &[u8; 24] = b"\x50\x2a\x4d\x18\x18\0\0\0chronicle bundle";
const VERSION: u32 = 1;
const MAX_SEGMENT_COUNT: usize = 10_000;
const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_LINE_COUNT: usize = 2_000_000;

/// The files of one session: its base sessions from the oldest on, its transcript, and its sidecars.
pub struct Bundle {
    /// The files, in that order.
    pub files: Vec<BundleFile>,
}

/// The complete content of one file.
pub struct BundleFile {
    /// The header of the file's first segment.
    pub header: Header,
    /// The content in canonical form, with extracted blobs inlined.
    pub body: Vec<u8>,
}

impl Bundle {
    /// The limit on the size of a bundle, both compressed and decompressed.
    pub const MAX_BYTES: u64 = 512 << 20;
    /// Line ids also use space, so a log with very short lines is split before `SEGMENT_SIZE`.
    pub const MAX_SEGMENT_LINE_COUNT: usize = 100_000;

    /// Returns whether `bytes` start like a bundle, or are a truncated start of one.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC) || !bytes.is_empty() && MAGIC.starts_with(bytes)
    }

    /// Returns whether `bytes` start with a segment's header, as a decompressed bundle does.
    pub fn is_decompressed(bytes: &[u8]) -> bool {
        let start = &bytes[..bytes.len().min(MAX_HEADER_BYTES as usize)];
        let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let header: Value = serde_json::from_slice(first_line).unwrap_or_default();
        ["agent", "family", "file", "writer"].iter().all(|key| header.get(key).is_some())
    }

    /// Fails if `size` exceeds [`Self::MAX_BYTES`].
    pub fn check_size(size: u64) -> Result<()> {
        check_limit(size.div_ceil(1 << 20) as usize, (Self::MAX_BYTES >> 20) as usize, "MiB")
    }

    /// Fails if the files have too many lines.
    pub fn check_line_count(&self) -> Result<()> {
        let count_lines = |file: &BundleFile| memchr::memchr_iter(b'\n', &file.body).count();
        check_limit(self.files.iter().map(count_lines).sum(), MAX_LINE_COUNT, "lines")
    }

    /// Serializes the bundle. `is_document` tells documents from logs. The line ids are derived from
    /// the bundle's own bytes, so that they reveal nothing else.
    pub fn encode_bundle(&self, is_document: impl Fn(&Header) -> bool) -> Result<Vec<u8>> {
        self.check_line_count()?;
        let mut frames = Vec::new();
        for file in &self.files {
            let is_document = is_document(&file.header);
            let parts = if is_document { file.split_document() } else { file.split_log() };
            for (header, line_ids, body) in parts {
                frames.push(Segment::compress_segment(&header, &line_ids, body)?);
            }
        }
        let segment_count = frames.len() as u32;
        let mut bytes = [&MAGIC[..], &VERSION.to_be_bytes(), &segment_count.to_be_bytes()].concat();
        bytes.extend(frames.into_iter().flatten());
        // A bundle that its recipient would refuse is not written.
        split_frames(&bytes)?;
        Ok(bytes)
    }

    /// Parses the untrusted `bytes`. The limits on size are checked before any decompression.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut files: Vec<BundleFile> = Vec::new();
        for (index, frame) in split_frames(bytes)?.into_iter().enumerate() {
            let part =
                parse_frame(frame).context(|| format!("segment {} is damaged", index + 1))?;
            match files.last_mut().filter(|file| file.header.stream == part.header.stream) {
                Some(file) => file.body.extend(part.body),
                None => files.push(part),
            }
        }
        let bundle = Self { files };
        bundle.check_line_count()?;
        Ok(bundle)
    }
}

impl BundleFile {
    /// Returns the header, the line id and the body of each part of a version without parents.
    pub fn split_document(&self) -> Vec<(Header, Vec<LineId>, &[u8])> {
        let bodies = split_body(&self.body, usize::MAX);
        let mut start = Versions::derive_start_position(&[]);
        let mut digest = LineId::default();
        let mut parts = Vec::new();
        for (index, &body) in bodies.iter().enumerate() {
            let is_last = index + 1 == bodies.len();
            let identity = compute_digest([body, &[u8::from(is_last)]]);
            let line_id = start.line_id.derive_next_id(identity);
            digest = digest.derive_next_id(identity);
            let version = is_last.then(|| Version { parents: Vec::new(), digest: digest.into() });
            parts.push((Header { start, version, ..self.header.clone() }, vec![line_id], body));
            start = start.advance_past(line_id);
        }
        parts
    }

    fn split_log(&self) -> Vec<(Header, Vec<LineId>, &[u8])> {
        let mut position = Position::default();
        let mut parts = Vec::new();
        for body in split_body(&self.body, Bundle::MAX_SEGMENT_LINE_COUNT) {
            let header = Header { start: position, ..self.header.clone() };
            let mut line_ids = Vec::new();
            for line in body.split_inclusive(|byte| *byte == b'\n') {
                let line_id = position.line_id.derive_next_id(compute_digest([line]));
                position = position.advance_past(line_id);
                line_ids.push(line_id);
            }
            parts.push((header, line_ids, body));
        }
        parts
    }
}

/// Splits `body` at line ends into at least one part, each for one segment.
fn split_body(body: &[u8], max_line_count: usize) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut line_count = 0;
    for end in memchr::memchr_iter(b'\n', body).map(|newline| newline + 1) {
        line_count += 1;
        if end < body.len() && (end - start >= SEGMENT_SIZE || line_count == max_line_count) {
            parts.push(&body[start..end]);
            start = end;
            line_count = 0;
        }
    }
    parts.push(&body[start..]);
    parts
}

/// Returns the zstd frame of each segment, and checks their number and their stated sizes.
fn split_frames(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    let create_truncation_error = || Error::failed("the bundle is truncated or damaged");
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(create_truncation_error)?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(create_truncation_error)?;
    let (count, mut rest) = rest.split_first_chunk().ok_or_else(create_truncation_error)?;
    let [version, segment_count] = [*version, *count].map(u32::from_be_bytes);
    if version != VERSION {
        let message = format!("the bundle has version {version}, and this release reads {VERSION}");
        return Err(Error::failed(message).hint("upgrade chronicle"));
    }
    check_limit(segment_count as usize, MAX_SEGMENT_COUNT, "segments")?;
    let mut frames = Vec::new();
    let mut total_size = 0;
    for _ in 0..segment_count {
        let length = zstd::zstd_safe::find_frame_compressed_size(rest).ok();
        let size = zstd::zstd_safe::get_frame_content_size(rest).ok().flatten();
        let (length, size) = length.zip(size).ok_or_else(create_truncation_error)?;
        Segment::check_size(size.min(MAX_SEGMENT_BYTES as u64 + 1) as usize)?;
        total_size += size;
        Bundle::check_size(total_size)?;
        let (frame, later_frames) = rest.split_at(length);
        frames.push(frame);
        rest = later_frames;
    }
    if !rest.is_empty() {
        return Err(Error::failed("the bundle has data after its last segment"));
    }
    Ok(frames)
}

fn parse_frame(frame: &[u8]) -> Result<BundleFile> {
    // A parsed header uses many times its size in memory.
    let mut start = BufReader::new(zstd::Decoder::with_buffer(frame)?.take(MAX_HEADER_BYTES + 1));
    let header_size = start.skip_until(b'\n')?;
    check_limit(header_size, MAX_HEADER_BYTES as usize, "bytes in a header")?;
    let header = Segment::parse(Oid::ZERO_SHA1, frame)?.header;
    Ok(BundleFile { header, body: Segment::decompress_body(frame)? })
}

fn check_limit(count: usize, limit: usize, unit: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::failed(format!("the session exceeds the limit of {limit} {unit}")))
}
