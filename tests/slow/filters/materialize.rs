//! Tests `materialize.projects`.

use super::*;
use crate::support::files::read_text;

#[test]
fn writes_only_listed_projects_until_list_is_widened() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    desktop.configure("materialize: { projects: [github.com/acme/**, ~/notes] }");
    laptop.create_clone(WORK_CLONE, "app", APP_SSH_URL);
    let [work, notes, diary] = [WORK_CLONE, "notes", "diary"].map(|directory| {
        let session = laptop.start_session(Claude, directory, &format!("text in {directory}"));
        write_memory(&session, "memory\n");
        append_prompt(&session, &format!("prompt in {directory}"));
        session
    });
    let list_written = |session: &Session, directory: &str| {
        let copy = session.locate_on(&desktop);
        let history = read_text(&get_history_path(&desktop));
        let has_prompt = history.contains(&format!("prompt in {directory}"));
        [copy.exists(), copy.get_memory_path("MEMORY.md").exists(), has_prompt]
    };
    sync_all(&[&laptop, &desktop]);
    assert_eq!(list_written(&work, WORK_CLONE), [true; 3]);
    assert_eq!(list_written(&notes, "notes"), [true; 3]);
    assert_eq!(list_written(&diary, "diary"), [false; 3]);
    assert_contains(&desktop.run_json(&["search", "diary"], 0).to_string(), &diary.id);
    test_env.assert_idempotent(&[&laptop, &desktop]);

    desktop.configure("materialize: { projects: [~/diary] }");
    desktop.sync();
    assert_eq!(list_written(&diary, "diary"), [true; 3]);
}

#[test]
fn restores_and_extends_files_outside_list() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    desktop.configure("materialize: { projects: [] }");
    let session = laptop.start_session(Claude, "diary", "first");
    write_memory(&session, "one\n");
    sync_all(&[&laptop, &desktop]);
    let copy = session.locate_on(&desktop);
    assert!(!copy.exists());

    desktop.run(&["restore", "--all"], 0);
    assert_eq!(read_memory(&copy), "one\n");
    session.append_user_message("second");
    write_memory(&session, "one\ntwo\n");
    append_prompt(&session, "second");
    sync_all(&[&laptop, &desktop]);
    copy.assert_copy_of(&session);
    assert_eq!(read_memory(&copy), "one\ntwo\n");
    assert_contains(&read_text(&get_history_path(&desktop)), "second");
}
