//! Tests repository patterns on history in format 1, which names no repository.

use serde_json::json;

use super::fixture::{Fixture, Protection};
use super::scenario::PROJECT;
use crate::support::assert_contains;

#[test]
fn withholds_history_on_machine_without_its_directory() {
    let Fixture { test_env, .. } = Fixture::unpack_fixture(Protection::Plain);
    let server = Fixture::add_machine(&test_env, Protection::Plain);
    let personal = test_env.get_named_remote("personal.git");
    let remotes = json!({
        "origin": { "url": test_env.get_remote().path },
        "personal": { "url": personal.path, "exclude": ["github.com/acme/**"] },
    });
    server.write_manifest(&format!("remotes: {remotes}"));
    assert_contains(&server.sync().stderr, &format!("`!~/{PROJECT}`"));
    assert!(!personal.contains_text(PROJECT));
}
