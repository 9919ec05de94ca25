//! Consecutive canonical lines of one file, stored as a zstd frame with a header line, a line of
//! line ids, and the body.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;

use git2::Oid;
use zstd::zstd_safe::{CCtx, CParameter, DCtx, ResetDirective};

use super::{Annotations, Header, LineId, Position};
use crate::error::{Context, Error, Result};

/// The target size in bytes. A segment ends with the line that exceeds it.
pub const SEGMENT_SIZE: usize = 4 << 20;
/// The limit on a segment's decompressed size, which also applies to segments from a remote.
pub const MAX_SEGMENT_BYTES: usize = 96 << 20;
const COMPRESSION_LEVEL: i32 = 3;
/// The header line and the line of line ids.
const PREFACE_LINE_COUNT: usize = 2;

thread_local! {
    // Creating a zstd context takes longer than processing a small segment.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// A stored segment, without its lines.
#[derive(Clone, Debug)]
pub struct Segment {
    /// The id of the segment's blob.
    pub id: Oid,
    /// The metadata in the segment's first line.
    pub header: Header,
    /// One id for each line of a log, or a single id for a part of a document.
    pub line_ids: Vec<LineId>,
    /// The metadata that only this machine's archive records.
    pub annotations: Annotations,
}

impl Segment {
    /// Creates a segment without annotations.
    pub fn new(id: Oid, header: Header, line_ids: Vec<LineId>) -> Self {
        Self { id, header, line_ids, annotations: Annotations::default() }
    }

    /// Returns the zstd bytes of the segment with `header`, `line_ids` and `body`.
    pub fn compress_segment(header: &Header, line_ids: &[LineId], body: &[u8]) -> Result<Vec<u8>> {
        let mut preface = serde_json::to_vec(header)?;
        for (index, line_id) in line_ids.iter().enumerate() {
            write!(preface, "{}{line_id}", if index == 0 { '\n' } else { ' ' })?;
        }
        preface.push(b'\n');
        let size = preface.len() + body.len();
        Self::check_size(size)?;
        COMPRESSOR.with_borrow_mut(|context| {
            let _ = context.reset(ResetDirective::SessionOnly);
            let mut encoder = zstd::Encoder::with_context(Vec::with_capacity(size / 3), context);
            encoder.set_parameter(CParameter::CompressionLevel(COMPRESSION_LEVEL))?;
            encoder.include_checksum(true)?;
            encoder.set_pledged_src_size(Some(size as u64))?;
            encoder.write_all(&preface)?;
            encoder.write_all(body)?;
            Ok(encoder.finish()?)
        })
    }

    /// Parses the header and the line ids in the zstd `bytes` of the blob `id`.
    pub fn parse(id: Oid, bytes: &[u8]) -> Result<Self> {
        let mut header = String::new();
        let mut line_ids = String::new();
        read_decompressed(bytes, |text| {
            text.read_line(&mut header).and_then(|_| text.read_line(&mut line_ids))
        })?;
        let line_ids = line_ids.trim_end().split(' ').map(str::parse).collect::<Result<_, _>>();
        let header = serde_json::from_str(&header).context(|| "the segment's header is damaged")?;
        let line_ids = line_ids.map_err(|cause| {
            Error::failed(format!("the segment has an invalid line id: {cause}"))
        })?;
        Ok(Self::new(id, header, line_ids))
    }

    /// Decompresses a segment's zstd `bytes`, and returns its body.
    pub fn decompress_body(bytes: &[u8]) -> Result<Vec<u8>> {
        let size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten();
        let size =
            size.ok_or_else(|| Error::failed("the zstd frame has no content size"))? as usize;
        Self::check_size(size)?;
        let mut text = Vec::with_capacity(size);
        DECOMPRESSOR
            .with_borrow_mut(|context| context.decompress(&mut text, bytes))
            .map_err(|code| Error::failed(zstd::zstd_safe::get_error_name(code)))?;
        let preface = memchr::memchr_iter(b'\n', &text)
            .nth(PREFACE_LINE_COUNT - 1)
            .map_or(text.len(), |newline| newline + 1);
        text.drain(..preface);
        Ok(text)
    }

    /// Returns the `lines` of the body in the zstd `bytes`, and decompresses no further.
    pub fn decompress_lines(bytes: &[u8], lines: Range<usize>) -> Result<Vec<u8>> {
        let mut selected_lines = Vec::new();
        read_decompressed(bytes, |text| {
            for _ in 0..PREFACE_LINE_COUNT + lines.start {
                text.skip_until(b'\n')?;
            }
            for _ in lines {
                text.read_until(b'\n', &mut selected_lines)?;
            }
            Ok(())
        })?;
        Ok(selected_lines)
    }

    /// Returns each line's id, preceded by the position that the line continues.
    pub fn iter_positions(&self) -> impl Iterator<Item = (Position, LineId)> {
        self.line_ids.iter().scan(self.header.start, |position, &line_id| {
            let before = std::mem::replace(position, position.advance_past(line_id));
            Some((before, line_id))
        })
    }

    /// Returns the position after the last line.
    pub fn get_end_position(&self) -> Position {
        self.line_ids.iter().copied().fold(self.header.start, Position::advance_past)
    }

    /// Fails if `size` exceeds [`MAX_SEGMENT_BYTES`].
    pub fn check_size(size: usize) -> Result<()> {
        if size > MAX_SEGMENT_BYTES {
            let limit = MAX_SEGMENT_BYTES >> 20;
            return Err(Error::failed(format!("the segment expands to more than {limit} MiB")));
        }
        Ok(())
    }
}

/// Calls `read` with a reader that decompresses `bytes` on demand, up to `MAX_SEGMENT_BYTES`.
fn read_decompressed<T>(
    bytes: &[u8],
    read: impl FnOnce(&mut dyn BufRead) -> io::Result<T>,
) -> io::Result<T> {
    DECOMPRESSOR.with_borrow_mut(|context| {
        let _ = context.reset(ResetDirective::SessionOnly);
        read(&mut BufReader::new(
            zstd::Decoder::with_context(bytes, context).take(MAX_SEGMENT_BYTES as u64),
        ))
    })
}
