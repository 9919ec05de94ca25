//! The tests that `cargo test` runs by default. All except `architecture`, `canonical`, `merge` and
//! some of `secrets` run the real binary.

#[path = "../support/mod.rs"]
mod support;

mod architecture;
mod canonical;
mod import;
mod interface;
mod manifest;
mod merge;
mod query;
mod schedule;
mod secrets;
mod sync;
