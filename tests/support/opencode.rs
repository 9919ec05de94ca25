//! A test machine with a mock of OpenCode.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::environment::TestEnvironment;
use super::files::read_text;
use super::get_project_file;
use super::machine::{Machine, STORE};

pub const ID: &str = "ses_d28af22deffeEclUaMQe7QA4MR";
const DATABASE: &str = ".local/share/opencode/opencode.db";

pub struct User(Machine);

impl Deref for User {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.0
    }
}

/// Creates two machines, each with OpenCode and the project `app`.
pub fn create_pair() -> (TestEnvironment, User, User) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let [laptop, desktop] = [laptop, desktop].map(|machine| {
        symlink(
            get_project_file("tests/support/opencode.py"),
            machine.create_parent_directories("bin/opencode"),
        )
        .unwrap();
        machine.write("app/README.md", "");
        machine.write("calls", "");
        let path = format!("{}:{}", machine.format_path("bin"), std::env::var("PATH").unwrap());
        User(machine.with_variable("PATH", path))
    });
    (test_env, laptop, desktop)
}

impl User {
    fn run_opencode(&self, args: [&str; 2]) -> Vec<u8> {
        let calls = read_text(&self.resolve_path("calls"));
        let mut command = self.create_program_command(self.resolve_path("bin/opencode"));
        command
            .env("OPENCODE_DB", self.create_parent_directories(DATABASE))
            .env("CHRONICLE_NO_HOOKS", "");
        let output = command.args(args).current_dir(self.resolve_path("app")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self.write("calls", calls);
        output.stdout
    }

    pub fn import(&self, export: &str) {
        self.write("export.json", export);
        self.run_opencode(["import", &self.format_path("export.json")]);
    }

    pub fn export(&self, session: &str) -> Value {
        serde_json::from_slice(&self.run_opencode(["export", session])).unwrap()
    }

    /// Appends a prompt and a reply to `session`, and creates the session if necessary.
    pub fn append_turn(&self, session: &str, text: &str) {
        self.import_messages(
            session,
            &[self.build_prompt(session, text), self.build_reply(session, "stop")],
        );
    }

    pub fn build_prompt(&self, session: &str, text: &str) -> Value {
        self.build_message(
            session,
            json!({ "role": "user" }),
            json!({ "type": "text", "text": text }),
        )
    }

    pub fn build_reply(&self, session: &str, finish: &str) -> Value {
        let info = json!({ "role": "assistant", "finish": finish, "path": { "cwd": self.format_path("app") } });
        let mut reply =
            self.build_message(session, info, json!({ "type": "text", "text": "Done" }));
        reply["info"]["time"]["completed"] = reply["info"]["time"]["created"].clone();
        reply
    }

    fn build_message(&self, session: &str, mut info: Value, mut part: Value) -> Value {
        let now =
            self.test_env.advance_clock().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        info["time"] = json!({ "created": now });
        info["id"] = json!(format!("msg_{now}"));
        info["sessionID"] = json!(session);
        part["id"] = json!(format!("prt_{now}"));
        part["sessionID"] = json!(session);
        part["messageID"] = info["id"].clone();
        json!({ "info": info, "parts": [part] })
    }

    pub fn import_messages(&self, session: &str, messages: &[Value]) {
        let now = &messages[0]["info"]["time"]["created"];
        let info =
            json!({ "id": session, "title": "Work", "time": { "created": now, "updated": now } });
        self.import(&json!({ "info": info, "messages": messages }).to_string());
    }

    pub fn execute_sql(&self, statements: &str) {
        Connection::open(self.resolve_path(DATABASE)).unwrap().execute_batch(statements).unwrap();
    }

    /// Returns the ids of OpenCode's sessions, oldest first.
    pub fn list_session_ids(&self) -> Vec<String> {
        let database = Connection::open(self.resolve_path(DATABASE)).unwrap();
        let mut query = database.prepare("SELECT id FROM session ORDER BY rowid").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Returns the prompts of each session, joined by spaces.
    pub fn list_conversations(&self) -> Vec<String> {
        let join_prompts = |id: &String| {
            let export = self.export(id);
            let messages = export["messages"].as_array().unwrap().iter();
            let user_messages = messages.filter(|message| message["info"]["role"] == "user");
            let texts = user_messages.map(|message| message["parts"][0]["text"].as_str().unwrap());
            texts.collect::<Vec<_>>().join(" ")
        };
        self.list_session_ids().iter().map(join_prompts).collect()
    }

    /// Returns and clears the log of chronicle's calls to OpenCode. Panics if a call had hooks
    /// enabled.
    pub fn take_calls(&self) -> Vec<String> {
        let calls = read_text(&self.resolve_path("calls"));
        self.write("calls", "");
        calls.lines().map(|call| call.strip_suffix(" 1").unwrap().to_owned()).collect()
    }

    pub fn set_broken(&self, is_broken: bool) {
        if is_broken {
            self.write("broken", "");
        } else {
            fs::remove_file(self.resolve_path("broken")).unwrap();
        }
    }

    pub fn get_mirror_path(&self, session: &str) -> PathBuf {
        self.resolve_path(format!("{STORE}/mirrors/opencode/{session}.jsonl"))
    }
}

/// Asserts that further runs push nothing, defer nothing and do not start OpenCode.
#[track_caller]
pub fn assert_idle(test_env: &TestEnvironment, users: [&User; 2]) {
    for user in users {
        user.take_calls();
    }
    let tip = test_env.get_remote().get_tip();
    for user in users.iter().chain(&users) {
        let report = user.run_json(&["run"], 0);
        assert_eq!(report["waiting"], json!([]), "{report:#}");
        assert_eq!(test_env.get_remote().get_tip(), tip, "{report:#}");
        assert_eq!(user.take_calls(), [""; 0]);
    }
}
