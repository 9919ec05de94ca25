//! The data that persists between runs, so that a run processes only new lines.
//!
//! [`State`] can always be recomputed from the store and the agents' files, and is written after
//! them. [`SyncedFiles`] cannot be recomputed: it records the files that this machine has had, and
//! is stored in the data directory.

mod catalog;
mod clones;
mod cursor;
mod database;
mod directories;
mod file_stat;
mod files;
mod forgotten;
mod forks;
mod handle;
mod journal;
mod lifecycle;
mod lookup;
mod queues;
mod run_record;
mod run_trigger;
mod secret_values;
mod synced_files;

pub use self::catalog::{Activity, SegmentLocation};
pub use self::clones::{ArchivedClone, GroupKey};
pub use self::cursor::Cursor;
pub(crate) use self::database::{Database, read_json_column};
pub use self::file_stat::FileStat;
pub use self::files::{FileStatsByPath, LocalFile};
pub use self::handle::State;
pub use self::journal::{Failure, Journal};
pub use self::queues::Queue;
pub use self::run_record::RunRecord;
pub use self::run_trigger::RunTrigger;
pub use self::synced_files::{
    DocumentState, LineIdReplacement, SyncedDocument, SyncedFiles, SyncedLog,
};
