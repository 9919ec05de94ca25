//! The suites that take minutes: long scenarios, single agents, servers, random workloads, crashes
//! and the real agents. `cargo test` omits them, and `tests/run` includes them.

#[path = "../support/mod.rs"]
mod support;

mod clones;
mod codex;
mod conformance;
mod crashes;
mod declared;
mod diagnosis;
mod filters;
mod forks;
mod gemini;
mod guards;
mod handover;
mod keys;
mod macos;
mod opencode;
mod real_agents;
mod remotes;
mod scenarios;
mod secret_scaling;
mod simulation;
mod triggers;
mod upgrade;
