//! The simulation steps: agent writes, user actions and faults.

use serde_json::json;

use crate::simulation::Simulation;
use crate::simulation::host::{DIRECTORIES, PROJECTS};
use crate::support::environment::{DAY, get_past_time};
use crate::support::machine::{STAGES, STATE, STORE};
use crate::support::session::Session;

/// A step that applies to a host, or to one session of a host.
#[derive(Clone, Copy)]
enum Step {
    Host(fn(&mut Simulation, usize)),
    Session(fn(&mut Simulation, usize, &Session)),
}

/// Each step with its weight.
const STEPS: [(u32, Step); 20] = [
    (30, Step::Host(Simulation::run)),
    (3, Step::Host(Simulation::run_offline)),
    (12, Step::Host(Simulation::run_stages)),
    (2, Step::Host(Simulation::restore_session)),
    (2, Step::Host(Simulation::start_session)),
    (3, Step::Host(Simulation::remove_state)),
    (2, Step::Host(Simulation::remove_store)),
    (2, Step::Host(Simulation::change_level)),
    (3, Step::Host(Simulation::change_token)),
    (2, Step::Host(Simulation::rename_machine)),
    (4, Step::Host(Simulation::toggle_clock)),
    (18, Step::Session(Simulation::append_user_message)),
    (3, Step::Session(Simulation::diverge_session)),
    (3, Step::Session(Simulation::write_partial_line)),
    (3, Step::Session(Simulation::crash_during_write)),
    (2, Step::Session(Simulation::write_invalid_line)),
    (2, Step::Session(Simulation::open)),
    (6, Step::Session(Simulation::quit_session)),
    (4, Step::Session(Simulation::delete_session)),
    (5, Step::Host(Simulation::keep_side)),
];

/// The additional steps of a simulation with clones.
const CLONE_STEPS: [(u32, Step); 2] = [
    (8, Step::Host(Simulation::create_or_move_clone)),
    (6, Step::Host(Simulation::toggle_worktree)),
];

impl Simulation {
    pub fn run_step(&mut self) {
        let host = self.rng.usize(..self.hosts.len());
        let steps = STEPS.iter().chain(CLONE_STEPS.iter().filter(|_| self.has_clones));
        let weighted = steps.flat_map(|&(weight, step)| (0..weight).map(move |_| step));
        match self.rng.choice(weighted.collect::<Vec<_>>()).unwrap() {
            Step::Host(step) => step(self, host),
            Step::Session(step) => {
                match self.rng.choice(self.hosts[host].list_sessions(&self.history)) {
                    Some((_, session)) => {
                        self.hosts[host].finish_line(&session.path);
                        step(self, host, &session);
                    }
                    // The session count is kept low, so that hosts often write to the same session.
                    None if self.published.is_empty() && self.history.count_turns() < 3 => {
                        self.start_session(host)
                    }
                    None => self.run(host),
                }
            }
        }
    }

    pub fn log_step(&mut self, host: usize, description: &str) {
        self.log.push(format!("{}: {description}", self.hosts[host].machine.name));
    }

    fn log_session_step(&mut self, host: usize, session: &Session, description: &str) {
        let id = &session.id[..8];
        let turns = self.history.read_turns(session);
        self.log_step(host, &format!("{description}, in {id} {turns:?}"));
    }

    /// Runs all stages, after which the host and the remote both have the union of their turns.
    pub fn run(&mut self, host: usize) {
        self.run_full_sync(host, &["run"]);
    }

    /// Runs the command `args`, which includes all stages.
    pub fn run_full_sync(&mut self, host: usize, args: &[&str]) {
        // A run archives a file before it removes the file.
        self.archive_session(host);
        self.run_chronicle(host, args, 0);
        self.archive_session(host);
        self.published.extend(&self.hosts[host].archived);
        self.hosts[host].archived.extend(&self.published);
        self.check_up_to_date(host);
    }

    fn run_offline(&mut self, host: usize) {
        self.log_step(host, "goes offline for the next run");
        self.test_env.get_remote().with_outage(|| self.run_chronicle(host, &["run"], 75));
        self.archive_session(host);
    }

    fn archive_session(&mut self, host: usize) {
        let turns = self.hosts[host].list_turns(&self.history);
        self.hosts[host].archived.extend(&turns);
        self.hosts[host].synced.extend(turns);
    }

    /// Runs either one stage or a prefix of the stages, which simulates a killed run.
    fn run_stages(&mut self, host: usize) {
        let last = self.rng.usize(..STAGES.len());
        let first = if self.rng.bool() { last } else { 0 };
        for stage in &STAGES[first..=last] {
            self.run_chronicle(host, &["run", "--stage", stage], 0);
        }
    }

    fn restore_session(&mut self, host: usize) {
        self.hosts[host].close_session();
        for (_, session) in self.hosts[host].list_sessions(&self.history) {
            self.hosts[host].finish_line(&session.path);
        }
        self.run(host);
        // There is nothing to restore before the first session has been published.
        if self.published.is_empty() {
            return;
        }
        self.hosts[host].synced.clear();
        self.run_chronicle(host, &["restore", "--all"], 0);
        self.archive_session(host);
        self.check_restored(host);
    }

    fn remove_state(&mut self, host: usize) {
        self.log_step(host, "loses its state");
        self.hosts[host].machine.remove_directory(STATE);
    }

    fn remove_store(&mut self, host: usize) {
        self.log_step(host, "loses its store");
        let host = &mut self.hosts[host];
        host.machine.remove_directory(STORE);
        host.archived.clear();
        host.synced.clear();
    }

    fn change_level(&mut self, host: usize) {
        let level = self.rng.choice(["paths", "fields", "text"]).unwrap();
        self.log_step(host, &format!("sets the level to {level}"));
        self.hosts[host].level = level;
        self.hosts[host].write_manifest();
    }

    fn change_token(&mut self, host: usize) {
        let token = DIRECTORIES.get(self.rng.usize(..=DIRECTORIES.len())).copied();
        self.log_step(host, &format!("sets its token to {token:?}"));
        self.hosts[host].token = token;
        self.hosts[host].write_manifest();
    }

    fn rename_machine(&mut self, host: usize) {
        let name = format!("dhcp-{host}-{}", self.rng.u8(..3));
        self.log_step(host, &format!("is renamed to {name}"));
        self.hosts[host].machine.name = name;
        self.hosts[host].write_manifest();
    }

    fn toggle_clock(&mut self, host: usize) {
        let is_clock_ahead = self.changes_clock && !self.hosts[host].is_clock_ahead;
        self.log_step(host, &format!("sets is_clock_ahead to {is_clock_ahead}"));
        self.hosts[host].is_clock_ahead = is_clock_ahead;
    }

    fn start_session(&mut self, host: usize) {
        if self.has_clones {
            return self.start_session_in_checkout(host);
        }
        let directory = self.rng.choice(DIRECTORIES).unwrap();
        let name = self.rng.choice(PROJECTS).unwrap();
        self.start_session_in(host, &format!("{directory}/{name}"));
    }

    pub fn start_session_in(&mut self, host: usize, project: &str) {
        let agent = self.agent;
        let machine = &self.hosts[host].machine;
        let session = Session::new(
            machine,
            agent,
            agent.get_default_directory(),
            project,
            &self.test_env.generate_uuid(),
        );
        self.log_step(host, &format!("starts {} in {project}", &session.id[..8]));
        session.create();
        self.history.add_non_turn_lines(&session, &session.read_bytes());
        self.append_user_message(host, &session);
    }

    /// Returns the line of the next turn and its signed text, if any.
    fn format_next_turn(&mut self, session: &Session) -> (String, Option<String>) {
        let turn = self.history.count_turns();
        let file = session.project.join("a.rs");
        let file = file.to_str().unwrap();
        let text = format!("Turn {turn}. Open {file}, not {{{{SYNC_HOME}}}}/b.rs.");
        let mut blocks =
            vec![json!({ "type": "text", "text": text }), self.agent.build_read_call(file)];
        let signed = self.rng.bool().then(|| format!("I should read {file} first."));
        blocks.extend(signed.iter().map(|text| self.agent.build_thinking(text, "c2ln")));
        let record = session.with_next_context(|context| {
            self.agent.build_message(context, "assistant", json!(blocks))
        });
        // The added field has formatting that a JSON round trip would change.
        (record.to_string().replacen('{', r#"{"odd": [1.10,"\u00e9\/"],"#, 1), signed)
    }

    /// Terminates a torn last line with a newline, as an agent does before it appends.
    fn terminate_torn_line(session: &Session) {
        if session.read_bytes().last().is_some_and(|&byte| byte != b'\n') {
            session.append("\n");
        }
    }

    fn write_turn(&mut self, host: usize, session: &Session, description: &str) -> String {
        Self::terminate_torn_line(session);
        self.log_session_step(
            host,
            session,
            &format!("{description} turn {}", self.history.count_turns()),
        );
        let (line, signed) = self.format_next_turn(session);
        self.history.add_turn(session, &line, signed);
        line + "\n"
    }

    fn append_user_message(&mut self, host: usize, session: &Session) {
        session.append(self.write_turn(host, session, "writes"));
    }

    /// Appends a turn on every host that has a session with the same turns as `session`.
    fn diverge_session(&mut self, _: usize, session: &Session) {
        let shared = self.history.read_turns(session);
        for host in 0..self.hosts.len() {
            let mut sessions = self.hosts[host].list_sessions(&self.history).into_iter();
            if let Some((_, copy)) = sessions.find(|(turns, _)| *turns == shared) {
                self.hosts[host].finish_line(&copy.path);
                self.append_user_message(host, &copy);
            }
        }
    }

    fn write_partial_line(&mut self, host: usize, session: &Session) {
        let line = self.write_turn(host, session, "begins to write");
        // The split is after the turn number, so `start` is not a prefix of another machine's line.
        let (start, rest) = line.split_at(line.find(". Open").unwrap() + 1);
        session.append(start);
        self.hosts[host].unfinished_lines.insert(session.path.clone(), rest.to_owned());
    }

    fn crash_during_write(&mut self, host: usize, session: &Session) {
        Self::terminate_torn_line(session);
        let line = session.format_next_line("Never finished");
        // The line is truncated before the first path, whose length depends on the temporary
        // directory.
        let torn = &line[..self.rng.usize(1..line.find("finished").unwrap())];
        self.log_session_step(host, session, &format!("crashes after `{torn}`"));
        self.history.add_non_turn_lines(session, torn.as_bytes());
        session.append(torn);
        session.set_mtime(get_past_time(DAY));
    }

    fn write_invalid_line(&mut self, host: usize, session: &Session) {
        Self::terminate_torn_line(session);
        self.log_session_step(host, session, "writes a non-JSON line");
        let invalid_line = b"\0\0\xff not JSON\n";
        self.history.add_non_turn_lines(session, invalid_line);
        session.append(invalid_line);
    }

    fn open(&mut self, host: usize, session: &Session) {
        if self.agent.registers_open_sessions() {
            self.log_session_step(host, session, "opens the session and closes any other");
            self.hosts[host].close_session();
            let entry = session.mark_open(std::process::id());
            self.hosts[host].open = Some((session.path.clone(), entry));
        }
    }

    fn quit_session(&mut self, host: usize, session: &Session) {
        Self::terminate_torn_line(session);
        self.log_session_step(host, session, "quits");
        let initial_length = session.read_bytes().len();
        session.append_exit_records();
        self.history.add_non_turn_lines(session, &session.read_bytes()[initial_length..]);
        self.hosts[host].close_session();
    }

    fn delete_session(&mut self, host: usize, session: &Session) {
        self.log_session_step(host, session, "deletes the file");
        self.hosts[host].deleted.extend(self.history.read_turns(session));
        self.hosts[host].close_session();
        session.delete();
    }
}
