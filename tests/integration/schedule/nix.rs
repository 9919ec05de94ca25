//! Schedules that chronicle did not install and must not modify.

use std::os::unix::fs::symlink;

use crate::schedule::{INSTALL, STATUS, UNINSTALL, create_machine_with_mock, get_doctor_check};
use crate::support::machine::Machine;
use crate::support::{assert_contains, files};

#[track_caller]
fn assert_not_modified(machine: &Machine, owner: &str) {
    assert_contains(&machine.run(INSTALL, 1).stderr, "left alone");
    assert_contains(&machine.run(UNINSTALL, 0).stdout, "left alone");
    assert_eq!(machine.run_json(STATUS, 0)[0]["owner"], owner);
    assert_eq!(get_doctor_check(machine, 0)["grade"], "ok");
}

#[test]
fn does_not_modify_units_linked_into_nix_store() {
    for unit in ["chronicle.timer", "chronicle-watch.service"] {
        let laptop = create_machine_with_mock("systemctl", "");
        let link = laptop.create_parent_directories(&format!(".config/systemd/user/{unit}"));
        symlink(format!("/nix/store/0-files/{unit}"), &link).unwrap();
        assert_not_modified(&laptop, "nix");
        assert!(link.is_symlink());
    }
}

#[test]
fn does_not_modify_launchd_agent_installed_by_nix() {
    let mac = create_machine_with_mock("launchctl", "");
    mac.write(
        "Library/LaunchAgents/org.nixos.chronicle.plist",
        "<string>/nix/store/0/bin/chronicle</string>\n<key>StartInterval</key>\n<integer>300</integer>",
    );
    assert_not_modified(&mac, "nix");
    assert_contains(&mac.run(&["status"], 0).stdout, "launchd, every 5m, managed by Nix");
}

#[test]
fn does_not_modify_user_written_timer() {
    let laptop = create_machine_with_mock("systemctl", "");
    let (timer, text) = (".config/systemd/user/chronicle.timer", "[Timer]\nOnUnitActiveSec=5min\n");
    laptop.write(timer, text);
    assert_not_modified(&laptop, "user");
    files::assert_bytes(&laptop.resolve_path(timer), text);
}
