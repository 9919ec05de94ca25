//! The six stages, and the runner that calls them. Start with `runner.rs`.
//!
//! Each stage reads what the previous one persisted, and does only what is missing.

mod clone;
mod entry_points;
mod failure_hook;
mod purge;
mod remediation;
mod report;
mod restore;
mod runner;
mod stage;
mod stages;
mod status;
mod sync;
mod unsynced;

pub use self::clone::clone_sessions;
pub use self::entry_points::{
    archive_and_fetch, archive_local_files, create_session, discover_files, fetch_with_timeout,
    materialize_pending, publish_archive, run_all_stages, run_stages,
};
pub use self::remediation::rewrite_remotes;
pub use self::report::{RunReport, StageReport};
pub use self::restore::restore_sessions;
pub use self::stage::Stage;
pub use self::stages::materialize::list_exceeded_limits;
pub use self::status::{Status, get_status};
pub use self::sync::{RunOptions, run_sync};
pub use self::unsynced::{UnsyncedCounts, count_unsynced};
