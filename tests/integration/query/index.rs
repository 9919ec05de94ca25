//! The search index is a cache that is updated from the archive and rebuilt if corrupt.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::json;

use crate::query::{CACHE, append_reply, append_tool_call, assert_finds, run_search};
use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::{DAY, TestEnvironment, sync_all};
use crate::support::files::{
    Snapshot, contains, list_files_recursively, read, read_mtime, set_mtime, write,
};
use crate::support::machine::{STATE, STORE};
use crate::support::{assert_contains, get_project_file};

#[test]
fn indexes_new_turns_titles_and_memory_edits() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    assert_contains(&desktop.run(&["search", "first"], 0).stdout, "chronicle run");
    let session = laptop.start_session(Claude, "app", "first");
    for word in ["alpha", "bravo", "charlie"] {
        session.append_user_message(word);
        session.append_record(
            &json!({ "type": "custom-title", "customTitle": format!("named{word}") }),
        );
        write(&session.get_memory_path("MEMORY.md"), format!("noted{word}"));
        sync_all(&[&laptop, &desktop]);
        assert_finds(&desktop, &[word, "first"], &[&session]);
        assert_finds(&desktop, &[&format!("named{word}")], &[&session]);
        assert_eq!(run_search(&desktop, &[&format!("noted{word}")]).len(), 1);
    }
    assert_finds(&desktop, &["namedalpha"], &[]);
    assert_finds(&desktop, &["notedbravo"], &[]);
    assert_eq!(desktop.run_json(&["stats"], 0)["total"]["prompts"], 4);
}

#[test]
fn returns_same_results_from_incremental_and_full_index() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let (mut rng, machines) = (fastrand::Rng::with_seed(7), [&laptop, &desktop]);
    let sessions = [Claude, Pi].map(|agent| laptop.start_session(agent, "app", "word begun"));
    sync_all(&machines);
    for step in 0..30 {
        let machine = machines[rng.usize(..2)];
        let session = sessions[rng.usize(..2)].locate_on(machine);
        if rng.bool() {
            session.append_user_message(&format!("word {step}"))
        } else {
            append_reply(&session, "word")
        }
        session.append_exit_records();
        if rng.bool() {
            machine.sync();
            run_search(machine, &["word"]);
        }
    }
    sync_all(&machines);
    let run_queries = || {
        let mut ids = crate::query::list_ids(&laptop, &["word", "--limit=99"]);
        ids.sort();
        (ids, laptop.run_json(&["stats"], 0), laptop.run_json(&["recent", "--limit=99"], 0))
    };
    let incremental_results = run_queries();
    assert!(incremental_results.0.len() > 2, "no session diverged");
    laptop.remove_directory(CACHE);
    assert_eq!(incremental_results, run_queries());
}

#[test]
fn removes_forgotten_session_from_results_and_purged_text_from_cache() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let [kept, forgotten, purged] = ["kept", "forgotten", "zyzzyva"]
        .map(|text| laptop.start_session(Claude, "app", &format!("all {text}")));
    sync_all(&[&laptop, &desktop]);
    let has_word = || {
        list_files_recursively(&desktop.resolve_path(CACHE))
            .iter()
            .any(|file| contains(&read(file), "zyzzyva"))
    };
    assert_finds(&desktop, &["all"], &[&kept, &forgotten, &purged]);

    laptop.run(&["forget", &forgotten.id, "--yes"], 0);
    desktop.sync();
    assert_finds(&desktop, &["all"], &[&kept, &purged]);
    assert_eq!(desktop.run_json(&["recent"], 0).as_array().unwrap().len(), 2);
    assert!(has_word());

    laptop.run(&["forget", &purged.id, "--purge", "--yes"], 0);
    desktop.sync();
    assert!(!has_word());
    assert_finds(&desktop, &["all"], &[&kept]);
    assert!(!has_word());
}

#[test]
fn rebuilds_after_index_file_is_deleted_truncated_or_overwritten() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "needle");
    laptop.sync();
    let corruptions: [fn(&PathBuf); 4] = [
        |file| fs::remove_file(file).unwrap(),
        |file| write(file, &read(file)[..read(file).len() / 2]),
        |file| write(file, Vec::from_iter(read(file).iter().map(|byte| !byte))),
        |file| {
            let time = read_mtime(file);
            write(file, vec![0; read(file).len()]);
            set_mtime(file, time);
        },
    ];
    for extension in ["sqlite", "json", "term", "idx", "pos", "fast", "fieldnorm", "store"] {
        for corrupt in corruptions {
            assert_finds(&laptop, &["needle"], &[&session]);
            let mut files = list_files_recursively(&laptop.resolve_path(CACHE));
            files.retain(|file| file.extension().is_some_and(|actual| actual == extension));
            assert!(!files.is_empty(), "no file has the extension {extension}");
            files.iter().for_each(corrupt);
        }
    }
    assert_finds(&laptop, &["needle"], &[&session]);
    assert_eq!(laptop.resolve_path(CACHE).metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn search_and_run_do_not_block_each_other() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "needle");
    laptop.sync();
    assert!(!laptop.resolve_path(CACHE).exists());
    let acquire_lock = |path: String| {
        File::open(laptop.resolve_path(path)).inspect(|file| file.lock().unwrap()).unwrap()
    };

    let run = acquire_lock(format!("{STORE}/lock"));
    let searches = [(); 4].map(|()| {
        laptop.create_command(&["search", "needle"]).stdout(Stdio::piped()).spawn().unwrap()
    });
    for search in searches {
        assert_contains(
            &String::from_utf8(search.wait_with_output().unwrap().stdout).unwrap(),
            "1 session.",
        );
    }
    assert_contains(&laptop.run(&["show", &session.id], 0).stdout, "needle");
    drop(run);

    let (index, before) = (
        acquire_lock(format!("{CACHE}/lock")),
        Snapshot::from_directory(&laptop.resolve_path(CACHE)),
    );
    session.append_user_message("thread");
    laptop.sync();
    Snapshot::from_directory(&laptop.resolve_path(CACHE)).assert_unchanged_since(&before);
    drop(index);
    laptop.remove_directory(STATE);
    assert_finds(&laptop, &["thread"], &[&session]);
}

#[test]
fn skips_only_session_with_corrupt_segment_until_repaired() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let intact = laptop.start_session(Claude, "app", "word");
    laptop.sync();
    let packs =
        || list_files_recursively(&laptop.resolve_path(STORE).join("store.git/objects/pack"));
    let (old_packs, corrupted) = (packs(), laptop.start_session(Claude, "app", "word"));
    corrupted.append_user_message(&String::from_iter(
        (0..2000).map(|_| laptop.test_env.generate_uuid()),
    ));
    laptop.run(&["run", "--stage=discover,canonicalize"], 0);
    let is_new = |file: &PathBuf| !old_packs.contains(file) && file.extension().unwrap() == "pack";
    let pack = packs().into_iter().find(is_new).unwrap();
    let original_bytes = read(&pack);
    write(&pack, [&original_bytes[..9000], &[0; 99], &original_bytes[9099..]].concat());

    let output = laptop.run(&["search", "word"], 3);
    assert_contains(&output.stdout, &intact.id[..8]);
    assert_contains(&output.stderr, &format!("skipped claude:{}.jsonl", corrupted.id));
    assert_contains(&output.stderr, "verify --repair");
    write(&pack, original_bytes);
    assert_finds(&laptop, &["word"], &[&intact, &corrupted]);
}

#[test]
fn returns_rows_for_documented_sql_queries() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "rename it");
    append_tool_call(
        &session,
        "Edit",
        json!({ "file_path": "Cargo.toml" }),
        "[main 1a2b3c4] Rename",
    );
    laptop.sync();
    laptop.run(&["stats"], 0);

    let catalog =
        rusqlite::Connection::open(laptop.resolve_path(CACHE).join("catalog.sqlite")).unwrap();
    let manual = fs::read_to_string(get_project_file("docs/catalog.md")).unwrap();
    let queries = Vec::from_iter(
        manual.split("```sql").skip(1).filter_map(|block| block.split("```").next()),
    );
    assert!(queries.len() > 1);
    for query in queries {
        assert!(catalog.prepare(query).unwrap().exists([]).unwrap(), "{query}");
    }
}

#[test]
fn updates_after_archive_rollback() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "sent");
    sync_all(&[&laptop, &desktop]);
    session.locate_on(&desktop).append_user_message("unsent");
    desktop.run(&["run", "--stage=discover,canonicalize"], 0);
    assert_finds(&desktop, &["unsent"], &[&session]);

    for directory in [STORE, ".claude"] {
        desktop.remove_directory(directory);
    }
    desktop.sync();
    assert_finds(&desktop, &["unsent"], &[]);
    assert_eq!(desktop.run_json(&["stats"], 0)["total"]["prompts"], 1);
}

#[test]
fn updates_after_token_change_and_refreshes_title_time() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure("tokens: { PROJECTS: ~/code }");
    test_env.set_clock(90 * DAY);
    let session = laptop.start_session(Claude, "code/api", "go");
    append_tool_call(
        &session,
        "Read",
        json!({ "file_path": laptop.format_path("code/api/main.rs") }),
        "",
    );
    session.append_record(&json!({ "type": "custom-title", "customTitle": "zebra" }));
    desktop.configure("materialize: { max_age: 1s }");
    sync_all(&[&laptop, &desktop]);
    assert_finds(&desktop, &["go", "--file", "~/code/api/main.rs"], &[&session]);
    desktop.configure("tokens: { PROJECTS: ~/Dev }\nmaterialize: { max_age: 1s }");
    assert_finds(&desktop, &["dev/api", "--file", "~/Dev/api/main.rs"], &[&session]);

    test_env.set_clock(DAY);
    session.append_user_message("more");
    sync_all(&[&laptop, &desktop]);
    assert_finds(&desktop, &["zebra", "--since=7d"], &[&session]);
}
