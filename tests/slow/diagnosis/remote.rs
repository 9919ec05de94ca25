//! Corruption on a remote, and data that a remote lacks by design.

use age::secrecy::ExposeSecret;

use crate::diagnosis::{Repository, archive_three_turns, assert_remote_is_complete, list_faults};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;

const SECRETS_YAML_PREFIX: &str = "secrets: { patterns: ['hush-[0-9]+'], action: ";

fn corrupt_segment(test_env: &TestEnvironment) {
    let remote = Repository::open_remote(test_env);
    let path = remote.find_segment_path(1);
    let mut blob = remote.read_blob(&path);
    *blob.last_mut().unwrap() ^= 1;
    remote.commit_file(&path, Some(&blob));
}

#[test]
fn repair_replaces_corrupt_segment() {
    let (test_env, laptop, _) = archive_three_turns();
    corrupt_segment(&test_env);
    laptop.run(&["verify"], 0);
    let report = laptop.run_json(&["verify", "--remote", "origin"], 1);
    assert_eq!(list_faults(&report["damage"])[0], "segment");
    assert_eq!(report["damage"][0]["remote"], "origin");
    laptop.run(&["verify", "--remote", "--repair"], 0);
    assert_remote_is_complete(&test_env);
}

#[test]
fn repair_pushes_missing_segment_again() {
    let (test_env, laptop, session) = archive_three_turns();
    let remote = Repository::open_remote(&test_env);
    remote.commit_file(&remote.find_segment_path(2), None);
    assert_contains(&laptop.run(&["verify", "--remote"], 1).stdout, &session.id);
    laptop.run(&["verify", "--remote", "--repair"], 0);
    assert_remote_is_complete(&test_env);
}

#[test]
fn reports_gap_until_machine_with_copy_syncs() {
    let (test_env, laptop, _) = archive_three_turns();
    corrupt_segment(&test_env);
    let desktop = test_env.create_machine("desktop", "home/bob");
    assert_contains(&desktop.run(&["verify", "--remote", "--repair"], 1).stdout, "gap");
    laptop.sync();
    desktop.sync();
    desktop.run(&["verify", "--remote"], 0);
    assert_remote_is_complete(&test_env);
}

#[test]
fn reports_corrupt_pack_and_repopulates_recreated_remote() {
    let damages: [fn(&Repository); 2] = [
        |remote| remote.flip_bit(1),
        |remote| {
            remote.modify_packs(&remote.read_blob(&remote.find_segment_path(1)), |pack, offset| {
                pack.truncate(offset)
            })
        },
    ];
    for damage in damages {
        let (test_env, laptop, _) = archive_three_turns();
        damage(&Repository::open_remote(&test_env));
        assert_contains(
            &laptop.run(&["verify", "--remote", "--repair"], 1).stdout,
            "empty repository",
        );
        test_env.get_remote().create();
        laptop.run(&["verify", "--remote", "--repair"], 0);
        assert_remote_is_complete(&test_env);
    }
}

#[test]
fn does_not_report_unreachable_or_unknown_remote_as_damage() {
    let (test_env, laptop, _) = archive_three_turns();
    let report = test_env.get_remote().with_outage(|| laptop.run_json(&["verify", "--remote"], 75));
    assert!(list_faults(&report["damage"]).is_empty());
    assert_contains(&laptop.run(&["verify", "--remote", "other"], 2).stderr, "origin");
}

#[test]
fn counts_redacted_excluded_and_blocked_sessions() {
    for (action, status, count) in [("redact", 0, "redacted"), ("block", 3, "held_back")] {
        let (_, laptop, _) = TestEnvironment::create_pair();
        laptop.configure(&format!("exclude: ['~/clients/**']\n{SECRETS_YAML_PREFIX}{action} }}"));
        laptop.start_session(Claude, "clients/acme", "private");
        laptop.start_session(Claude, "dev/app", "first").append_user_message("use hush-1234");
        laptop.run(&["run"], status);
        let report = laptop.run_json(&["verify", "--remote"], 0);
        assert_eq!(report["remotes"][0]["excluded"], 1);
        assert_ne!(report["remotes"][0][count], 0);
    }
}

#[test]
fn repair_prefers_original_to_redacted_copy() {
    let (_, laptop, _) = TestEnvironment::create_pair();
    laptop.configure(&format!("{SECRETS_YAML_PREFIX}redact }}"));
    laptop.start_session(Claude, "dev/app", "use hush-1234");
    laptop.sync();
    Repository::open_archive(&laptop).flip_bit(0);
    assert_eq!(laptop.run_json(&["verify", "--repair"], 0)["local"]["redacted"], 0);
}

#[test]
#[allow(deprecated, reason = "most users' keys are not post-quantum")]
fn verifies_encrypted_remote_and_repairs_store_from_it() {
    let (_, laptop, _) = TestEnvironment::create_pair();
    let key = age::x25519::Identity::generate();
    laptop.write("key", key.to_string().expose_secret());
    laptop.configure(&format!(
        "encryption: {{ recipients: [{}], identity: ~/key }}",
        key.to_public()
    ));
    let session = laptop.start_session(Claude, "dev/app", "first");
    laptop.sync();
    session.delete();
    Repository::open_archive(&laptop).flip_bit(0);
    assert_eq!(
        laptop.run_json(&["verify", "--remote", "--repair"], 0)["remotes"][0]["segments"],
        1
    );
    assert_contains(&laptop.run(&["doctor"], 0).stdout, "encrypted for");
}
