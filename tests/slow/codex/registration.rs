//! Registering materialized sessions with Codex.

use crate::codex::rollout::{self, Rollout};
use crate::codex::{APP_SERVER, assert_converged, create_pair_without_codex, install};
use crate::support::files::read_text;
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn defers_registration_until_codex_works_and_registers_in_one_batch() {
    let (test_env, laptop, desktop) = create_pair_without_codex();
    let threads = ["one", "two", "three"].map(|text| Rollout::start_thread(&laptop, text));
    let name = serde_json::json!({
        "id": threads[0].id, "thread_name": "Tidy up", "updated_at": "2027-01-02T16:51:32Z",
    });
    laptop.write(".codex/session_index.jsonl", format!("{name}\n"));
    laptop.sync();

    let assert_deferred = |command| {
        let stdout = desktop.run(&[command], 0).stdout;
        assert_eq!(stdout.matches("waiting").count(), 1, "{stdout}");
        assert_contains(&stdout, "3 sessions were written, but are not registered with codex");
        stdout
    };
    assert_contains(&assert_deferred("run"), "cannot run codex");
    assert_eq!(rollout::list_paths(&desktop).len(), 3);
    assert_deferred("status");
    install(&desktop, "#!/bin/sh\nexit 1\n");
    assert_deferred("run");

    install(&desktop, APP_SERVER);
    assert_not_contains(&desktop.sync().stdout, "waiting");
    assert_not_contains(&desktop.run(&["status"], 0).stdout, "waiting");
    assert_converged(&test_env, &[&laptop, &desktop]);
    let calls = read_text(&desktop.resolve_path("calls"));
    assert_eq!(calls.matches("start app-server hooks-off=1").count(), 1, "{calls}");
    for thread in &threads {
        assert_contains(&calls, &thread.id);
    }
    assert_contains(&calls, r#""name":"Tidy up""#);
}
