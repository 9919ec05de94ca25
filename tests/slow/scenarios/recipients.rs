//! Tests that a removed recipient cannot decrypt new segments, and that an outdated manifest does
//! not revert a recipient change.

use std::fs;

use serde_json::{Value, json};

use crate::scenarios::encryption::generate_key;
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{list_files_recursively, read};
use crate::support::machine::{Machine, STAGES, STATE, STORE};
use crate::support::remote::git;

/// Names for a second remote that sort before and after `origin`.
const SECOND_REMOTE_NAMES: [&str; 2] = ["backup", "spare"];

/// Three machines. The tests add and remove the server's key.
struct Fixture {
    test_env: TestEnvironment,
    laptop: Machine,
    desktop: Machine,
    server: Machine,
    with_server: Vec<String>,
    without_server: Vec<String>,
}

impl Fixture {
    fn new() -> Self {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        let server = test_env.create_machine("server", "srv/carol");
        let with_server = [&laptop, &desktop, &server].map(generate_key).to_vec();
        let without_server = with_server[..2].to_vec();
        laptop.start_session(Claude, "app", "first");
        Self { test_env, laptop, desktop, server, with_server, without_server }
    }

    /// Returns a fixture in which all three machines can read `remote_names`.
    fn with_server_access(remote_names: &[&str]) -> Self {
        let fixture = Self::new();
        for machine in [&fixture.laptop, &fixture.desktop] {
            fixture.configure(machine, remote_names, &fixture.with_server);
        }
        sync_all(&[&fixture.laptop, &fixture.desktop]);
        for remote_name in remote_names {
            assert!(fixture.can_server_read_new_segments(&fixture.desktop, remote_name));
        }
        fixture
    }

    fn configure(&self, machine: &Machine, remote_names: &[&str], recipients: &[String]) {
        let mut remotes = json!({});
        for name in remote_names {
            remotes[name] = json!({ "url": self.test_env.get_named_remote(name).path });
        }
        let encryption = json!({ "recipients": recipients, "identity": "~/key" });
        machine.write_manifest(&format!("remotes: {remotes}\nencryption: {encryption}"));
    }

    fn remove_server_on_laptop(&self) {
        self.configure(&self.laptop, &["origin"], &self.without_server);
        self.laptop.sync();
    }

    /// Sends a new session from `sender`, and returns whether the server can decrypt any of it.
    #[track_caller]
    fn can_server_read_new_segments(&self, sender: &Machine, remote_name: &str) -> bool {
        let old_segments = self.list_segments(remote_name);
        sender.start_session(Claude, "app", "confidential");
        sender.sync();
        self.can_server_read_segments_except(remote_name, &old_segments)
    }

    /// Returns whether the server can decrypt a segment that is not in `old_segments`, using any
    /// version of `keys.age` that its key decrypts.
    #[track_caller]
    fn can_server_read_segments_except(&self, remote_name: &str, old_segments: &[String]) -> bool {
        let remote = self.test_env.get_named_remote(remote_name);
        let decrypt = |identity_file: &str, object: String| {
            self.server.write("encrypted", git(&remote.path, &["show", &object]));
            let arguments = ["-d", "-i", identity_file, "encrypted"];
            let output =
                self.server.create_program_command("age").args(arguments).output().unwrap();
            output.status.success().then_some(output.stdout)
        };
        let mut keyrings = Vec::new();
        for commit in remote.git(&["rev-list", "main", "--", "keys.age"]).lines() {
            keyrings.extend(decrypt("key", format!("{commit}:keys.age")).unwrap_or_default());
        }
        self.server.write("keyrings", keyrings);

        let mut new_segments = self.list_segments(remote_name);
        new_segments.retain(|path| !old_segments.contains(path));
        assert!(!new_segments.is_empty(), "{remote_name} got no new segment");
        new_segments.iter().any(|path| decrypt("keyrings", format!("main:{path}")).is_some())
    }

    fn list_segments(&self, remote_name: &str) -> Vec<String> {
        let remote = self.test_env.get_named_remote(remote_name);
        if remote.get_tip().is_none() {
            return Vec::new();
        }
        let paths = remote.git(&["ls-tree", "-r", "--name-only", "main"]);
        paths.lines().filter(|path| path.ends_with(".zst.age")).map(String::from).collect()
    }

    /// Asserts that further runs of the laptop and the desktop push nothing.
    #[track_caller]
    fn assert_idempotent(&self, remote_names: &[&str]) {
        let get_tips = || -> Vec<_> {
            remote_names.iter().map(|name| self.test_env.get_named_remote(name).get_tip()).collect()
        };
        let tips = get_tips();
        sync_all(&[&self.laptop, &self.desktop]);
        assert_eq!(get_tips(), tips);
    }
}

fn remove_store_and_state(machine: &Machine) {
    machine.remove_directory(STORE);
    machine.remove_directory(STATE);
}

/// Syncs both machines without the server's key, and then adds that key on the laptop only.
fn add_server_on_laptop() -> Fixture {
    let fixture = Fixture::new();
    for machine in [&fixture.laptop, &fixture.desktop] {
        fixture.configure(machine, &["origin"], &fixture.without_server);
        machine.sync();
    }
    fixture.configure(&fixture.laptop, &["origin"], &fixture.with_server);
    fixture.laptop.sync();
    fixture
}

#[test]
fn omits_removed_key_from_remote_added_by_outdated_manifest() {
    for name in SECOND_REMOTE_NAMES {
        let fixture = Fixture::with_server_access(&["origin"]);
        fixture.remove_server_on_laptop();
        fixture.configure(&fixture.desktop, &["origin", name], &fixture.with_server);
        assert!(!fixture.can_server_read_new_segments(&fixture.desktop, name));
        fixture.assert_idempotent(&["origin", name]);
    }
}

#[test]
fn defers_new_remote_while_first_is_unreachable() {
    for name in SECOND_REMOTE_NAMES {
        let fixture = Fixture::with_server_access(&["origin"]);
        fixture.remove_server_on_laptop();
        fixture.configure(&fixture.desktop, &["origin", name], &fixture.with_server);
        fixture.test_env.get_named_remote("origin").with_outage(|| {
            assert_contains(&fixture.desktop.run(&["run"], 75).stderr, "must be fetched first");
            remove_store_and_state(&fixture.desktop);
            fixture.desktop.run(&["run"], 75);
        });
        fixture.desktop.run(&["run", "--stage", "commit,push"], 75);
        assert_eq!(fixture.test_env.get_named_remote(name).get_tip(), None);

        for stage in STAGES {
            fixture.desktop.run(&["run", "--stage", stage], 0);
        }
        assert!(!fixture.can_server_read_segments_except(name, &[]));
    }
}

#[test]
fn omits_removed_key_after_url_change() {
    let fixture = Fixture::with_server_access(&["origin"]);
    fixture.remove_server_on_laptop();
    fixture.desktop.sync();
    fixture.configure(&fixture.desktop, &["backup"], &fixture.with_server);
    assert!(!fixture.can_server_read_new_segments(&fixture.desktop, "backup"));
}

#[test]
fn reencrypts_outbox_after_key_removal_on_other_remote() {
    let fixture = Fixture::with_server_access(&["origin", "backup"]);
    let old_segments = fixture.list_segments("backup");
    fixture.desktop.start_session(Claude, "app", "confidential");
    fixture.desktop.run(&["run", "--stage", "discover,canonicalize,commit"], 0);
    fixture.remove_server_on_laptop();
    fixture.desktop.run(&["run", "--stage", "merge,push"], 0);
    assert!(!fixture.can_server_read_segments_except("backup", &old_segments));
}

#[test]
fn removes_key_after_store_loss() {
    for lost_directories in [&[STORE][..], &[STORE, STATE]] {
        let fixture = Fixture::with_server_access(&["origin"]);
        for directory in lost_directories {
            fixture.laptop.remove_directory(directory);
        }
        fixture.configure(&fixture.laptop, &["origin"], &fixture.without_server);
        assert!(!fixture.can_server_read_new_segments(&fixture.laptop, "origin"));
        assert!(!fixture.can_server_read_new_segments(&fixture.desktop, "origin"));
        fixture.assert_idempotent(&["origin"]);
    }
}

#[test]
fn keeps_added_key_after_store_loss_on_outdated_machine() {
    let fixture = add_server_on_laptop();
    remove_store_and_state(&fixture.desktop);
    assert!(fixture.can_server_read_new_segments(&fixture.desktop, "origin"));
}

#[test]
fn removes_keys_unlisted_by_new_machine_until_its_manifest_lists_them() {
    let fixture = Fixture::new();
    fixture.configure(&fixture.laptop, &["origin"], &fixture.with_server);
    fixture.laptop.sync();
    fixture.configure(&fixture.desktop, &["origin"], &fixture.without_server);
    assert_contains(&fixture.desktop.sync().stderr, "are removed from the remote");
    assert!(!fixture.can_server_read_new_segments(&fixture.laptop, "origin"));

    fixture.configure(&fixture.desktop, &["origin"], &fixture.with_server);
    assert!(fixture.can_server_read_new_segments(&fixture.desktop, "origin"));
    fixture.assert_idempotent(&["origin"]);
}

#[test]
fn does_not_revert_removal_for_partially_updated_manifest() {
    let fixture = add_server_on_laptop();
    fixture.remove_server_on_laptop();
    fixture.configure(&fixture.desktop, &["origin"], &fixture.with_server);
    assert_contains(
        &fixture.desktop.sync().stderr,
        "remove it from the list, run, and then list it",
    );
    assert!(!fixture.can_server_read_new_segments(&fixture.desktop, "origin"));

    fixture.configure(&fixture.desktop, &["origin"], &fixture.without_server);
    fixture.desktop.sync();
    fixture.configure(&fixture.desktop, &["origin"], &fixture.with_server);
    assert!(fixture.can_server_read_new_segments(&fixture.desktop, "origin"));
}

#[test]
fn does_not_revert_addition_for_older_removal_on_other_remote() {
    let remote_names = ["origin", "backup"];
    let fixture = Fixture::with_server_access(&remote_names);
    fixture.configure(&fixture.laptop, &remote_names, &fixture.without_server);
    fixture.laptop.sync();
    fixture.configure(&fixture.laptop, &remote_names, &fixture.with_server);
    fixture.test_env.get_named_remote("backup").with_outage(|| fixture.laptop.run(&["run"], 75));
    assert!(fixture.can_server_read_new_segments(&fixture.desktop, "origin"));
    assert!(fixture.can_server_read_new_segments(&fixture.laptop, "backup"));
    fixture.assert_idempotent(&remote_names);
}

#[test]
fn keeps_pins_after_store_loss_and_honors_pin_deletion() {
    let fixture = Fixture::with_server_access(&["origin"]);
    fixture.laptop.remove_directory(STORE);
    fixture.test_env.get_named_remote("origin").create();
    fixture.configure(&fixture.server, &["origin"], &fixture.with_server);
    fixture.server.sync();
    assert_contains(&fixture.laptop.run(&["run"], 1).stderr, "key differs");

    for pin in list_files_recursively(&fixture.laptop.resolve_path(STORE).join("keys")) {
        fs::remove_file(pin).unwrap();
    }
    fixture.laptop.sync();
}

#[test]
fn adds_key_again_with_version_0_1_pin() {
    let fixture = Fixture::with_server_access(&["origin"]);
    fixture.remove_server_on_laptop();
    for path in list_files_recursively(&fixture.laptop.resolve_path(STORE).join("keys")) {
        let pin: Value = serde_json::from_slice(&read(&path)).unwrap();
        let mut lines: Vec<&str> = pin["keyring"].as_str().unwrap().lines().collect();
        lines.retain(|line| !line.starts_with("# listed: "));
        let legacy_pin =
            json!({ "blob": pin["blob"], "keyring": lines.join("\n"), "applied": pin["applied"] });
        fs::write(path, legacy_pin.to_string()).unwrap();
    }
    fixture.assert_idempotent(&["origin"]);
    fixture.configure(&fixture.laptop, &["origin"], &fixture.with_server);
    assert!(fixture.can_server_read_new_segments(&fixture.laptop, "origin"));
}
