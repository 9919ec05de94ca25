//! The lookup of the manifest file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::manifest::{create_blank_machine, create_machine_with_manifest};
use crate::support::assert_contains;
use crate::support::machine::MANIFEST;

#[test]
fn prefers_option_then_variable_then_default_path() {
    let machine =
        create_machine_with_manifest("machine: default").with_variable("CHRONICLE_MANIFEST", "");
    for name in ["xdg/chronicle/chronicle", "variable", "option"] {
        machine.write(&format!("{name}.yaml"), format!("machine: {}", &name[..3]));
    }
    let machine = machine.with_variable("XDG_CONFIG_HOME", "xdg");
    assert_eq!(machine.load_config()["machine"], "default", "a relative XDG directory is ignored");
    let xdg = machine.format_path("xdg");
    let machine = machine.with_variable("XDG_CONFIG_HOME", &xdg);
    assert_eq!(machine.load_config()["machine"], "xdg");
    let machine = machine.with_variable("CHRONICLE_MANIFEST", "~/variable.yaml");
    assert_eq!(machine.load_config()["machine"], "var");
    assert_contains(
        &machine.run(&["--manifest", "option.yaml", "config"], 0).stdout,
        "machine: opt\n",
    );
}

#[test]
fn accepts_symlink_to_read_only_manifest() {
    let machine = create_blank_machine();
    machine.write("store/abc", "machine: linked");
    fs::set_permissions(machine.format_path("store/abc"), fs::Permissions::from_mode(0o444))
        .unwrap();
    symlink(machine.format_path("store/abc"), machine.create_parent_directories(MANIFEST)).unwrap();
    assert_eq!(machine.load_config()["machine"], "linked");
}

#[test]
fn fails_on_missing_dangling_or_misnamed_manifest() {
    assert_contains(
        &create_blank_machine()
            .with_variable("CHRONICLE_MANIFEST", "~/gone.yaml")
            .get_validation_error(),
        "does not exist",
    );
    for link in [MANIFEST, ".config/chronicle"] {
        let machine = create_blank_machine();
        symlink("gone", machine.create_parent_directories(link)).unwrap();
        assert_contains(&machine.get_validation_error(), "is a dangling symlink");
    }
    let machine = create_blank_machine();
    machine.write(".config/chronicle/chronicle.yml", "");
    assert_contains(&machine.get_validation_error(), "rename that file to chronicle.yaml");
}

#[test]
fn requires_absolute_home_except_for_completions_and_man() {
    assert_contains(
        &create_blank_machine().with_variable("HOME", "home").get_validation_error(),
        "HOME is not absolute",
    );
    let machine_without_home = create_blank_machine().with_variable("HOME", "");
    assert_contains(&machine_without_home.get_validation_error(), "HOME is not set");
    assert_contains(
        &machine_without_home.run(&["completions", "zsh"], 0).stdout,
        "#compdef chronicle",
    );
    assert_contains(&machine_without_home.run(&["man"], 0).stdout, ".TH chronicle 1");
    machine_without_home.run(&["man", "--dir", "man1"], 0);
    assert!(machine_without_home.resolve_path("man1/chronicle-init.1").is_file());
}
