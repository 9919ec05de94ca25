//! Reads sessions out of the archive: their summaries, threads, forks and secrets.

mod activity;
mod archive;
mod archived_session;
mod attachments;
mod bundle;
mod forks;
mod secret_scan;
mod secrets;
mod selected;
mod short_id;
mod summary;
mod thread;
mod transcript;

pub use self::activity::get_recency_key;
pub use self::archive::Archive;
pub use self::archived_session::ArchivedSession;
pub use self::bundle::create_bundle;
pub use self::forks::{Divergence, Side, find_forks, find_open_forks};
pub use self::secret_scan::{SecretScan, create_group_scanner};
pub use self::secrets::{Secret, find_secrets};
pub use self::selected::{SelectedSessions, SessionCopy};
pub use self::short_id::shorten_id;
pub use self::summary::SessionSummary;
pub use self::thread::{Thread, ThreadKind, ThreadRecord, derive_record_id};
pub use self::transcript::{Transcript, create_disabled_agents};
