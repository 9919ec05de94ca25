//! Handing a session to a colleague who shares no remote.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Codex, Copilot, Cursor, Declared, Gemini, Pi};
use crate::support::clones::{APP_HTTPS_URL, APP_SSH_URL};
use crate::support::environment::TestEnvironment;
use crate::support::import::{NO_ACTIONS, run_import};
use crate::support::machine::Machine;
use crate::support::pair::{Pair, list_conversations};
use crate::support::secrets::create_token;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains, files};

const CLONE: &str = "src/acme/thing";

/// Creates a machine without a remote.
pub fn create_colleague(test_env: &TestEnvironment, agent: Agent) -> Machine {
    let colleague = test_env.create_blank_machine("carol", "home/carol").with_agent(agent);
    colleague.write_manifest("");
    colleague
}

#[track_caller]
pub fn export_bundle(session: &Session) -> PathBuf {
    let path = session.machine.resolve_path("session.bundle");
    session
        .machine
        .run(&["export", &session.id, "--format=bundle", "-o", path.to_str().unwrap()], 0);
    path
}

pub fn read_bundle(path: &Path) -> String {
    String::from_utf8(zstd::decode_all(&files::read(path)[..]).unwrap()).unwrap()
}

fn locate_in_clone(session: &Session, machine: &Machine) -> Session {
    session.locate_in(machine, session.agent.get_default_directory(), CLONE)
}

#[test]
fn resumes_in_colleagues_clone_and_extends_in_both_directions() {
    for agent in [Claude, Pi, Codex, Gemini, Cursor, Copilot, Declared] {
        let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(agent);
        laptop.create_clone("dev/app", "app", APP_SSH_URL);
        original.append_user_message(&format!("Open {}/a.rs", original.project.display()));
        let colleague = create_colleague(&test_env, agent);
        colleague.create_clone(CLONE, "app", APP_HTTPS_URL);
        let colleague = colleague.with_directory(CLONE);
        let bundle = export_bundle(&original);

        assert_eq!(run_import(&colleague, &bundle, &["--dry-run"]), ["added"]);
        assert!(colleague.list_sessions(agent).is_empty());
        assert_contains(
            &colleague.run(&["import", bundle.to_str().unwrap()], 0).stdout,
            &format!(" {}\n", original.id),
        );
        let copy = locate_in_clone(&original, &colleague);
        copy.assert_copy_of(&original);
        assert_eq!(run_import(&colleague, &bundle, &[]), NO_ACTIONS);

        original.append_user_message("later");
        assert_eq!(run_import(&colleague, &export_bundle(&original), &[]), ["extended"]);
        copy.append_user_message(&format!("Edit {}/b.rs", copy.project.display()));
        assert_eq!(run_import(&laptop, &export_bundle(&copy), &[]), ["extended"], "{agent:?}");
        original.assert_copy_of(&copy);
        for machine in [&laptop, &colleague] {
            machine.sync();
            assert_eq!(machine.list_archived_sessions(&[]).len(), 1);
            machine.run(&["verify"], 0);
        }
    }
}

#[test]
fn moves_into_clone_that_is_made_later() {
    let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Claude);
    laptop.create_clone("dev/app", "app", APP_SSH_URL);
    let colleague = create_colleague(&test_env, Claude);
    run_import(&colleague, &export_bundle(&original), &[]);
    let stderr = colleague.run(&["resume", &original.id, "--print"], 2).stderr;
    assert_contains(&stderr, "git clone git@github.com:acme/app");

    colleague.create_clone(CLONE, "app", APP_HTTPS_URL);
    let resumed = colleague.with_directory(CLONE).run_json(&["resume", &original.id], 0);
    assert_eq!(resumed["folder"], colleague.format_path(CLONE));
    locate_in_clone(&original, &colleague).assert_copy_of(&original);
    assert_eq!(colleague.list_sessions(Claude).len(), 1);
}

#[test]
fn suggests_here_option_for_project_without_repository() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    let report = colleague.run_json(&["import", export_bundle(&original).to_str().unwrap()], 0);
    assert_eq!(report["resume"], format!("chronicle resume {} --here", original.id));
    let resumed = colleague.run_json(&["resume", &original.id, "--here"], 0);
    assert_eq!(resumed["command"], json!(["claude", "--resume", original.id]));
    assert_eq!(resumed["session"]["machine"], "imported:laptop");
}

#[test]
fn carries_sidecars_and_images_but_no_secret_memory_or_token() {
    let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Claude);
    laptop.configure("secrets: { action: keep }\ntokens: { merger: ~/dev }");
    laptop.start_session(Claude, "dev/app", "unrelated session");
    files::write(&original.get_memory_path("MEMORY.md"), "private note\n");
    let token = create_token(1);
    original.append_user_message(&format!("Use {token} and DB_PASSWORD=zq8Lm2vX9pKw41"));
    original.append_user_message("Is zq8Lm2vX9pKw41 right?");
    let image = json!({ "type": "base64", "data": "QUJD".repeat(20_000) });
    original.append_reply(json!([{ "type": "image", "source": image }]));
    files::write(&original.get_sidecar_path("tool-results/a.txt"), "it is zq8Lm2vX9pKw41\n");
    files::write(&original.get_sidecar_path("subagents/agent-1.meta.json"), "{}");
    let subagent_line = original.format_next_line("subagent turn") + "\n";
    files::write(&original.get_sidecar_path("subagents/agent-1.jsonl"), subagent_line);

    let bundle = export_bundle(&original);
    for text in [&token, "zq8Lm2vX9pKw41", "unrelated session", "private note", "merger"] {
        assert_not_contains(&read_bundle(&bundle), text);
    }
    let colleague = create_colleague(&test_env, Claude);
    assert_eq!(run_import(&colleague, &bundle, &[]), ["added"; 4]);
    let copy = original.locate_on(&colleague);
    assert_contains(&copy.read_text(), &"QUJD".repeat(20_000));
    assert_contains(
        &files::read_text(&copy.get_sidecar_path("tool-results/a.txt")),
        "it is [REDACTED:",
    );
    assert_contains(
        &files::read_text(&copy.get_sidecar_path("subagents/agent-1.jsonl")),
        "subagent turn",
    );
    colleague.sync();
    colleague.run(&["verify"], 0);

    // The sender keeps the unredacted lines.
    copy.append_user_message("reply");
    assert_eq!(run_import(&laptop, &export_bundle(&copy), &[]), ["extended"]);
    assert_contains(&original.read_text(), &token);
    assert_eq!(original.read_messages().last().unwrap(), "reply");
    laptop.run(&["export", &original.id, "--format=bundle", "--keep-secrets"], 2);
}

#[test]
fn line_ids_do_not_depend_on_secret() {
    let line_ids = [1, 2].map(|number| {
        let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Cursor);
        original.append_user_message(&format!("Use {}", create_token(number)));
        let colleague = create_colleague(&test_env, Cursor);
        let bundle = export_bundle(&original);
        run_import(&colleague, &bundle, &[]);
        assert_eq!(run_import(&laptop, &bundle, &[]), NO_ACTIONS);
        read_bundle(&bundle).lines().nth(1).unwrap().to_owned()
    });
    assert_eq!(line_ids[0].split(' ').count(), 2);
    assert_eq!(line_ids[0], line_ids[1]);
}

#[test]
fn exports_one_side_of_fork_with_its_own_sidecars() {
    let pair = Pair::create_synced(Claude);
    for (session, side) in [(&pair.original, "left"), (&pair.copy, "right")] {
        session.append_user_message(&format!("{side} turn"));
        files::write(&session.get_sidecar_path(&format!("tool-results/{side}.txt")), side);
        let line = session.format_next_line(&format!("{side} subagent")) + "\n";
        files::write(&session.get_sidecar_path(&format!("subagents/agent-{side}.jsonl")), line);
    }
    pair.sync_both_ways();

    assert_not_contains(&read_bundle(&export_bundle(&pair.original)), "right");
    let bundle = export_bundle(&pair.original.find_fork());
    assert_not_contains(&read_bundle(&bundle), "left");
    let colleague = create_colleague(&pair.test_env, Claude);
    assert_eq!(run_import(&colleague, &bundle, &[]), ["added"; 3]);
    assert_eq!(list_conversations(&colleague, Claude), [["first", "right turn"]]);
}

#[test]
fn omits_text_that_was_edited_after_it_was_sent() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("the layoff list");
    pair.original.append_user_message("last");
    pair.laptop.sync();
    files::write(
        &pair.original.path,
        pair.original.read_text().replace("the layoff list", "a list"),
    );

    let text = read_bundle(&export_bundle(&pair.original));
    assert_contains(&text, "a list");
    assert_not_contains(&text, "layoff");
}

#[test]
fn divergent_bundle_becomes_fork_and_forgotten_session_stays_forgotten() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    run_import(&colleague, &export_bundle(&original), &[]);
    let copy = original.locate_on(&colleague);
    copy.append_user_message("mine");
    original.append_user_message("theirs");

    let bundle = export_bundle(&original);
    let report = colleague.run_json(&["import", bundle.to_str().unwrap()], 0);
    assert_eq!(report["imported"][0]["action"], "forked");
    assert_eq!(copy.read_messages(), ["first", "mine"]);
    assert_eq!(copy.find_fork().read_messages(), ["first", "theirs"]);
    assert_contains(report["resume"].as_str().unwrap(), &copy.find_fork().id);

    colleague.run(&["forget", &copy.id, "--yes"], 0);
    assert_eq!(colleague.run_json(&["import", bundle.to_str().unwrap()], 0)["forgotten"], 1);
}

#[test]
fn closed_side_reopens_only_for_new_turns() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    run_import(&colleague, &export_bundle(&original), &[]);
    let copy = original.locate_on(&colleague);
    copy.append_user_message("mine");
    original.append_user_message("theirs");
    let bundle = export_bundle(&original);
    run_import(&colleague, &bundle, &[]);
    colleague.run(&["forks", "keep", &copy.id], 0);

    let report = colleague.run_json(&["import", bundle.to_str().unwrap()], 0);
    assert_contains(report["resume"].as_str().unwrap(), "chronicle show");
    colleague.sync();
    assert_eq!(list_conversations(&colleague, Claude), [["first", "mine"]]);

    original.append_user_message("more");
    run_import(&colleague, &export_bundle(&original), &[]);
    assert_eq!(copy.find_fork().read_messages(), ["first", "theirs", "more"]);
}

#[test]
fn suggests_here_option_only_without_clone_command() {
    for (url, option) in [(APP_SSH_URL, ""), ("https://example.com/acme/a$b", " --here")] {
        let Pair { test_env, laptop, original, .. } = Pair::create_unsynced(Claude);
        laptop.create_clone("dev/app", "app", url);
        let colleague = create_colleague(&test_env, Claude);
        let output = colleague.run(&["import", export_bundle(&original).to_str().unwrap()], 0);
        let expected = format!("Resume with: chronicle resume {}{option}\n", original.id);
        assert_contains(&output.stdout, &expected);
    }
}

#[test]
fn names_decompression_as_cause_of_refusal() {
    let Pair { test_env, original, .. } = Pair::create_unsynced(Claude);
    let colleague = create_colleague(&test_env, Claude);
    colleague.write("plain", read_bundle(&export_bundle(&original)));
    assert_contains(&colleague.run(&["import", "plain"], 2).stderr, "decompressed");
}
