//! The search index: a private cache that is derived from the archive and never blocks a run.
//!
//! A SQLite catalog stores the sessions and their statistics. A tantivy index stores their terms
//! but no text: a hit identifies a record, which is read from the archive.

mod catalog;
mod full_text;
mod indexed_threads;
mod indexing;
mod query;
mod ranking;
mod resolved_filter;
mod role;
mod search_index;
mod secret_scan;
mod session_matches;

mod thread_stats;
mod titles;
mod tokenizer;
mod update;
mod validity;

pub(crate) use self::catalog::{Catalog, SessionRow};
pub(crate) use self::query::Query;
pub(crate) use self::ranking::{Match, RankedSession, rank_sessions};
pub(crate) use self::resolved_filter::ResolvedFilter;
pub use self::role::Role;
pub(crate) use self::role::extract_passages;
pub use self::search_index::Depth;
pub(crate) use self::search_index::Index;
pub(crate) use self::thread_stats::COMMIT_OUTPUT_PATTERN;
