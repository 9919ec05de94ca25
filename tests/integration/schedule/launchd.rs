//! The launchd agent, tested with a mock of `launchctl`.

use crate::schedule::{CRONTAB, INSTALL, STATUS, UNINSTALL, create_machine_with_mock};
use crate::support::programs;
use crate::support::{assert_contains, files};

const PLIST: &str = "Library/LaunchAgents/local.chronicle.plist";
const LAUNCHCTL: &str = r#"case $1 in
print) [ -f "$HOME/loaded" ] ;;
bootstrap) [ ! -f "$HOME/loaded" ] && cat "$3" >"$HOME/loaded" ;;
bootout) rm "$HOME/loaded" ;;
esac"#;

#[test]
fn loads_reloads_and_removes_agent() {
    let mac = create_machine_with_mock("launchctl", LAUNCHCTL);
    mac.run(INSTALL, 0);
    assert_contains(&mac.run(INSTALL, 0).stdout, "nothing to change");
    mac.configure("schedule: { interval: 7m }");
    mac.run(INSTALL, 0);
    let loaded = files::read_text(&mac.resolve_path("loaded"));
    assert_contains(&loaded, "<integer>420</integer>");
    assert_contains(&loaded, "$HOME &amp; co/.config/chronicle/chronicle.yaml</string>");
    mac.sync();
    let schedule = &mac.run_json(STATUS, 0)[0];
    assert_eq!(schedule["logs"], mac.format_path("Library/Logs/chronicle.log"));
    assert!(schedule["next_run"].is_string());

    mac.run(UNINSTALL, 0);
    assert!(!mac.resolve_path("loaded").exists() && !mac.resolve_path(PLIST).exists());
}

/// After `bootout`, two calls of `bootstrap` fail while the job exits. `~/error` makes every call fail.
const LAUNCHCTL_WITH_SLOW_UNLOAD: &str = r#"case $1 in
print) [ -f "$HOME/loaded" ] ;;
bootout) rm "$HOME/loaded" && : >"$HOME/exiting1" >"$HOME/exiting2" ;;
bootstrap)
    echo >>"$HOME/attempts"
    [ ! -f "$HOME/error" ] || { cat "$HOME/error" >&2; exit 1; }
    for file in "$HOME"/exiting?; do
        [ ! -f "$file" ] || { rm "$file"; echo 'Bootstrap failed: 5: Input/output error' >&2; exit 5; }
    done
    cat "$3" >"$HOME/loaded" ;;
esac"#;

#[test]
fn retries_bootstrap_only_while_old_job_exits() {
    let mac = create_machine_with_mock("launchctl", LAUNCHCTL_WITH_SLOW_UNLOAD);
    let count_attempts = || files::read_text(&mac.resolve_path("attempts")).len();
    mac.run(INSTALL, 0);
    mac.configure("schedule: { interval: 7m }");
    mac.run(INSTALL, 0);
    assert_contains(&files::read_text(&mac.resolve_path("loaded")), "<integer>420</integer>");
    assert_eq!(count_attempts(), 4);

    mac.configure("schedule: { interval: 9m }");
    mac.write("error", "Bootstrap failed: 125: Domain does not support specified action");
    assert_contains(&mac.run(INSTALL, 1).stderr, "125");
    // No job is loaded now, so error 5 is permanent.
    mac.write("error", "Bootstrap failed: 5: Input/output error");
    mac.run(INSTALL, 1);
    assert_eq!(count_attempts(), 6);
}

#[test]
fn install_replaces_previous_scheduler() {
    let mac = create_machine_with_mock("launchctl", LAUNCHCTL);
    let with_cron = ["schedule", "install", "--scheduler", "cron"];
    assert_contains(&mac.run(&with_cron, 1).stderr, "cron is not available");
    programs::write_script(&mac.test_env.root().join("bin/crontab"), CRONTAB);
    mac.run(INSTALL, 0);
    mac.run(&with_cron, 0);
    assert!(!mac.resolve_path("loaded").exists() && !mac.resolve_path(PLIST).exists());
    assert_contains(&mac.run(INSTALL, 0).stdout, "nothing to change");
}
