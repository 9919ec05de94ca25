//! Remotes on a real Gitea, behind a reverse proxy that limits the size of a request.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::remotes::gitea::{Gitea, PASSWORD, USER};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;

const SESSION_COUNT: usize = 50;
const MESSAGES_PER_SESSION: usize = 40;
const MESSAGE_BYTES: usize = 250_000;

fn configure_repository(machine: &Machine, server: &Gitea, repository: &str) {
    machine.write("token", PASSWORD);
    // Random text can look like a secret, and the copies are compared byte for byte.
    machine.write_manifest(&format!(
        "remotes: {{ origin: {{ url: '{}', token_file: ~/token }} }}\n\
         secrets: {{ action: keep }}\nschedule: {{ timeout: 1h }}",
        server.format_url(repository)
    ));
}

#[test]
#[ignore = "needs Gitea and nginx, which tests/run installs"]
fn sends_500_mb_through_a_request_limit_to_a_protected_branch_with_a_readme() {
    let server = Gitea::start("50m");
    let settings = json!({
        "name": "sessions", "private": true, "auto_init": true, "readme": "Default",
        "license": "MIT", "default_branch": "main",
    });
    server.send_request("POST", "user/repos", &settings);
    let api_path = format!("repos/{USER}/sessions");
    let protection = json!({ "rule_name": "main", "enable_push": true });
    server.send_request("POST", &format!("{api_path}/branch_protections"), &protection);
    let read_readme =
        || server.send_request("GET", &format!("{api_path}/raw/README.md"), &Value::Null);
    let readme = read_readme();

    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random_bytes = vec![0; MESSAGE_BYTES / 4 * 3];
    let sessions = [(); SESSION_COUNT].map(|()| laptop.start_session(Claude, "app", "hello"));
    for session in &sessions {
        for _ in 0..MESSAGES_PER_SESSION {
            rng.fill(&mut random_bytes);
            session.append_user_message(&BASE64_STANDARD.encode(&random_bytes));
        }
    }
    let purged = laptop.start_session(Claude, "app", "regretted");
    let continued = laptop.start_session(Claude, "app", "first");
    for machine in [&laptop, &desktop] {
        configure_repository(machine, &server, "sessions");
        machine.sync();
    }
    for session in &sessions {
        session.locate_on(&desktop).assert_copy_of(session);
    }
    println!("{} pushes got 413, {} got 200", server.count_pushes(413), server.count_pushes(200));
    assert!((1..=2).contains(&server.count_pushes(413)));

    let output = laptop.run(&["forget", "--yes", "--purge", &purged.id], 1);
    assert_contains(&output.stderr, "protected");
    continued.append_user_message("second");
    assert_contains(&laptop.run_json(&["run"], 3)["skipped"].to_string(), "forced push");
    desktop.sync();
    assert_eq!(continued.locate_on(&desktop).read_messages(), ["first", "second"]);

    server.send_request("DELETE", &format!("{api_path}/branch_protections/main"), &Value::Null);
    laptop.sync();
    let commits = server.send_request(
        "GET",
        &format!("{api_path}/commits?stat=false&files=false"),
        &Value::Null,
    );
    assert_eq!(serde_json::from_str::<Vec<Value>>(&commits).unwrap().len(), 1);
    assert_eq!(read_readme(), readme);
}

#[test]
#[ignore = "needs Gitea and nginx, which tests/run installs"]
fn refuses_a_public_repository() {
    let server = Gitea::start("50m");
    server.send_request("POST", "user/repos", &json!({ "name": "public", "private": false }));
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.start_session(Claude, "app", "hello");
    configure_repository(&laptop, &server, "public");
    assert_contains(&laptop.run_json(&["run"], 1).to_string(), "the repository is public");
    assert_eq!(server.count_pushes(200), 0);

    server.send_request("PATCH", &format!("repos/{USER}/public"), &json!({ "private": true }));
    laptop.sync();
    assert!(server.count_pushes(200) > 0);
}
