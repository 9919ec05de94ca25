//! Checks the plans for a Claude Code session whose local file is in various states.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::destination::Destination;
use super::plan::{FilePlan, Operation, SegmentArena, Trigger};
use super::writer::Writer;
use crate::error::Cause;
use crate::format::{SessionGroupId, Stream};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::pipeline::{archive_local_files, discover_files};
use crate::workspace::Workspace;

const SESSION_ID: &str = "0b9c1f6e-52d4-4a37-9d0e-7f3a6c2e8b11";

/// A scratch home with the default manifest.
struct Fixture {
    home: TempDir,
    env: Environment,
    config: Config,
}

impl Fixture {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let env = Environment::from_vars([("HOME", home.path())]).unwrap();
        let config =
            Config::parse("machine: test", &home.path().join("chronicle.yaml"), &env).unwrap();
        Self { home, env, config }
    }

    fn open_workspace(&self) -> Workspace<'_> {
        Workspace::open(&self.config, &self.env, Mode::Real, &()).unwrap()
    }

    fn get_transcript_path(&self) -> PathBuf {
        self.home.path().join(format!(".claude/projects/-app/{SESSION_ID}.jsonl"))
    }

    /// Writes a transcript with one turn for each letter in `turns`.
    fn write_transcript(&self, turns: &str) {
        let format_turn = |turn| {
            let record = serde_json::json!({
                "type": "user", "uuid": turn, "sessionId": SESSION_ID, "cwd": "/app",
                "message": { "role": "user", "content": turn },
            });
            format!("{record}\n")
        };
        let path = self.get_transcript_path();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, turns.chars().map(format_turn).collect::<String>()).unwrap();
    }

    /// Archives each of `versions` of the transcript in turn. The file keeps the last version.
    fn archive_versions(&self, versions: &[&str]) {
        for turns in versions {
            self.write_transcript(turns);
            archive_local_files(&self.open_workspace()).unwrap();
        }
    }

    /// Returns one line for each step and error in the session's plan.
    fn describe_plan(&self) -> Vec<String> {
        let workspace = self.open_workspace();
        let destination =
            Destination::new(&workspace, workspace.find_agent("claude").unwrap()).unwrap();
        let group_id = SessionGroupId::from_session_id(SESSION_ID);
        let stream = Stream { agent: "claude".into(), group_id, file: "{id}.jsonl".into() };
        let arena = SegmentArena::new();
        let mut writer = Writer::new(&destination, Trigger::Sync);
        writer.load_files(group_id).unwrap();
        let plans = writer.create_planner(&arena).plan_transcripts(&[(stream, 0)]).unwrap();
        plans.iter().flat_map(describe_file_plan).collect()
    }
}

fn describe_file_plan(plan: &FilePlan) -> Vec<String> {
    let mut descriptions = Vec::new();
    for step in &plan.steps {
        if let Operation::CreateLog { lines } | Operation::ExtendLog { lines, .. } = &step.operation
        {
            let action = step.get_action().unwrap().get_name();
            descriptions.push(format!("{action} with {} lines", lines.list_line_ids().count()));
        }
    }
    if let Some(error) = &plan.error {
        assert_eq!(error.cause, Cause::FileChanged);
        descriptions.push("waits".to_owned());
    }
    descriptions
}

#[test]
fn plans_nothing_for_current_file() {
    let fixture = Fixture::new();
    fixture.archive_versions(&["abc"]);
    assert_eq!(fixture.describe_plan(), [""; 0]);
}

#[test]
fn plans_only_missing_lines_and_writes_nothing() {
    let fixture = Fixture::new();
    fixture.archive_versions(&["abcde", "abc"]);
    let old_bytes = fs::read(fixture.get_transcript_path()).unwrap();
    assert_eq!(fixture.describe_plan(), ["extended with 2 lines"]);
    assert_eq!(fs::read(fixture.get_transcript_path()).unwrap(), old_bytes);
}

#[test]
fn plans_fork_for_diverged_branch() {
    let fixture = Fixture::new();
    fixture.archive_versions(&["abcde", "abx"]);
    assert_eq!(fixture.describe_plan(), ["forked with 5 lines"]);
}

#[test]
fn plans_no_write_until_changed_file_is_read() {
    let fixture = Fixture::new();
    fixture.archive_versions(&["abcde", "abc"]);
    fixture.write_transcript("abcx");
    discover_files(&fixture.open_workspace()).unwrap();
    assert_eq!(fixture.describe_plan(), ["waits"]);
}

#[test]
fn plans_nothing_for_deleted_file() {
    let fixture = Fixture::new();
    fixture.archive_versions(&["abc"]);
    fs::remove_file(fixture.get_transcript_path()).unwrap();
    discover_files(&fixture.open_workspace()).unwrap();
    assert_eq!(fixture.describe_plan(), [""; 0]);
}
