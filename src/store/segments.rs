//! Reads and writes segments and descriptors as git objects.

use std::ops::Range;

use git2::{ObjectType, Oid};

use super::bare_repository::suggest_repair;
use super::pack::compute_object_id;
use super::{PackWriter, Store};
use crate::error::{Context, Result};
use crate::format::{
    Descriptor, Header, LineId, Segment, SegmentCodec, SegmentLines, inline_blobs,
};

impl PackWriter<'_> {
    /// Compresses a new segment, and adds it to the pack.
    pub fn add_segment(
        &self,
        header: Header,
        line_ids: Vec<LineId>,
        body: &[u8],
    ) -> Result<Segment> {
        let id =
            self.add(ObjectType::Blob, &Segment::compress_segment(&header, &line_ids, body)?)?;
        Ok(Segment::new(id, header, line_ids))
    }
}

impl Store {
    /// Adds the blob `bytes` to `pack` unless the store has it, and returns its id.
    pub fn add_blob_if_missing(&self, pack: &PackWriter, bytes: &[u8]) -> Result<Oid> {
        let id = compute_object_id(ObjectType::Blob, bytes)?;
        if !self.has_object(id) {
            pack.add(ObjectType::Blob, bytes)?;
        }
        Ok(id)
    }

    /// Reads the header and the line ids of the blob `id`, which `codec` has encoded.
    pub fn read_segment(&self, codec: &SegmentCodec, id: Oid) -> Result<Segment> {
        Segment::check_size(self.get_object_size(id)?)?;
        Segment::parse(id, &codec.decode_blob(self.read_object(id)?.data())?)
    }

    /// Reads the whole body of the archived `segment`.
    pub fn read_body(&self, segment: &Segment) -> Result<Vec<u8>> {
        annotate_error(segment, self.load_body(segment, Segment::decompress_body))
    }

    /// Reads the lines of a log's `segment` whose indexes are in `range`.
    pub fn read_lines(&self, segment: &Segment, range: Range<usize>) -> Result<SegmentLines> {
        let body = if range == (0..segment.line_ids.len()) {
            self.load_body(segment, Segment::decompress_body)
        } else {
            self.load_body(segment, |bytes| Segment::decompress_lines(bytes, range.clone()))
        };
        annotate_error(segment, body.and_then(|body| SegmentLines::new(body, range.len())))
    }

    fn load_body(
        &self,
        segment: &Segment,
        expand: impl Fn(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let body = expand(self.read_object(segment.id)?.data())?;
        if !segment.header.has_extracted_blobs {
            return Ok(body);
        }
        inline_blobs(&body, |id| {
            Segment::check_size(self.get_object_size(id)?)?;
            Segment::decompress_body(self.read_object(id)?.data())
        })
    }

    /// Reads the descriptor of `tree`, if it has one. Fails for a newer format.
    pub fn read_descriptor(&self, tree: Oid) -> Result<Option<Descriptor>> {
        let Some(blob) = self.find_root_file(tree, Descriptor::FILE)? else { return Ok(None) };
        if self.get_object_size(blob)? > Descriptor::MAX_BYTES {
            return Ok(None);
        }
        Descriptor::parse(self.read_object(blob)?.data())
    }
}

fn annotate_error<T>(segment: &Segment, result: Result<T>) -> Result<T> {
    result
        .context(|| format!("the segment {} is damaged", segment.format_plain_path()))
        .map_err(suggest_repair)
}
