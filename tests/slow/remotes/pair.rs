//! Two machines and a server, with the assertions that apply to every transport.

use crate::remotes::port::Port;
use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;

pub struct Pair {
    pub test_env: TestEnvironment,
    pub laptop: Machine,
    pub desktop: Machine,
    pub port: Port,
}

impl Pair {
    pub fn assert_syncs_both_ways(&self) {
        let Self { test_env, laptop, desktop, .. } = self;
        let sessions = Agent::ALL.map(|agent| laptop.start_session(agent, "app", "hello"));
        laptop.sync();
        desktop.sync();
        for session in &sessions {
            session.locate_on(desktop).assert_copy_of(session);
            session.locate_on(desktop).append_user_message("and back");
        }
        desktop.sync();
        laptop.sync();
        for session in &sessions {
            assert_eq!(session.read_messages(), ["hello", "and back"]);
        }
        test_env.assert_idempotent(&[laptop, desktop]);
    }

    /// Syncs a pack that exceeds both the pipe buffer and one HTTP chunk.
    pub fn assert_transfers_large_pack(&self) {
        let mut rng = fastrand::Rng::with_seed(1);
        let random_text: String = (0..3 << 20).map(|_| rng.alphanumeric()).collect();
        let session = self.laptop.start_session(Agent::Claude, "app", &random_text);
        self.laptop.sync();
        assert!(self.test_env.get_remote().measure_size() > 2 << 20);
        self.desktop.sync();
        session.locate_on(&self.desktop).assert_copy_of(&session);
    }

    pub fn assert_recovers_after_outage(&self) {
        let session = self.laptop.start_session(Agent::Claude, "app", "written offline");
        self.port.set_down(true);
        assert_contains(&self.laptop.run(&["run"], 75).stderr, "cannot connect to");
        assert_eq!(
            self.laptop.list_archived_sessions(&[])[0]["id"],
            session.id,
            "the session must be archived while offline"
        );
        assert_eq!(self.test_env.get_remote().get_tip(), None);

        self.port.set_down(false);
        self.laptop.sync();
        self.desktop.sync();
        session.locate_on(&self.desktop).assert_copy_of(&session);
    }

    pub fn assert_reports_hook_rejection(&self) {
        let remote = self.test_env.get_remote();
        remote.install_hook("pre-receive", "echo 'over quota by 3 GB' >&2; exit 1");
        self.laptop.start_session(Agent::Pi, "app", "hello");
        assert_contains(&self.laptop.run(&["run"], 1).stderr, "over quota by 3 GB");
        assert_eq!(remote.get_tip(), None);

        remote.remove_hook("pre-receive");
        self.laptop.sync();
        assert!(remote.contains_text("hello"));
    }

    /// Returns the connection counts of an idle run, a pushing run and a fetching run.
    pub fn count_connections(&self) -> [usize; 3] {
        let session = self.laptop.start_session(Agent::Claude, "app", "hello");
        let count = |machine: &Machine| {
            machine.sync();
            self.port.take_connections()
        };
        count(&self.laptop);
        count(&self.desktop);
        let idle = count(&self.laptop);
        session.append_user_message("more");
        let counts = [idle, count(&self.laptop), count(&self.desktop)];
        assert_eq!(session.locate_on(&self.desktop).read_messages(), ["hello", "more"]);
        counts
    }

    /// Asserts that the laptop's run fails with each of `reasons`, without prompting or pushing.
    #[track_caller]
    pub fn assert_refused(&self, reasons: &[&str]) -> String {
        self.laptop.start_session(Agent::Claude, "app", "hello");
        let output = crate::support::programs::with_askpass(self.laptop.clone()).run(&["run"], 1);
        // Messages are wrapped at columns that depend on the lengths of the paths in them.
        let words: Vec<_> = output.stderr.split_whitespace().filter(|word| *word != "│").collect();
        for reason in reasons {
            assert_contains(&words.join(" "), reason);
        }
        assert!(!self.laptop.resolve_path("asked").exists(), "the askpass program was called");
        assert_eq!(self.test_env.get_remote().get_tip(), None);
        output.stdout + &output.stderr
    }
}

/// Sets the remote of `machine` to `url`, with `extra_keys` in YAML flow style.
pub fn configure_remote(machine: &Machine, url: &str, extra_keys: &str) {
    machine.write_manifest(&format!("remotes: {{ origin: {{ url: '{url}', {extra_keys} }} }}"));
}
