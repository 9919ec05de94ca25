//! Tests fetching a pack that is large enough to be split.

use serde_json::json;

use crate::support::agent::Agent::Pi;
use crate::support::environment::TestEnvironment;
use crate::support::machine::{Machine, STORE};
use crate::support::pair::list_conversations;
use crate::support::remote::Remote;

/// Returns a laptop that has sent many sessions with similar segments, and a new desktop.
fn send_many_sessions() -> (Remote, Machine, Machine) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    for _ in 0..2 {
        for index in 0..70 {
            laptop.start_session(Pi, "dev/app", &format!("session {index}"));
        }
        laptop.sync();
    }
    (test_env.get_remote(), laptop, desktop)
}

#[test]
fn receives_blobs_and_deltas_from_repacked_remote() {
    let (remote, laptop, desktop) = send_many_sessions();
    // Compressed segments rarely have deltas, so two similar plain files are added.
    laptop.run_git("", &["clone", "--quiet", remote.path.to_str().unwrap(), "checkout"]);
    let text: String = (0..2000).map(|number| format!("{number}\n")).collect();
    laptop.write("checkout/a.txt", &text);
    laptop.write("checkout/b.txt", text + "end\n");
    for args in [&["add", "."][..], &["commit", "-m", "Add files"], &["push"]] {
        laptop.run_git("checkout", args);
    }
    remote.git(&["repack", "-adfq"]);
    let batch_format = "--batch-check=%(objecttype) %(deltabase)";
    let objects = remote.git(&["cat-file", "--batch-all-objects", batch_format]);
    assert!(objects.lines().any(|line| line.starts_with("blob") && !line.ends_with("00000000")));

    desktop.sync();
    assert_eq!(list_conversations(&desktop, Pi), list_conversations(&laptop, Pi));
    desktop.run_git(&format!("{STORE}/store.git"), &["fsck", "--strict"]);
}

#[test]
fn keeps_nothing_of_truncated_or_altered_pack() {
    let (remote, laptop, desktop) = send_many_sessions();
    for (filter, status) in [
        ("dd bs=1 count=30000", 75),
        ("dd bs=1 count=30000; dd bs=1 count=1 >/dev/null; printf '~'; cat", 1),
    ] {
        let path = remote.path.display();
        desktop.write("mock-ssh", format!("git upload-pack {path} | {{ {filter}; }} 2>/dev/null"));
        let ssh_command = format!("sh {}", desktop.format_path("mock-ssh"));
        let settings = json!({ "url": "nowhere.invalid:sessions", "ssh_command": ssh_command });
        desktop.write_manifest(&format!("remotes: {{ origin: {settings} }}"));
        desktop.run(&["run", "--stage", "merge"], status);
        let packs = desktop.resolve_path(format!("{STORE}/store.git/objects/pack"));
        assert_eq!(packs.read_dir().unwrap().count(), 0, "{filter}");
    }
    desktop.configure("");
    desktop.sync();
    assert_eq!(list_conversations(&desktop, Pi), list_conversations(&laptop, Pi));
}

#[test]
fn keeps_blobs_that_refused_fetch_repeats() {
    let (remote, laptop, desktop) = send_many_sessions();
    desktop.sync();
    laptop.run_git("", &["clone", "--quiet", remote.path.to_str().unwrap(), "checkout"]);
    for args in [
        &["checkout", "--orphan", "unrelated"][..],
        &["rm", "--force", "chronicle.json"],
        &["commit", "-m", "Replace the history"],
        &["push", "--force", "origin", "HEAD:main"],
    ] {
        laptop.run_git("checkout", args);
    }
    desktop.run(&["run"], 1);
    desktop.run(&["verify"], 0);
}
