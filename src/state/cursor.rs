//! The read position in a log.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::FileStat;
use crate::digest::compute_digest;
use crate::format::{Chain, LineId, Title, TitleSource, WriterId};

/// The end of the last complete line of a log that was read or written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// The byte offset in the file.
    pub offset: u64,
    /// Whether the last line is a complete record that lacks its newline.
    pub unterminated: bool,
    /// Whether a partial line after `offset` is truncated, as opposed to still being written.
    pub cut_short: bool,
    /// The line id state at `offset`.
    pub chain: Chain,
    /// The latest timestamp in the lines before `offset`.
    pub latest: Option<Timestamp>,
    /// The session's project on this machine.
    pub project: Option<PathBuf>,
    /// Whether the session has moved to `project`.
    pub moved: bool,
    /// Whether the session has a title yet.
    pub titled: bool,
    /// The source and the digest of the file's highest-ranked title. The text is not stored,
    /// because it would remain after a purge.
    pub title_digest: Option<(TitleSource, LineId)>,
    /// The machine that wrote the last lines.
    pub writer: WriterId,
    /// See [`Cursor::compute_fingerprint`].
    pub fingerprint: LineId,
    /// The CRC-32 of all bytes before `offset`.
    pub checksum: u32,
}

impl Cursor {
    /// Moves `offset` past `bytes`.
    pub fn advance_past(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        self.checksum = hasher.finalize();
        self.offset += bytes.len() as u64;
        if let Some(last_byte) = bytes.last() {
            self.unterminated = *last_byte != b'\n';
        }
    }

    /// Records a `title` in the file, and returns whether that changes the session's title.
    pub fn update_title(&mut self, title: &Title) -> bool {
        self.titled = true;
        let is_outranked = self.title_digest.is_some_and(|(source, _)| source > title.source);
        let is_change = !is_outranked && !self.has_title(title);
        if is_change {
            self.title_digest = Some(digest_title(title));
        }
        is_change
    }

    /// Returns whether `title` is the file's current title.
    pub fn has_title(&self, title: &Title) -> bool {
        self.title_digest == Some(digest_title(title))
    }

    /// Returns a digest of the inode number and the last bytes before `offset`. Appending to `file`
    /// does not change the digest.
    pub fn compute_fingerprint(&self, file: &File, file_stat: FileStat) -> io::Result<LineId> {
        let mut tail = vec![0; self.offset.min(1024) as usize];
        let start = self.offset - tail.len() as u64;
        file.read_exact_at(&mut tail, start)?;
        Ok(LineId(compute_digest([&file_stat.inode.to_be_bytes()[..], &tail])))
    }
}

fn digest_title(title: &Title) -> (TitleSource, LineId) {
    (title.source, LineId(compute_digest([title.text.as_bytes()])))
}
