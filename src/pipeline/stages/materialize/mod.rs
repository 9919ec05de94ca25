//! Writes missing archived content into the agents' directories, with this machine's paths.
//!
//! For each session group, the `planner` computes a `plan` and changes nothing. The `writer` then
//! applies the plan or, in a dry run, only reports it.

mod copy;
mod destination;
mod effects;
mod io_pool;
mod job;
mod log_appender;
mod new_file;
mod pass;
mod plan;
mod planner;
mod registration;
mod removal_checks;
mod render;
mod restore;
#[cfg(test)]
mod tests;
mod window;
mod writer;

pub use self::copy::{CopyRequest, write_copies};
pub use self::new_file::{Precondition, write_file};
pub use self::pass::run_pass;
pub use self::registration::register_sessions;
pub use self::restore::{RestoreRequest, RestoreResult, restore_request};
pub use self::window::list_exceeded_limits;
