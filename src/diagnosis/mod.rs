//! Verifies the history, repairs damage, and checks the prerequisites of syncing.

mod archive;
mod branches;
mod check;
mod doctor;
mod files;
mod findings;
mod hooks;
mod machines;
mod moved_directories;
mod remote;
mod repair;
mod runs;
mod schedule;
mod segments;
mod timer;
mod verify;

pub use self::branches::find_other_history;
pub use self::check::{Check, CheckStatus};
pub use self::doctor::is_lock_held;
pub use self::doctor::run_checks;
pub use self::findings::{Damage, Fault, FileCounts, RemoteCounts, Repair, Verification};
pub use self::machines::list_machines;
pub use self::moved_directories::find_moved_directories;
pub use self::repair::repair_archive;
pub use self::runs::find_unattended_failure;
pub use self::verify::verify_archive;
