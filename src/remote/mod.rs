//! Access to the manifest's remotes: connections, fetching, keys and the check for public
//! repositories.

mod authorship;
mod catalog;
mod connector;
mod deadline;
mod fetch;
mod identity;
mod keys;
mod machine_key;
mod new_remote;
mod pending_replacement;
mod prune_record;
mod push_limit;
mod recipient_lines;
mod reconcile;
mod starter_files;
mod trust;
mod visibility;

pub use self::authorship::rewrite_commit;
pub use self::catalog::{load_codec, update_remote_catalog};
pub use self::connector::Connector;
pub use self::deadline::Deadline;
pub use self::fetch::{create_unrelated_history_error, fetch_remote, format_commit};
pub use self::keys::{confirm_recipients, describe_access, has_pending_removal, prepare_keys};
pub use self::machine_key::MachineKey;
pub use self::new_remote::record_fetch;
pub use self::pending_replacement::PendingReplacement;
pub use self::prune_record::PruneRecord;
pub use self::push_limit::PushLimit;
pub use self::recipient_lines::{SHARED_RECIPIENTS_KEY, format_recipient_lines};
pub use self::starter_files::{has_descriptor, has_only_starter_files};
pub use self::visibility::{connect_to_push, create_public_error, requires_privacy};
