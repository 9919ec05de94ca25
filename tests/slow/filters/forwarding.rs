//! Tests sessions that arrive from one remote on a machine with other paths.

use std::fs;

use super::*;
use crate::support::machine::{STATE, STORE};

/// Returns a session that the laptop, which has only the work remote, has sent from `~/job`.
fn send_from_work_laptop(fixture: &Fixture) -> Session {
    fixture
        .laptop
        .write_manifest(&format!("remotes: {{ work: {{ url: {} }} }}", json!(fixture.work.path)));
    let session = fixture.laptop.start_session(Claude, "job", "work-text");
    fixture.laptop.sync();
    session
}

#[test]
fn withholds_session_that_include_of_its_remote_does_not_match() {
    let fixture = Fixture::new("include: [~/work]", "exclude: [~/work]");
    let desktop = &fixture.desktop;
    fs::create_dir(desktop.resolve_path("job")).unwrap();
    let copy = send_from_work_laptop(&fixture).locate_on(desktop);
    desktop.sync();
    copy.append_user_message("work-reply");
    assert_contains(&desktop.sync().stderr, &copy.id);
    desktop.run(&["verify", "--remote"], 0);
    for directory in [STATE, STORE] {
        desktop.remove_directory(directory);
        desktop.sync();
    }
    fixture.assert_remotes("work-text", [true, false]);
    fixture.assert_remotes("work-reply", [false, false]);

    desktop
        .write_manifest(&fixture.format_remotes("include: [~/work, ~/job]", "exclude: [~/work]"));
    fixture.assert_converged();
    fixture.assert_remotes("work-reply", [true, false]);
}

#[test]
fn withholds_session_whose_directory_was_missing_until_exception() {
    let fixture = Fixture::new("", "exclude: [~/work]");
    let desktop = &fixture.desktop;
    let copy = send_from_work_laptop(&fixture).locate_on(desktop);
    desktop.sync();
    fs::create_dir(&copy.project).unwrap();
    copy.append_user_message("work-reply");
    fixture.assert_converged();
    fixture.assert_remotes("work-text", [true, false]);
    fixture.assert_remotes("work-reply", [true, false]);

    desktop.write_manifest(&fixture.format_remotes("", "exclude: [~/work, '!~/job']"));
    fixture.assert_converged();
    fixture.assert_remotes("work-text", [true, true]);
}

#[test]
fn forwards_session_to_remote_without_filter() {
    let fixture = Fixture::new("include: [~/work]", "");
    send_from_work_laptop(&fixture);
    fixture.desktop.sync();
    fixture.assert_remotes("work-text", [true, true]);
}
