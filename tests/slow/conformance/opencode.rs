//! OpenCode has no transcript files, so `sessions` does not apply. These tests cover the
//! requirements that its export and import tests do not.

use crate::support::environment::sync_all;
use crate::support::opencode::{ID, assert_idle, create_pair};
use crate::support::pair::collect_field;

#[test]
fn lists_and_verifies_session_on_receiving_machine() {
    let (_test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "first");
    sync_all(&[&laptop, &desktop]);
    let listed = desktop.list_archived_sessions(&["--agent", "opencode", "--project", "~/app"]);
    assert_eq!(collect_field(&listed, "id"), [ID]);
    desktop.run(&["verify"], 0);
}

#[test]
fn does_not_push_settings_or_excluded_projects() {
    let (test_env, laptop, desktop) = create_pair();
    laptop.configure("exclude: [~/app]");
    laptop.append_turn(ID, "confidential");
    laptop.write(".local/share/opencode/auth.json", "confidential");
    sync_all(&[&laptop, &desktop]);
    assert!(!test_env.get_remote().contains_text("confidential"));
    assert_eq!(
        [laptop.list_archived_sessions(&[]).len(), desktop.list_archived_sessions(&[]).len()],
        [1, 0]
    );
    assert_idle(&test_env, [&laptop, &desktop]);
}
