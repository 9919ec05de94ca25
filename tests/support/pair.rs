//! The two-machine fixture that most sync tests use.

use serde_json::Value;

use super::agent::Agent;
use super::environment::{TestEnvironment, sync_all};
use super::machine::Machine;
use super::session::Session;

/// A laptop, a desktop, and a session in `~/dev/app` that starts on the laptop with the prompt
/// "first".
pub struct Pair {
    pub test_env: TestEnvironment,
    pub laptop: Machine,
    pub desktop: Machine,
    pub original: Session,
    pub copy: Session,
}

impl Pair {
    /// Creates the fixture without syncing.
    pub fn create_unsynced(agent: Agent) -> Self {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        let (laptop, desktop) = (laptop.with_agent(agent), desktop.with_agent(agent));
        let original = laptop.start_session(agent, "dev/app", "first");
        let copy = original.locate_on(&desktop);
        agent.register_directory(copy.get_directory(), &copy.project);
        Self { test_env, laptop, desktop, original, copy }
    }

    /// Creates the fixture, and syncs the session to the desktop.
    #[track_caller]
    pub fn create_synced(agent: Agent) -> Self {
        let pair = Self::create_unsynced(agent);
        pair.sync_laptop_to_desktop();
        pair.copy.assert_copy_of(&pair.original);
        pair
    }

    /// Syncs the laptop, and then the desktop.
    #[track_caller]
    pub fn sync_laptop_to_desktop(&self) {
        self.laptop.sync();
        self.desktop.sync();
    }

    #[track_caller]
    pub fn sync_both_ways(&self) {
        sync_all(&[&self.laptop, &self.desktop]);
    }

    #[track_caller]
    pub fn assert_idempotent(&self) {
        self.test_env.assert_idempotent(&[&self.laptop, &self.desktop]);
    }

    /// Asserts that each machine has one session with `messages`, and that further runs change
    /// nothing.
    #[track_caller]
    pub fn assert_converged(&self, messages: &[&str]) {
        for session in [&self.original, &self.copy] {
            assert_eq!(list_conversations(&session.machine, session.agent), [messages]);
            assert_eq!(session.read_messages(), messages);
        }
        self.assert_idempotent();
    }

    /// Creates a third machine and syncs it once.
    #[track_caller]
    pub fn create_synced_machine(&self) -> Machine {
        let machine =
            self.test_env.create_machine("server", "srv/carol").with_agent(self.original.agent);
        machine.sync();
        machine
    }
}

/// Returns the messages of each session of `agent` on `machine`, sorted.
pub fn list_conversations(machine: &Machine, agent: Agent) -> Vec<Vec<String>> {
    let mut conversations: Vec<_> =
        machine.list_sessions(agent).iter().map(Session::read_messages).collect();
    conversations.sort();
    conversations
}

/// Returns the string field `key` of each of `items`.
#[track_caller]
pub fn collect_field<'a>(items: &'a [Value], key: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[key].as_str().unwrap()).collect()
}

/// Returns a pair in which the laptop appended "left" and the desktop appended "right".
pub fn create_diverged_pair(agent: Agent) -> Pair {
    let pair = Pair::create_synced(agent);
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.sync_both_ways();
    pair
}
