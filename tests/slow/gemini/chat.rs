//! A mock of Gemini CLI.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::files::{append, list_files_recursively, read_text, replace, write};
use crate::support::machine::Machine;

pub const TMP: &str = ".gemini/tmp";

pub struct Chat {
    machine: Machine,
    pub path: PathBuf,
    pub id: String,
}

pub fn format_current_time(machine: &Machine) -> String {
    jiff::Timestamp::try_from(machine.test_env.advance_clock()).unwrap().to_string()
}

pub fn register_project(machine: &Machine, directory: &str, project: &str) {
    machine.write(&format!("{TMP}/{directory}/.project_root"), machine.format_path(project));
}

/// Returns the directory whose marker names `project`, as Gemini CLI would find it.
#[track_caller]
pub fn find_directory(machine: &Machine, project: &str) -> PathBuf {
    let mut markers = list_files_recursively(&machine.resolve_path(TMP));
    markers.retain(|file| {
        file.ends_with(".project_root") && read_text(file) == machine.format_path(project)
    });
    assert_eq!(markers.len(), 1, "{:#?}", list_files_recursively(&machine.resolve_path(TMP)));
    markers[0].parent().unwrap().to_owned()
}

impl Chat {
    pub fn start_chat(machine: &Machine, directory: &str, project: &str, text: &str) -> Self {
        register_project(machine, directory, project);
        let id = machine.test_env.generate_uuid();
        let path = machine.resolve_path(format!(
            "{TMP}/{directory}/chats/session-2027-01-02T16-51-{id:.8}.jsonl"
        ));
        let chat = Self { machine: machine.clone(), path, id };
        write(&chat.path, "");
        chat.append_record(json!({"sessionId": chat.id, "projectHash": "43aa", "startTime": format_current_time(machine), "kind": "main"}));
        chat.append_user_message(&format!(
            "<session_context>\n{}\n</session_context>",
            machine.format_path(project)
        ));
        chat.append_user_message(text);
        chat
    }

    /// Returns the chats that Gemini CLI would list in `project`.
    #[track_caller]
    pub fn list_chats(machine: &Machine, project: &str) -> Vec<Self> {
        let chats = find_directory(machine, project).join("chats");
        let mut files = list_files_recursively(&chats);
        files.retain(|file| file.parent() == Some(&chats) && file.extension().unwrap() == "jsonl");
        let open = |path: PathBuf| {
            let header: Value =
                serde_json::from_str(read_text(&path).lines().next().unwrap()).unwrap();
            Self {
                machine: machine.clone(),
                id: header["sessionId"].as_str().unwrap().into(),
                path,
            }
        };
        files.into_iter().map(open).collect()
    }

    #[track_caller]
    pub fn get_only_chat(machine: &Machine, project: &str) -> Self {
        let mut chats = Self::list_chats(machine, project);
        assert_eq!(chats.len(), 1);
        chats.remove(0)
    }

    pub fn append_record(&self, line: Value) {
        append(&self.path, format!("{line}\n"));
    }

    pub fn append_user_message(&self, text: &str) {
        let (id, time) =
            (self.machine.test_env.generate_uuid(), format_current_time(&self.machine));
        self.append_record(
            json!({"id": id, "timestamp": time, "type": "user", "content": [{"text": text}]}),
        );
        self.append_record(json!({"$set": {"lastUpdated": time}}));
    }

    pub fn resume_chat(&self) {
        self.append_record(json!({"$set": {"sessionId": self.id}}));
    }

    pub fn read_text(&self) -> String {
        read_text(&self.path)
    }

    /// Returns the chat's content with the home directory replaced by that of `other`.
    pub fn replace_home(&self, other: &Machine) -> Vec<u8> {
        replace(self.read_text().as_bytes(), &self.machine.format_path(""), &other.format_path(""))
    }
}
