//! `-v`, `-vv` and `CHRONICLE_LOG`.

use crate::support::agent::Agent::Claude;
use crate::support::machine::STAGES;
use crate::support::pair::Pair;
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn logs_stages_directories_and_exclusions_without_transcript_text() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure("exclude: [~/clients/**]");
    pair.laptop.start_session(Claude, "clients/acme", "confidential words");
    pair.original.append_user_message("DB_PASSWORD=Summer2026!");
    let log = pair.laptop.run(&["run", "-vv"], 0).stderr;
    for stage in STAGES {
        assert_contains(&log, &format!("stage{{name={stage}}}"));
    }
    assert_eq!(log.matches("finished in ").count(), STAGES.len());
    assert_contains(&log, &pair.laptop.format_path(".claude/projects"));
    assert_contains(&log, "pattern=~/clients/**");
    assert_contains(&log, &format!("file={}.jsonl", pair.original.id));
    assert_contains(&log, &pair.test_env.get_remote().get_tip().unwrap());
    assert_not_contains(&log, "confidential");
    assert_not_contains(&log, "Summer2026");
}

#[test]
fn selects_level_by_flag_or_variable() {
    let pair = Pair::create_synced(Claude);
    let run_with_filter = |filter, status| {
        pair.laptop.clone().with_variable("CHRONICLE_LOG", filter).run(&["run"], status).stderr
    };
    assert_eq!(pair.laptop.sync().stderr, "");
    assert_eq!(run_with_filter("", 0), "");
    assert_not_contains(&pair.laptop.run(&["-v", "run"], 0).stderr, "DEBUG");
    assert_contains(&run_with_filter("Debug", 0), "DEBUG");
    assert_contains(&run_with_filter("verbose", 0), "CHRONICLE_LOG");
}

#[test]
fn masks_secrets_and_escapes_control_characters_in_file_names() {
    let pair = Pair::create_synced(Claude);
    pair.laptop.write(".claude/projects/app/DB_PASSWORD=Summer2026!", "");
    pair.laptop.write(".claude/projects/a\x1b[2J\nb/notes.txt", "");
    let log = pair.laptop.run(&["run", "-vv"], 0).stderr;
    assert_contains(&log, "notes.txt");
    assert_contains(&log, "DB_PASSWORD=");
    assert_not_contains(&log, "Summer2026");
    assert_not_contains(&log, "\x1b");
    assert_not_contains(&log, "\nb/");
}

#[test]
fn reports_stalled_connection() {
    let pair = Pair::create_unsynced(Claude);
    pair.test_env.get_remote().install_hook("pre-receive", "sleep 4");
    let log = pair.laptop.run(&["run", "-v"], 0).stderr;
    assert_contains(&log, "remote `origin`: no data for 3 s");
}
