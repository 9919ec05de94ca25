//! Repositories of geekmuse/chronicle.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::agent::Agent;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::import::{NO_ACTIONS, run_import};
use crate::support::remote::git;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains, files, get_project_file};

/// Stores `records` as geekmuse/chronicle does after a merge: with `token` for `directory`, sorted
/// keys, one line of each type that has no id, and sorted by time. Returns the repository path.
fn store_records(
    session: &Session,
    mut records: Vec<Value>,
    token: &str,
    directory: &Path,
) -> PathBuf {
    let mut seen = HashSet::new();
    let key = |record: &Value| ["type", "id", "uuid"].map(|key| record[key].to_string());
    records.retain(|record| seen.insert(key(record)));
    records.sort_by_key(|record| {
        let time = record["timestamp"].as_str().map(str::to_owned);
        (record["type"] != "session", time.is_none(), time)
    });
    records.iter_mut().for_each(Value::sort_all_objects);
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    let text = text.replace(directory.to_str().unwrap(), token).replace(":0.25", ":2.5e-1");

    let agent = session.agent;
    let encoded = agent.derive_directory_name(directory);
    let name =
        agent.derive_directory_name(&session.project).replacen(encoded.trim_matches('-'), token, 1);
    let repository = session.machine.test_env.root().join("theirs");
    let dir = repository.join(agent.get_name()).join(agent.get_session_directory()).join(name);
    files::write(&dir.join(session.path.file_name().unwrap()), text);
    repository
}

fn store_session(session: &Session) -> PathBuf {
    store_records(session, session.read_records(), "{{SYNC_HOME}}", &session.machine.home)
}

#[test]
fn imports_new_session_and_syncs_original_without_fork() {
    for agent in Agent::ALL {
        let (test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first {{name}}");
        // A child line can have an earlier timestamp than its parent.
        test_env.set_clock(crate::support::environment::DAY * 2);
        original.append_user_message("second");
        original.append_exit_records();
        let repository = store_session(&original);
        assert_eq!(run_import(&new, &repository, &[]), ["added"]);
        assert_eq!(run_import(&new, &repository, &[]), NO_ACTIONS);
        new.sync();
        let copy = original.locate_on(&new);
        assert_eq!(copy.read_messages(), ["first {{name}}", "second"]);
        assert_contains(&copy.read_text(), &new.format_path("dev/app"));
        assert_not_contains(&copy.read_text(), "leafUuid");

        original.append_user_message("third");
        let before = original.read_bytes();
        sync_all(&[&old_machine, &new]);
        files::assert_bytes(&original.path, before);
        assert_eq!(copy.read_messages(), original.read_messages());
        assert_eq!(
            [old_machine.list_sessions(agent).len(), new.list_sessions(agent).len()],
            [1, 1]
        );
    }
}

#[test]
fn restores_original_line_order_of_real_transcripts() {
    let examples = files::list_files_recursively(&get_project_file("examples/history"));
    for agent in Agent::ALL {
        let (_test_env, old_machine, new) = TestEnvironment::create_pair();
        let dir = get_project_file("examples/history")
            .join(agent.get_name())
            .join(agent.get_session_directory());
        let transcripts = examples.iter().filter(|path| path.ancestors().nth(2) == Some(&dir));
        let (mut repository, mut count) = (PathBuf::new(), 0);
        for path in transcripts {
            let mut session =
                Session::new(&old_machine, agent, agent.get_default_directory(), "dev/app", "id");
            session.path.set_file_name(path.file_name().unwrap());
            let text = files::read_text(path).replace("/Users/alice", &old_machine.format_path(""));
            files::write(&session.path, text);
            // A rewind pointer has no timestamp, so its position cannot be recovered.
            let mut records = session.read_records();
            records.retain(|record| record["explicit"] != true);
            files::write(
                &session.path,
                String::from_iter(records.iter().map(|record| format!("{record}\n"))),
            );
            repository = store_session(&session);
            count += 1;
        }
        assert_eq!(run_import(&new, &repository, &[]), vec!["added"; count]);
        sync_all(&[&new, &old_machine]);
        assert_eq!(
            [old_machine.list_sessions(agent).len(), new.list_sessions(agent).len()],
            [count; 2]
        );
    }
}

#[test]
fn preserves_bytes_of_session_that_exists_only_on_remote() {
    for agent in Agent::ALL {
        let (_test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first");
        original.append_user_message("lost there");
        original.append_user_message("third");
        original.append_exit_records();
        old_machine.sync();
        let mut records = original.read_records();
        records.remove(2);
        let repository = store_records(&original, records, "{{SYNC_HOME}}", &old_machine.home);
        assert_eq!(run_import(&new, &repository, &[]), NO_ACTIONS);
        new.sync();
        original.locate_on(&new).assert_copy_of(&original);
    }
}

#[test]
fn appends_only_turns_after_archived_ones() {
    for agent in Agent::ALL {
        let (_test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first");
        original.append_exit_records();
        sync_all(&[&old_machine, &new]);
        let (copy, before) = (original.locate_on(&new), original.locate_on(&new).read_bytes());
        original.append_user_message("second");
        let repository = store_session(&original);
        assert_eq!(run_import(&new, &repository, &[]), ["extended"]);
        assert_eq!(run_import(&new, &repository, &[]), NO_ACTIONS);
        sync_all(&[&new, &old_machine]);
        assert!(copy.read_bytes().starts_with(&before));
        assert_eq!(copy.read_records().len(), original.read_records().len());
        assert_eq!(copy.read_messages(), ["first", "second"]);
        assert_eq!(new.list_sessions(agent).len(), 1);
    }
}

#[test]
fn creates_one_fork_on_divergence() {
    for agent in Agent::ALL {
        let (_test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first");
        sync_all(&[&old_machine, &new]);
        let copy = original.locate_on(&new);
        copy.append_user_message("ours");
        original.append_user_message("theirs");
        let repository = store_session(&original);
        assert_eq!(run_import(&new, &repository, &[]), ["forked"]);
        new.sync();
        assert_eq!(run_import(&new, &repository, &[]), NO_ACTIONS);
        assert_eq!(copy.read_messages(), ["first", "ours"]);
        assert_eq!(copy.find_fork().read_messages(), ["first", "theirs"]);
    }
}

#[test]
fn relinks_parent_id_across_missing_line_for_pi() {
    let (_test_env, old_machine, new) = TestEnvironment::create_pair();
    let original = old_machine.start_session(Agent::Pi, "dev/app", "first");
    original.append_user_message("lost");
    original.append_user_message("third");
    let mut records = original.read_records();
    records.remove(2);
    run_import(&new, &store_records(&original, records, "{{SYNC_HOME}}", &old_machine.home), &[]);
    new.sync();
    let records = original.locate_on(&new).read_records();
    assert_eq!(records[2]["parentId"], records[1]["id"]);
}

#[test]
fn reports_unknown_token_until_manifest_declares_it() {
    for (agent, token) in [(Agent::Claude, "{{SYNC_WORK}}"), (Agent::Pi, "{{WORK}}")] {
        let (_test_env, old_machine, new) = TestEnvironment::create_pair();
        store_session(&old_machine.start_session(agent, "dev/app", "plain"));
        let original = old_machine.start_session(agent, "work/api", "first");
        let repository = store_records(
            &original,
            original.read_records(),
            token,
            &old_machine.resolve_path("work"),
        );
        let output = new.run(&["import", repository.to_str().unwrap()], 3);
        assert_contains(&output.stderr, token);
        assert_contains(&output.stderr, &original.id);
        new.sync();
        assert_eq!(new.list_sessions(agent).len(), 1);

        new.configure("tokens: { WORK: ~/jobs }");
        assert_eq!(run_import(&new, &repository, &[]), ["added"]);
        new.sync();
        let text = original.locate_in(&new, agent.get_default_directory(), "jobs/api").read_text();
        assert_contains(&text, &new.format_path("jobs/api"));
        assert_not_contains(&text, "{{");
    }
}

#[test]
fn reads_bare_repository_with_unborn_head() {
    let (test_env, old_machine, new) = TestEnvironment::create_pair();
    let original = old_machine.start_session(Agent::Claude, "dev/app", "first");
    let damaged = old_machine.start_session(Agent::Claude, "dev/app", "damaged");
    store_session(&damaged);
    let (checkout, bare) = (store_session(&original), test_env.get_named_remote("theirs.git"));
    git(&checkout, &["init"]);
    git(&checkout, &["add", "."]);
    git(&checkout, &["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "a"]);
    git(&checkout, &["push", bare.path.to_str().unwrap(), "HEAD:refs/heads/history"]);
    assert_eq!(run_import(&new, &bare.path, &["--dry-run"]), ["added"; 2]);

    let file = format!("history:claude/projects/-{{{{SYNC_HOME}}}}-dev-app/{}.jsonl", damaged.id);
    let blob = bare.git(&["rev-parse", &file]);
    std::fs::remove_file(bare.path.join("objects").join(&blob[..2]).join(blob[2..].trim()))
        .unwrap();
    assert_contains(&new.run(&["import", bare.path.to_str().unwrap()], 3).stderr, &damaged.id);
    new.sync();
    assert_eq!(original.locate_on(&new).read_messages(), ["first"]);
}
