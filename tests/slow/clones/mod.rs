//! Tests that sessions and memory follow their git repository.

mod forget;
mod identity;
mod memory;
mod moves;
mod privacy;
mod worktrees;

use crate::support::agent::Agent;
use crate::support::clones::{APP_HTTPS_URL, APP_SSH_URL};
use crate::support::machine::Machine;
use crate::support::pair::{Pair, collect_field};
use crate::support::session::Session;

const LAPTOP_CLONE: &str = "dev/app";
const DESKTOP_CLONE: &str = "src/acme/thing";
const MAIN_AGENTS: [Agent; 3] = [Agent::Claude, Agent::Codex, Agent::Pi];

/// Returns an unsynced pair whose session is in the laptop's clone and mentions a file there.
/// `copy` is the session's location in the desktop's clone, which does not exist yet.
fn create_pair_with_clone(agent: Agent) -> Pair {
    let mut pair = Pair::create_unsynced(agent);
    pair.laptop.create_clone(LAPTOP_CLONE, "app", APP_SSH_URL);
    mention_project(&pair.original);
    pair.copy = locate_in(&pair.original, &pair.desktop, DESKTOP_CLONE);
    pair
}

/// Like [`create_pair_with_clone`], and syncs the session into the desktop's clone.
fn create_synced_clones(agent: Agent) -> Pair {
    let pair = create_pair_with_clone(agent);
    pair.laptop.sync();
    clone_on_desktop(&pair).sync();
    pair
}

/// Creates the desktop's clone, and returns the desktop with that working directory.
fn clone_on_desktop(pair: &Pair) -> Machine {
    pair.desktop.create_clone(DESKTOP_CLONE, "app", APP_HTTPS_URL);
    pair.desktop.with_directory(DESKTOP_CLONE)
}

fn locate_in(session: &Session, machine: &Machine, project: &str) -> Session {
    session.locate_in(machine, session.agent.get_default_directory(), project)
}

fn mention_project(session: &Session) {
    session.append_user_message(&format!("Open {}/a.rs", session.project.display()));
}

/// Returns the sorted ids of the sessions that `list` shows with `filters`.
#[track_caller]
fn list_ids(machine: &Machine, filters: &[&str]) -> Vec<String> {
    let rows = machine.list_archived_sessions(filters);
    let mut ids: Vec<_> = collect_field(&rows, "id").into_iter().map(String::from).collect();
    ids.sort();
    ids
}

/// Asserts that `session` is the only session on its machine.
#[track_caller]
fn assert_only_session(session: &Session) {
    let sessions = session.machine.list_sessions(session.agent);
    assert_eq!(Vec::from_iter(sessions.iter().map(|other| &other.path)), [&session.path]);
}
