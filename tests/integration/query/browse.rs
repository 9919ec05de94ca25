//! The picker and the pager, in tmux.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::query::{append_tool_call, install_mock_agents};
use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::read_text;
use crate::support::machine::Machine;
use crate::support::{assert_contains, assert_not_contains};

/// A private tmux server with one window that runs chronicle.
struct Terminal<'a>(&'a Machine);

impl<'a> Terminal<'a> {
    fn start(machine: &'a Machine, args: &str) -> Self {
        let command =
            format!("'{}' {args}; echo ended with $?; read _", env!("CARGO_BIN_EXE_chronicle"));
        let terminal = Self(machine);
        terminal.run_tmux(&["new-session", "-d", "-x", "140", "-y", "20", "sh", "-c", &command]);
        terminal
    }

    fn run_tmux(&self, args: &[&str]) -> String {
        let mut tmux = self.0.create_program_command("tmux");
        let output = tmux
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.resolve_path("tmux"))
            .args(args)
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    /// Sends `keys`, and returns the screen content once it contains `expected`.
    #[track_caller]
    fn press_keys(&self, keys: &[&str], expected: &str) -> String {
        self.run_tmux(&[&["send-keys"], keys].concat());
        let start = Instant::now();
        loop {
            let screen = self.run_tmux(&["capture-pane", "-p"]);
            if screen.contains(expected) {
                return screen;
            }
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "expected `{expected}` in:\n{screen}"
            );
            std::thread::sleep(Duration::from_millis(30));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.run_tmux(&["kill-server"]);
    }
}

#[test]
fn browse_searches_filters_restores_exports_syncs_and_resumes() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.set_clock(Duration::from_secs(23 * 60 * 60 + 60));
    let desktop = install_mock_agents(desktop);
    let session = laptop.start_session(Claude, "app", "Why does the deploy fail?");
    append_tool_call(
        &session,
        "Bash",
        json!({ "command": "curl" }),
        "x509: certificate \x1b]0;evil\x07 expired",
    );
    for number in 0..11 {
        desktop.start_session(Pi, "web", &format!("Chore number {number}."));
    }
    sync_all(&[&laptop, &desktop]);
    session.locate_on(&desktop).delete();
    fs::create_dir(desktop.resolve_path("app")).unwrap();

    let terminal = Terminal::start(&desktop, "browse");
    assert_contains(&terminal.press_keys(&[], "synced just now"), "1 of 12");
    terminal.press_keys(&["NPage", "NPage", "Down", "Down"], "▌Why does the deploy fail?");
    assert_contains(&terminal.press_keys(&["Tab"], "1 of 1 "), "agent: claude");
    terminal.press_keys(&["C-o"], "nothing found");
    terminal.press_keys(&["Tab", "Tab", "C-o", "C-o", "chore"], "1 of 11");
    terminal.press_keys(&["Enter"], "Alt-Enter");

    let screen = terminal.press_keys(&["C-u", "certif"], "1 of 1 ");
    for expected in ["▸ Bash curl", "laptop · 23 hours ago · archived", "\\u{1b}]0;evil"] {
        assert_contains(&screen, expected);
    }
    assert_not_contains(&terminal.run_tmux(&["display", "-p", "#{pane_title}"]), "evil");
    assert_not_contains(&terminal.press_keys(&["C-r"], "Restored"), "archived");
    assert!(session.locate_on(&desktop).exists());
    terminal.press_keys(&["C-x"], "Wrote chronicle-");
    assert_contains(
        &read_text(&desktop.resolve_path(format!("chronicle-{:.8}.html", session.id))),
        "x509",
    );

    laptop.start_session(Claude, "app", "Renew the certificate");
    laptop.sync();
    terminal.press_keys(&["C-s"], "1 of 2 ");
    terminal.press_keys(
        &["C-u", "x509", "Enter"],
        &format!("{}: claude --resume {}", desktop.format_path("app"), session.id),
    );
}

#[test]
fn browse_handles_any_terminal_size_and_restores_screen() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.start_session(Claude, "app", "日本語のテスト");
    laptop.sync();
    assert_contains(&laptop.run(&["browse"], 2).stderr, "chronicle search");

    let terminal = Terminal::start(&laptop, "browse テスト");
    terminal.press_keys(&[], "1 of 1");
    terminal.run_tmux(&["resize-window", "-x", "3", "-y", "2"]);
    terminal.press_keys(&["Down", "S-Down"], "›");
    terminal.run_tmux(&["resize-window", "-x", "60", "-y", "9"]);
    terminal.press_keys(&[], "▌日本語のテスト");
    assert_not_contains(&terminal.press_keys(&["Escape"], "ended with 0"), "1 of 1");
}

#[test]
fn show_uses_pager_on_terminal() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "hello");
    for (pager, expected) in [("sed 's/^/paged: /'", "paged: hello"), ("no-such-pager", "\nhello")]
    {
        let laptop = laptop.clone().with_variable("PAGER", pager);
        assert_contains(
            &Terminal::start(&laptop, &format!("show {}", session.id))
                .press_keys(&[], "ended with 0"),
            expected,
        );
        let _ = fs::remove_file(laptop.resolve_path("tmux"));
    }
}
