//! Setting up encryption: `init --encrypt`, the lines that it prints, and unusable keys.

#![allow(deprecated, reason = "most users' keys are not post-quantum")]

mod init;
mod unusable;

use crate::support::files::read_text;
use crate::support::machine::{MANIFEST, Machine};

/// Runs `init --encrypt` for the shared remote, and returns the public key.
fn init_encrypted(machine: &Machine) -> String {
    let remote = machine.test_env.get_remote().path;
    let args = ["init", "--encrypt", "--remote", remote.to_str().unwrap()];
    machine.run_json(&args, 0)["recipient"].as_str().unwrap().to_owned()
}

/// Copies the YAML list items in `output` into the recipients of the manifest that `init` wrote.
#[track_caller]
fn paste_recipients(machine: &Machine, output: &str) {
    let items = Vec::from_iter(output.lines().map(str::trim).filter(|line| line.starts_with("- ")));
    assert!(!items.is_empty(), "no list item in:\n{output}");
    let manifest = read_text(&machine.resolve_path(MANIFEST));
    let list_start = format!("recipients:\n    {}\n", items.join("\n    "));
    machine.write(MANIFEST, manifest.replace("recipients:\n", &list_start));
}
