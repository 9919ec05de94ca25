//! Commands that cannot refresh the mirror report the sessions with unexported turns.

use std::fs::File;

use crate::support::assert_contains;
use crate::support::machine::STORE;
use crate::support::opencode::{ID, create_pair};

#[test]
fn reports_unexported_session_while_run_holds_lock() {
    let (_test_env, laptop, _) = create_pair();
    laptop.append_turn(ID, "first");
    laptop.sync();
    laptop.append_turn(ID, "second");

    let lock = File::open(laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    for args in [&["show", ID][..], &["export", ID], &["secrets"], &["list"]] {
        assert_contains(&laptop.run(args, 3).stderr, "not exported yet");
    }
    assert_contains(&laptop.run(&["convert", ID, "--to=pi"], 1).stderr, "not exported yet");
    drop(lock);

    assert_contains(&laptop.run(&["show", ID], 0).stdout, "second");
}
