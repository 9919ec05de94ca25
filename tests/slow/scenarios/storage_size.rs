//! Tests that the remote grows in proportion to the new bytes, and that object sizes are bounded.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::agent::Agent::{self, Claude};
use crate::support::pair::Pair;
use crate::support::session::Session;

const MIB: usize = 1 << 20;

/// Appends a message of about `size` bytes, which compresses as poorly as a base64 image.
fn append_random_message(session: &Session, size: usize, rng: &mut fastrand::Rng) {
    let mut bytes = vec![0; size / 4 * 3];
    rng.fill(&mut bytes);
    let random_text = BASE64_STANDARD.encode(bytes);
    // `format_next_line` reads the whole transcript, so it is called on a session without a file.
    let empty_session = Session { path: session.get_sidecar_path("absent"), ..session.clone() };
    session.append(empty_session.format_next_line("NOISE").replace("NOISE", &random_text) + "\n");
}

#[test]
fn grows_remote_in_proportion_to_appended_bytes() {
    let pair = Pair::create_unsynced(Claude);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        append_random_message(&pair.original, MIB, &mut rng);
    }
    pair.laptop.sync();

    let initial_size = pair.test_env.get_remote().measure_size();
    let turn_count = 100;
    for _ in 0..turn_count {
        append_random_message(&pair.original, 1000, &mut rng);
        pair.laptop.sync();
    }
    let bytes_per_turn = (pair.test_env.get_remote().measure_size() - initial_size) / turn_count;
    assert!(bytes_per_turn < 10_000, "a turn of 1 KB grew the remote by {bytes_per_turn} bytes");
    pair.desktop.sync();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn splits_100_mib_file_with_24_mib_line_into_bounded_objects() {
    let pair = Pair::create_unsynced(Claude);
    let mut rng = fastrand::Rng::with_seed(2);
    append_random_message(&pair.original, 24 * MIB, &mut rng);
    for _ in 0..78 {
        append_random_message(&pair.original, MIB, &mut rng);
    }
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    let max_object_size = pair.test_env.get_remote().measure_largest_object();
    // GitHub warns about objects over 50 MiB and rejects objects over 100 MiB.
    assert!(max_object_size < 50 * MIB as u64, "an object has {max_object_size} bytes");
}

#[test]
fn maps_paths_throughout_24_mib_line() {
    let pair = Pair::create_unsynced(Claude);
    let phrase = format!("{} {}\n", pair.laptop.format_path("dev/app/a.rs"), "x".repeat(200));
    pair.original.append_user_message(&phrase.repeat(24 * MIB / phrase.len()));
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn reports_oversized_line_and_skips_only_rest_of_file() {
    let pair = Pair::create_unsynced(Claude);
    let initial_text = pair.original.read_text();
    pair.original.append(
        pair.original.format_next_line("LONG").replace("LONG", &"x".repeat(65 * MIB)) + "\n",
    );
    let other = pair.laptop.start_session(Claude, "dev/app", "another");
    assert!(pair.laptop.run(&["run"], 3).stderr.contains("exceeds the limit of 64 MiB"));
    pair.desktop.sync();
    assert_eq!(pair.copy.read_text().lines().count(), initial_text.lines().count());
    other.locate_on(&pair.desktop).assert_copy_of(&other);
}

/// Returns message content with a deterministic image of `size` bytes.
pub fn create_image(agent: Agent, size: usize) -> serde_json::Value {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(3).fill(&mut bytes);
    let data = BASE64_STANDARD.encode(bytes);
    match agent {
        Claude => json!([{ "type": "image", "source": { "type": "base64", "data": data } }]),
        _ => json!([{ "type": "image", "data": data }]),
    }
}

#[test]
fn deduplicates_repeated_image() {
    for agent in [Claude, Agent::Pi] {
        let pair = Pair::create_synced(agent);
        for session in [&pair.original, &pair.copy, &pair.original] {
            for _ in 0..4 {
                session.append_reply(create_image(agent, MIB / 2));
            }
            pair.sync_both_ways();
        }
        pair.copy.assert_copy_of(&pair.original);
        assert!(pair.test_env.get_remote().measure_size() < 700_000);
        pair.desktop.run(&["verify", "--remote"], 0);
        pair.assert_idempotent();
    }
}
