//! Tests with transcripts that the real agents wrote.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, list_files_recursively, read, read_text, write};
use crate::support::get_sample_path;
use crate::support::machine::Machine;
use crate::support::session::Session;

/// The only real home directory in the third-party transcripts.
const PUBLIC_HOME: &str = "/Users/badlogic";

/// Returns `sample` with its recorded `home` replaced by the home of `machine`.
fn replace_home(sample: &str, home: &str, machine: &Machine) -> String {
    let encode_directory_name = |home: &Path| Claude.derive_directory_name(home);
    let sibling_path = format!("{home}2");
    let parts = sample.split(&sibling_path).map(|part| {
        part.replace(home, &machine.format_path(""))
            .replace(&encode_directory_name(home.as_ref()), &encode_directory_name(&machine.home))
    });
    // A directory whose name only has `home` as a prefix belongs to neither machine.
    parts.collect::<Vec<_>>().join(&machine.test_env.root().join("Users/alice2").to_string_lossy())
}

/// Returns the expected copy of `sample`, which has the paths of `desktop` except in thinking
/// blocks.
fn build_expected_copy(sample: &str, home: &str, laptop: &Machine, desktop: &Machine) -> String {
    let mut expected = String::new();
    let mut rest = sample;
    while let Some(start) =
        rest.find("\"thinking\":\"").map(|offset| offset + "\"thinking\":".len())
    {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        strings.next().unwrap().unwrap();
        let end = start + strings.byte_offset();
        expected += &replace_home(&rest[..start], home, desktop);
        expected += &replace_home(&rest[start..end], home, laptop);
        rest = &rest[end..];
    }
    expected + &replace_home(rest, home, desktop)
}

/// Writes `transcript` to the path that `agent` would use. Some samples have a placeholder as their
/// project.
fn write_transcript(transcript: &str, agent: Agent, machine: &Machine) -> Session {
    let records: Vec<Value> = transcript.lines().flat_map(serde_json::from_str).collect();
    let project = records.iter().find_map(|record| record["cwd"].as_str()).unwrap();
    let id = match agent {
        Claude => machine.test_env.generate_uuid(),
        _ => records[0]["id"].as_str().unwrap().to_owned(),
    };
    let session =
        Session::in_project(machine, agent, agent.get_default_directory(), project.into(), &id);
    session.append(transcript);
    session
}

/// Syncs, and asserts that `laptop` is unchanged and that `desktop` has exactly the `expected`
/// files.
fn sync_and_assert_copies(
    test_env: &TestEnvironment,
    laptop: &Machine,
    desktop: &Machine,
    expected: &[(PathBuf, impl AsRef<[u8]>)],
) {
    let before = laptop.take_snapshot();
    sync_all(&[laptop, desktop]);

    laptop.take_snapshot().assert_unchanged_since(&before);
    for (path, content) in expected {
        assert_bytes(path, content);
    }
    assert_eq!(desktop.take_snapshot().list_paths().len(), expected.len());
    test_env.assert_idempotent(&[laptop, desktop]);
}

#[test]
#[ignore = "needs the sample transcripts"]
fn syncs_recorded_home_changing_only_paths() {
    let home = get_sample_path("claude-pi/Users/alice");
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let mut expected = Vec::new();
    for path in list_files_recursively(&home) {
        let name = path.strip_prefix(&home).unwrap().to_str().unwrap();
        let get_target_path = |machine: &Machine| {
            let agent = if name.starts_with(".pi") { Pi } else { Claude };
            let get_prefix =
                |home: &Path| agent.derive_directory_name(home).trim_end_matches('-').to_owned();
            machine.resolve_path(
                name.replace(&get_prefix("/Users/alice".as_ref()), &get_prefix(&machine.home)),
            )
        };
        let sample = String::from_utf8(read(&path)).unwrap();
        write(&get_target_path(&laptop), replace_home(&sample, "/Users/alice", &laptop));
        if name.starts_with(".claude/projects")
            || name.starts_with(".pi/agent/sessions")
            || name == ".claude/history.jsonl"
        {
            expected.push((
                get_target_path(&desktop),
                build_expected_copy(&sample, "/Users/alice", &laptop, &desktop),
            ));
        }
    }
    sync_and_assert_copies(&test_env, &laptop, &desktop, &expected);
}

#[test]
#[ignore = "needs the sample transcripts"]
fn forks_recorded_divergence() {
    let root = get_sample_path("claude-pi/diverged");
    for agent in Agent::ALL {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        let [base, a, b] = ["base", "a", "b"]
            .map(|side| list_files_recursively(&root.join(agent.get_name()).join(side)));
        let mut original = Session::new(
            &laptop,
            agent,
            agent.get_default_directory(),
            "dev/app",
            &agent.parse_session_id(&base[0]),
        );
        original.path.set_file_name(base[0].file_name().unwrap());
        let copy = original.locate_on(&desktop);
        let read_recording =
            |path, machine| replace_home(&read_text(path), "/Users/alice", machine);

        original.append(read_recording(&base[0], &laptop));
        sync_all(&[&laptop, &desktop]);
        assert_bytes(&copy.path, read_recording(&base[0], &desktop));
        original.append(&read_recording(&a[0], &laptop)[original.read_bytes().len()..]);
        copy.append(&read_recording(&b[0], &desktop)[copy.read_bytes().len()..]);
        sync_all(&[&laptop, &desktop]);

        for (session, own, other) in [(&original, &a[0], &b[0]), (&copy, &b[0], &a[0])] {
            let fork = session.find_fork();
            let machine = &session.machine;
            assert_bytes(&session.path, read_recording(own, machine));
            // Both machines wrote metadata lines after the last shared turn, so only conversation
            // lines are compared.
            let other = read_recording(other, machine).replace(&session.id, &fork.id);
            let list_turns = |text: &str| -> Vec<String> {
                text.lines().filter(|line| line.contains("\"parent")).map(Into::into).collect()
            };
            assert_eq!(list_turns(&fork.read_text()), list_turns(&other));
        }
        test_env.assert_idempotent(&[&laptop, &desktop]);
    }
}

#[test]
#[ignore = "needs the sample transcripts"]
fn syncs_third_party_transcripts_changing_only_paths() {
    let root = get_sample_path("public");
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let mut expected = Vec::new();
    for (agent, directory) in [
        (Claude, "atuin/ccode"),
        (Claude, "agent-sessions/claude"),
        (Pi, "atuin/pi"),
        (Pi, "agent-sessions/pi"),
        (Pi, "pi-mono"),
    ] {
        let files = list_files_recursively(&root.join(directory));
        let is_transcript = |path: &&PathBuf| {
            path.extension() == Some("jsonl".as_ref())
                && !path.parent().unwrap().ends_with("subagents")
        };
        for path in files.iter().filter(is_transcript) {
            let sample = String::from_utf8(read(path)).unwrap();
            let original =
                write_transcript(&replace_home(&sample, PUBLIC_HOME, &laptop), agent, &laptop);
            let project = original.project.to_str().unwrap();
            let project = project.replace(&laptop.format_path(""), &desktop.format_path(""));
            let mut copy = Session::in_project(
                &desktop,
                agent,
                agent.get_default_directory(),
                project.into(),
                &original.id,
            );
            copy.path.set_file_name(original.path.file_name().unwrap());
            expected.push((
                copy.path.clone(),
                build_expected_copy(&sample, PUBLIC_HOME, &laptop, &desktop).into(),
            ));
            let sidecars = path.with_extension("");
            for sidecar in list_files_recursively(&sidecars) {
                let name = sidecar.strip_prefix(&sidecars).unwrap().to_str().unwrap();
                write(&original.get_sidecar_path(name), read(&sidecar));
                expected.push((copy.get_sidecar_path(name), read(&sidecar)));
            }
        }
    }
    assert!(expected.len() > 10);
    sync_and_assert_copies(&test_env, &laptop, &desktop, &expected);
}

#[test]
#[ignore = "needs the sample transcripts"]
fn derives_same_directory_names_as_real_agents() {
    let file = get_sample_path("claude-pi/encoding-vectors.json");
    let vectors: Vec<Value> = serde_json::from_slice(&read(&file)).unwrap();
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    // The token maps to the exact paths of the test vectors, which a temporary home cannot have.
    laptop.configure("tokens: { RECORDED: /a }");
    desktop.configure("tokens: { RECORDED: /Users/alice }");
    let mut expected = Vec::new();
    for vector in &vectors {
        for agent in Agent::ALL {
            let Some(name) = vector[agent.get_name()].as_str() else { continue };
            let project = vector[format!("{}_recorded_cwd", agent.get_name())].as_str().unwrap();
            assert_eq!(
                agent.derive_directory_name(project.as_ref()),
                name,
                "the mock agent derives a different directory name than the real agent"
            );
            let session =
                laptop.start_session(agent, &project.replace("/Users/alice", "/a"), "first");
            let directory = desktop
                .resolve_path(agent.get_default_directory())
                .join(agent.get_session_directory())
                .join(name);
            expected.push(directory.join(session.path.file_name().unwrap()));
        }
    }
    sync_all(&[&laptop, &desktop]);
    expected.sort();
    assert_eq!(desktop.take_snapshot().list_paths(), expected);
}
