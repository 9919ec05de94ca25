//! The `providers` map, and `chronicle clone`.

use serde_json::{Value, json};

use crate::codex::rollout::{self, Rollout};
use crate::codex::{assert_converged, create_pair};
use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::environment::sync_all;

fn read_provider(thread: &Rollout) -> Value {
    thread.read_records()[0]["payload"]["model_provider"].take()
}

#[test]
fn maps_provider_id_to_local_name() {
    let (test_env, laptop, desktop) = create_pair();
    desktop.configure("providers: { openai: the-company-proxy }");
    let legacy = Rollout::start_legacy(&laptop, "old");
    let fork = Rollout::start_thread(&laptop, "one").fork_thread("two");
    sync_all(&[&laptop, &desktop]);
    assert_eq!(fork.locate_on(&desktop).format_turns(), "one two");
    for thread in [&legacy, &fork] {
        assert_eq!(read_provider(&thread.locate_on(&desktop)), "the-company-proxy");
        thread.locate_on(&desktop).append_user_message("more");
    }
    assert_converged(&test_env, &[&desktop, &laptop]);
    assert_eq!([legacy.format_turns(), fork.format_turns()], ["old more", "one two more"]);
    assert_eq!(rollout::list_paths(&laptop).len(), 3);
}

#[test]
fn clone_creates_one_independent_session_across_machines() {
    let (test_env, laptop, desktop) = create_pair();
    let mut thread = Rollout::start_thread(&laptop, "one").fork_thread("two");
    thread.archive_rollout();
    sync_all(&[&laptop, &desktop]);
    let args = ["clone", &thread.id[..8], "--provider", "local"];
    let copies = laptop.run_json(&args, 0)["copies"].take();
    assert_eq!(desktop.run_json(&args, 0)["copies"], copies);
    let copy = Rollout::find_rollout(&laptop, copies[0]["id"].as_str().unwrap());
    assert_eq!([read_provider(&copy), read_provider(&thread)], ["local", "openai"]);
    assert_eq!(copy.read_records()[0]["payload"]["id"], copy.id);
    assert!(copy.path.starts_with(laptop.resolve_path(".codex/sessions/2027/01/02")));

    copy.append_user_message("three");
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert_eq!(
        [copy.locate_on(&desktop).format_turns(), thread.format_turns()],
        ["one two three", "one two"]
    );
    assert_contains(&desktop.run(&args, 0).stdout, "exists");
    assert_eq!(rollout::list_paths(&desktop).len(), 3);
}

#[test]
fn clone_project_skips_ineligible_sessions() {
    let (_test_env, laptop, _) = create_pair();
    let thread = Rollout::start_thread(&laptop, "one");
    let (subagent, claude) =
        (thread.start_subagent("check"), laptop.start_session(Agent::Claude, "app", "hi"));
    let clone = |provider| {
        laptop.run_json(&["clone", "--project", "~/app", "--provider", provider], 0)["copies"]
            .take()
    };
    for provider in ["local", "third"] {
        let copies = clone(provider);
        assert_eq!(
            (copies.as_array().unwrap().len(), &copies[0]["original"]),
            (1, &json!(thread.id))
        );
    }
    assert_eq!([clone("local"), clone("openai")], [json!([]), json!([])]);

    for (id, cause) in
        [(&thread.id, "already"), (&subagent.id, "subagent"), (&claude.id, "not bound")]
    {
        assert_contains(&laptop.run(&["clone", id, "--provider", "openai"], 2).stderr, cause);
    }
    assert_eq!(rollout::list_paths(&laptop).len(), 4);
}
