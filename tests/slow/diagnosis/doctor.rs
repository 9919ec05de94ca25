//! `chronicle doctor`

use std::fs::File;

use serde_json::Value;

use crate::diagnosis::archive_three_turns;
use crate::support::environment::TestEnvironment;
use crate::support::files::Snapshot;
use crate::support::machine::{Machine, STORE};

/// Asserts the grade of the first check with each name in `expected`, and that each problem has a
/// next step.
#[track_caller]
fn assert_grades(machine: &Machine, status: i32, expected: &[(&str, &str)]) {
    let checks = machine.run_json(&["doctor"], status);
    let checks = checks.as_array().unwrap();
    for (name, grade) in expected {
        let check = checks.iter().find(|check| check["name"] == *name).unwrap();
        assert_eq!(check["grade"], *grade, "{check:#}");
    }
    assert!(checks.iter().all(|check| check["grade"] == "ok" || check["next"].is_string()));
}

#[test]
fn passes_on_healthy_machine_without_writing() {
    let (test_env, laptop, _) = archive_three_turns();
    let before = Snapshot::from_directory(test_env.root());
    let names = ["manifest", "agent", "read", "write", "public", "keys", "size", "lock"];
    assert_grades(&laptop, 0, &names.map(|name| (name, "ok")));
    Snapshot::from_directory(test_env.root()).assert_unchanged_since(&before);
}

#[test]
fn checks_only_agents_with_a_directory_or_a_declared_root() {
    let laptop = TestEnvironment::new().create_blank_machine("laptop", "home/alice");
    let list_subjects = || -> Vec<Value> {
        let report = laptop.run_json(&["doctor"], 0);
        let checks = report.as_array().unwrap().iter();
        let agent_checks = checks.filter(|check| check["name"] == "agent");
        agent_checks.map(|check| check["subject"].clone()).collect()
    };
    assert_eq!(list_subjects(), [Value::Null]);
    assert_grades(&laptop, 0, &[("agent", "skipped")]);

    laptop.write(".claude/settings.json", "{}");
    assert_eq!(list_subjects(), ["claude"]);

    laptop.write_manifest("agents: { pi: { root: ~/missing } }");
    assert_eq!(list_subjects(), ["pi", "claude"]);
}

#[test]
fn fails_manifest_check_and_continues_with_other_checks() {
    let (_, laptop, _) = TestEnvironment::create_pair();
    laptop.write_manifest("remotez: {}");
    assert_grades(&laptop, 1, &[("manifest", "failed"), ("read", "skipped"), ("lock", "ok")]);
}

#[test]
fn fails_for_unreachable_remote_unusable_directory_and_missing_key() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.write(".claude/projects", "a file");
    #[allow(deprecated, reason = "most users' keys are not post-quantum")]
    let key = age::x25519::Identity::generate().to_public();
    laptop.configure(&format!("encryption: {{ recipients: [{key}], identity: ~/absent }}"));
    let failed = ["agent", "read", "write", "keys"].map(|name| (name, "failed"));
    test_env.get_remote().with_outage(|| assert_grades(&laptop, 1, &failed));
}

#[test]
#[allow(deprecated, reason = "most users' keys are not post-quantum")]
fn fails_for_an_unusable_private_key_despite_a_pin() {
    use age::secrecy::ExposeSecret;
    use age::x25519::Identity;

    let (_, laptop, _) = TestEnvironment::create_pair();
    let identity = Identity::generate();
    let public_key = identity.to_public();
    laptop.write("key", identity.to_string().expose_secret());
    laptop.configure(&format!("encryption: {{ recipients: [{public_key}], identity: ~/key }}"));
    laptop.sync();
    assert_grades(&laptop, 0, &[("keys", "ok")]);

    let other_key = Identity::generate().to_string();
    for content in ["", "not a key", other_key.expose_secret()] {
        laptop.write("key", content);
        assert_grades(&laptop, 1, &[("keys", "failed")]);
    }
    std::fs::remove_file(laptop.resolve_path("key")).unwrap();
    assert_grades(&laptop, 1, &[("keys", "failed")]);
}

#[test]
fn warns_about_held_lock_which_blocks_only_repair() {
    let (_, laptop, _) = archive_three_turns();
    let lock = File::open(laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    assert_grades(&laptop, 0, &[("lock", "warning")]);
    laptop.run(&["verify"], 0);
    laptop.run(&["verify", "--repair"], 75);
}
