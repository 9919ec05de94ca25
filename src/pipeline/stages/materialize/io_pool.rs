//! Runs file writes concurrently. Each new file is flushed before it is renamed, and concurrent
//! flushes take little longer than a single flush.
//!
//! The I/O threads cannot be a rayon `ThreadPool`. On a worker of such a pool, [`run_on_cpu_pool`]
//! would use that pool instead of the global pool. A worker that waits for another pool also starts
//! further jobs of its own pool, so the number of jobs in memory would be unbounded.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::error::Result;

const IO_THREAD_COUNT: usize = 16;

/// Calls `write` for each of `items` on up to `IO_THREAD_COUNT` threads, and returns the results in
/// order. The calling thread is one of the threads, so a single item spawns none.
pub fn map_concurrently<T: Sync, R: Send>(
    items: &[T],
    write: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next_index = AtomicUsize::new(0);
    let run_worker = || {
        let mut results = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            results.push((index, write(item)));
        }
    };
    let thread_count = items.len().min(IO_THREAD_COUNT);
    let mut results = thread::scope(|scope| {
        let workers = Vec::from_iter((1..thread_count).map(|_| scope.spawn(run_worker)));
        let mut results = run_worker();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work` on rayon's global pool and blocks until it returns. This limits the number of
/// memory-intensive tasks to the number of cores.
pub fn run_on_cpu_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| work())
}
