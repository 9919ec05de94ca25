//! Timestamps from a clock that was a year ahead.

use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::query::list_ids;
use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::{set_mtime, write};
use crate::support::machine::{Machine, STATE};
use crate::support::pair::collect_field;
use crate::support::session::Session;

fn get_next_year() -> SystemTime {
    SystemTime::now() + 365 * crate::support::environment::DAY
}

fn append_future_message(session: &Session, text: &str) {
    let mut record: Value = serde_json::from_str(&session.format_next_line(text)).unwrap();
    record["timestamp"] = Timestamp::try_from(get_next_year()).unwrap().to_string().into();
    session.append_record(&record);
    session.set_mtime(get_next_year());
}

fn list_recent_prompts(machine: &Machine, limit: &str) -> Vec<String> {
    let prompts = machine.run_json(&["recent", "--limit", limit], 0);
    collect_field(prompts.as_array().unwrap(), "text").into_iter().map(String::from).collect()
}

#[test]
fn does_not_show_future_journal_times() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.sync();
    let next_year = Timestamp::try_from(get_next_year()).unwrap();
    let failure = json!({ "time": next_year, "kind": "retry", "message": "offline", "hint": null });
    write(&laptop.resolve_path(STATE).join("errors.jsonl"), format!("{failure}\n"));
    for name in ["last-success", "failing-since"] {
        write(&laptop.resolve_path(STATE).join(name), "");
        set_mtime(&laptop.resolve_path(STATE).join(name), get_next_year());
    }
    let parse_time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();

    let status = laptop.run_json(&["status"], 0);
    assert_eq!(status["last_success"], Value::Null);
    assert!(parse_time(&status["failing_since"]) <= Timestamp::now());

    laptop.sync();
    let status = laptop.run_json(&["status"], 0);
    assert!(parse_time(&status["last_failure"]["time"]) < parse_time(&status["last_success"]));
}

mod under_faketime {
    use super::*;

    /// Runs chronicle with a clock that is a year ahead.
    fn run_next_year(machine: &Machine, args: &[&str]) {
        let output = machine.with_clock_ahead().create_command(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    #[test]
    fn sorts_future_sessions_by_plausible_time_after_clock_correction() {
        let (_test_env, laptop, _) = TestEnvironment::create_pair();
        let continued = laptop.start_session(Claude, "", "older");
        laptop.sync();
        append_future_message(&continued, "continued");
        let future = Session::new(
            &laptop,
            Claude,
            Claude.get_default_directory(),
            "",
            &laptop.test_env.generate_uuid(),
        );
        append_future_message(&future, "common");
        run_next_year(&laptop, &["run"]);
        let present = laptop.start_session(Claude, "", "common");
        laptop.sync();
        run_next_year(&laptop, &["search", "common"]);

        let expected = [&*present.id, &*continued.id, &*future.id];
        assert_eq!(collect_field(&laptop.list_archived_sessions(&[]), "id"), expected);
        assert_eq!(list_ids(&laptop, &[""]), expected);
        assert_eq!(list_ids(&laptop, &["common"]), [&*present.id, &*future.id]);
        assert_eq!(laptop.run_json(&["resume", "--last"], 0)["session"]["id"], present.id);
        assert_eq!(list_recent_prompts(&laptop, "2"), ["common", "older"]);
        assert_eq!(list_recent_prompts(&laptop, "9").len(), 4);

        continued.append_user_message("after the correction");
        laptop.sync();
        assert_eq!(laptop.run_json(&["resume", "--last"], 0)["session"]["id"], continued.id);
    }
}
