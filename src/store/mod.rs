//! The store: a bare git repository of immutable segments.

mod bare_repository;
mod commit;
mod consolidate;
mod line_reader;
mod pack;
mod pack_prefix;
mod pack_reader;
mod prune;
mod receive;
mod references;
mod salvage;
mod segments;
mod swap;
mod tree;

pub use self::bare_repository::Store;
pub use self::commit::{COMMIT_MESSAGE, CommitInfo, History};
pub use self::line_reader::LineReader;
pub use self::pack::PackWriter;
pub use self::pack_prefix::read_first_commit;
pub use self::references::{ARCHIVE_REF, format_outbox_ref, format_tip_ref, read_loose_reference};
pub use self::tree::{Difference, Edit};
