//! Tests that excluded projects are archived but never published.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::files::write;
use crate::support::machine::MANIFEST;
use crate::support::session::Session;
use crate::support::session::locate_subagent;
use crate::sync::directories::relocate_session;
use crate::sync::{Pair, sync_or_skip};

const EXCLUDE_CLIENTS: &str = "exclude: ['~/clients/**']";
const PRIVATE_TEXT: &str = "private-words";

fn create_pair_excluding_clients(agent: Agent) -> Pair {
    let pair = Pair::create_unsynced(agent);
    pair.laptop.configure(EXCLUDE_CLIENTS);
    pair
}

/// Asserts that a run publishes `pair.original` and no text, id or project name of `private`.
#[track_caller]
fn assert_withheld(pair: &Pair, private: &Session) {
    sync_or_skip(&pair.laptop);
    let remote = pair.test_env.get_remote();
    assert!(remote.contains_text("\"first\""), "the other session was not published");
    for private_text in [PRIVATE_TEXT, &private.id, "acme"] {
        assert!(!remote.contains_text(private_text), "`{private_text}` was published");
    }
}

#[test]
fn archives_excluded_project_without_publishing() {
    for agent in Agent::ALL {
        let pair = create_pair_excluding_clients(agent);
        let private = pair.laptop.start_session(agent, "clients/acme", PRIVATE_TEXT);
        assert_withheld(&pair, &private);
        pair.desktop.sync();
        pair.assert_idempotent();

        private.delete();
        pair.laptop.run(&["restore", &private.id], 0);
        assert_eq!(private.read_messages(), [PRIVATE_TEXT]);
    }
}

#[test]
fn excludes_sidecars_and_memory_with_project() {
    let pair = create_pair_excluding_clients(Claude);
    let private = pair.laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    locate_subagent(&private).append_user_message(PRIVATE_TEXT);
    write(&private.get_sidecar_path("tool-results/a.txt"), PRIVATE_TEXT);
    write(&private.get_memory_path("MEMORY.md"), PRIVATE_TEXT);
    assert_withheld(&pair, &private);
}

#[test]
fn matches_pattern_base_directory() {
    for agent in Agent::ALL {
        let pair = create_pair_excluding_clients(agent);
        assert_withheld(&pair, &pair.laptop.start_session(agent, "clients", PRIVATE_TEXT));
    }
}

#[test]
fn matches_both_symlink_and_target_paths() {
    for (pattern, project) in [("clients", "disk/acme"), ("disk", "clients/acme")] {
        let pair = Pair::create_unsynced(Claude);
        fs::create_dir_all(pair.laptop.resolve_path("disk/acme")).unwrap();
        symlink("disk", pair.laptop.resolve_path("clients")).unwrap();
        pair.laptop.configure(&format!("exclude: ['~/{pattern}/**']"));
        assert_withheld(&pair, &pair.laptop.start_session(Claude, project, PRIVATE_TEXT));
    }
}

#[test]
fn matches_project_under_token_directory() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure(&format!("{EXCLUDE_CLIENTS}\ntokens: {{ WORK: ~/clients }}"));
    assert_withheld(&pair, &pair.laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT));
}

#[test]
fn matches_every_recorded_working_directory() {
    let pair = create_pair_excluding_clients(Claude);
    let session = pair.laptop.start_session(Claude, "dev/site", "before");
    Session { project: pair.laptop.resolve_path("clients/acme"), ..session.clone() }
        .append_user_message(PRIVATE_TEXT);
    session.append_user_message("after");
    assert_withheld(&pair, &session);
}

#[test]
fn matches_working_directory_of_subagent() {
    let pair = create_pair_excluding_clients(Claude);
    let session = pair.laptop.start_session(Claude, "dev/site", "before");
    Session { project: pair.laptop.resolve_path("clients/acme"), ..locate_subagent(&session) }
        .append_user_message("looking");
    session.append_user_message(&format!("The subagent found {PRIVATE_TEXT}"));
    assert_withheld(&pair, &session);
}

#[test]
fn withholds_session_moved_into_or_out_of_excluded_project() {
    for (from, to) in [("dev/site", "clients/acme"), ("clients/acme", "dev/site")] {
        let pair = create_pair_excluding_clients(Claude);
        let moved = relocate_session(&pair.laptop.start_session(Claude, from, PRIVATE_TEXT), to);
        assert_withheld(&pair, &moved);
    }
}

#[test]
fn stops_publishing_session_that_enters_excluded_project() {
    let pair = create_pair_excluding_clients(Claude);
    pair.laptop.sync();
    Session { project: pair.laptop.resolve_path("clients/acme"), ..pair.original.clone() }
        .append_user_message(PRIVATE_TEXT);
    pair.laptop.sync();
    pair.original.append_user_message(&format!("Back, with {PRIVATE_TEXT}"));
    pair.laptop.sync();
    assert!(!pair.test_env.get_remote().contains_text(PRIVATE_TEXT));
}

#[test]
fn applies_override_patterns_additively() {
    let pair = Pair::create_unsynced(Claude);
    let overrides = "machines: { laptop: { exclude: ['~/diary', '!~/clients/acme'] } }";
    pair.laptop.configure(&format!("{EXCLUDE_CLIENTS}\n{overrides}"));
    pair.laptop.start_session(Claude, "diary", PRIVATE_TEXT);
    assert_withheld(&pair, &pair.laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT));
}

#[test]
fn withholds_and_reports_memory_of_unknown_project() {
    let pair = create_pair_excluding_clients(Claude);
    let unknown = Session::new(&pair.laptop, Claude, ".claude", "work/acme", "no-transcript");
    write(&unknown.get_memory_path("MEMORY.md"), PRIVATE_TEXT);
    let report = sync_or_skip(&pair.laptop);
    let reported_files = format!("{} {}", report["skipped"], report["waiting"]);
    assert_contains(
        &reported_files,
        unknown.get_directory().file_name().unwrap().to_str().unwrap(),
    );
    assert_withheld(&pair, &unknown);
}

#[test]
fn withholds_transcript_of_unknown_project() {
    let pair = create_pair_excluding_clients(Claude);
    let unknown = Session::new(
        &pair.laptop,
        Claude,
        ".claude",
        "clients/acme",
        &pair.test_env.generate_uuid(),
    );
    unknown.append(format!("{{\"type\":\"queue-operation\",\"content\":\"{PRIVATE_TEXT}\"}}\n"));
    assert_withheld(&pair, &unknown);
}

#[test]
fn withholds_memory_in_directory_shared_with_excluded_project() {
    let pair = create_pair_excluding_clients(Claude);
    pair.laptop.start_session(Claude, "clients-site", "public");
    let private = pair.laptop.start_session(Claude, "clients/site", PRIVATE_TEXT);
    pair.laptop.start_session(Claude, "clients_site", "public");
    write(&private.get_memory_path("MEMORY.md"), PRIVATE_TEXT);
    assert_withheld(&pair, &private);
}

#[test]
fn withholds_sessions_archived_before_manifest_existed() {
    let pair = Pair::create_unsynced(Claude);
    let private = pair.laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    fs::remove_file(pair.laptop.resolve_path(MANIFEST)).unwrap();
    pair.laptop.sync();
    private.delete();
    pair.laptop.configure(EXCLUDE_CLIENTS);
    assert_withheld(&pair, &private);
}

#[test]
fn applies_current_patterns_to_unpushed_commit() {
    let pair = Pair::create_unsynced(Claude);
    let private = pair.laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    for stage in ["discover", "canonicalize", "merge", "commit"] {
        pair.laptop.run(&["run", "--stage", stage], 0);
    }
    pair.laptop.configure(EXCLUDE_CLIENTS);
    pair.laptop.run(&["run", "--stage", "push"], 0);
    assert_withheld(&pair, &private);
}

#[test]
fn publishes_project_after_pattern_removal() {
    let pair = create_pair_excluding_clients(Claude);
    let private = pair.laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    assert_withheld(&pair, &private);
    pair.laptop.configure("");
    pair.sync_laptop_to_desktop();
    private.locate_on(&pair.desktop).assert_copy_of(&private);
}

#[test]
fn keeps_published_data_of_newly_excluded_project() {
    let pair = Pair::create_synced(Claude);
    pair.laptop.configure("exclude: ['~/dev']");
    pair.original.append_user_message(PRIVATE_TEXT);
    pair.sync_both_ways();
    pair.assert_idempotent();
    assert_eq!(pair.original.locate_on(&pair.create_synced_machine()).read_messages(), ["first"]);
}

#[test]
fn withholds_session_derived_from_excluded_project() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: ['~/clients/**']");
    let parent = laptop.start_session(Pi, "clients/acme", "the parent");
    let copied = laptop.start_session(Pi, "public", "copied by Pi");
    let header = format!(r#"{{"type":"session","parentSession":"{}","#, parent.path.display());
    std::fs::write(&copied.path, copied.read_text().replacen(r#"{"type":"session","#, &header, 1))
        .unwrap();

    let state = serde_json::json!({ "originalCwd": laptop.format_path("clients/acme") });
    let in_worktree = laptop.start_session(Claude, "worktrees/x", "in a worktree");
    in_worktree
        .append_record(&serde_json::json!({ "type": "worktree-state", "worktreeSession": state }));

    let moved = laptop.start_session(Claude, "code/app", "moved by hand");
    std::fs::rename(
        moved.get_directory(),
        moved.locate_in(&laptop, ".claude", "clients/app").get_directory(),
    )
    .unwrap();

    laptop.write("mono/.git/HEAD", "");
    laptop.configure("exclude: ['~/clients/**', ~/mono/secret]");
    laptop.start_session(Claude, "mono/secret", "in the repository");
    let public_session = laptop.start_session(Claude, "mono", "open to all");
    std::fs::create_dir(public_session.get_memory_path("")).unwrap();
    std::fs::write(public_session.get_memory_path("MEMORY.md"), "shared memory").unwrap();

    laptop.sync();
    assert!(test_env.get_remote().contains_text("open to all"));
    for text in ["copied by Pi", "in a worktree", "moved by hand", "shared memory"] {
        assert!(!test_env.get_remote().contains_text(text), "{text}");
    }
}
