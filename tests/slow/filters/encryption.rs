//! Tests remotes whose encryption differs.

use super::*;
use crate::support::pair::list_conversations;
use crate::support::remote::git;
use crate::support::secrets::create_token;

/// Generates the private key `file` on `machine`, and returns the public key.
fn generate_key(machine: &Machine, file: &str) -> String {
    let run_keygen = |args: [&str; 2]| {
        let output = machine.create_program_command("age-keygen").args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    run_keygen(["-o", file]);
    run_keygen(["-y", file])
}

fn format_encryption(keys: &[&String]) -> String {
    format!("encryption: {{ recipients: {}, identity: ~/key }}", json!(keys))
}

/// Returns the plaintext of the keyring on `remote`.
fn read_keyring(machine: &Machine, remote: &Remote) -> String {
    machine.write("keys.age", git(&remote.path, &["cat-file", "blob", "main:keys.age"]));
    let output = machine
        .create_program_command("age")
        .args(["-d", "-i", "key", "keys.age"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn redacts_only_for_unencrypted_remote() {
    for is_top_level in [false, true] {
        let fixture = Fixture::new("", "");
        let Fixture { laptop, desktop, .. } = &fixture;
        let keys = [laptop, desktop].map(|machine| generate_key(machine, "key"));
        let encryption = format_encryption(&[&keys[0], &keys[1]]);
        match is_top_level {
            true => fixture.configure_machines("", "encryption: false", &encryption),
            false => fixture.configure_machines(&encryption, "", ""),
        }
        let token = create_token(1);
        let session = laptop.start_session(Claude, "diary", &format!("diary-text {token}"));
        write_memory(&session, &format!("use {token}\n"));
        fixture.assert_converged();

        let copy = session.locate_on(desktop);
        assert_eq!(list_conversations(desktop, Claude), [session.read_messages()]);
        assert_eq!(read_memory(&copy), read_memory(&session));
        let work_tip = fixture.work.get_tip();
        let output = laptop.run(&["secrets", "--rewrite-remotes"], 0);
        assert_eq!(output.stdout, "personal: 0 files rewritten\n");
        assert_contains(&output.stderr, "`work` is encrypted");
        assert_eq!(fixture.work.get_tip(), work_tip);
        fixture.assert_remotes("diary-text", [false, true]);
        fixture.assert_remotes(&token, [false, false]);
    }
}

#[test]
fn redacts_repeat_of_secret_that_arrived_encrypted() {
    let fixture = Fixture::new("", "");
    let Fixture { laptop, desktop, .. } = &fixture;
    let keys = [laptop, desktop].map(|machine| generate_key(machine, "key"));
    let patterns = r"secrets: { patterns: ['pin (?<secret>\w+)'] }";
    fixture.configure_machines(&format_encryption(&[&keys[0], &keys[1]]), "", patterns);
    let session = desktop.start_session(Claude, "diary", "diary-text");
    sync_all(&[desktop, laptop]);
    session.locate_on(laptop).append_user_message("pin x7Kq92LmZp41Tr");
    sync_all(&[laptop, desktop]);
    assert_contains(&session.read_text(), "x7Kq92LmZp41Tr");
    session.append_user_message("repeated as x7Kq92LmZp41Tr");
    fixture.assert_converged();
    fixture.assert_remotes("repeated as", [false, true]);
    fixture.assert_remotes("x7Kq92LmZp41Tr", [false, false]);
}

#[test]
fn keeps_recipients_and_removals_on_their_remote() {
    let fixture = Fixture::new("", "");
    let Fixture { laptop, work, personal, .. } = &fixture;
    let [own, employer, phone] =
        ["key", "employer", "phone"].map(|file| generate_key(laptop, file));
    let configure_work_keys = |keys: &[&String]| {
        let work_keys = format!("{INCLUDE_ACME}, {}", format_encryption(keys));
        fixture.configure_machines(&work_keys, EXCLUDE_ACME, &format_encryption(&[&own, &phone]));
    };
    laptop.start_session(Claude, WORK_CLONE, "work-text");
    configure_work_keys(&[&own, &employer, &phone]);
    // A new remote with its own keys does not wait for the others to be fetched.
    personal.with_outage(|| laptop.run(&["run"], 75));
    assert_contains(&read_keyring(laptop, work), &format!("# recipient: {employer}"));

    configure_work_keys(&[&own]);
    laptop.sync();
    laptop.sync();
    assert_contains(&read_keyring(laptop, work), &format!("# removed: {phone}"));
    let personal_keyring = read_keyring(laptop, personal);
    assert_contains(&personal_keyring, &format!("# recipient: {phone}"));
    assert_not_contains(&personal_keyring, &employer);
    assert_not_contains(&personal_keyring, "# removed");
}

#[test]
fn turning_encryption_on_keeps_filter() {
    let fixture = Fixture::new(INCLUDE_ACME, EXCLUDE_ACME);
    let Fixture { laptop, desktop, .. } = &fixture;
    laptop.start_session(Claude, WORK_CLONE, "work-text");
    laptop.start_session(Claude, "diary", "diary-text");
    laptop.sync();
    let keys = [laptop, desktop].map(|machine| generate_key(machine, "key"));
    let encryption = format_encryption(&[&keys[0], &keys[1]]);
    fixture.configure_machines(INCLUDE_ACME, &format!("{EXCLUDE_ACME}, {encryption}"), "");
    laptop.sync();
    fixture.assert_remotes("-text", [true, false]);

    desktop.configure(&encryption);
    desktop.sync();
    assert_eq!(list_conversations(desktop, Claude), [["diary-text"]]);
}
