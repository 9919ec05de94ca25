//! Tests the target paths of sessions: agent instance directories and project directory names.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, list_files_recursively, write};
use crate::support::session::Session;
use crate::sync::{Pair, collect_field};

/// Moves a session to another project, as Claude Code's `/cd` does.
pub fn relocate_session(session: &Session, project: &str) -> Session {
    let moved = session.locate_in(&session.machine, ".claude", project);
    fs::create_dir_all(moved.get_directory()).unwrap();
    fs::rename(&session.path, &moved.path).unwrap();
    if session.get_sidecar_path("").exists() {
        fs::rename(session.get_sidecar_path(""), moved.get_sidecar_path("")).unwrap();
    }
    let record =
        json!({ "type": "relocated", "sessionId": moved.id, "relocatedCwd": moved.project });
    moved.append_record(&record);
    moved
}

#[test]
fn supports_special_characters_in_home_path() {
    for home in ["home/bob_b.2", "Users/Bob Brown", "home/zoé🚀", r#"home/b"o\b"#] {
        let test_env = TestEnvironment::new();
        let plain_machine = test_env.create_machine("plain", "Users/alice");
        let special_machine = test_env.create_machine("odd", home);
        for agent in Agent::ALL {
            for (from, to) in
                [(&plain_machine, &special_machine), (&special_machine, &plain_machine)]
            {
                let session = from.start_session(
                    agent,
                    "my_app v1.2",
                    &format!("In {}", from.format_path("a.rs")),
                );
                sync_all(&[from, to]);
                session.locate_on(to).assert_copy_of(&session);
            }
        }
        test_env.assert_idempotent(&[&plain_machine, &special_machine]);
    }
}

#[test]
fn derives_directory_name_from_real_path_of_symlinked_home() {
    for agent in Agent::ALL {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        let link = test_env.root().join("home/link");
        symlink(&desktop.home, &link).unwrap();
        let desktop = desktop.with_variable("HOME", &link);

        let incoming = laptop.start_session(agent, "dev/app", "from the laptop");
        let outgoing =
            desktop.start_session(agent, "dev/site", &format!("In {}/a.rs", link.display()));
        sync_all(&[&laptop, &desktop]);
        incoming.locate_on(&desktop).assert_copy_of(&incoming);
        assert_eq!(
            outgoing.locate_on(&laptop).read_messages(),
            [format!("In {}", laptop.format_path("a.rs"))]
        );
        test_env.assert_idempotent(&[&laptop, &desktop]);
    }
}

#[test]
fn derives_directory_name_from_real_path_of_symlinked_project() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        fs::create_dir_all(pair.desktop.resolve_path("disk/dev/app")).unwrap();
        symlink("disk/dev", pair.desktop.resolve_path("dev")).unwrap();
        pair.sync_laptop_to_desktop();
        let copy =
            pair.original.locate_in(&pair.desktop, agent.get_default_directory(), "disk/dev/app");
        assert_eq!(copy.read_messages(), ["first"]);
        pair.assert_idempotent();
    }
}

#[test]
fn recomputes_hash_of_long_directory_name_per_home() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, &"abcdefghi/".repeat(22), "first");
    session.append_user_message(&format!("See {}", session.get_memory_path("MEMORY.md").display()));
    sync_all(&[&laptop, &desktop]);
    let copy = session.locate_on(&desktop);
    assert_eq!(
        copy.read_messages()[1],
        format!("See {}", copy.get_memory_path("MEMORY.md").display())
    );
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn reports_and_skips_overlong_pi_directory_name() {
    let test_env = TestEnvironment::new();
    let laptop = test_env.create_machine("laptop", "a");
    let desktop = test_env.create_machine("desktop", &"long-home/".repeat(15));
    let long = laptop.start_session(Pi, &"abcdefghi/".repeat(12), "too long");
    let short = laptop.start_session(Pi, "app", "fits");
    laptop.sync();
    let report = desktop.run_json(&["run"], 3);
    assert!(report["skipped"].to_string().contains(&long.id), "{report:#}");
    assert_eq!(short.locate_on(&desktop).read_messages(), ["fits"]);
}

#[test]
fn separates_projects_with_colliding_claude_directory_names() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure("tokens: { NESTED: ~/a }");
    desktop.configure("tokens: { NESTED: ~/elsewhere }");
    let project_pairs = [("a_b", "a_b"), ("a-b", "a-b"), ("a/b", "elsewhere/b")];
    let sessions = project_pairs.map(|(project, _)| laptop.start_session(Claude, project, project));
    assert!(sessions.iter().all(|session| session.get_directory() == sessions[0].get_directory()));
    sync_all(&[&laptop, &desktop]);
    for (session, (_, project)) in sessions.iter().zip(project_pairs) {
        session.locate_in(&desktop, ".claude", project).assert_copy_of(session);
        let rows = desktop.list_archived_sessions(&["--project", &desktop.format_path(project)]);
        assert_eq!(collect_field(&rows, "id"), [&session.id]);
    }
}

#[test]
fn does_not_relocate_session_on_shell_directory_change() {
    let pair = Pair::create_unsynced(Claude);
    Session { project: pair.laptop.resolve_path("dev/app/src"), ..pair.original.clone() }
        .append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn writes_relocated_session_to_new_project() {
    let pair = Pair::create_unsynced(Claude);
    write(&pair.original.get_sidecar_path("tool-results/a.txt"), "output");
    pair.laptop.sync();
    let moved = relocate_session(&pair.original, "dev/site");
    moved.append_user_message("second");
    pair.sync_laptop_to_desktop();

    let copy = moved.locate_on(&pair.desktop);
    copy.assert_copy_of(&moved);
    assert_bytes(&copy.get_sidecar_path("tool-results/a.txt"), "output");
    assert!(!pair.copy.exists() && !pair.original.exists());
    assert_eq!(
        collect_field(&pair.desktop.list_archived_sessions(&[]), "project"),
        [pair.desktop.format_path("dev/site")]
    );
    pair.assert_idempotent();
}

#[test]
fn does_not_duplicate_session_relocated_after_sync() {
    let pair = Pair::create_synced(Claude);
    let moved = relocate_session(&pair.original, "dev/site");
    moved.append_user_message("second");
    pair.sync_both_ways();
    // If two directories have the same session id, Claude Code cannot resume it from a third
    // directory.
    let copies = pair.desktop.list_sessions(Claude);
    assert_eq!(
        copies.iter().map(Session::read_messages).collect::<Vec<_>>(),
        [["first", "second"]]
    );

    copies[0].append_user_message("third");
    pair.desktop.sync();
    pair.laptop.sync();
    assert_eq!(moved.read_messages(), ["first", "second", "third"]);
    assert!(!pair.original.exists());
    pair.assert_idempotent();
}

#[test]
fn reads_agent_directories_from_environment() {
    for (agent, name) in [(Claude, "CLAUDE_CONFIG_DIR"), (Pi, "PI_CODING_AGENT_DIR")] {
        let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
        let laptop = laptop.clone().with_variable(name, laptop.resolve_path("here"));
        let desktop = desktop.clone().with_variable(name, desktop.resolve_path("there"));
        let session = laptop.start_session_in("here", agent, "dev/app", "first");
        laptop.start_session(agent, "dev/app", "in a directory that the agent does not use");
        sync_all(&[&laptop, &desktop]);
        let copy = session.locate_in(&desktop, "there", "dev/app");
        copy.assert_copy_of(&session);
        assert_eq!(desktop.take_snapshot().list_paths(), [&copy.path]);
    }
}

#[test]
fn maps_paths_into_configured_agent_directory() {
    let pair = Pair::create_unsynced(Claude);
    pair.desktop.configure("agents: { claude: { root: ~/.config/claude } }");
    pair.original.append_user_message(
        pair.original.get_sidecar_path("tool-results/a.txt").to_str().unwrap(),
    );
    pair.sync_laptop_to_desktop();
    let copy = pair.original.locate_in(&pair.desktop, ".config/claude", "dev/app");
    assert_eq!(
        copy.read_messages()[1],
        copy.get_sidecar_path("tool-results/a.txt").to_str().unwrap()
    );
}

#[test]
fn supports_flat_pi_session_directory() {
    let pair = Pair::create_unsynced(Pi);
    let flat_directory = pair.desktop.resolve_path("flat");
    let desktop =
        pair.desktop.clone().with_variable("PI_CODING_AGENT_SESSION_DIR", &flat_directory);
    sync_all(&[&pair.laptop, &desktop]);
    let path = flat_directory.join(pair.original.path.file_name().unwrap());
    assert_eq!(desktop.take_snapshot().list_paths(), [&path]);

    let copy = Session { path, ..pair.copy.clone() };
    copy.append_user_message("second");
    sync_all(&[&desktop, &pair.laptop]);
    pair.original.assert_copy_of(&copy);
}

#[test]
fn isolates_instances_of_same_agent() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure("agents: { work: { kind: claude, root: ~/.claude-work } }");
    pair.desktop.configure("agents: { work: { kind: claude, root: ~/job/claude } }");
    let work = pair.laptop.start_session_in(".claude-work", Claude, "dev/app", "at work");
    pair.sync_both_ways();
    let copy = work.locate_in(&pair.desktop, "job/claude", "dev/app");
    copy.assert_copy_of(&work);
    assert_eq!(pair.desktop.take_snapshot().list_paths(), [&pair.copy.path, &copy.path]);
    pair.assert_idempotent();

    let server = pair.create_synced_machine();
    assert_eq!(server.take_snapshot().list_paths(), [&pair.original.locate_on(&server).path]);
}

#[test]
fn skips_disabled_agent_in_both_directions() {
    let pair = Pair::create_unsynced(Pi);
    pair.desktop.configure("agents: { pi: { enabled: false } }");
    let local_session = pair.desktop.start_session(Pi, "notes", "stays on the desktop");
    pair.sync_both_ways();
    assert!(!pair.copy.exists());
    assert!(!pair.test_env.get_remote().contains_text("stays on the desktop"));

    pair.desktop.configure("");
    pair.desktop.sync();
    pair.laptop.sync();
    assert!(pair.copy.exists() && local_session.locate_on(&pair.laptop).exists());
}

#[test]
fn supports_symlinked_agent_directory() {
    let pair = Pair::create_unsynced(Claude);
    fs::create_dir(pair.desktop.resolve_path("dotfiles")).unwrap();
    symlink("dotfiles", pair.desktop.resolve_path(".claude")).unwrap();
    pair.sync_laptop_to_desktop();
    assert!(pair.desktop.resolve_path(".claude").is_symlink());
    assert_eq!(list_files_recursively(&pair.desktop.resolve_path("dotfiles")).len(), 1);
    pair.copy.append_user_message("second");
    pair.desktop.sync();
    pair.laptop.sync();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn reads_store_and_state_paths_from_xdg_variables() {
    let pair = Pair::create_unsynced(Claude);
    let data = pair.test_env.root().join("data");
    let state = pair.test_env.root().join("state");
    let laptop = pair
        .laptop
        .clone()
        .with_variable("XDG_DATA_HOME", &data)
        .with_variable("XDG_STATE_HOME", state);
    laptop.sync();
    assert!(data.join("chronicle/lock").exists());
    assert!(!laptop.resolve_path(".local").exists());
}
