//! Selects the archived segments for a remote, and redacts, encrypts and commits them.

mod backlog;
mod outgoing;
mod policy;
mod publisher;
mod relabel;
mod scan;
mod stale_versions;
mod tombstones;
mod undetermined;
mod upload;
mod withheld;

pub use self::backlog::Backlog;
pub use self::outgoing::Outgoing;
pub use self::policy::{describe_policy, is_policy_stale};
pub use self::publisher::Publisher;
pub use self::relabel::{Purpose, may_have_duplicates, relabel_streams};
pub use self::stale_versions::{forget_stale_versions, release_forgotten_lines};
pub use self::tombstones::commit_tombstones;
pub use self::upload::Upload;
pub use self::withheld::{list_unaccepted, requeue_withheld};
