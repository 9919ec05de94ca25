//! Syncs AI coding-agent history between machines through git.
//!
//! Only `cli` prints. The other public modules are those that the tests and the fuzzers call.

pub mod agents;
mod cache;
pub mod canonical;
mod child;
pub mod cli;
mod clock;
mod conversation;
mod diagnosis;
pub mod digest;
mod disk;
mod documents;
pub mod error;
mod export;
pub mod format;
mod hooks;
mod import;
mod index;
mod ingest;
mod libgit2;
pub mod manifest;
pub mod merge;
mod mode;
mod operations;
mod outcome;
mod pipeline;
mod progress;
mod publishing;
mod query;
mod remote;
mod repository;
mod schedule;
mod scratch;
pub mod secrets;
mod sessions;
mod state;
mod store;
mod transport;
mod watch;
mod workspace;
