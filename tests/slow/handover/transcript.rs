//! Importing a single transcript file.

use crate::handover::bundle::create_colleague;
use crate::support::agent::Agent::{Claude, Codex, Copilot, Cursor, Gemini, Pi};
use crate::support::import::{NO_ACTIONS, run_import};
use crate::support::pair::Pair;
use crate::support::{assert_contains, files};

#[test]
fn recognizes_renamed_transcript_by_content() {
    for agent in [Claude, Pi, Codex, Gemini, Copilot, Cursor] {
        let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(agent);
        let colleague = create_colleague(&test_env, agent);
        let path = test_env.root().join("attachment.jsonl");
        let home = ["--home", laptop.home.to_str().unwrap()];
        files::write(&path, original.read_bytes());
        assert_eq!(run_import(&colleague, &path, &home), ["added"], "{agent:?}");
        assert_eq!(run_import(&colleague, &path, &home), NO_ACTIONS);

        original.append_user_message(&format!("Open {}/a.rs", original.project.display()));
        files::write(&path, original.read_bytes());
        assert_eq!(run_import(&colleague, &path, &home), ["extended"]);
        let [copy] = colleague.list_sessions(agent).try_into().ok().unwrap();
        let expected = format!("Open {}/a.rs", colleague.format_path("dev/app"));
        assert_eq!(copy.read_messages(), ["first", &expected]);
        // Cursor has the id only in the file's name.
        assert_eq!(copy.id, if agent == Cursor { "attachment" } else { &original.id });
    }
}

#[test]
fn infers_home_and_matches_own_session_under_another_name() {
    let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Pi);
    let colleague = create_colleague(&test_env, Pi);
    let path = test_env.root().join("notes.txt");
    files::write(&path, original.read_bytes());

    assert_eq!(run_import(&laptop, &path, &[]), NO_ACTIONS);
    run_import(&colleague, &path, &[]);
    assert_eq!(colleague.list_sessions(Pi)[0].project, colleague.resolve_path("dev/app"));
}

#[test]
fn refuses_truncated_and_unknown_files() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    let path = test_env.root().join("wrong.jsonl");
    let truncated = original.read_text() + "{\"type\":\"us";
    for (content, status, cause) in
        [(&*truncated, 1, "truncated"), ("{\"a\":1}\n", 2, "neither"), ("", 2, "neither")]
    {
        files::write(&path, content);
        let stderr = colleague.run(&["import", path.to_str().unwrap()], status).stderr;
        assert_contains(&stderr, "wrong.jsonl");
        assert_contains(&stderr, cause);
    }
    assert!(colleague.list_archived_sessions(&[]).is_empty());
}

#[test]
fn removes_byte_order_mark_and_carriage_returns() {
    for agent in [Claude, Pi, Codex] {
        let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(agent);
        let colleague = create_colleague(&test_env, agent);
        let path = test_env.root().join("resaved.jsonl");
        let home = ["--home", laptop.home.to_str().unwrap()];
        files::write(&path, format!("\u{feff}{}", original.read_text().replace('\n', "\r\n")));
        assert_eq!(run_import(&colleague, &path, &home), ["added"], "{agent:?}");
        colleague.list_sessions(agent)[0].assert_copy_of(&original);
        assert_eq!(run_import(&colleague, &original.path, &home), NO_ACTIONS);
    }
}
