//! `chronicle machines`

use crate::support::agent::Agent::Claude;
use crate::support::pair::{Pair, collect_field};

#[test]
fn lists_senders_by_time_and_ignores_unsent_commits() {
    let pair = Pair::create_synced(Claude);
    pair.copy.append_user_message("second");
    pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));
    let machines = pair.desktop.run_json(&["machines"], 0);
    assert_eq!(collect_field(machines.as_array().unwrap(), "name"), ["laptop", "desktop"]);
    assert_eq!(machines[0]["version"], env!("CARGO_PKG_VERSION"));
    assert!(machines[0]["last_sent"].is_string() && machines[1]["last_sent"].is_null());

    pair.desktop.sync();
    pair.laptop.sync();
    let machines = pair.laptop.run_json(&["machines"], 0);
    assert_eq!(collect_field(machines.as_array().unwrap(), "name"), ["desktop", "laptop"]);
    assert_eq!(machines[1]["is_local"], true);
    pair.assert_idempotent();
}
