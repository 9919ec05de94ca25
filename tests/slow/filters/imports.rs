//! Tests the filters on sessions that were imported from a colleague.

use super::*;
use crate::handover::bundle::{create_colleague, export_bundle};

fn import_file(machine: &Machine, path: PathBuf) {
    machine.run(&["import", path.to_str().unwrap()], 0);
}

#[test]
fn withholds_imported_session_whose_project_is_missing() {
    for (personal_keys, is_bundle) in [("exclude: [~/work]", true), (EXCLUDE_ACME, false)] {
        let fixture = Fixture::new(INCLUDE_ACME, personal_keys);
        let colleague = create_colleague(&fixture.test_env, Claude);
        colleague.create_clone("dev/api", "api", "git@github.com:acme/api.git");
        let session = colleague.start_session(Claude, "dev/api", "work-text");
        let path = if is_bundle { export_bundle(&session) } else { session.path.clone() };
        import_file(&fixture.laptop.with_directory(WORK_CLONE), path);
        fixture.assert_converged();
        assert!(!fixture.personal.contains_text("work-text"), "{personal_keys}");
    }
}

#[test]
fn includes_own_session_that_was_handed_back() {
    let fixture = Fixture::new("include: [~/src]", "exclude: [~/src]");
    let session = fixture.laptop.start_session(Claude, WORK_CLONE, "work-text");
    fixture.laptop.sync();
    let colleague = create_colleague(&fixture.test_env, Claude);
    colleague.create_clone("dev/app", "app", APP_SSH_URL);
    import_file(&colleague.with_directory("dev/app"), export_bundle(&session));
    let copy = session.locate_in(&colleague, Claude.get_default_directory(), "dev/app");
    visit_directory(&copy, "scratch", "colleague-reply");
    import_file(&fixture.laptop, export_bundle(&copy));
    fixture.laptop.sync();
    fixture.assert_remotes("colleague-reply", [true, false]);
}
