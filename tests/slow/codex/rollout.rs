//! Writes rollouts as Codex does.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::files;
use crate::support::machine::Machine;

pub struct Rollout {
    machine: Machine,
    pub id: String,
    pub path: PathBuf,
}

/// Returns the rollout paths of all threads on `machine`.
pub fn list_paths(machine: &Machine) -> Vec<PathBuf> {
    let directories = [".codex/sessions", ".codex/archived_sessions"];
    directories
        .iter()
        .flat_map(|directory| files::list_files_recursively(&machine.resolve_path(directory)))
        .collect()
}

impl Rollout {
    pub fn start_thread(machine: &Machine, text: &str) -> Self {
        Self::create(machine, Some(0), json!({ "history_mode": "paginated" }), text)
    }

    pub fn start_legacy(machine: &Machine, text: &str) -> Self {
        Self::create(machine, None, json!({}), text)
    }

    pub fn fork_thread(&self, text: &str) -> Self {
        let (end, size) = (self.get_next_ordinal(), files::read(&self.path).len());
        let base =
            json!({ "thread_id": self.id, "end_ordinal_exclusive": end, "end_byte_offset": size });
        Self::create(&self.machine, end, json!({ "history_base": base }), text)
    }

    pub fn start_subagent(&self, text: &str) -> Self {
        Self::create(&self.machine, Some(0), json!({ "parent_thread_id": self.id }), text)
    }

    fn create(machine: &Machine, ordinal: Option<u64>, mut meta: Value, text: &str) -> Self {
        let id = machine.test_env.generate_uuid();
        let name = format!(".codex/sessions/2027/01/02/rollout-2027-01-02T16-51-32-{id}.jsonl");
        meta["id"] = json!(id);
        meta["cwd"] = json!(machine.format_path("app"));
        meta["model_provider"] = json!("openai");
        let rollout = Self { machine: machine.clone(), id, path: machine.resolve_path(name) };
        rollout.append_record(ordinal, "session_meta", meta);
        rollout.append_user_message(text);
        rollout
    }

    /// Returns the only rollout of thread `id` on `machine`.
    #[track_caller]
    pub fn find_rollout(machine: &Machine, id: &str) -> Self {
        let mut paths = list_paths(machine);
        paths.retain(|path| path.to_string_lossy().contains(id));
        let [path] = paths.try_into().expect("one file");
        Self { machine: machine.clone(), id: id.to_owned(), path }
    }

    #[track_caller]
    pub fn locate_on(&self, machine: &Machine) -> Self {
        Self::find_rollout(machine, &self.id)
    }

    pub fn append_user_message(&self, text: &str) {
        let content =
            json!([{ "text": text }, { "text": self.machine.format_path("app/notes.md") }]);
        let message = json!({ "type": "message", "role": "user", "content": content });
        self.append_record(self.get_next_ordinal(), "response_item", message);
    }

    fn append_record(&self, ordinal: Option<u64>, kind: &str, payload: Value) {
        let time =
            jiff::Timestamp::try_from(self.machine.test_env.advance_clock()).unwrap().to_string();
        let mut line = json!({ "timestamp": time, "type": kind, "payload": payload });
        if let Some(ordinal) = ordinal {
            line["ordinal"] = json!(ordinal);
        }
        files::append(&self.path, format!("{line}\n"));
    }

    fn get_next_ordinal(&self) -> Option<u64> {
        Some(self.read_records().last()?["ordinal"].as_u64()? + 1)
    }

    pub fn read_records(&self) -> Vec<Value> {
        parse_records(&self.read_bytes())
    }

    fn read_bytes(&self) -> Vec<u8> {
        let bytes = files::read(&self.path);
        let is_compressed = self.path.extension().unwrap() == "zst";
        if is_compressed { zstd::decode_all(&bytes[..]).unwrap() } else { bytes }
    }

    /// Returns the turns that the model would receive, including the parent's up to the byte
    /// offset.
    pub fn format_turns(&self) -> String {
        self.read_turns(&self.read_bytes()).join(" ")
    }

    fn read_turns(&self, bytes: &[u8]) -> Vec<String> {
        assert!(bytes.ends_with(b"\n"), "`end_byte_offset` is not at a line boundary");
        let records = parse_records(bytes);
        let base = &records[0]["payload"]["history_base"];
        let mut turns = base["thread_id"].as_str().map_or(Vec::new(), |id| {
            let parent = Self::find_rollout(&self.machine, id);
            parent.read_turns(
                &parent.read_bytes()[..base["end_byte_offset"].as_u64().unwrap() as usize],
            )
        });
        let texts =
            records.iter().filter_map(|line| line["payload"]["content"][0]["text"].as_str());
        turns.extend(texts.map(str::to_owned));
        turns
    }

    pub fn archive_rollout(&mut self) {
        let name = self.path.file_name().unwrap().to_string_lossy();
        let target_path =
            self.machine.create_parent_directories(&format!(".codex/archived_sessions/{name}"));
        fs::rename(&self.path, &target_path).unwrap();
        self.path = target_path;
    }

    pub fn compress_rollout(&mut self) {
        let compressed = zstd::encode_all(&self.read_bytes()[..], 0).unwrap();
        self.replace_file(self.path.with_extension("jsonl.zst"), &compressed);
    }

    /// Adds ordinals to all lines, as `codex migrate-rollouts --apply` does.
    pub fn migrate_rollout(&mut self) {
        let numbered = self.read_records().into_iter().enumerate().map(|(ordinal, mut line)| {
            line["ordinal"] = json!(ordinal);
            format!("{line}\n")
        });
        self.replace_file(self.path.clone(), numbered.collect::<String>().as_bytes());
    }

    fn replace_file(&mut self, target_path: PathBuf, bytes: &[u8]) {
        let mtime = files::read_mtime(&self.path);
        fs::remove_file(&self.path).unwrap();
        files::write(&target_path, bytes);
        files::set_mtime(&target_path, mtime);
        self.path = target_path;
    }
}

fn parse_records(bytes: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(bytes).into_iter().map(Result::unwrap).collect()
}
