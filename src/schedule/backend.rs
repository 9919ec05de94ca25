//! The interface of a scheduler's implementation.

use super::job::Job;
use super::{Installed, Step};
use crate::error::Result;
use crate::manifest::Environment;

/// The comment that identifies the files that chronicle writes.
pub const OWNER_MARKER: &str = "Written by `chronicle schedule install`";
pub const NIX_STORE: &str = "/nix/store/";

/// The operations that each scheduler implements.
pub trait Backend {
    /// Returns whether the scheduler is usable on this machine.
    fn is_available(&self, env: &Environment) -> bool;

    /// Returns chronicle's schedules. The scheduler is queried only if their files exist.
    fn list_installed(&self, env: &Environment) -> Vec<Installed>;

    fn plan_install(&self, job: &Job, env: &Environment) -> Result<Vec<Step>>;

    fn plan_uninstall(&self, installed: &Installed, env: &Environment) -> Vec<Step>;
}
