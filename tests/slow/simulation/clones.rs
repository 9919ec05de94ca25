//! The steps that create, move and remove the checkouts of one repository.

use crate::simulation::Simulation;
use crate::support::agent::Agent;
use crate::support::clones::{APP_HTTPS_URL, APP_SSH_URL};

impl Simulation {
    /// Returns a path in `parent` that no host has used. No such path is a prefix of another.
    fn allocate_checkout(&mut self, parent: &str) -> String {
        let path = format!("{parent}/app{:03}", self.history.checkouts.len());
        self.history.checkouts.push(path.clone());
        path
    }

    pub fn create_or_move_clone(&mut self, index: usize) {
        let path = self.allocate_checkout("clones");
        self.log_step(index, &format!("creates its clone in, or moves it to, {path}"));
        let host = &mut self.hosts[index];
        if let Some(old_path) = host.clone.replace(path.clone()) {
            host.machine.rename_path(&old_path, &path);
            host.machine.run_git(&path, &["worktree", "repair"]);
        } else {
            let url = if self.rng.bool() { APP_SSH_URL } else { APP_HTTPS_URL };
            host.machine.create_clone(&path, "app", url);
            host.write_manifest();
        }
    }

    pub fn toggle_worktree(&mut self, index: usize) {
        let Some(clone) = self.hosts[index].clone.clone() else { return };
        if let Some(path) = self.hosts[index].worktree.take() {
            self.log_step(index, &format!("removes the worktree {path}"));
            let machine = &self.hosts[index].machine;
            machine.run_git(&clone, &["worktree", "remove", &machine.format_path(&path)]);
            self.hosts[index].deleted_worktrees.push(path);
        } else {
            let path = self.allocate_checkout("worktrees");
            self.log_step(index, &format!("adds the worktree {path}"));
            self.hosts[index].machine.add_worktree(&clone, &path);
            self.hosts[index].worktree = Some(path);
            if self.rng.bool() {
                self.start_session_in_checkout(index);
            }
        }
    }

    pub fn start_session_in_checkout(&mut self, index: usize) {
        if self.hosts[index].clone.is_none() {
            self.create_or_move_clone(index);
        }
        let host = &self.hosts[index];
        let project = host.worktree.clone().or(host.clone.clone()).unwrap();
        self.start_session_in(index, &project);
        // Nothing identifies the repository of a checkout that is gone before any run has seen it.
        self.run(index);
    }

    /// Asserts that each host with a clone has its sessions in that clone or in a worktree of it.
    pub fn check_sessions_follow_clones(&self) {
        // Codex finds a session by its id, and its files never move.
        if self.agent == Agent::Codex {
            return;
        }
        for host in &self.hosts {
            let Some(clone) = &host.clone else { continue };
            for (turns, session) in host.list_sessions(&self.history) {
                // A session stays in a deleted worktree until it is resumed.
                if host.deleted_worktrees.iter().any(|path| session.project.ends_with(path)) {
                    continue;
                }
                let mut checkouts = host.worktree.iter().chain([clone]);
                assert!(
                    checkouts.any(|path| host.machine.resolve_path(path) == session.project),
                    "{} has {turns:?} in {:?} instead of {clone}",
                    host.machine.name,
                    session.project
                );
            }
        }
    }
}
