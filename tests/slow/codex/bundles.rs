//! Bundles of rollouts, which have base sessions and settings.

use serde_json::json;

use crate::codex::create_pair;
use crate::codex::rollout::{self, Rollout};
use crate::support::machine::Machine;
use crate::support::{assert_contains, assert_not_contains, files};

/// Exports the thread `id` on `sender`, imports it on `recipient`, and returns the import's stderr.
#[track_caller]
fn transfer_thread(id: &str, sender: &Machine, recipient: &Machine) -> String {
    let path = sender.format_path("thread.bundle");
    sender.run(&["export", id, "-o", &path], 0);
    recipient.run(&["import", &path], 0).stderr
}

#[test]
fn carries_inherited_turns_but_no_later_turn_of_base() {
    let (_test_env, laptop, desktop) = create_pair();
    let parent = Rollout::start_thread(&laptop, "one");
    let child = parent.fork_thread("two");
    let grandchild = child.fork_thread("three");
    parent.append_user_message("private");
    child.append_user_message("private");

    transfer_thread(&grandchild.id, &laptop, &desktop);
    assert_eq!(grandchild.locate_on(&desktop).format_turns(), "one two three");
    assert_eq!(parent.locate_on(&desktop).format_turns(), "one");
    assert_eq!(child.locate_on(&desktop).format_turns(), "one two");

    grandchild.locate_on(&desktop).append_user_message("four");
    transfer_thread(&grandchild.id, &desktop, &laptop);
    assert_eq!(grandchild.format_turns(), "one two three four");
    assert_eq!(rollout::list_paths(&laptop).len(), 3);
    desktop.run(&["verify"], 0);

    let stderr = desktop.run(&["import", child.path.to_str().unwrap()], 1).stderr;
    assert_contains(&stderr, "continues another");
}

#[test]
fn restricts_permissions_without_forking_when_handed_back() {
    let (_test_env, laptop, desktop) = create_pair();
    let thread = Rollout::start_legacy(&laptop, "one");
    let settings = json!({
        "approval_policy": "never", "sandbox_policy": { "type": "danger-full-access" },
        "permission_profile": { "type": "disabled" },
    });
    let record =
        json!({ "timestamp": "2027-01-02T16:51:43Z", "type": "turn_context", "payload": settings });
    files::append(&thread.path, format!("{record}\n").replace("sandbox_", "sandbox\\u005f"));
    thread.append_user_message("two");

    assert_contains(&transfer_thread(&thread.id, &laptop, &desktop), "permissions");
    let copy = thread.locate_on(&desktop);
    for setting in ["never", "danger-full-access", "disabled"] {
        assert_not_contains(&files::read_text(&copy.path), setting);
    }
    copy.append_user_message("three");
    transfer_thread(&thread.id, &desktop, &laptop);
    assert_eq!(thread.format_turns(), "one two three");
    assert_eq!(rollout::list_paths(&laptop).len(), 1);
}
