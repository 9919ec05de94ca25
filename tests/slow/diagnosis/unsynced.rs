//! What a run says about the history that it has left unsynced.

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::pair::Pair;

#[test]
fn idle_stage_names_earlier_stage_at_which_files_wait() {
    let pair = Pair::create_synced(Claude);
    let run_push = || pair.laptop.run(&["run", "--stage", "push"], 0).stdout;
    assert_eq!(run_push(), "push          nothing new\n");
    pair.original.append_user_message("second");
    for stage in ["discover", "canonicalize", "commit"] {
        let expected = format!("1 file waits at {stage}: `chronicle run --stage {stage}`");
        assert_eq!(run_push(), format!("push          nothing new\n{expected}\n"));
        pair.laptop.run(&["run", "--stage", stage], 0);
    }
    assert_eq!(run_push(), "push          1 file sent (origin)\n");
}

#[test]
fn every_run_counts_excluded_sessions_and_those_outside_window() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure("exclude: [~/clients/**]");
    desktop.configure("materialize: { max_per_project: 1 }");
    laptop.start_session(Claude, "clients/acme", "excluded");
    for text in ["first", "second", "third"] {
        laptop.start_session(Claude, "dev/app", text);
    }
    for _ in 0..2 {
        assert_contains(&laptop.sync().stdout, "1 session is excluded");
        assert_contains(&desktop.sync().stdout, "2 sessions are outside the `materialize` window");
    }
}
