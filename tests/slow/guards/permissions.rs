//! The permissions of chronicle's directories.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::guards::forged_remote::ForgedRemote;
use crate::support::machine::{STATE, STORE};

fn read_mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[test]
fn creates_store_and_state_directories_with_mode_700() {
    let writer = ForgedRemote::new().valid_session.machine;
    assert_eq!([STORE, STATE].map(|dir| read_mode(&writer.resolve_path(dir))), [0o700; 2]);
}

#[test]
fn restricts_mode_of_store_and_state_but_not_agent_directory() {
    let fixture = ForgedRemote::new();
    let copy = fixture.valid_session.locate_on(&fixture.reader);
    let dirs = [
        &fixture.reader.resolve_path(STORE),
        &fixture.reader.resolve_path(STATE),
        copy.get_directory(),
    ];
    for dir in dirs {
        fs::create_dir_all(dir).unwrap();
        fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap();
    }
    fixture.assert_sync_is_confined(0);
    assert_eq!(dirs.map(read_mode), [0o700, 0o700, 0o755]);
}
