//! The command and working directory that `resume` uses. `tests/slow/real_agents` runs the real
//! agents.

use std::fs;

use crate::query::install_mock_agents;
use crate::support::agent::Agent::{Claude, Codex, Cursor, Gemini, Pi};
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::session::Session;

#[test]
fn restores_deleted_session_and_starts_agent_in_project() {
    for agent in [Claude, Pi, Codex, Gemini] {
        let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
        let (laptop, desktop) = (laptop.with_agent(agent), install_mock_agents(desktop));
        let session = laptop.start_session(agent, "app", "hello");
        fs::create_dir(desktop.resolve_path("app")).unwrap();
        sync_all(&[&laptop, &desktop]);
        let [copy] = desktop.list_sessions(agent).try_into().ok().unwrap();
        copy.delete();

        let command = match agent {
            Pi => format!("pi --session {}", copy.path.display()),
            Codex => format!("codex resume {}", session.id),
            _ => format!("{} --resume {}", agent.get_name(), session.id),
        };
        let stdout = desktop.run(&["resume", &session.id[..6]], 0).stdout;
        assert_eq!(stdout, format!("started in {}: {command}\n", desktop.format_path("app")));
        assert_eq!(copy.read_messages(), ["hello"]);
    }
}

#[test]
fn prints_equivalent_command_with_quoted_paths() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let (laptop, project) = (install_mock_agents(laptop), "it's $(touch x) `a` \"b\"");
    laptop.configure("agents: { work: { kind: claude, root: '~/my work' } }");
    laptop.start_session(Pi, "", "earlier");
    let session = laptop.start_session_in("my work", Claude, project, "hello");
    laptop.start_session(Cursor, "", "later, and not resumable");
    fs::create_dir(laptop.resolve_path(project)).unwrap();

    let expected = format!(
        "started in {}: {} claude --resume {}\n",
        laptop.format_path(project),
        laptop.format_path("my work"),
        session.id
    );
    assert_eq!(laptop.run(&["resume", "--last"], 0).stdout, expected);
    let printed_command = laptop.run(&["resume", "--last", "--print"], 0).stdout;
    assert_eq!(
        laptop.create_program_command("sh").args(["-c", &printed_command]).output().unwrap().stdout,
        expected.as_bytes()
    );
}

#[test]
fn requires_here_option_for_missing_project_directory() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let laptop = install_mock_agents(laptop.with_agent(Codex));
    let home = laptop.format_path("");
    let [claude, pi, codex, gemini] =
        [Claude, Pi, Codex, Gemini].map(|agent| laptop.start_session(agent, "gone", "hello"));
    assert_contains(&laptop.run(&["resume", &claude.id], 2).stderr, "add --here");

    let commands = [
        (&claude, format!("claude --resume {}", claude.id)),
        (&pi, format!("pi --fork {}", pi.path.display())),
        (&codex, format!("codex resume {} --cd {home}", codex.id)),
    ];
    for (session, command) in commands {
        assert_eq!(
            laptop.run(&["resume", &session.id, "--here"], 0).stdout,
            format!("started in {home}: {command}\n")
        );
    }
    assert_contains(&laptop.run(&["resume", &gemini.id, "--here"], 2).stderr, "chronicle convert");
}

#[test]
fn reports_next_step_when_session_cannot_be_resumed() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let laptop = laptop.with_variable("PATH", "/nonexistent");
    assert_contains(&laptop.run(&["resume", "--last"], 2).stderr, "no resumable session");
    let (cursor, claude) =
        (laptop.start_session(Cursor, "", "hello"), laptop.start_session(Claude, "", "hello"));
    Session::new(
        &laptop,
        Claude,
        Claude.get_default_directory(),
        "",
        "--dangerously-skip-permissions",
    )
    .create_with_prompt("hello");

    assert_contains(&laptop.run(&["resume", &cursor.id], 2).stderr, "chronicle convert");
    assert_contains(&laptop.run(&["resume", "--", "--danger"], 2).stderr, "cannot resume");
    assert_contains(&laptop.run(&["resume", &claude.id], 1).stderr, "cannot start claude");
    let wrapped = install_mock_agents(laptop.clone())
        .with_variable("PATH", "/nonexistent")
        .with_variable("CHRONICLE_CALLERS_PATH", laptop.format_path("bin"));
    assert_contains(&wrapped.run(&["resume", &claude.id], 0).stdout, "started in");
}

#[test]
fn materializes_fetched_turns_before_starting_agent() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "", "one");
    sync_all(&[&laptop, &desktop]);
    session.append_user_message("two");
    laptop.sync();
    desktop.run(&["run", "--stage=merge"], 0);

    desktop.run(&["resume", &session.id, "--print"], 0);
    assert_eq!(session.locate_on(&desktop).read_messages(), ["one", "two"]);
}
