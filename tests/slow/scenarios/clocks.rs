//! Tests recovery from a system clock that was one year ahead.

use std::fs;

use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::DAY;
use crate::support::files::read_mtime;
use crate::support::machine::Machine;
use crate::support::pair::{Pair, list_conversations};

mod under_faketime {
    use std::time::SystemTime;

    use super::*;

    /// Calls `write` with the test clock set one year ahead.
    fn write_next_year<T>(pair: &Pair, write: impl FnOnce() -> T) -> T {
        let current_time = pair.test_env.advance_clock();
        pair.test_env.set_time(SystemTime::now() + 365 * DAY);
        let result = write();
        pair.test_env.set_time(current_time);
        result
    }

    fn sync_next_year(machine: &Machine) {
        let output = machine.with_clock_ahead().create_command(&["run"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    #[test]
    fn materializes_sessions_skipped_by_max_age_after_clock_correction() {
        let pair = Pair::create_unsynced(Claude);
        pair.desktop.configure("materialize: { max_age: 30d }");
        pair.laptop.sync();
        sync_next_year(&pair.desktop);
        assert!(!pair.copy.exists());
        pair.desktop.sync();
        pair.assert_converged(&["first"]);
    }

    #[test]
    fn excludes_future_session_from_max_per_project() {
        let pair = Pair::create_unsynced(Claude);
        pair.desktop.configure("materialize: { max_per_project: 1 }");
        write_next_year(&pair, || pair.laptop.start_session(Claude, "dev/app", "future"));
        sync_next_year(&pair.laptop);
        pair.laptop.start_session(Claude, "dev/app", "latest");
        pair.sync_laptop_to_desktop();
        assert_eq!(list_conversations(&pair.desktop, Claude), [["latest"]]);
    }

    #[test]
    fn syncs_turns_after_rewrite_of_future_session() {
        let pair = Pair::create_unsynced(Pi);
        let set_version = |from: u8, to: u8| {
            let text = pair.original.read_text();
            let text = text.replace(&format!("\"version\":{from}"), &format!("\"version\":{to}"));
            fs::write(&pair.original.path, text).unwrap();
        };
        set_version(3, 2);
        write_next_year(&pair, || pair.original.append_user_message("future"));
        sync_next_year(&pair.laptop);
        pair.desktop.sync();
        set_version(2, 3);
        pair.sync_both_ways();
        pair.assert_converged(&["first", "future"]);

        pair.original.append_user_message("later");
        pair.sync_laptop_to_desktop();
        assert!(list_conversations(&pair.desktop, Pi).contains(&pair.original.read_messages()));
    }

    #[test]
    fn corrects_future_mtime_on_append() {
        let pair = Pair::create_synced(Claude);
        write_next_year(&pair, || pair.copy.append_user_message("future"));
        sync_next_year(&pair.desktop);
        pair.laptop.sync();
        pair.original.append_user_message("later");
        pair.sync_laptop_to_desktop();
        assert!(read_mtime(&pair.copy.path) <= SystemTime::now());
        pair.assert_converged(&["first", "future", "later"]);
    }
}
