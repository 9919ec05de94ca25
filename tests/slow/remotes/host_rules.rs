//! Hosts that limit the size of a push, create a README, protect a branch or require signatures.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::remotes::pair::configure_remote;
use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::{Snapshot, read_text, write};
use crate::support::machine::{Machine, STORE};
use crate::support::pair::Pair;
use crate::support::programs::run_program;
use crate::support::remote::{Remote, git};
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

/// Pushes one commit for each element of `commits`, whose tree has exactly the files that it lists.
fn push_commits(test_env: &TestEnvironment, branch: &str, commits: &[&[&str]]) {
    let clone = test_env.root().join(test_env.generate_uuid());
    git(test_env.root(), &["init", "--quiet", clone.to_str().unwrap()]);
    for names in commits {
        git(&clone, &["read-tree", "--empty"]);
        for name in *names {
            write(&clone.join(name), "by the owner\n");
            git(&clone, &["add", name]);
        }
        let identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"];
        git(&clone, &[&identity[..], &["commit", "--allow-empty", "-m", "Edit"]].concat());
    }
    git(&clone, &["push", "--quiet", "../remote.git", &format!("HEAD:refs/heads/{branch}")]);
}

fn set_protection(pair: &Pair, is_protected: bool) {
    let value = is_protected.to_string();
    pair.test_env.get_remote().git(&["config", "receive.denyNonFastForwards", &value]);
}

fn start_random_session(machine: &Machine, byte_count: usize) -> Session {
    let bytes = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(byte_count));
    machine.start_session(Claude, "app", &BASE64_STANDARD.encode(bytes).to_lowercase())
}

#[test]
fn shrinks_a_push_until_the_server_accepts_it() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.get_remote().git(&["config", "receive.maxInputSize", "100k"]);
    let sessions = [(); 30].map(|()| start_random_session(&laptop, 20_000));
    laptop.sync();
    desktop.sync();
    for session in &sessions {
        session.locate_on(&desktop).assert_copy_of(session);
    }
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn reports_a_segment_that_exceeds_the_limit() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.get_remote().git(&["config", "receive.maxInputSize", "100k"]);
    let session = start_random_session(&laptop, 150_000);
    assert_contains(&laptop.run_json(&["run"], 1).to_string(), "cannot be split");
    test_env.get_remote().git(&["config", "--unset", "receive.maxInputSize"]);
    laptop.sync();
    desktop.sync();
    session.locate_on(&desktop).assert_copy_of(&session);
}

#[test]
fn keeps_the_files_of_a_new_repository() {
    let pair = Pair::create_unsynced(Claude);
    push_commits(&pair.test_env, "main", &[&["README.md", "LICENSE", ".gitignore"]]);
    set_protection(&pair, true);
    pair.desktop.sync();
    pair.desktop.run(&["verify", "--remote"], 0);
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    assert_eq!(pair.test_env.get_remote().git(&["show", "main:README.md"]), "by the owner\n");
    pair.assert_idempotent();
}

#[test]
fn does_not_write_into_a_project() {
    let readme: &[&str] = &["README.md"];
    let projects: [(&[&[&str]], bool); 5] = [
        (&[&["README.md", "main.c"]], false),
        (&[&["readme/main.c"]], false),
        (&[&["main.c"], readme], false),
        (&[readme; 4], false),
        (&[readme], true),
    ];
    for (commits, has_second_branch) in projects {
        let pair = Pair::create_unsynced(Claude);
        push_commits(&pair.test_env, "main", commits);
        if has_second_branch {
            push_commits(&pair.test_env, "develop", &[&["main.c"]]);
        }
        let before = Snapshot::from_directory(&pair.test_env.get_remote().path);
        let report = pair.laptop.run_json(&["run"], 1);
        assert_contains(&report.to_string(), "not a chronicle repository");
        Snapshot::from_directory(&pair.test_env.get_remote().path).assert_unchanged_since(&before);
    }
}

#[test]
fn protected_branch_gets_turns_until_the_purge_is_allowed() {
    let pair = Pair::create_synced(Claude);
    let purged = pair.laptop.start_session(Claude, "app", "regretted");
    pair.sync_laptop_to_desktop();
    set_protection(&pair, true);
    pair.laptop.run(&["forget", "--yes", "--purge", &purged.id], 1);
    pair.original.append_user_message("second");
    assert_contains(&pair.laptop.run_json(&["run"], 3).to_string(), "forced push");
    pair.desktop.sync();
    assert_eq!(pair.copy.read_messages(), ["first", "second"]);
    assert_eq!(pair.desktop.list_archived_sessions(&[]).len(), 1);
    pair.laptop.run(&["run"], 3);
    let status = pair.laptop.create_command(&["status", "--json"]).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&status.stdout), "forced push");

    set_protection(&pair, false);
    pair.sync_laptop_to_desktop();
    let stores = [&pair.laptop, &pair.desktop]
        .map(|machine| Remote { path: machine.resolve_path(STORE).join("store.git") });
    for repository in stores.iter().chain([&pair.test_env.get_remote()]) {
        assert!(repository.contains_text("second") && !repository.contains_text("regretted"));
    }
    pair.assert_idempotent();
}

#[test]
fn rejects_sha256_repository_with_the_command_that_replaces_it() {
    let pair = Pair::create_unsynced(Claude);
    git(pair.test_env.root(), &["init", "--quiet", "--bare", "--object-format=sha256", "new.git"]);
    configure_remote(&pair.laptop, pair.test_env.root().join("new.git").to_str().unwrap(), "");
    assert_contains(&pair.laptop.run_json(&["run"], 1).to_string(), "--object-format=sha1");
}

#[test]
fn rejects_author_that_would_add_a_commit_header() {
    let pair = Pair::create_unsynced(Claude);
    for author in ["Alice", "<a@example.com>", r"A\nparent x <a@example.com>"] {
        configure_remote(&pair.laptop, "~/remote.git", &format!("author: \"{author}\""));
        assert_contains(&pair.laptop.run(&["validate"], 2).stderr, "the author is not");
    }
}

mod over_https {
    use super::*;
    use crate::remotes::http_backend::{HttpBackend, Requirement};
    use crate::remotes::over_https::{TOKEN_FILE, start_server};

    #[test]
    fn shrinks_a_push_after_status_413_or_a_reset() {
        let limit = 1_200_000;
        for requirement in
            [Requirement::MaxBodySize(limit), Requirement::MaxBodySizeWithReset(limit)]
        {
            let (pair, _) = start_server();
            let server = HttpBackend::start_with_requirement(pair.test_env.root(), requirement);
            configure_remote(&pair.laptop, &server.format_url("remote.git"), TOKEN_FILE);
            pair.desktop.configure("");
            let sessions = [(); 10].map(|()| start_random_session(&pair.laptop, 300_000));
            pair.laptop.sync();
            pair.desktop.sync();
            for session in &sessions {
                session.locate_on(&pair.desktop).assert_copy_of(session);
            }
        }
    }
}

/// These tests need `ssh-keygen`.
mod over_ssh {
    use super::*;

    /// Creates the key `~/key`, and returns its public key.
    fn create_key(machine: &Machine) -> String {
        run_program(&machine.home, "ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "key"]);
        read_text(&machine.resolve_path("key.pub")).trim().to_owned()
    }

    #[test]
    fn publishes_author_and_signature_only_if_the_manifest_asks() {
        let pair = Pair::create_unsynced(Claude);
        let remote = pair.test_env.get_remote();
        let git_settings = "[user]\nname = Alice\nemail = alice@example.com\nsigningKey = ~/key\n\
            [gpg]\nformat = ssh\n[commit]\ngpgSign = true";
        pair.laptop.write(".gitconfig", git_settings);
        pair.laptop.sync();
        let commit = remote.git(&["cat-file", "commit", "main"]).to_lowercase();
        assert_not_contains(&commit, "alice");
        assert_not_contains(&commit, "gpgsig");

        let url = remote.path.to_str().unwrap();
        configure_remote(&pair.laptop, url, "author: 'Al <al@example.com>', sign: true");
        pair.original.append_user_message("second");
        assert_contains(&pair.laptop.run_json(&["run"], 1).to_string(), "cannot sign");
        pair.laptop.write("signers", format!("al@example.com {}", create_key(&pair.laptop)));
        remote.git(&["config", "gpg.ssh.allowedSignersFile", &pair.laptop.format_path("signers")]);
        let describe_tip = || remote.git(&["log", "-1", "--format=%G? %an %ce", "main"]);
        pair.sync_laptop_to_desktop();
        assert_eq!(describe_tip(), "G Al al@example.com\n");
        assert_eq!(pair.copy.read_messages(), ["first", "second"]);
        pair.assert_idempotent();

        pair.laptop.run(&["forget", "--yes", "--purge", &pair.original.id], 0);
        assert_eq!(describe_tip(), "G Al al@example.com\n");
        assert_eq!(remote.git(&["rev-list", "--count", "main"]), "1\n");
    }

    #[test]
    fn encrypts_without_losing_the_readme() {
        for has_plain_history in [false, true] {
            let pair = Pair::create_unsynced(Claude);
            push_commits(&pair.test_env, "main", &[&["README.md"]]);
            if has_plain_history {
                pair.laptop.sync();
            }
            set_protection(&pair, !has_plain_history);
            let key = create_key(&pair.laptop);
            pair.laptop
                .configure(&format!("encryption: {{ recipients: ['{key}'], identity: ~/key }}"));
            pair.laptop.sync();
            let remote = pair.test_env.get_remote();
            assert_eq!(remote.git(&["show", "main:README.md"]), "by the owner\n");
            assert!(!remote.contains_text("first"));
            pair.laptop.run(&["verify", "--remote"], 0);
        }
    }
}
