//! The directories that an `exclude` pattern matches.

use std::os::unix::fs::symlink;

use crate::manifest::{create_blank_machine, create_blank_machine_at};

#[test]
fn matches_directory_and_its_descendants() {
    let machine = create_blank_machine_at("a [home] *");
    for pattern in
        ["~/clients/**", "~/clients", "~/clients/", "$HOME//x/../clients/**/", "clients", "cli*/**"]
    {
        let manifest = format!("exclude: ['{pattern}']");
        for dir in ["clients", "clients/", "clients/acme/src", "code/../clients"] {
            assert!(machine.is_excluded(&manifest, dir), "{pattern} must match {dir}");
        }
        for dir in ["", "code", "my-clients", "/"] {
            assert!(!machine.is_excluded(&manifest, dir), "{pattern} must not match {dir}");
        }
    }
    // A path that does not exist may have been recorded in another home directory.
    assert!(machine.is_excluded("exclude: [~/clients]", "../a h other/clients"));
    machine.write("../a h other/clients/README", "");
    assert!(!machine.is_excluded("exclude: [~/clients]", "../a h other/clients"));
    assert!(machine.is_excluded("exclude: [clients/acme]", "work/clients/acme"));
    assert!(machine.is_excluded("exclude: ['~/*/secret']", "work/secret/src"));
    for everything in ["/", "/**", "**", "~"] {
        assert!(machine.is_excluded(&format!("exclude: ['{everything}']"), ""), "{everything}");
    }
}

#[test]
fn matches_both_symlink_and_target_path() {
    let machine = create_blank_machine();
    machine.write("disk[1]/acme/README", "");
    symlink("disk[1]", machine.format_path("clients")).unwrap();
    for pattern in ["~/clients/**", "~/clients/*", r"~/disk\[1\]/**", "~/clients/acme/gone"] {
        for dir in ["clients/acme/gone", "disk[1]/acme/gone"] {
            assert!(
                machine.is_excluded(&format!("exclude: ['{pattern}']"), dir),
                "{pattern} {dir}"
            );
        }
    }
}

#[test]
fn applies_negation_only_within_its_own_list() {
    let machine = create_blank_machine();
    let shared = "exclude: ['~/clients/**', '!~/clients/open']";
    assert!(!machine.is_excluded(shared, "clients/open/src"));
    assert!(machine.is_excluded(shared, "clients/acme"));
    let overridden =
        "{ machine: a, exclude: [~/clients], machines: { a: { exclude: ['!~/clients'] } } }";
    assert!(machine.is_excluded(overridden, "clients"));
}
