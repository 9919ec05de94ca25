//! Repacking and pruning keep a pack whose objects do not match their ids.

use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::diagnosis::{Repository, archive_three_turns};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::files::{contains, list_files_recursively, read};

fn encode_uncompressed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Changes a segment's blob together with its zlib checksum, so that reading it still succeeds.
/// Returns the packs that contain the blob.
fn corrupt_segment(archive: &Repository) -> Vec<PathBuf> {
    let mut blob = archive.read_blob(&archive.find_segment_path(0));
    let original_entry = encode_uncompressed(&blob);
    *blob.last_mut().unwrap() ^= 1;
    let corrupt_entry = encode_uncompressed(&blob);
    archive.modify_packs(&original_entry, |pack, offset| {
        pack[offset..][..corrupt_entry.len()].copy_from_slice(&corrupt_entry);
    });
    let mut packs = list_files_recursively(&archive.0.join("objects/pack"));
    packs.retain(|pack| contains(&read(pack), &corrupt_entry));
    packs
}

#[test]
fn keeps_corrupt_pack_when_repacking() {
    let (_test_env, laptop, session) = archive_three_turns();
    let corrupt_packs = corrupt_segment(&Repository::open_archive(&laptop));
    let mut stderr = String::new();
    for _ in 0..30 {
        session.append_user_message("more");
        let output = laptop.create_command(&["run"]).output().unwrap();
        if !output.status.success() {
            stderr = String::from_utf8(output.stderr).unwrap();
            break;
        }
    }
    assert_contains(&stderr, "verify --repair");
    assert!(corrupt_packs.iter().all(|pack| pack.exists()));
    laptop.run(&["verify", "--repair"], 0);
    laptop.sync();
}

#[test]
fn keeps_corrupt_pack_when_pruning() {
    let (_test_env, laptop, _) = archive_three_turns();
    let corrupt_packs = corrupt_segment(&Repository::open_archive(&laptop));
    let other_session = laptop.start_session(Claude, "dev/other", "other");
    laptop.sync();
    let output = laptop.run(&["forget", &other_session.id, "--purge", "--yes"], 1);
    assert_contains(&output.stderr, "verify --repair");
    assert!(corrupt_packs.iter().all(|pack| pack.exists()));
}
