//! Segments with path traversal in their headers, and decompression bombs.

use serde_json::{Value, json};

use crate::guards::forged_remote::{FILE, ForgedRemote, SETTINGS};
use crate::support::assert_contains;
use crate::support::files::{list_files_recursively, read_text};
use crate::support::remote::git;

/// Creates a remote with one segment for each header override that `changes` returns.
fn forge_headers(changes: impl FnOnce(&str) -> Vec<Value>) -> ForgedRemote {
    let fixture = ForgedRemote::new();
    let changes = changes(&fixture.reader.format_path("outside"));
    let blobs: Vec<_> = changes.iter().map(|change| fixture.write_segment(change)).collect();
    let names: Vec<_> = blobs.iter().map(|blob| format!("x{blob}.zst")).collect();
    let entries = names.iter().zip(&blobs).map(|(name, blob)| (FILE, &**name, &**blob));
    fixture.add_root_entries(&entries.collect::<Vec<_>>());
    fixture
}

/// Returns the number of files on the reader that contain a forged line.
fn count_forged_files(fixture: &ForgedRemote) -> usize {
    let files = fixture.reader.take_snapshot().0;
    files.keys().filter(|path| read_text(path).contains("\"forged\"")).count()
}

#[track_caller]
fn assert_refused(restore_status: i32, changes: impl FnOnce(&str) -> Vec<Value>) {
    let fixture = forge_headers(changes);
    assert_contains(&fixture.assert_sync_is_confined(3).stderr, "skipped");
    assert_eq!(
        count_forged_files(&fixture),
        0,
        "{:#?}",
        list_files_recursively(&fixture.reader.resolve_path(".claude"))
    );
    fixture.run_confined(&["restore", "--all", "--force"], restore_status);
    assert_eq!(count_forged_files(&fixture), 0);
}

/// Guards against the other tests passing only because forged segments cannot be parsed.
#[test]
fn materializes_forged_segments_with_valid_paths() {
    let fixture = forge_headers(|_| {
        vec![
            json!({}),
            json!({ "file": "{id}/tool-results/a.txt" }),
            json!({ "file": "memory/a.md", "session": null }),
        ]
    });
    fixture.assert_sync_is_confined(0);
    assert_eq!(count_forged_files(&fixture), 3);
}

#[test]
fn rejects_path_traversal_in_file_name() {
    assert_refused(3, |outside| {
        vec![
            json!({ "file": "../../../{id}.jsonl" }),
            json!({ "file": format!("{outside}/{{id}}.jsonl") }),
            json!({ "file": "{id}/tool-results/../../../../settings.json" }),
            json!({ "file": "{id}/subagents/../../../../history.jsonl" }),
            json!({ "file": "memory/../../../CLAUDE.md", "session": null }),
            json!({ "file": "{id}/tool-results/a\0/../b" }),
        ]
    });
}

#[test]
fn rejects_path_traversal_in_session_id() {
    assert_refused(3, |outside| {
        let ids = ["../../history", "a/../../../history", outside, ""];
        let transcripts = ids.map(|id| json!({ "session": id }));
        let sidecars =
            ["..", "../.."].map(|id| json!({ "session": id, "file": "{id}/tool-results/a" }));
        [&transcripts[..], &sidecars].concat()
    });
}

#[test]
fn rejects_path_traversal_in_header_directory() {
    let fixture = forge_headers(|outside| {
        let directories = ["..", "/..", "/../..", "/a/../..", outside, "/{{SYNC_HOME}}", "/", ""];
        let build_overrides = |directory| {
            [
                json!({ "folder": directory }),
                json!({ "folder": directory, "file": "memory/a.md", "session": null }),
            ]
        };
        directories.into_iter().flat_map(build_overrides).collect()
    });
    fixture.assert_sync_is_confined(3);
}

#[test]
fn confines_path_traversal_in_project_or_token_to_session_directory() {
    let fixture = forge_headers(|outside| {
        vec![
            json!({ "project": "~/../../.." }),
            json!({ "project": outside, "moved": true }),
            json!({ "project": "~/a", "tokens": [{ "name": "../A", "path": "../.." }] }),
        ]
    });
    fixture.assert_sync_is_confined(0);
    assert_eq!(count_forged_files(&fixture), 3);
}

#[test]
fn never_materializes_settings_file() {
    assert_refused(0, |_| {
        let files =
            ["settings.json", "../../settings.json", "{id}/settings.json", "memory/hook.sh"];
        let mut overrides = files.map(|file| json!({ "file": file })).to_vec();
        overrides.push(json!({ "file": SETTINGS, "folder": "/{{SYNC_HOME}}", "session": null }));
        overrides
    });
}

#[test]
fn reports_decompression_bomb_and_syncs_other_sessions() {
    let fixture = ForgedRemote::new();
    let valid_segment = fixture.write_segment(&json!({}));
    let valid_segment = git(&fixture.remote.path, &["cat-file", "blob", &valid_segment]);
    let valid_segment = zstd::decode_all(&valid_segment[..]).unwrap();
    // The padding replaces the header in the first blob, and extends the body in the second.
    let [header_bomb, body_bomb] = [&[][..], &valid_segment].map(|start| {
        let text = [start, &vec![b' '; 200 << 20]].concat();
        fixture.write_object("blob", &zstd::bulk::compress(&text, 1).unwrap())
    });
    fixture.add_root_entries(&[(FILE, "early.zst", &header_bomb), (FILE, "late.zst", &body_bomb)]);

    let stderr = fixture.assert_sync_is_confined(3).stderr;
    assert_contains(&stderr, "early.zst");
    assert_contains(&stderr, "expands to more than");
    assert_eq!(count_forged_files(&fixture), 0);
}
