//! The size of a remote's pushes, which shrinks when its server rejects a request as too large.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::disk;
use crate::error::{Context, Result};
use crate::manifest::{Environment, Remote};
use crate::repository::compute_address_id;
use crate::scratch::remove_if_present;

/// The default size of one push. Hosts reject large pushes, and an interrupted upload restarts from
/// the beginning.
const MAX_PUSH_BYTES: usize = 256 << 20;
/// Smaller pushes would consist mostly of trees.
const MIN_PUSH_BYTES: usize = 16 << 10;
/// A server does not name its limit and each rejection costs an upload, so the steps are large.
const SHRINK_DIVISOR: usize = 4;
/// The age at which a reduced limit expires, because the server's limit may have been raised.
const MAX_RECORD_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The file that records a reduced limit.
pub struct PushLimit {
    path: PathBuf,
}

impl PushLimit {
    pub fn new(remote: &Remote, env: &Environment) -> Self {
        Self {
            path: env.get_state_directory().join("push-limits").join(compute_address_id(remote)),
        }
    }

    /// Returns the size of the segments at which a commit or a push is full.
    pub fn read_byte_count(&self) -> usize {
        let read_record = || {
            let age = fs::metadata(&self.path).ok()?.modified().ok()?.elapsed().unwrap_or_default();
            let byte_count: usize = fs::read_to_string(&self.path).ok()?.parse().ok()?;
            (age < MAX_RECORD_AGE).then_some(byte_count.clamp(MIN_PUSH_BYTES, MAX_PUSH_BYTES))
        };
        read_record().unwrap_or(MAX_PUSH_BYTES)
    }

    /// Reduces the limit after the rejection of a push of `total_bytes`, whose largest segment has
    /// `largest_bytes`. Returns false if no smaller push is possible.
    pub fn reduce_limit(&self, total_bytes: usize, largest_bytes: usize) -> Result<bool> {
        let old_limit = self.read_byte_count();
        if total_bytes - largest_bytes < MIN_PUSH_BYTES {
            return Ok(false);
        }
        if old_limit == MIN_PUSH_BYTES {
            // The size is not the cause, and such small pushes would slow down later runs.
            remove_if_present(&self.path)?;
            return Ok(false);
        }
        let new_limit = (old_limit.min(total_bytes) / SHRINK_DIVISOR).max(MIN_PUSH_BYTES);
        tracing::info!("a push of {total_bytes} bytes is too large; trying {new_limit} bytes");
        disk::write_atomically(&self.path, new_limit.to_string().as_bytes())
            .context(|| format!("cannot write {}", self.path.display()))?;
        Ok(true)
    }
}
