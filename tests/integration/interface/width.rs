//! The human-readable output of commands at a limited width.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use expect_test::expect_file;
use regex::{Captures, Regex};
use serde_json::json;
use tempfile::TempDir;
use unicode_width::UnicodeWidthStr;

use crate::support::agent::Agent::Claude;
use crate::support::environment::{DAY, TestEnvironment, get_past_time, sync_all};
use crate::support::files::write;
use crate::support::machine::Machine;
use crate::support::remote::Remote;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

const LONG_PROJECT: &str = "dev/customers/international/platform/services/payments/billing-gateway";
const WIDE_TITLE: &str =
    "修复支付网关的超时问题 🚀 并且为所有的重试逻辑补充测试，然后更新部署文档和监控面板的告警规则";
const LONG_REPLY: &str = "网关在高峰期间会丢弃连接，原因是连接池的 keepalive 设置太短，\
    所以每个请求都要重新握手 ❤️ and the retries then exceed the deadline of the caller.";
/// The length of the temporary directory's path, which determines where lines are wrapped.
const ROOT_LENGTH: usize = 24;

/// A history with a wide title, a long project path, a fork, a secret and a failed run.
struct Fixture {
    root: TempDir,
    laptop: Machine,
    session: Session,
}

impl Fixture {
    fn new() -> Self {
        let parent = Path::new("/tmp").canonicalize().unwrap();
        let name_length = ROOT_LENGTH - parent.as_os_str().len() - 1;
        let root =
            tempfile::Builder::new().prefix("").rand_bytes(name_length).tempdir_in(parent).unwrap();
        let remote = Remote { path: root.path().join("remote.git") };
        remote.create();
        let test_env = TestEnvironment::new();
        // Starting at midnight keeps all records on the same day in the charts.
        let seconds = get_past_time(400 * DAY).duration_since(UNIX_EPOCH).unwrap().as_secs();
        test_env.set_time(UNIX_EPOCH + Duration::from_secs(seconds - seconds % DAY.as_secs()));
        let [laptop, desktop] = ["laptop", "desktop"].map(|name| {
            let machine =
                test_env.create_blank_machine(name, root.path().join(name).to_str().unwrap());
            machine.write_manifest(&format!(
                "remotes: {{ origin: {{ url: {} }} }}",
                json!(remote.path)
            ));
            machine.with_variable("TZ", "UTC")
        });

        let session = laptop.start_session(Claude, LONG_PROJECT, WIDE_TITLE);
        session.append_user_message("DB_PASSWORD=Summer2026!");
        session.append_reply(json!([{ "type": "text", "text": LONG_REPLY }]));
        let other_session =
            laptop.start_session(Claude, "app", &"Explain why the build is slow. ".repeat(4));
        other_session.append_record(&other_session.with_next_context(|context| {
            let mut record = Claude.build_message(
                context,
                "assistant",
                json!([{ "type": "text", "text": "No cache." }]),
            );
            record["message"]["usage"] = json!({
                "input_tokens": 123_456_789,
                "cache_read_input_tokens": 2_345_678_901_u64,
                "output_tokens": 45_678,
            });
            record
        }));
        sync_all(&[&laptop, &desktop]);
        session.append_user_message(WIDE_TITLE);
        session.locate_on(&desktop).append_user_message("Use a longer timeout instead");
        sync_all(&[&laptop, &desktop]);
        remote.with_outage(|| {
            laptop.run(&["run"], 75);
        });
        Self { root, laptop, session }
    }

    /// Runs each command with `COLUMNS` set to `max_width`, asserts that its lines fit, and returns
    /// the outputs. The last commands modify the history.
    fn run_commands(&self, max_width: usize) -> String {
        let machine = self.laptop.clone().with_variable("COLUMNS", max_width.to_string());
        let mut outputs = String::new();
        let mut run_command = |arguments: &[&str], status| {
            let stdout = machine.run(arguments, status).stdout;
            // The pager wraps the turns that precede the other sessions' prompts in `context`.
            let stdout = &stdout[stdout.find("Meanwhile").unwrap_or(0)..];
            for line in stdout.lines() {
                assert!(line.width() <= max_width, "{arguments:?} exceeds {max_width}:\n{line}");
            }
            outputs += &format!("$ chronicle {}\n{stdout}\n", arguments.join(" "));
        };
        for command in ["list", "forks", "secrets", "status", "errors", "recent", "stats"] {
            run_command(&[command], 0);
        }
        run_command(&["search", "keepalive"], 0);
        run_command(&["context", &self.session.id], 0);
        run_command(&["doctor"], 0);
        write(&self.session.path, self.session.read_text().replace("Summer", "Winter"));
        run_command(&["verify", "--remote"], 1);
        run_command(&["forget", "--yes", &self.session.id], 0);
        outputs
    }

    /// Replaces the values in `text` that vary between runs, without changing their width.
    fn normalize_output(&self, text: &str) -> String {
        let root = self.root.path().to_str().unwrap();
        let mut text = text.replace(root, "/temporary/directory/xyz");
        // Claude Code's directory names contain the project's path, with dashes for slashes.
        text = mask_wrapped_value(&text, &root.replace('/', "-"));
        text = mask_wrapped_value(&text, &self.session.id);
        text = mask_wrapped_value(&text, &self.session.find_fork().id);
        // The local side's fork id has no file, and depends on the times of its lines.
        let fork_ids = Regex::new(r"\b[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f-]{21}").unwrap();
        text = fork_ids.replace_all(&text, "x".repeat(36)).into_owned();
        // These entries depend on the machine that runs the test.
        let host_entries =
            Regex::new(r"(?m)^(\w+ +)?(schedule|disk|size)\b.*\n( {10,}.*\n)*").unwrap();
        text = host_entries.replace_all(&text, "").into_owned();
        let times = Regex::new(r"\b\d{4}-\d\d(-\d\d)?\b|\b\d\d:\d\d\b").unwrap();
        let hex_ids = Regex::new(r"\b[0-9a-f]{8}\b").unwrap();
        for (pattern, placeholder) in [(hex_ids, "x"), (times, "0")] {
            let mask_match =
                |captures: &Captures| captures[0].replace(char::is_alphanumeric, placeholder);
            text = pattern.replace_all(&text, mask_match).into_owned();
        }
        text
    }
}

/// Replaces each character of `value` in `text` with `x`, even if `value` spans several lines.
fn mask_wrapped_value(text: &str, value: &str) -> String {
    let characters: Vec<_> =
        value.chars().map(|character| regex::escape(&character.to_string())).collect();
    let pattern = Regex::new(&characters.join(r"(?:\n *)?")).unwrap();
    let mask_match = |captures: &Captures| {
        captures[0].replace(|character: char| !character.is_whitespace(), "x")
    };
    pattern.replace_all(text, mask_match).into_owned()
}

#[test]
fn output_fits_80_columns() {
    let fixture = Fixture::new();
    let outputs = fixture.normalize_output(&fixture.run_commands(80));
    expect_file!["snapshots/80-columns.txt"].assert_eq(&outputs);
}

#[test]
fn output_fits_other_widths() {
    for max_width in [40, 120] {
        Fixture::new().run_commands(max_width);
    }
}

#[test]
fn piped_output_has_whole_ids_and_paths() {
    let fixture = Fixture::new();
    for command in ["list", "secrets"] {
        let stdout = fixture.laptop.run(&[command], 0).stdout;
        assert_contains(&stdout, &fixture.session.id);
        assert_contains(&stdout, LONG_PROJECT);
    }
}

#[test]
fn short_ids_are_unique_among_unlisted_sessions() {
    let machine = TestEnvironment::new().create_machine("laptop", "home/alice");
    for id in ["3f2a9c1d-00a0-4000-8000-000000000000", "3f2a9c1d-00b0-4000-8000-000000000000"] {
        Session::new(&machine, Claude, Claude.get_default_directory(), "app", id)
            .create_with_prompt("hello");
    }
    machine.sync();
    let stdout = machine.with_variable("COLUMNS", "80").run(&["list", "--limit", "1"], 0).stdout;
    assert_contains(&stdout, "3f2a9c1d-00b ");
    assert_not_contains(&stdout, "3f2a9c1d-00a");
}
