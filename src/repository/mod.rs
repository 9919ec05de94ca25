//! chronicle's own data: the store, the state and the key pins behind one type.
//!
//! A [`Repository`] is opened for reading without a lock, for writing under the run lock, or as a
//! temporary overlay for a dry run.

mod catalog_update;
mod forgotten_lines;
mod handle;
mod missing;
mod pin;
mod pin_store;
mod replacement_journal;
mod revision;
mod tombstones;
mod unsent_edits;

pub use self::forgotten_lines::{
    FORGOTTEN_RECORD_KEY, ForgottenLines, STALE_RECORD_KEY, digest_line, is_significant,
};
pub use self::handle::Repository;
pub use self::missing::{LineSet, StreamCopies};
pub use self::pin::{AppliedList, Pin};
pub use self::pin_store::{PinStore, compute_address_id};
pub use self::revision::StoreRevision;
pub use self::tombstones::PURGE_RECEIPT;
