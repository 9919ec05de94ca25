//! Secrets in titles appear neither in command output nor in the cache.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::query::{
    CACHE, acquire_run_lock, append_tool_call, assert_cache_lacks, assert_finds, create_token,
};
use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::write;
use crate::support::pair::Pair;
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn masks_secrets_in_titles_prompts_branches_and_paths() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let secret = create_token();
    let prompted = laptop.start_session(Claude, "app", &format!("deploy with {secret}"));
    let named = laptop.start_session(Claude, "app", "deploy");
    named.append_record(
        &json!({ "type": "custom-title", "customTitle": format!("rotate {secret}") }),
    );
    let mut record: Value = serde_json::from_str(&named.format_next_line("on a branch")).unwrap();
    record["gitBranch"] = format!("fix/{secret}").into();
    named.append_record(&record);
    append_tool_call(&named, "Read", json!({ "file_path": format!("keys/{secret}") }), "");
    laptop.sync();

    for args in [&["list"][..], &["search", "deploy"], &["recent"]] {
        for stdout in [laptop.run(args, 0).stdout, laptop.run_json(args, 0).to_string()] {
            assert_contains(&stdout, "deploy with [REDACTED");
            assert_not_contains(&stdout, &secret[..12]);
        }
    }
    assert_cache_lacks(&laptop, &secret[4..]);
    assert_finds(&laptop, &["deploy", "--branch", &format!("fix/{secret}")], &[&named]);
    let exported = laptop.run(&["export", &named.id, "--keep-secrets"], 0).stdout;
    assert_contains(exported.lines().next().unwrap(), &secret[4..]);

    assert_not_contains(&laptop.run(&["forget", &prompted.id, "--yes"], 0).stdout, &secret[..12]);
    assert_not_contains(
        &laptop.run_json(&["forget", &named.id, "--yes"], 0).to_string(),
        &secret[..12],
    );
}

#[test]
fn forks_masks_title_and_next_prompt() {
    let pair = Pair::create_synced(Claude);
    let secret = create_token();
    pair.original.append_user_message(&format!("use {secret}"));
    pair.original.append_record(&json!({ "type": "custom-title", "customTitle": secret }));
    pair.copy.append_user_message("another way");
    pair.sync_both_ways();
    let stdout = pair.laptop.run_json(&["forks"], 0).to_string();
    assert_contains(&stdout, "use [REDACTED");
    assert_not_contains(&stdout, &secret[..12]);
}

#[test]
fn does_not_truncate_title_inside_secret() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("secrets: { patterns: ['BEGIN [a-z ]+ END'] }");
    let padding = "word ".repeat(35);
    laptop.start_session(
        Claude,
        "app",
        &format!("{padding}BEGIN zyzzyva horse battery staple END"),
    );
    laptop.sync();
    assert_not_contains(&laptop.run_json(&["list"], 0).to_string(), "zyzzyva");
    laptop.run(&["stats"], 0);
    assert_cache_lacks(&laptop, "zyzzyva");
}

#[test]
fn discards_index_built_with_older_rules() {
    for downgrade in
        ["PRAGMA user_version = 1", "UPDATE settings SET value = '' WHERE name = 'reading'"]
    {
        let (_test_env, laptop, _) = TestEnvironment::create_pair();
        let session = laptop.start_session(Claude, "app", "first");
        laptop.sync();
        assert_finds(&laptop, &["first"], &[&session]);
        let catalog =
            rusqlite::Connection::open(laptop.resolve_path(CACHE).join("catalog.sqlite")).unwrap();
        catalog.execute("UPDATE sessions SET title = ?", [create_token()]).unwrap();
        catalog.execute_batch(downgrade).unwrap();
        drop(catalog);
        write(&laptop.resolve_path(CACHE).join("words/old.term"), create_token());

        laptop.run(&["show", &session.id], 0);
        assert_cache_lacks(&laptop, &create_token());
    }
}

#[test]
fn masks_repeats_of_secret_that_a_later_turn_reveals() {
    const PASSWORD: &str = "Zq7vHk2mPw9";
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", &format!("deploy using {PASSWORD} please"));
    laptop.sync();
    assert_finds(&laptop, &[PASSWORD], &[&session]);
    session.append_user_message(&format!("DB_PASSWORD={PASSWORD}"));
    laptop.sync();
    session.append_user_message(&format!("deploy rejects {PASSWORD} again"));
    laptop.sync();

    assert_finds(&laptop, &[PASSWORD], &[]);
    for args in [&["search", "deploy"][..], &["recent"], &["export", &session.id]] {
        let stdout = laptop.run(args, 0).stdout;
        assert_contains(&stdout, "deploy using [REDACTED");
        assert_not_contains(&stdout, PASSWORD);
    }
    assert_contains(&laptop.run(&["show", &session.id], 0).stdout, PASSWORD);
}

#[test]
fn masks_repeats_in_titles_before_any_search() {
    const PASSWORD: &str = "Zq7vHk2mPw9";
    let pair = Pair::create_synced(Claude);
    let session = &pair.original;
    session.append_record(
        &json!({ "type": "custom-title", "customTitle": format!("try {PASSWORD}") }),
    );
    pair.sync_laptop_to_desktop();
    session.append_user_message(&format!("it rejects {PASSWORD}"));
    session.append_user_message(&format!("DB_PASSWORD={PASSWORD}"));
    let assert_masked = |args: &[&str]| {
        let stdout = pair.laptop.run_json(args, 0).to_string();
        assert_contains(&stdout, "try [REDACTED");
        assert_not_contains(&stdout, PASSWORD);
    };
    assert_masked(&["list"]);

    pair.copy.append_user_message("another way");
    pair.sync_both_ways();
    std::fs::create_dir_all(
        pair.laptop.list_archived_sessions(&[])[0]["project"].as_str().unwrap(),
    )
    .unwrap();
    pair.laptop.remove_directory(CACHE);
    assert_masked(&["resume", &session.id]);
    assert_masked(&["forks"]);
    assert_masked(&["list"]);
    assert_cache_lacks(&pair.laptop, PASSWORD);
    assert_masked(&["forget", &session.id, "--yes"]);
}

#[test]
fn list_matches_search_results() {
    let pair = Pair::create_synced(Claude);
    pair.copy.append_user_message("shared word");
    pair.laptop.start_session(Claude, "other/site", "shared word");
    pair.sync_both_ways();
    let collect_titles = |sessions: &[Value]| {
        let pairs =
            sessions.iter().map(|session| format!("{} {}", session["id"], session["title"]));
        BTreeSet::from_iter(pairs)
    };
    for (filters, expected_count) in [
        (&[][..], 2),
        (&["--project", "site"], 1),
        (&["--machine", "desktop"], 1),
        (&["--until", "2001"], 0),
        (&["--since", "2001", "--agent", "CLAUDE"], 2),
    ] {
        let results = pair.laptop.run_json(&[&["search", "shared"], filters].concat(), 0);
        let listed = collect_titles(&pair.laptop.list_archived_sessions(filters));
        assert_eq!(listed, collect_titles(results["sessions"].as_array().unwrap()), "{filters:?}");
        assert_eq!(listed.len(), expected_count, "{filters:?}");
    }
}

#[test]
fn filtered_list_masks_repeat_while_run_holds_lock() {
    const PASSWORD: &str = "Zq7vHk2mPw9";
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", &format!("try {PASSWORD}"));
    laptop.sync();
    session.append_user_message(&format!("DB_PASSWORD={PASSWORD}"));
    let _lock = acquire_run_lock(&laptop);
    assert_contains(&laptop.run(&["list", "--since", "2001"], 0).stdout, "try [REDACTED");
}

#[test]
fn lists_and_restores_without_usable_cache() {
    let pair = Pair::create_synced(Claude);
    pair.laptop.write(".cache", "a file where the directory should be");
    assert_eq!(pair.laptop.list_archived_sessions(&[])[0]["title"], "first");
    assert_contains(&pair.laptop.run(&["show", &pair.original.id], 0).stdout, "first");
    std::fs::remove_file(&pair.original.path).unwrap();
    pair.laptop.run(&["restore", &pair.original.id], 0);
    assert_eq!(pair.original.read_messages(), ["first"]);
}
