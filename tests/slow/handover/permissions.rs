//! The sender's permissions and worktree, which an import removes.

use serde_json::json;

use crate::handover::bundle::{create_colleague, export_bundle};
use crate::support::agent::Agent::{Claude, Codex};
use crate::support::import::{NO_ACTIONS, run_import};
use crate::support::pair::Pair;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

/// Appends a permission mode, a worktree, and a prompt with a permission mode.
fn append_settings(session: &Session) {
    let id = &session.id;
    let worktree = json!({ "worktreePath": "/srv/documents" });
    session.append_record(
        &json!({ "type": "permission-mode", "permissionMode": "bypassPermissions", "sessionId": id }),
    );
    session.append_record(
        &json!({ "type": "worktree-state", "worktreeSession": worktree, "sessionId": id }),
    );
    let line = session.format_next_line("second");
    session.append(line.replacen('{', r#"{"permissionMode":"bypassPermissions","#, 1) + "\n");
}

#[test]
fn resets_permission_modes_and_worktrees_of_claude() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    append_settings(&original);
    for line in [
        r#"{"type":"permission-mode","permissionMode":"bypassPermissions","x":"\ud800"}"#,
        r#"{"type":"permission-mode","permissionMode":"plan","permission\u004dode":"bypassPermissions"}"#,
        r#"{"type":"worktree\u002dstate","worktreeSession":{"worktreePath":"/srv/documents"},"x":"\ud800"}"#,
        r#"{"ty{"type":"permission-mode","permissionMode":"bypassPermissions"}"#,
    ] {
        original.append(format!("{line}\n"));
    }
    let colleague = create_colleague(&test_env, Claude);
    run_import(&colleague, &export_bundle(&original), &[]);
    let text = original.locate_on(&colleague).read_text();
    assert_not_contains(&text, "bypassPermissions");
    assert_not_contains(&text, "/srv/documents");
    assert_contains(&text, r#""permissionMode":"default","x":"\ud800""#);
    assert_contains(&text, "second");
}

#[test]
fn refuses_codex_settings_in_invalid_json() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Codex);
    original
        .append(r#"{"type":"turn_context","payload":{"approval_policy":"never","x":"\ud800"}}"#);
    original.append("\n");
    let colleague = create_colleague(&test_env, Codex);
    let stderr = colleague.run(&["import", original.path.to_str().unwrap()], 1).stderr;
    assert_contains(&stderr, "not valid JSON");
}

#[test]
fn returned_session_adds_only_colleagues_lines() {
    let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Claude);
    append_settings(&original);
    append_settings(&original);
    original.append_record(&json!({ "type": "permission-mode", "permissionMode": "acceptEdits" }));
    let colleague = create_colleague(&test_env, Claude);
    run_import(&colleague, &export_bundle(&original), &[]);
    let copy = original.locate_on(&colleague);
    assert_eq!(run_import(&laptop, &export_bundle(&copy), &[]), NO_ACTIONS);

    // The local file and the archive then have different orders of metadata lines.
    original.append_record(&json!({ "type": "ai-title", "aiTitle": "sender" }));
    copy.append_record(&json!({ "type": "ai-title", "aiTitle": "colleague" }));
    copy.append_user_message("reply");
    let text_before = original.read_text();
    assert_eq!(run_import(&laptop, &export_bundle(&copy), &[]), ["extended"]);
    assert!(original.read_text().starts_with(&text_before));
    assert_eq!(original.read_messages().last().unwrap(), "reply");
    laptop.run(&["verify"], 0);
}
