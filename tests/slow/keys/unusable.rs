//! Keys that are missing, of an unsupported type, or not listed.

use std::fs;

use age::secrecy::ExposeSecret;
use age::{pq, x25519};

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;

#[test]
fn missing_key_is_temporary_but_fails_doctor() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let key = x25519::Identity::generate();
    let settings = format!(
        "encryption: {{ recipients: [{}], identity: ~/key }}\non_failure: touch ~/notified",
        key.to_public()
    );
    laptop.configure(&settings);
    laptop.start_session(Claude, "app", "first");
    assert_contains(&laptop.run(&["run"], 75).stderr, "sops-nix");
    assert!(!laptop.resolve_path("notified").exists());
    assert_eq!(test_env.get_remote().get_tip(), None);
    assert_contains(&laptop.run(&["doctor"], 1).stdout, &laptop.format_path("key"));

    laptop.write("key", "AGE-PLUGIN-YUBIKEY-1QQQQ");
    assert_contains(&laptop.run(&["run"], 1).stderr, "needs an age plugin");
    fs::remove_file(laptop.resolve_path("notified")).unwrap();

    laptop.write("key", key.to_string().expose_secret());
    laptop.sync();
    assert!(test_env.get_remote().get_tip().is_some());
}

#[test]
fn names_list_of_remote_with_own_encryption() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let [key, other_key] = [(); 2].map(|()| pq::Identity::generate());
    laptop.write("key", key.to_string().expose_secret());
    laptop.write_manifest(&format!(
        "remotes: {{ work: {{ url: {:?}, encryption: {{ recipients: [{}], identity: ~/key }} }} }}",
        test_env.get_remote().path,
        other_key.to_public()
    ));
    let stderr = laptop.run(&["run"], 1).stderr;
    assert_contains(&stderr, "`remotes.work.encryption.recipients`");
    assert_contains(&stderr, &format!("- {}\n", key.to_public()));
}

#[test]
fn validate_explains_unusable_recipients() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let classic = x25519::Identity::generate().to_public().to_string();
    let post_quantum = pq::Identity::generate().to_public().to_string();
    for (recipients, expected) in [
        (&*format!("{classic}, {post_quantum}"), "mixes post-quantum and classic"),
        (
            "age1yubikey1qwt50d05nh5vutpdzmlg5wn80xq5negm4uj9ghv0snvdd3yysf5yw3rhl3t",
            "plugin `yubikey`",
        ),
        (&classic[..40], "truncated"),
        (&post_quantum[..80], "truncated"),
        ("sk-ssh-ed25519@openssh.com AAAA", "type of SSH key"),
    ] {
        laptop.configure(&format!("encryption: {{ recipients: [{recipients}] }}"));
        assert_contains(&laptop.run(&["validate"], 2).stderr, expected);
    }
}
