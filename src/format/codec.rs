//! Encodes the segments of one location: unencrypted, or encrypted and under opaque paths.

use std::borrow::Cow;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Header, Keyring, Segment, Stream};
use crate::digest::compute_digest;
use crate::error::{Context, Error, Result};

/// The number of lines after which a stream's segments use another directory, to keep directories
/// small.
const LINES_PER_DIRECTORY: u32 = 32;

/// The codec of one location. The default does not encrypt, and is the archive's codec.
#[derive(Clone, Default)]
pub struct SegmentCodec(pub Option<Keyring>);

impl SegmentCodec {
    /// Returns whether `path` has the extension of a segment.
    pub fn is_segment_path(&self, path: &str) -> bool {
        path.ends_with(self.get_extension())
    }

    /// Returns the zstd bytes of the segment in `blob`.
    pub fn decode_blob<'a>(&self, blob: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let Some(keyring) = &self.0 else { return Ok(blob.into()) };
        keyring.decrypt(blob).map(Cow::Owned).context(|| "cannot decrypt the segment")
    }

    /// Returns the blob for a segment's zstd `bytes`.
    pub fn encode_blob<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.0.as_ref().map_or(Ok(bytes.into()), |keyring| keyring.encrypt(bytes).map(Cow::Owned))
    }

    /// Returns the path of `segment` in a tree. Readers take the segment's metadata from the
    /// header, never from the path.
    pub fn format_path(&self, segment: &Segment) -> Result<String> {
        let Some(keyring) = &self.0 else { return Ok(segment.format_plain_path()) };
        let mac =
            Hmac::<Sha256>::new_from_slice(&keyring.get_naming_key()).map_err(Error::failed)?;
        let directory_key = mac.chain_update(format_directory_key(segment)).finalize().into_bytes();
        let directory = format_directory(&directory_key);
        Ok(format!("{directory}/{:.16}{}", segment.id.to_string(), self.get_extension()))
    }

    fn get_extension(&self) -> &str {
        if self.0.is_some() { ".zst.age" } else { ".zst" }
    }
}

impl Segment {
    /// Returns the segment's path in the archive's tree, which includes its annotations.
    pub fn format_archive_path(&self) -> String {
        self.annotations.annotate_path(&self.format_plain_path())
    }

    /// Returns the segment's path in an unencrypted tree.
    pub fn format_plain_path(&self) -> String {
        let Header { stream: Stream { agent, group_id, .. }, start, .. } = &self.header;
        let agent = agent
            .replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
        let directory = format_directory(format_directory_key(self).as_bytes());
        let id = self.id.to_string();
        format!("{directory}/{agent:.64}-{group_id}-{}-{id:.12}.zst", start.line)
    }
}

/// Returns a key that consecutive segments share, so that a commit rewrites few directories.
fn format_directory_key(segment: &Segment) -> String {
    let Header { stream: Stream { agent, group_id, file }, start, .. } = &segment.header;
    format!("{agent} {group_id} {file} {}", start.line / LINES_PER_DIRECTORY)
}

/// Maps `key` to one of 1,024 directories. The number is fixed because a git host reads every
/// directory to check a push.
fn format_directory(key: &[u8]) -> String {
    let hash = compute_digest([key]);
    format!("{}/{}", hash & 31, hash >> 5 & 31)
}
