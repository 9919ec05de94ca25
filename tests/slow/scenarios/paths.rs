//! Tests which paths are mapped at each canonicalization level.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::Pair;
use crate::support::{assert_contains, assert_not_contains};

fn set_level(machine: &Machine, level: &str) {
    machine.configure(&format!("canonicalization: {{ level: {level} }}"));
}

#[test]
fn maps_more_paths_at_each_higher_level() {
    for agent in Agent::ALL {
        for (level, maps_fields, text) in
            [("paths", false, false), ("fields", true, false), ("text", true, true)]
        {
            let pair = Pair::create_unsynced(agent);
            set_level(&pair.laptop, level);
            set_level(&pair.desktop, level);
            pair.original
                .append_user_message(&format!("Open {}", pair.laptop.format_path("notes.md")));
            pair.original
                .append_reply(json!([agent.build_read_call(&pair.laptop.format_path("a.rs"))]));
            pair.sync_both_ways();

            let home = |is_mapped| if is_mapped { &pair.desktop } else { &pair.laptop };
            assert_eq!(
                pair.copy.read_messages()[1],
                format!("Open {}", home(text).format_path("notes.md"))
            );
            assert_contains(
                &pair.copy.read_text(),
                &agent.build_read_call(&home(maps_fields).format_path("a.rs")).to_string(),
            );
            // Pi refuses to resume a session whose recorded directory is missing.
            if agent == Pi || maps_fields {
                let records = pair.copy.read_records();
                let cwd = records.iter().find_map(|record| record["cwd"].as_str());
                assert_eq!(cwd, pair.copy.project.to_str(), "{level}");
            }
            pair.assert_idempotent();
        }
    }
}

#[test]
fn does_not_rewrite_files_on_level_change() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        pair.original.append_user_message(&format!("Open {}", pair.laptop.format_path("notes.md")));
        pair.sync_both_ways();
        for level in ["paths", "fields", "text"] {
            let before = [pair.laptop.take_snapshot(), pair.desktop.take_snapshot()];
            set_level(&pair.laptop, level);
            pair.laptop.remove_directory(STATE);
            pair.laptop.remove_directory(STORE);
            pair.sync_both_ways();
            pair.laptop.take_snapshot().assert_unchanged_since(&before[0]);
            pair.desktop.take_snapshot().assert_unchanged_since(&before[1]);
            pair.assert_idempotent();
        }
    }
}

#[test]
fn does_not_fork_between_different_levels() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        set_level(&pair.desktop, "paths");
        for session in [&pair.original, &pair.copy, &pair.original] {
            session
                .append_user_message(&format!("Open {}", session.machine.format_path("notes.md")));
            session.machine.sync();
            pair.sync_laptop_to_desktop();
        }
        for session in [&pair.original, &pair.copy] {
            assert_eq!(session.read_messages().len(), 4);
            assert_eq!(session.machine.list_sessions(agent).len(), 1);
            assert_not_contains(&session.read_text(), "{{");
        }
        pair.assert_idempotent();
    }
}

#[test]
fn maps_home_at_every_path_boundary() {
    let format_home_paths = |home: &str| {
        format!(
            "{home}\n{home}/a\t{home}/b \"{home}\" '{home}/c' `{home}` ({home}/d) \
             PATH={home}/bin:{home}/sbin file://{home}/e.html, and in {home}."
        )
    };
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        pair.original.append_user_message(&format_home_paths(&pair.laptop.format_path("")));
        pair.sync_laptop_to_desktop();
        assert_eq!(pair.copy.read_messages()[1], format_home_paths(&pair.desktop.format_path("")));
    }
}

#[test]
fn does_not_map_home_inside_another_path() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let home = pair.laptop.format_path("");
        let text = format!("{home}2/x {home}-old {home}_b {home}.bak/y {home}é /backup{home}/z");
        pair.original.append_user_message(&text);
        pair.sync_laptop_to_desktop();
        assert_eq!(pair.copy.read_messages()[1], text);
    }
}

#[test]
fn maps_paths_in_object_keys() {
    let pair = Pair::create_unsynced(Claude);
    let backups =
        json!({ pair.laptop.format_path("outside.txt"): { "backupFileName": "15c9@v2" } });
    let snapshot = json!({ "trackedFileBackups": backups });
    pair.original.append_record(&json!({ "type": "file-history-snapshot", "snapshot": snapshot }));
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    assert_contains(
        &pair.copy.read_text(),
        &format!("\"{}\":", pair.desktop.format_path("outside.txt")),
    );
}

#[test]
fn maps_project_directory_name_inside_other_paths() {
    let format_paths = |directory: &Path| {
        let full_path = directory.display();
        let name = directory.file_name().unwrap().display();
        format!(
            "{full_path}/memory/ ../../.claude/projects/{name}/memory /tmp/claude-0/{name}/tasks"
        )
    };
    let pair = Pair::create_unsynced(Claude);
    pair.original.append_user_message(&format_paths(pair.original.get_directory()));
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages()[1], format_paths(pair.copy.get_directory()));
}

#[test]
fn maps_pi_parent_session_path() {
    let pair = Pair::create_unsynced(Pi);
    let child = pair.laptop.start_session(Pi, "dev/app", "cloned");
    let parent_field = format!("\"version\":3,\"parentSession\":{}", json!(pair.original.path));
    fs::write(&child.path, child.read_text().replace("\"version\":3", &parent_field)).unwrap();
    pair.sync_laptop_to_desktop();
    assert_eq!(
        child.locate_on(&pair.desktop).read_records()[0]["parentSession"],
        json!(pair.copy.path)
    );
}

#[test]
fn preserves_project_path_outside_home() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let session = pair.laptop.start_session(agent, "/opt/shared/app", "outside");
        pair.sync_laptop_to_desktop();
        assert_eq!(session.locate_on(&pair.desktop).read_bytes(), session.read_bytes());
    }
}
