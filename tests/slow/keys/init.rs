//! `chronicle init --encrypt`, from the first machine to the second.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{init_encrypted, paste_recipients};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::read_text;
use crate::support::machine::{MANIFEST, Machine};
use crate::support::pair::list_conversations;
use crate::support::programs::run_program;

const GENERATED_KEY: &str = ".ssh/chronicle.agekey";
const SSH_KEY: &str = ".ssh/id_ed25519";

fn create_blank_pair() -> (Machine, Machine) {
    let test_env = TestEnvironment::new();
    let laptop = test_env.create_blank_machine("laptop", "Users/alice");
    (laptop, test_env.create_blank_machine("desktop", "home/bob"))
}

/// Generates the default SSH key, and returns its public key without the comment.
fn generate_ssh_key(machine: &Machine, passphrase: &str) -> String {
    machine.create_parent_directories(SSH_KEY);
    let args = ["-q", "-t", "ed25519", "-C", "", "-N", passphrase, "-f", SSH_KEY];
    run_program(&machine.home, "ssh-keygen", &args);
    read_text(&machine.resolve_path(".ssh/id_ed25519.pub")).trim().to_owned()
}

#[test]
fn generates_private_key_once_if_ssh_key_has_passphrase() {
    let (laptop, _) = create_blank_pair();
    generate_ssh_key(&laptop, "passphrase");
    let public_key = init_encrypted(&laptop);
    let key_path = laptop.resolve_path(GENERATED_KEY);
    assert_eq!(key_path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let output = laptop.create_program_command("age-keygen").arg("-y").arg(key_path).output();
    assert_eq!(output.unwrap().stdout.trim_ascii(), public_key.as_bytes());

    fs::remove_file(laptop.resolve_path(MANIFEST)).unwrap();
    assert_eq!(init_encrypted(&laptop), public_key);
}

#[test]
fn writes_no_key_for_invalid_remote_and_keeps_invalid_key_file() {
    let (laptop, _) = create_blank_pair();
    laptop.run(&["init", "--encrypt", "--remote", "nas:"], 2);
    assert!(!laptop.resolve_path(GENERATED_KEY).exists());

    laptop.write(GENERATED_KEY, "not a key");
    assert_contains(&laptop.run(&["init", "--encrypt"], 1).stderr, "not a private key");
    assert_eq!(read_text(&laptop.resolve_path(GENERATED_KEY)), "not a key");
    assert!(!laptop.resolve_path(MANIFEST).exists());
}

#[test]
fn second_machine_joins_with_printed_lines_and_removes_no_key() {
    let (laptop, desktop) = create_blank_pair();
    let ssh_key = generate_ssh_key(&desktop, "");
    let laptop_key = init_encrypted(&laptop);
    assert_eq!(init_encrypted(&desktop), ssh_key);
    assert!(!desktop.resolve_path(GENERATED_KEY).exists());
    laptop.start_session(Claude, "app", "first");
    desktop.start_session(Claude, "app", "second");
    laptop.sync();
    let remote = laptop.test_env.get_remote();
    assert!(remote.git(&["ls-tree", "--name-only", "main"]).contains("keys.age"));

    let stderr = desktop.run(&["run"], 1).stderr;
    assert_contains(&stderr, "`services.chronicle.settings.encryption.recipients`");
    assert_contains(&stderr, &format!(" \"{ssh_key}\"\n"));
    assert_contains(&desktop.run(&["status"], 0).stdout, &format!(" - {ssh_key}\n"));
    paste_recipients(&laptop, &stderr);
    laptop.sync();

    let tip = remote.get_tip();
    let stderr = desktop.run(&["run"], 1).stderr;
    assert_contains(&stderr, "would remove all others");
    assert_contains(&desktop.run(&["doctor"], 1).stdout, &laptop_key);
    assert_eq!(remote.get_tip(), tip);
    paste_recipients(&desktop, &stderr);
    sync_all(&[&desktop, &laptop]);
    for machine in [&laptop, &desktop] {
        assert_eq!(list_conversations(machine, Claude), [["first"], ["second"]]);
    }
}

#[test]
fn generates_key_at_path_in_shared_manifest() {
    let (laptop, desktop) = create_blank_pair();
    init_encrypted(&laptop);
    generate_ssh_key(&desktop, "");
    let manifest = read_text(&laptop.resolve_path(MANIFEST));
    desktop.write(MANIFEST, &manifest);

    let stderr = desktop.run(&["init", "--encrypt"], 1).stderr;
    assert_contains(&stderr, &format!("Generated the key {}", desktop.format_path(GENERATED_KEY)));
    assert_eq!(read_text(&desktop.resolve_path(MANIFEST)), manifest);
    paste_recipients(&desktop, &stderr);
    assert_contains(&desktop.run(&["init", "--encrypt"], 0).stdout, "lists the key");
    desktop.sync();
}

#[test]
fn prints_override_instead_of_writing_to_configured_path() {
    let (laptop, desktop) = create_blank_pair();
    generate_ssh_key(&laptop, "");
    init_encrypted(&laptop);
    let manifest = read_text(&laptop.resolve_path(MANIFEST));
    desktop.write(MANIFEST, &manifest);

    let stderr = desktop.run(&["init", "--encrypt"], 1).stderr;
    assert!(!desktop.resolve_path(SSH_KEY).exists());
    let entry = stderr.lines().find(|line| line.contains("{ identity:")).unwrap();
    desktop.write(MANIFEST, format!("{manifest}machines:\n{entry}\n"));
    paste_recipients(&desktop, &stderr);
    desktop.run(&["init", "--encrypt"], 0);
    desktop.sync();
}

#[test]
fn fails_with_setting_to_add_to_unencrypted_manifest() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let stderr = laptop.run(&["init", "--encrypt"], 1).stderr;
    assert_contains(&stderr, "services.chronicle.settings.encryption = { recipients = [ \"age1");
    let lines = stderr.lines().skip_while(|line| line.trim() != "encryption:").take(4);
    laptop.configure(&textwrap::dedent(&Vec::from_iter(lines).join("\n")));
    laptop.run(&["init", "--encrypt"], 0);
}

#[test]
fn new_machine_does_not_encrypt_plain_remote_for_itself_alone() {
    let (laptop, desktop) = create_blank_pair();
    laptop.test_env.get_remote();
    laptop.configure("");
    laptop.start_session(Claude, "app", "first");
    laptop.sync();
    init_encrypted(&desktop);
    assert_contains(&desktop.run(&["run"], 1).stderr, "only other machines have sent");
    laptop.sync();
}
