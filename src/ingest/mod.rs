//! Reads the agents' files into segments: new lines of logs, and new versions of documents.

mod document;
mod edits;
mod file_reader;
mod foreign;
mod log;
mod resume;
mod retraction;
mod rewrite;
mod shared_log;
mod source;

pub use self::document::{assign_transcript_positions, flag_restored_instances};
pub use self::file_reader::{FileReader, MAX_PASS_BYTES, ReadResult};
pub use self::foreign::{ForeignFile, archive_foreign_files};
pub use self::resume::MAX_CHECKSUM_BYTES;
pub use self::source::Source;
