//! Checks the sync guarantees. Guarantee 2 (bytes are preserved) is checked by
//! `History::read_turns`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::simulation::Simulation;
use crate::simulation::history::Turns;
use crate::simulation::host::{Host, NEW_MACHINE};
use crate::support::agent::Agent;
use crate::support::files::set_mtime;
use crate::support::session::Session;

impl Simulation {
    /// Runs chronicle, and asserts that it only appends, moves files and removes closed sides
    /// (guarantee 3), and reverts no deletion (guarantee 5).
    pub fn run_chronicle(&mut self, index: usize, args: &[&str], status: i32) {
        self.log_step(index, &format!("chronicle {}", args.join(" ")));
        let host = &mut self.hosts[index];
        // Files with an unfinished line keep a recent mtime, however slowly the test runs.
        for path in host.unfinished_lines.keys() {
            set_mtime(path, SystemTime::now());
        }
        // `faketime` does not affect mtimes, so an unfinished line would appear to be a year old.
        let machine = if host.is_clock_ahead && host.unfinished_lines.is_empty() {
            host.machine.with_clock_ahead()
        } else {
            host.machine.clone()
        };
        let before = machine.take_snapshot();
        let old_sessions = host.list_sessions(&self.history);
        machine.run(args, status);
        let after = machine.take_snapshot();
        let new_sessions = host.list_sessions(&self.history);

        let mut relocated_paths = BTreeSet::new();
        for (turns, old) in &old_sessions {
            let old_file = &before.0[&old.path];
            if after.0.get(&old.path).is_some_and(|file| file.inode == old_file.inode) {
                continue;
            }
            assert!(!self.hosts[index].is_busy(&old.path), "{:?} was in use", old.path);
            match new_sessions.iter().find(|(_, new)| new.id == old.id) {
                Some((_, new)) => self.check_move(old, &old_file.bytes, new),
                None => self.check_removal(index, turns),
            }
            relocated_paths.insert(&old.path);
        }
        let host = &mut self.hosts[index];
        for (path, old) in before.0.iter().filter(|(path, _)| !relocated_paths.contains(path)) {
            let new = after.0.get(path).unwrap_or_else(|| panic!("{path:?} was removed"));
            assert_eq!(new.inode, old.inode, "{path:?} was replaced");
            assert!(new.bytes.starts_with(&old.bytes), "{path:?} was rewritten");
            assert!(
                !host.is_busy(path) || new.bytes == old.bytes,
                "{path:?} was modified while in use"
            );
        }

        let mut materialized_turns = Turns::new();
        for (turns, session) in &new_sessions {
            let path = &session.path;
            let bytes = session.read_bytes();
            if before.0.get(path).is_some_and(|old| old.bytes == bytes) {
                continue;
            }
            self.log.push(format!("    wrote {} {turns:?}", &session.id[..8]));
            let old_session = old_sessions.iter().find(|(_, old)| old.id == session.id);
            let is_moved = old_session.is_some_and(|(_, old)| relocated_paths.contains(&old.path));
            assert!(is_moved || bytes.ends_with(b"\n"), "{path:?} does not end with a newline");
            if old_session.is_none() {
                assert_eq!(fs::metadata(path).unwrap().mode() & 0o777, 0o600, "{path:?}");
                let is_due =
                    |turn: &usize| !host.synced.contains(turn) || host.requested == Some(*turn);
                assert!(turns.iter().any(is_due), "{path:?} was created without a new turn");
                materialized_turns.extend(turns);
            }
        }
        for path in after.0.keys().filter(|path| !before.0.contains_key(*path)) {
            let is_session = new_sessions.iter().any(|(_, session)| session.path == *path);
            assert!(is_session || self.agent.is_marker(path), "unexpected file {path:?}");
        }
        let ids = BTreeSet::from_iter(new_sessions.iter().map(|(_, session)| &session.id));
        assert_eq!(ids.len(), new_sessions.len(), "duplicate id in {:#?}", after.list_paths());
        host.synced.extend(materialized_turns);
    }

    /// Checks guarantee 3 for a file that had `old_bytes`: a move changes nothing but its paths.
    fn check_move(&mut self, old: &Session, old_bytes: &[u8], new: &Session) {
        self.log.push(format!("    moved {} to {:?}", &old.id[..8], new.project));
        assert!(self.agent != Agent::Codex, "{:?} was replaced", old.path);
        assert_ne!(old.project, new.project, "{:?} was replaced", old.path);
        let new_bytes = self.history.normalize_line(new, &new.read_bytes());
        let old_bytes = self.history.normalize_line(old, old_bytes);
        assert!(new_bytes.starts_with(&old_bytes), "{:?} was rewritten", new.path);
        let recorded_project = Session::open(&new.machine, self.agent, new.path.clone()).project;
        assert!(
            !self.has_clones || recorded_project == new.project,
            "{:?} has old paths",
            new.path
        );
    }

    /// Checks guarantee 3 for a removed file with `turns`: the user has closed its side.
    fn check_removal(&mut self, index: usize, turns: &[usize]) {
        self.log.push(format!("    removed {turns:?}"));
        let closed_turns = self.list_closed_turns(&Turns::new());
        assert!(closed_turns.contains(turns.last().unwrap()), "{turns:?} was never closed");
        // The side is written again if it reopens.
        self.hosts[index].synced.retain(|turn| !turns.contains(turn));
    }

    /// Checks guarantee 4 after a full run: each published turn is in a local session, unless the
    /// user deleted it or closed its side, or the agent is using a file.
    pub fn check_up_to_date(&self, index: usize) {
        let host = &self.hosts[index];
        if host.open.is_none() && host.unfinished_lines.is_empty() {
            let missing = &(&self.published - &host.list_turns(&self.history)) - &host.deleted;
            let missing = &missing - &self.list_closed_turns(&self.published);
            assert!(missing.is_empty(), "turns {missing:?} were not materialized");
        }
    }

    /// Checks guarantee 1 after `restore --all`: every turn that this host archived is restored.
    pub fn check_restored(&self, index: usize) {
        let host = &self.hosts[index];
        let missing = &host.archived - &host.list_turns(&self.history);
        let missing = &missing - &self.list_closed_turns(&self.published);
        assert!(missing.is_empty(), "turns {missing:?} are not in the archive");
    }

    /// Finishes all agent writes, syncs all hosts, and asserts that they converge.
    pub fn assert_converged(&mut self) {
        self.log.push("every agent finishes".into());
        for host in &mut self.hosts {
            host.is_clock_ahead = false;
            host.close_session();
            for (_, session) in host.list_sessions(&self.history) {
                host.finish_line(&session.path);
            }
        }
        // Round 1 pushes and round 2 fetches. Round 3 pushes the torn lines that round 2
        // terminated.
        for _ in 0..3 {
            for host in 0..self.hosts.len() {
                self.run(host);
            }
        }

        // Guarantee 1: a new machine receives every turn.
        self.hosts.push(Host::new(
            self.test_env.create_machine(NEW_MACHINE.0, NEW_MACHINE.1),
            self.agent,
        ));
        self.run(self.hosts.len() - 1);
        let branches = self.list_branches(self.hosts.last().unwrap());

        // Guarantee 4: all hosts have the same branches, except for the branches that they deleted.
        for host in &self.hosts {
            let name = &host.machine.name;
            let host_branches = self.list_branches(host);
            assert!(
                host_branches.is_subset(&branches),
                "{name} has {host_branches:?} of {branches:?}"
            );
            for missing in branches.difference(&host_branches) {
                assert!(host.deleted.contains(missing.last().unwrap()), "{name} lacks {missing:?}");
            }
        }

        self.check_sides();
        self.check_sessions_follow_clones();

        self.log.push("all hosts run again without changes (guarantee 6)".into());
        self.test_env
            .assert_idempotent(&self.hosts.iter().map(|host| &host.machine).collect::<Vec<_>>());
    }

    /// Returns the conversations on `host`, and asserts that none is a prefix of another.
    fn list_branches(&self, host: &Host) -> BTreeSet<Vec<usize>> {
        let name = &host.machine.name;
        let sessions = host.list_sessions(&self.history);
        let ids: BTreeSet<&str> = sessions.iter().map(|(_, session)| &*session.id).collect();
        assert_eq!(ids.len(), sessions.len(), "{name} has a duplicate session id");
        // `sessions` is sorted, so a prefix directly precedes a conversation that extends it.
        for pair in sessions.windows(2) {
            let shorter = &pair[0].0;
            let longer = &pair[1].0;
            assert!(!longer.starts_with(shorter), "{name} has both {shorter:?} and {longer:?}");
        }
        sessions.into_iter().map(|(turns, _)| turns).collect()
    }
}
