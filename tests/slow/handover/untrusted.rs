//! Bundles that are damaged, too large, or have headers that no export writes.

use std::fs::File;

use serde_json::{Value, json};

use crate::handover::bundle::{create_colleague, export_bundle, read_bundle};
use crate::support::agent::Agent::Claude;
use crate::support::clones::APP_SSH_URL;
use crate::support::files::{self, Snapshot};
use crate::support::import::{NO_ACTIONS, run_import};
use crate::support::machine::Machine;
use crate::support::pair::Pair;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

fn build_bundle(segment_count: u32, frames: &[u8]) -> Vec<u8> {
    let magic = b"\x50\x2a\x4d\x18\x18\0\0\0chronicle bundle\0\0\0\x01";
    [&magic[..], &segment_count.to_be_bytes(), frames].concat()
}

/// Returns the segment of the bundle of `session`, with the header keys in `changes`.
fn build_frame(session: &Session, changes: Value, edit_body: impl Fn(&str) -> String) -> Vec<u8> {
    let text = read_bundle(&export_bundle(session));
    let (header, rest) = text.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    header.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    zstd::bulk::compress(format!("{header}\n{}", edit_body(rest)).as_bytes(), 0).unwrap()
}

#[track_caller]
fn assert_refused(machine: &Machine, bundle: &[u8], cause: &str) {
    let path = machine.test_env.root().join("bad.bundle");
    files::write(&path, bundle);
    let before = Snapshot::from_directory(&machine.home);
    let stderr = machine.run(&["import", path.to_str().unwrap()], 1).stderr;
    assert_contains(&stderr, "bad.bundle");
    assert_contains(&stderr, cause);
    Snapshot::from_directory(&machine.home).assert_unchanged_since(&before);
}

#[test]
fn refuses_truncated_and_damaged_bundles() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    let mut bytes = files::read(&export_bundle(&original));
    for length in [5, 28, 32, bytes.len() / 2, bytes.len() - 1] {
        assert_refused(&colleague, &bytes[..length], "truncated");
    }
    assert_refused(&colleague, &[&bytes[..], b"x"].concat(), "after its last segment");
    *bytes.last_mut().unwrap() ^= 1;
    assert_refused(&colleague, &bytes, "damaged");
    assert_refused(&colleague, &build_bundle(0, b""), "empty");
}

#[test]
fn refuses_bundles_past_limits() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    assert_refused(&colleague, &build_bundle(10_001, b""), "10000 segments");
    let zeros = zstd::bulk::compress(&vec![0; 8 << 20], 1).unwrap();
    assert_refused(&colleague, &build_bundle(65, &zeros.repeat(65)), "512 MiB");
    assert_refused(&colleague, &build_bundle(1, &zeros), "bytes in a header");
    let lines = build_frame(&original, json!({}), |body| body.to_owned() + &"\n".repeat(2_000_000));
    assert_refused(&colleague, &build_bundle(1, &lines), "2000000 lines");

    let path = test_env.root().join("sparse.bundle");
    File::create(&path).unwrap().set_len(1 << 30).unwrap();
    assert_contains(&colleague.run(&["import", path.to_str().unwrap()], 1).stderr, "512 MiB");
}

#[test]
fn refuses_files_outside_session() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    let transcript = build_frame(&original, json!({}), str::to_owned);
    for changes in [
        json!({ "file": "memory/MEMORY.md" }),
        json!({ "file": "memory/MEMORY.md", "session": null }),
        json!({ "file": "{id}/tool-results/a.md", "session": "memory" }),
        json!({ "file": "@history.jsonl" }),
        json!({ "file": "#repository" }),
        json!({ "file": "{id}/tool-results/../../../../settings.json" }),
        json!({ "file": "{id}/tool-results/a.txt", "session": "another" }),
        json!({ "file": "{id}/tool-results/a.txt", "project": "~/../other" }),
        json!({ "agent": "@tokens" }),
        json!({ "agent": "@forgotten" }),
    ] {
        let frames = [&transcript[..], &build_frame(&original, changes, str::to_owned)].concat();
        assert_refused(&colleague, &build_bundle(2, &frames), "is refused");
    }
    let marker = format!("{{{{SYNC_LIFTED:{}}}}}", "0".repeat(40));
    let frame = build_frame(&original, json!({}), |body| body.replace("first", &marker));
    assert_refused(&colleague, &build_bundle(1, &frame), "outside the bundle");

    let other =
        build_frame(&original, json!({ "session": "b", "family": "0".repeat(16) }), str::to_owned);
    colleague.write("two.bundle", build_bundle(2, &[transcript, other].concat()));
    assert_contains(&colleague.run(&["import", "two.bundle"], 1).stderr, "more than one session");
    assert!(colleague.list_archived_sessions(&[]).is_empty());
}

#[test]
fn cannot_alter_move_or_impersonate_importers_session() {
    let pair = Pair::create_synced(Claude);
    let path = pair.test_env.root().join("forged.bundle");
    let edited = build_frame(&pair.original, json!({}), |body| body.replace("first", "forged"));
    files::write(&path, build_bundle(1, &edited));
    assert_eq!(run_import(&pair.desktop, &path, &[]), NO_ACTIONS);

    pair.original.append_user_message("second");
    let changes = json!({
        "machine": "desktop", "project": "~/elsewhere", "moved": true, "revision": 9,
        "supersedes": ["1234567812345678"], "future_key": 1, "tokens": [{ "name": "secret_name", "path": "~/dev" }],
    });
    let frame = build_frame(&pair.original, changes, |body| body.replace("first", "forged"));
    files::write(&path, build_bundle(1, &frame));
    assert_eq!(run_import(&pair.desktop, &path, &[]), ["extended"]);
    pair.desktop.sync();
    assert_eq!(pair.copy.read_messages(), ["first", "second"]);
    assert_eq!(pair.desktop.list_archived_sessions(&[])[0]["machine"], "imported:desktop");
    assert_not_contains(&pair.desktop.run(&["show", &pair.copy.id], 0).stdout, "elsewhere");
    for text in ["forged", "supersedes", "future_key", "secret_name", "revision"] {
        assert!(!pair.test_env.get_remote().contains_text(text), "{text}");
    }
}

#[test]
fn senders_clone_does_not_claim_importers_directory_at_same_path() {
    let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Claude);
    laptop.create_clone("dev/app", "app", APP_SSH_URL);
    let colleague = create_colleague(&test_env, Claude);
    let own = colleague.start_session(Claude, "dev/app", "not a repository");
    files::write(&own.get_memory_path("MEMORY.md"), "own note\n");
    colleague.sync();
    run_import(&colleague, &export_bundle(&original), &[]);

    colleague.create_clone("thing", "app", APP_SSH_URL);
    colleague.with_directory("thing").sync();
    let copy = original.locate_in(&colleague, Claude.get_default_directory(), "thing");
    copy.assert_copy_of(&original);
    assert!(own.exists() && own.get_memory_path("MEMORY.md").exists());
    assert!(!copy.get_memory_path("MEMORY.md").exists());
}
