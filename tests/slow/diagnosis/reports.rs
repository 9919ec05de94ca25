//! `chronicle errors` and `chronicle forks`

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};

#[test]
fn errors_shows_recent_failures_with_their_next_steps() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    assert_contains(&laptop.run(&["errors"], 0).stdout, "No failures");
    test_env.get_remote().with_outage(|| [0, 1].map(|_| laptop.run(&["run"], 75)));
    assert_eq!(laptop.run_json(&["errors"], 0).as_array().unwrap().len(), 2);
    assert_eq!(laptop.run_json(&["errors", "--limit", "1"], 0).as_array().unwrap().len(), 1);
    assert_contains(&laptop.run(&["errors"], 0).stdout, "next: mount its drive");
}

#[test]
fn forks_shows_divergence_point_and_each_branch() {
    for agent in Agent::ALL {
        let (_, laptop, desktop) = TestEnvironment::create_pair();
        let session = laptop.start_session(agent, "dev/app", "first");
        sync_all(&[&laptop, &desktop]);
        assert_contains(&laptop.run(&["forks"], 0).stdout, "No forks");
        let shared =
            session.read_records().iter().filter(|record| record["timestamp"].is_string()).count();
        let left = format!("open {}", laptop.format_path("dev/app"));
        session.append_user_message(&left);
        session.locate_on(&desktop).append_user_message("right");
        sync_all(&[&laptop, &desktop]);

        let forks = laptop.run_json(&["forks"], 0);
        assert_eq!(forks.as_array().unwrap().len(), 1);
        assert_eq!(forks[0]["shared"], shared);
        let sides = forks[0]["sides"].as_array().unwrap().iter();
        let sides =
            sides.map(|side| json!([side["sessions"][0], side["machine"], side["next_prompt"]]));
        let expected = [
            json!([session.id, "laptop", left]),
            json!([session.find_fork().id, "desktop", "right"]),
        ];
        assert_eq!(sides.collect::<Vec<_>>(), expected);
        assert_contains(&laptop.run(&["forks"], 0).stdout, "right");
    }
}
