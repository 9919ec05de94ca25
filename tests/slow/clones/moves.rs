//! Tests that files move when their project's directory changes.

use std::fs;

use super::*;
use crate::support::assert_contains;
use crate::support::environment::sync_all;
use crate::support::machine::{STATE, STORE};

#[test]
fn moves_session_into_later_clone() {
    for agent in [Agent::Claude, Agent::Pi] {
        let pair = create_pair_with_clone(agent);
        pair.sync_laptop_to_desktop();
        let desktop = clone_on_desktop(&pair);
        assert_contains(&desktop.run(&["search", "--here", "first"], 0).stdout, "first");

        let command = desktop.run_json(&["resume", "--last"], 0);
        assert_eq!(command["folder"], desktop.format_path(DESKTOP_CLONE));
        pair.copy.assert_copy_of(&pair.original);
        assert_only_session(&pair.copy);

        mention_project(&pair.copy);
        pair.desktop.remove_directory(STATE);
        sync_all(&[&pair.desktop, &pair.laptop]);
        pair.original.assert_copy_of(&pair.copy);
        assert_eq!(pair.desktop.run_json(&["forks"], 0), serde_json::json!([]));
        pair.desktop.run(&["verify"], 0);
        pair.assert_idempotent();
    }
}

#[test]
fn resumes_unchanged_codex_rollout_in_later_clone() {
    let pair = create_pair_with_clone(Agent::Codex);
    pair.sync_laptop_to_desktop();
    let bytes = pair.copy.read_bytes();
    let command = clone_on_desktop(&pair).run_json(&["resume", "--last"], 0);
    let clone = pair.desktop.format_path(DESKTOP_CLONE);
    assert_eq!(
        command["command"],
        serde_json::json!(["codex", "resume", pair.copy.id, "--cd", clone])
    );
    assert_eq!(pair.copy.read_bytes(), bytes);
}

#[test]
fn moves_sidecars_and_appends_new_turns_with_moved_project() {
    let pair = create_synced_clones(Agent::Claude);
    let result = pair.original.get_sidecar_path("tool-results/a.txt");
    pair.laptop.write(result.to_str().unwrap(), "output");
    pair.original.append_user_message(&format!("See {}", result.display()));
    pair.sync_laptop_to_desktop();
    mention_project(&pair.copy);
    pair.desktop.sync();

    pair.laptop.rename_path(LAPTOP_CLONE, "code/renamed");
    pair.laptop.with_directory("code/renamed").sync();
    let moved = locate_in(&pair.original, &pair.laptop, "code/renamed");
    assert_only_session(&moved);
    let result = moved.get_sidecar_path("tool-results/a.txt");
    let mention = format!("Open {}/a.rs", moved.project.display());
    assert_eq!(
        moved.read_messages(),
        ["first", &mention, &format!("See {}", result.display()), &mention]
    );
    assert!(result.exists());
    pair.assert_idempotent();
}

#[test]
fn keeps_partial_line_and_secret_in_moved_file() {
    let pair = create_pair_with_clone(Agent::Pi);
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    pair.original.append_user_message(&secret);
    pair.original.append(r#"{"type":"mess"#);
    pair.original.set_mtime(pair.test_env.advance_clock());
    pair.laptop.sync();
    let expected = pair.original.read_text().replace("dev/app", "dev/moved");

    pair.laptop.rename_path(LAPTOP_CLONE, "dev/moved");
    pair.laptop.with_directory("dev/moved").sync();
    assert_eq!(locate_in(&pair.original, &pair.laptop, "dev/moved").read_text(), expected);
}

#[test]
fn waits_while_session_is_open() {
    let pair = create_synced_clones(Agent::Claude);
    let registration = pair.original.mark_open(std::process::id());
    pair.laptop.rename_path(LAPTOP_CLONE, "dev/moved");
    let output = pair.laptop.with_directory("dev/moved").sync();
    assert_contains(&(output.stdout + &output.stderr), "open");
    assert_only_session(&pair.original);

    pair.original.append_user_message("last");
    fs::remove_file(registration).unwrap();
    pair.laptop.sync();
    let moved = locate_in(&pair.original, &pair.laptop, "dev/moved");
    assert_only_session(&moved);
    assert_eq!(moved.read_messages().len(), 3);
}

#[test]
fn completes_interrupted_move() {
    let pair = create_pair_with_clone(Agent::Pi);
    pair.sync_laptop_to_desktop();
    let old_path = pair.original.locate_on(&pair.desktop).path;
    pair.desktop.rename_path(old_path.to_str().unwrap(), pair.copy.path.to_str().unwrap());
    clone_on_desktop(&pair).sync();
    pair.copy.assert_copy_of(&pair.original);
    pair.assert_idempotent();
}

#[test]
fn keeps_session_while_clone_is_unavailable() {
    let pair = create_synced_clones(Agent::Claude);
    pair.desktop.rename_path("src", "ejected");
    mention_project(&pair.original);
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    assert_only_session(&pair.copy);
}

#[test]
fn moves_session_when_token_is_added() {
    let pair = Pair::create_unsynced(Agent::Pi);
    mention_project(&pair.original);
    pair.sync_laptop_to_desktop();
    pair.desktop.write("code/app/a.rs", "");
    pair.desktop.configure("tokens: { CODE: ~/code }");
    pair.desktop.sync();
    pair.laptop.configure("tokens: { CODE: ~/dev }");
    pair.sync_laptop_to_desktop();
    let moved = locate_in(&pair.original, &pair.desktop, "code/app");
    moved.assert_copy_of(&pair.original);
    assert_only_session(&moved);
    pair.assert_idempotent();
}

#[test]
fn moves_session_and_memory_with_renamed_home() {
    for loses_state in [false, true] {
        let pair = Pair::create_unsynced(Agent::Claude);
        pair.laptop.write("dev/app/a.rs", "");
        pair.original.append_user_message(&pair.laptop.format_path(".config/x"));
        pair.laptop.write(pair.original.get_memory_path("MEMORY.md").to_str().unwrap(), "one\n");
        pair.sync_laptop_to_desktop();

        let renamed = pair.test_env.create_blank_machine("laptop", "Users/alicia");
        fs::rename(&pair.laptop.home, &renamed.home).unwrap();
        if loses_state {
            renamed.remove_directory(STATE);
        }
        renamed.sync();
        let moved = pair.original.locate_on(&renamed);
        moved.assert_copy_of(&pair.copy);
        assert_only_session(&moved);
        assert_eq!(fs::read_to_string(moved.get_memory_path("MEMORY.md")).unwrap(), "one\n");
        pair.test_env.assert_idempotent(&[&renamed, &pair.desktop]);
    }
}

#[test]
fn matches_session_that_predates_its_repository() {
    let pair = Pair::create_unsynced(Agent::Claude);
    mention_project(&pair.original);
    pair.laptop.write(pair.original.get_memory_path("MEMORY.md").to_str().unwrap(), "one\n");
    pair.sync_laptop_to_desktop();

    pair.laptop.create_clone(LAPTOP_CLONE, "app", APP_SSH_URL);
    pair.laptop.with_directory(LAPTOP_CLONE).sync();
    clone_on_desktop(&pair).sync();
    let moved = locate_in(&pair.original, &pair.desktop, DESKTOP_CLONE);
    moved.assert_copy_of(&pair.original);
    assert_only_session(&moved);
    assert!(moved.get_memory_path("MEMORY.md").exists());
    assert!(!pair.copy.get_memory_path("MEMORY.md").exists());
    pair.desktop.run(&["verify"], 0);
    pair.assert_idempotent();
}

#[test]
fn keeps_sessions_out_of_second_clone_while_first_is_unavailable() {
    let pair = create_synced_clones(Agent::Claude);
    let own_session = pair.desktop.start_session(Agent::Claude, DESKTOP_CLONE, "second");
    pair.desktop.create_clone("tmp/review", "app", APP_SSH_URL);
    pair.desktop.with_directory("tmp/review").sync();
    pair.desktop.rename_path("src", "ejected");
    mention_project(&pair.original);
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    assert!(own_session.exists());

    let command = pair.desktop.run_json(&["resume", &own_session.id], 0);
    assert_eq!(command["folder"], pair.desktop.format_path("tmp/review"));
    assert!(own_session.exists());
}

#[test]
fn follows_clone_that_leaves_symlink() {
    let pair = create_synced_clones(Agent::Claude);
    let clone = pair.laptop.resolve_path(LAPTOP_CLONE);
    pair.laptop.rename_path(LAPTOP_CLONE, "disk/app");
    std::os::unix::fs::symlink(pair.laptop.resolve_path("disk/app"), clone).unwrap();
    pair.laptop.with_directory(LAPTOP_CLONE).sync();
    assert_only_session(&locate_in(&pair.original, &pair.laptop, "disk/app"));
    pair.assert_idempotent();
}

#[test]
fn translates_subagent_of_moved_session() {
    let pair = create_pair_with_clone(Agent::Claude);
    let subagent = "subagents/agent-a.jsonl";
    Session { path: pair.original.get_sidecar_path(subagent), ..pair.original.clone() }
        .append_user_message("task");
    pair.sync_laptop_to_desktop();
    clone_on_desktop(&pair).sync();
    let text = fs::read_to_string(pair.copy.get_sidecar_path(subagent)).unwrap();
    assert_contains(&text, &pair.desktop.format_path(DESKTOP_CLONE));
    pair.desktop.remove_directory(STATE);
    pair.assert_idempotent();
}

#[test]
#[cfg(target_os = "linux")]
fn waits_while_pi_runs_in_moved_project() {
    let pair = create_synced_clones(Agent::Pi);
    let mut process = pair.laptop.with_directory(LAPTOP_CLONE).spawn_mock_pi();
    pair.laptop.rename_path(LAPTOP_CLONE, "dev/moved");
    pair.laptop.with_directory("dev/moved").sync();
    assert_only_session(&pair.original);

    process.wait().unwrap();
    pair.laptop.sync();
    assert_only_session(&locate_in(&pair.original, &pair.laptop, "dev/moved"));
}

#[test]
fn moves_session_into_clone_after_loss_of_store() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.sync_laptop_to_desktop();
    for directory in [STORE, STATE] {
        pair.desktop.remove_directory(directory);
        pair.desktop.sync();
    }
    clone_on_desktop(&pair).sync();
    pair.copy.assert_copy_of(&pair.original);
    pair.assert_idempotent();
}
