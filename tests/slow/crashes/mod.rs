//! Tests killed runs, full disks, dropped connections, concurrent runs, and a session that exceeds
//! the memory limit.
//!
//! Each test runs one workload for each seed in `CHRONICLE_TEST_SEEDS`.

mod disconnects;
mod flushes;
mod full_disk;
mod kills;
mod large_session;
mod pruning;
mod races;
mod relabelling;
mod workload;

use crate::support::get_seeds;
