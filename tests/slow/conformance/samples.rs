//! Transcripts from the real agents sync without loss.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::agent::Agent::{self, Codex, Cursor, Gemini};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, list_files_recursively, read_text, write};
use crate::support::get_sample_path;
use crate::support::machine::Machine;
use crate::support::session::Session;

/// Replaces the home directories in `sample` with the home directory of `machine`.
fn replace_home(sample: &str, machine: &Machine) -> String {
    // `/Users/alice2` only shares a prefix with the home directory, so it must stay unchanged.
    let home = |part: &str| part.replace("/Users/alice", "\0").replace("/home/user", "\0");
    let parts: Vec<_> = sample.split("/Users/alice2").map(home).collect();
    parts.join("/Users/alice2").replace('\0', &machine.format_path(""))
}

/// Recomputes a fork's `end_byte_offset` in `rollout` from its parent's content in `others`.
fn recompute_fork_offset(rollout: &str, others: &[(PathBuf, String)]) -> String {
    let header: Value = serde_json::from_str(rollout.lines().next().unwrap()).unwrap_or_default();
    let base = &header["payload"]["history_base"];
    let Some(id) = base["thread_id"].as_str() else { return rollout.into() };
    let (_, parent) = others.iter().find(|(path, _)| path.to_str().unwrap().contains(id)).unwrap();
    let lines = base["end_ordinal_exclusive"].as_u64().unwrap() as usize;
    let offset: usize = parent.split_inclusive('\n').take(lines).map(str::len).sum();
    let field = |value: &dyn ToString| format!("\"end_byte_offset\":{}", value.to_string());
    rollout.replace(&field(&base["end_byte_offset"]), &field(&offset))
}

/// Writes `files(&laptop)`, syncs, and asserts that the desktop has exactly `files(&desktop)`.
fn assert_files_sync(files: impl Fn(&Machine) -> Vec<(PathBuf, String)>) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let (laptop, desktop) = (laptop.with_agent(Codex), desktop.with_agent(Codex));
    for (path, text) in &files(&laptop) {
        write(path, text);
    }
    let expected = files(&desktop);
    // Existing Gemini CLI markers on the desktop determine the project directory names.
    let markers = expected.iter().filter(|(path, _)| Gemini.is_marker(path));
    for (path, text) in markers {
        write(path, text);
    }
    let before = laptop.take_snapshot();
    sync_all(&[&laptop, &desktop]);

    laptop.take_snapshot().assert_unchanged_since(&before);
    assert!(expected.len() > 3);
    for (path, text) in &expected {
        assert_bytes(path, text);
    }
    let received = desktop.take_snapshot();
    let is_unexpected =
        |path: &&Path| !Codex.is_marker(path) && expected.iter().all(|(known, _)| known != path);
    assert_eq!(received.list_paths().into_iter().find(is_unexpected), None);
    test_env.assert_idempotent(&[&laptop, &desktop]);
    desktop.run(&["verify"], 0);
}

#[test]
#[ignore = "needs the sample transcripts"]
fn syncs_recorded_codex_and_gemini_home_byte_for_byte_except_paths() {
    let home = get_sample_path("codex-gemini-opencode/home");
    let mut paths = [".codex", ".gemini/tmp"]
        .map(|directory| list_files_recursively(&home.join(directory)))
        .concat();
    paths.sort();
    assert_files_sync(|machine| {
        let relocate = |path: &PathBuf| {
            (
                machine.resolve_path(path.strip_prefix(&home).unwrap()),
                replace_home(&read_text(path), machine),
            )
        };
        let files: Vec<_> = paths.iter().map(relocate).collect();
        files
            .iter()
            .map(|(path, text)| (path.clone(), recompute_fork_offset(text, &files)))
            .collect()
    });
}

/// Returns the path and content of each third-party sample in `directory`, as a session in `~/app`.
fn list_public_samples(
    root: &Path,
    agent: Agent,
    directory: &str,
    machine: &Machine,
) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for (number, path) in list_files_recursively(&root.join(directory)).iter().enumerate() {
        let text = replace_home(&read_text(path), machine);
        let first: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap_or_default();
        let first = serde_json::from_str(&text).unwrap_or(first);
        let generated_id = format!("{number:08}-0000-4000-8000-000000000000");
        let ids = [&first["payload"]["id"], &first["sessionId"]];
        let id = ids.iter().find_map(|id| id.as_str()).unwrap_or(&generated_id);
        let session = Session::new(machine, agent, agent.get_default_directory(), "app", id);
        let name = match agent {
            // Some samples share an id prefix, so distinct times keep the file names unique.
            Gemini => agent.format_file_name(
                id,
                std::time::UNIX_EPOCH + std::time::Duration::from_secs(60 * number as u64),
            ),
            _ => agent.format_file_name(id, std::time::UNIX_EPOCH),
        };
        files.push((
            session.get_directory().join(name).with_extension(path.extension().unwrap()),
            text,
        ));
    }
    files
}

#[test]
#[ignore = "needs the sample transcripts"]
fn syncs_third_party_transcripts_byte_for_byte_except_paths() {
    let root = get_sample_path("public");
    assert_files_sync(|machine| {
        let directories = [
            (Codex, "atuin/codex"),
            (Codex, "agent-sessions/codex"),
            (Gemini, "agent-sessions/gemini"),
            (Cursor, "agent-sessions/cursor"),
        ];
        let mut files = directories
            .map(|(agent, directory)| list_public_samples(&root, agent, directory, machine))
            .concat();
        files.push((
            machine.resolve_path(".gemini/tmp/app/.project_root"),
            machine.format_path("app"),
        ));
        files
    });
}
