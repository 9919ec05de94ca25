//! Tests that data synced through one manifest is not pushed to the remotes of another manifest.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::write;
use crate::support::machine::{MANIFEST, Machine, STATE, STORE};
use crate::support::pair::list_conversations;
use crate::support::session::Session;

const PRIVATE_TEXT: &str = "private-words";

fn write_manifest(machine: &Machine, file: &str, remotes: &[(&str, &Path)]) {
    let remotes = remotes.iter().map(|(name, path)| ((*name).to_owned(), json!({ "url": path })));
    let remotes: serde_json::Map<_, _> = remotes.collect();
    machine.write(file, json!({ "machine": machine.name, "remotes": remotes }).to_string());
}

#[test]
fn does_not_publish_sessions_fetched_through_other_manifest() {
    let (test_env, laptop, work_desktop) = TestEnvironment::create_pair();
    let work_remote = test_env.get_remote();
    let personal_remote = test_env.get_named_remote("personal.git");
    write_manifest(&laptop, "personal.yaml", &[("origin", &personal_remote.path)]);
    let personal =
        laptop.clone().with_variable("CHRONICLE_MANIFEST", laptop.resolve_path("personal.yaml"));
    let work_session = work_desktop.start_session(Claude, "work/api", PRIVATE_TEXT);
    write(&work_session.get_memory_path("MEMORY.md"), PRIVATE_TEXT);
    sync_all(&[&work_desktop, &laptop]);

    let local_copy: Session = work_session.locate_on(&laptop);
    local_copy.append_user_message("work-turn-on-laptop");
    let hobby_session = laptop.start_session(Claude, "hobby", "hobby-text");
    let source = json!({ "type": "base64", "data": "iVBORw0KGgo1".repeat(6000) });
    hobby_session.append_reply(json!([{ "type": "image", "source": source }]));
    assert_contains(&personal.sync().stderr, "chronicle.yaml");
    laptop.remove_directory(STATE);
    sync_all(&[&personal, &laptop, &work_desktop]);
    assert!(personal_remote.contains_text("hobby-text"));
    laptop.remove_directory(STORE);
    sync_all(&[&personal, &laptop]);
    for text in [PRIVATE_TEXT, "work-turn-on-laptop", "work/api"] {
        assert!(!personal_remote.contains_text(text) && work_remote.contains_text(text), "{text}");
    }
    personal.run(&["verify", "--remote"], 0);
    test_env.assert_idempotent(&[&personal, &laptop]);
}

#[test]
fn pushes_all_sessions_to_changed_url_and_added_remote() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    desktop.start_session(Claude, "dev/app", "from-desktop");
    sync_all(&[&desktop, &laptop]);
    write_manifest(
        &laptop,
        "other.yaml",
        &[("origin", &test_env.get_named_remote("other.git").path)],
    );
    laptop.run(&["run", "--manifest", "other.yaml"], 0);

    let moved = test_env.get_named_remote("moved.git");
    let backup = test_env.get_named_remote("backup.git");
    let remotes = [("origin", &*moved.path), ("backup", &*backup.path)];
    write_manifest(&laptop, MANIFEST, &remotes);
    laptop.sync();
    assert!(moved.contains_text("from-desktop") && backup.contains_text("from-desktop"));
    assert_eq!(list_conversations(&laptop, Claude), [["from-desktop"]]);
}

#[test]
fn withholds_sessions_in_directory_of_other_manifest() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let personal_remote = test_env.get_named_remote("personal.git");
    write_manifest(&laptop, "personal.yaml", &[("origin", &personal_remote.path)]);
    let personal =
        laptop.clone().with_variable("CHRONICLE_MANIFEST", laptop.resolve_path("personal.yaml"));
    laptop.configure("agents: { claude: { root: ~/.claude-work } }");
    laptop.start_session_in(".claude-work", Claude, "work/api", PRIVATE_TEXT);
    laptop.start_session(Claude, "hobby", "hobby-text");
    sync_all(&[&laptop, &personal]);
    laptop.remove_directory(STATE);
    sync_all(&[&personal, &laptop]);
    assert!(
        test_env.get_remote().contains_text(PRIVATE_TEXT)
            && !test_env.get_remote().contains_text("hobby-text")
    );
    assert!(
        personal_remote.contains_text("hobby-text") && !personal_remote.contains_text(PRIVATE_TEXT)
    );
}

#[test]
fn treats_remote_moved_to_other_manifest_as_foreign() {
    let (test_env, laptop, work_desktop) = TestEnvironment::create_pair();
    laptop.sync();
    fs::copy(laptop.resolve_path(MANIFEST), laptop.resolve_path("work.yaml")).unwrap();
    let work = laptop.clone().with_variable("CHRONICLE_MANIFEST", laptop.resolve_path("work.yaml"));
    let personal_remote = test_env.get_named_remote("personal.git");
    write_manifest(&laptop, MANIFEST, &[("origin", &personal_remote.path)]);
    work_desktop.start_session(Claude, "work/api", PRIVATE_TEXT);
    laptop.start_session(Claude, "hobby", "hobby-text");
    sync_all(&[&work_desktop, &work, &laptop]);
    assert!(
        personal_remote.contains_text("hobby-text") && !personal_remote.contains_text(PRIVATE_TEXT)
    );
    test_env.assert_idempotent(&[&work, &laptop]);
}

#[test]
fn isolates_project_history_per_agent_instance() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let personal_remote = test_env.get_named_remote("personal.git");
    write_manifest(&laptop, "personal.yaml", &[("origin", &personal_remote.path)]);
    let personal =
        laptop.clone().with_variable("CHRONICLE_MANIFEST", laptop.resolve_path("personal.yaml"));
    laptop.configure("agents: { claude: { root: ~/.claude-work } }");
    let work_memory = laptop
        .start_session_in(".claude-work", Claude, "app", PRIVATE_TEXT)
        .get_memory_path("MEMORY.md");
    let personal_memory =
        laptop.start_session(Claude, "app", "hobby-text").get_memory_path("MEMORY.md");
    for suffix in ["one", "two"] {
        write(&work_memory, format!("{PRIVATE_TEXT} {suffix}\n"));
        write(&personal_memory, format!("hobby-text {suffix}\n"));
        let before = laptop.take_snapshot();
        sync_all(&[&laptop, &personal]);
        laptop.take_snapshot().assert_unchanged_since(&before);
        assert!(test_env.get_remote().contains_text(&format!("{PRIVATE_TEXT} {suffix}")));
        assert!(personal_remote.contains_text(&format!("hobby-text {suffix}")));
    }
    assert!(
        !test_env.get_remote().contains_text("hobby-text")
            && !personal_remote.contains_text(PRIVATE_TEXT)
    );
    personal.run(&["verify", "--remote"], 0);
    test_env.assert_idempotent(&[&laptop, &personal]);
}
