//! Tests how a document that was restored from a backup is distinguished from an edited one.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::get_past_time;
use crate::support::files::{Snapshot, assert_bytes, set_mtime, write};
use crate::support::machine::{STATE, STORE};
use crate::support::memory::{
    append_to_memory, create_pair_with_memory, read_converged_memory, read_memory,
    replace_in_memory, write_memory,
};
use crate::support::pair::Pair;
use crate::support::session::Session;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mtimes {
    Preserved,
    Reset,
}

fn create_backup(session: &Session) -> Snapshot {
    Snapshot::from_directory(&session.machine.resolve_path(".claude"))
}

fn restore_backup(backup: &Snapshot, mtimes: Mtimes) {
    // File timestamps come from a coarse clock, which must advance past the time of the last run.
    std::thread::sleep(Duration::from_millis(25));
    for (path, entry) in &backup.0 {
        write(path, &entry.bytes);
        if mtimes == Mtimes::Preserved {
            set_mtime(path, entry.mtime);
        }
    }
}

/// Writes the memory file as `cp -p` from a backup does.
fn restore_memory(session: &Session, text: &str) {
    write_memory(session, text);
    set_mtime(&session.get_memory_path("MEMORY.md"), get_past_time(Duration::from_secs(3600)));
}

/// Runs `script` in the home of the machine of `session`.
#[track_caller]
fn run_shell(session: &Session, script: &str) {
    let mut command = session.machine.create_program_command("sh");
    let output = command
        .current_dir(session.machine.resolve_path(""))
        .args(["-ec", script])
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
}

fn get_attachment_path(session: &Session) -> PathBuf {
    session.get_sidecar_path("tool-results/a.txt")
}

fn append_and_send(pair: &Pair, lines: &[&str]) {
    for line in lines {
        append_to_memory(&pair.original, line);
        pair.sync_laptop_to_desktop();
    }
}

#[test]
fn fast_forwards_restored_backup() {
    for mtimes in [Mtimes::Preserved, Mtimes::Reset] {
        for (edit_count, lost_directories) in
            [(1, &[][..]), (1, &[STATE]), (3, &[]), (2, &[STATE, STORE])]
        {
            let pair = create_pair_with_memory("# Memory\n- a\nport=0\n");
            write(&get_attachment_path(&pair.original), "output 0");
            pair.sync_laptop_to_desktop();
            let backup = create_backup(&pair.copy);
            for edit in 1..=edit_count {
                write_memory(&pair.original, &format!("# Memory\n- a\nport={edit}\n- b\n"));
                write(&get_attachment_path(&pair.original), format!("output {edit}"));
                pair.sync_laptop_to_desktop();
            }
            let expected = read_memory(&pair.original);
            restore_backup(&backup, mtimes);
            for directory in lost_directories {
                pair.desktop.remove_directory(directory);
            }
            assert_eq!(
                read_converged_memory(&pair),
                expected,
                "{mtimes:?}, {edit_count}, {lost_directories:?}"
            );
            for session in [&pair.original, &pair.copy] {
                assert_bytes(&get_attachment_path(session), format!("output {edit_count}"));
            }
        }
    }
}

#[test]
fn fast_forwards_restored_merge_result_that_was_never_stored() {
    for lost_directories in [&[][..], &[STATE], &[STATE, STORE]] {
        let pair = create_pair_with_memory("a=0\n\nb=0\n");
        replace_in_memory(&pair.original, "a=0", "a=1");
        pair.laptop.sync();
        replace_in_memory(&pair.copy, "b=0", "b=1");
        pair.desktop.sync();
        let merged = read_memory(&pair.copy);
        // The laptop edits its own version, so no stored version has both merge inputs as parents.
        for (old, new) in [("a=1", "a=2"), ("a=2", "a=3")] {
            replace_in_memory(&pair.original, old, new);
            pair.sync_laptop_to_desktop();
        }
        restore_memory(&pair.copy, &merged);
        for directory in lost_directories {
            pair.desktop.remove_directory(directory);
        }
        assert_eq!(read_converged_memory(&pair), "a=3\n\nb=1\n", "{lost_directories:?}");
    }
}

#[test]
fn fast_forwards_file_restored_from_many_versions_ago() {
    let pair = create_pair_with_memory("- first\n");
    for index in 0..20 {
        append_to_memory(&pair.original, &format!("- {index}\n"));
        pair.laptop.sync();
    }
    let expected = read_memory(&pair.original);
    restore_memory(&pair.original, "- first\n");
    assert_eq!(read_converged_memory(&pair), expected);
}

#[test]
fn syncs_successive_undos() {
    let pair = create_pair_with_memory("- a\n");
    append_and_send(&pair, &["- b\n", "- c\n"]);
    for text in ["- a\n- b\n", "- a\n"] {
        write_memory(&pair.copy, text);
        assert_eq!(read_converged_memory(&pair), text);
    }
}

#[test]
fn syncs_undo_in_attachment() {
    let pair = Pair::create_synced(Claude);
    for text in ["one", "two", "one", "two", "three", "one"] {
        write(&get_attachment_path(&pair.original), text);
        pair.sync_laptop_to_desktop();
        assert_bytes(&get_attachment_path(&pair.copy), text);
    }
}

#[test]
fn syncs_removal_of_one_conflict_side() {
    let pair = create_pair_with_memory("port=0\n");
    write_memory(&pair.original, "port=1\n");
    write_memory(&pair.copy, "port=2\n");
    read_converged_memory(&pair);
    write_memory(&pair.copy, "port=1\n");
    assert_eq!(read_converged_memory(&pair), "port=1\n");
}

#[test]
fn treats_replacement_and_consolidation_as_edits() {
    let pair = create_pair_with_memory("# Memory\n- a\n");
    append_and_send(&pair, &["- b\n", "- c\n", "- d\n"]);
    for text in ["# Memory\n- a\n- b\n- c\n- e\n", "# Memory\n- a\n- e\n", "# Memory\n- summary\n"]
    {
        write_memory(&pair.copy, text);
        assert_eq!(read_converged_memory(&pair), text);
    }
}

#[test]
fn merges_edit_of_restored_file_with_later_additions() {
    let pair = create_pair_with_memory("- a\n- b\n");
    append_and_send(&pair, &["- c\n", "- d\n"]);
    restore_memory(&pair.copy, "- A\n- b\n");
    assert_eq!(read_converged_memory(&pair), "- A\n- b\n- c\n- d\n");
}

#[test]
fn keeps_last_addition_on_edit_after_directory_restore() {
    let pair = create_pair_with_memory("- a\n");
    let backup = create_backup(&pair.copy);
    append_and_send(&pair, &["- b\n"]);
    fs::remove_dir_all(pair.desktop.resolve_path(".claude")).unwrap();
    restore_backup(&backup, Mtimes::Reset);
    append_to_memory(&pair.copy, "- c\n");
    let merged = read_converged_memory(&pair);
    for line in ["- a\n", "- b\n", "- c\n"] {
        assert_contains(&merged, line);
    }
}

#[test]
fn distinguishes_rotated_secret_from_earlier_redacted_version() {
    let pair = Pair::create_unsynced(Claude);
    let format_text = |suffix: usize| format!("- a\nghp_{}{suffix:04}\n", "a1B2".repeat(8));
    write_memory(&pair.original, &format_text(0).replace("- a", "- z"));
    pair.sync_laptop_to_desktop();
    replace_in_memory(&pair.copy, "- z", "- a");
    pair.sync_both_ways();
    for suffix in 1..5 {
        write_memory(&pair.original, &format_text(suffix));
        pair.sync_both_ways();
        assert_eq!(read_memory(&pair.original), format_text(suffix));
    }
}

#[test]
fn syncs_revert_to_any_earlier_version() {
    let pair = create_pair_with_memory("# Notes\nmode=on\n");
    for cleaned_text in ["# Notes\nmode=on\n", "# Notes\nmode=on\ndone\n"] {
        append_and_send(&pair, &["todo 1\n", "todo 2\n"]);
        pair.original.append_user_message("clean up");
        write_memory(&pair.original, cleaned_text);
        assert_eq!(read_converged_memory(&pair), cleaned_text);
    }
    for mode in ["off", "auto", "on"] {
        let text = format!("# Notes\nmode={mode}\n");
        write_memory(&pair.copy, &text);
        assert_eq!(read_converged_memory(&pair), text);
    }
}

#[test]
fn does_not_roll_back_memory_restored_with_cp_or_tar() {
    for script in [
        "cp -a backup/. .claude",
        "cp -r backup/. .claude",
        "rm -r .claude; cp -a backup .claude",
        "rm -r .claude; cp -r backup .claude",
        "tar -C backup -cf - . | tar -C .claude -xf -",
        "tar -C backup -cf - . | tar -C .claude -xmf -",
    ] {
        for addition in ["", "- new\n"] {
            let pair = create_pair_with_memory("- a\n");
            run_shell(&pair.copy, "cp -a .claude backup");
            pair.original.append_user_message("second");
            append_and_send(&pair, &["- b\n", "- c\n"]);
            run_shell(&pair.copy, script);
            append_to_memory(&pair.copy, addition);
            let merged = read_converged_memory(&pair);
            assert!(merged.contains(addition), "{script}: {merged}");
            assert_eq!(merged.replace("- new\n", ""), "- a\n- b\n- c\n", "{script}");
        }
    }
}

#[test]
fn syncs_revert_made_after_earlier_restore() {
    let pair = create_pair_with_memory("- a\n");
    append_and_send(&pair, &["- b\n", "- c\n"]);
    run_shell(&pair.copy, "mv .claude backup; cp -r backup .claude");
    pair.desktop.sync();
    write_memory(&pair.copy, "- a\n");
    assert_eq!(read_converged_memory(&pair), "- a\n");
}

#[test]
fn treats_bulk_search_and_replace_as_edit() {
    for (prompt, expression, expected) in [
        ("door zebrafish", "s/zebrafish/XXX/", "# Notes\ndoor XXX\n"),
        ("door zebrafish", "/^door/d;s/zebrafish/XXX/", "# Notes\n"),
        ("unrelated", "s/zebrafish/XXX/", "# Notes\ndoor XXX\n"),
    ] {
        for is_on_writer in [true, false] {
            let pair = create_pair_with_memory("# Notes\n");
            pair.laptop.start_session(Claude, "dev/app", "other");
            pair.original.append_user_message(prompt);
            append_and_send(&pair, &["door zebrafish\n"]);
            let session = if is_on_writer { &pair.original } else { &pair.copy };
            run_shell(
                session,
                &format!(
                    "find .claude -type f -exec sed -i.tmp '{expression}' {{}} +; find .claude -name '*.tmp' -delete"
                ),
            );
            assert_eq!(
                read_converged_memory(&pair),
                expected,
                "{prompt}, {expression}, {is_on_writer}"
            );
        }
    }
}

#[test]
fn treats_bulk_line_deletion_with_sed_as_edit() {
    let pair = create_pair_with_memory("- a\n");
    append_and_send(&pair, &["- b\n", "- obsolete\n"]);
    run_shell(&pair.original, "sleep 0.1; find .claude -type f -exec sed -i /obsolete/d {} +");
    pair.sync_both_ways();
    assert_eq!([read_memory(&pair.original), read_memory(&pair.copy)], ["- a\n- b\n"; 2]);
}

#[test]
fn fast_forwards_backup_restored_with_rsync() {
    let pair = create_pair_with_memory("- a\n");
    run_shell(&pair.original, "rsync -a .claude/ backup/; sleep 1.1");
    pair.original.append_user_message("second");
    append_and_send(&pair, &["- b\n"]);
    run_shell(&pair.original, "rsync -a --delete backup/ .claude/");
    pair.sync_both_ways();
    assert_eq!([read_memory(&pair.original), read_memory(&pair.copy)], ["- a\n- b\n"; 2]);
    assert_eq!(pair.original.read_messages(), pair.copy.read_messages());
}

#[test]
fn reports_file_detected_as_restored() {
    let pair = create_pair_with_memory("- a\n");
    append_and_send(&pair, &["- b\n"]);
    restore_memory(&pair.original, "- a\n");
    assert_contains(&pair.laptop.sync().stderr, "MEMORY.md seems to be restored from a backup");
    write_memory(&pair.original, "- a\n");
    assert_eq!(pair.laptop.sync().stderr, "");
    assert_eq!(read_converged_memory(&pair), "- a\n");
}
