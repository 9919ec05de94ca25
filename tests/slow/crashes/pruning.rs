//! Tests pruning of a path remote that is interrupted, or concurrent with another machine's run.

use std::fs;

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::files::write;
use crate::support::machine::Machine;
use crate::support::pair::Pair;
use crate::support::programs::{get_search_path, write_script};
use crate::support::remote::git;

const PURGED_TEXT: &str = "purged text";

/// Returns a synced pair, and the id of another synced session that contains `PURGED_TEXT`.
fn create_pair() -> (Pair, String) {
    let pair = Pair::create_synced(Claude);
    let session = pair.laptop.start_session(Claude, "dev/other", PURGED_TEXT);
    pair.sync_both_ways();
    (pair, session.id)
}

/// Returns a shell command that runs chronicle with `arguments` on `machine`.
fn format_command(machine: &Machine, arguments: &str) -> String {
    let binary = machine.create_command(&[]).get_program().display().to_string();
    let home = machine.home.display();
    let path = get_search_path();
    format!("env -i HOME='{home}' PATH='{path}' '{binary}' {arguments} </dev/null >&2")
}

/// Purges the session `id` on the laptop, and kills chronicle when it starts to prune the remote.
fn kill_purge_before_pruning(pair: &Pair, id: &str) {
    let body = format!(
        "case \"$*\" in *' reflog '*) kill -9 $PPID; exit 1;; esac\nPATH='{}' exec git \"$@\"",
        get_search_path()
    );
    write_script(&pair.laptop.resolve_path("bin/git"), &body);
    let path = format!("{}:{}", pair.laptop.format_path("bin"), get_search_path());
    let laptop = pair.laptop.clone().with_variable("PATH", path);
    let output = laptop.create_command(&["forget", id, "--purge", "--yes"]).output().unwrap();
    assert_eq!(output.status.code(), None);
    assert!(pair.test_env.get_remote().contains_text(PURGED_TEXT));
}

#[test]
fn prunes_remote_in_next_run_after_kill() {
    let (pair, id) = create_pair();
    kill_purge_before_pruning(&pair, &id);
    let output = pair.laptop.sync();
    assert_contains(&(output.stdout + &output.stderr), "was replaced");
    assert!(!pair.test_env.get_remote().contains_text(PURGED_TEXT));
    pair.sync_both_ways();
    pair.assert_idempotent();
}

#[test]
fn prunes_loose_objects_and_abandoned_temporary_files() {
    let (pair, id) = create_pair();
    let remote = pair.test_env.get_remote();
    pair.laptop.write("loose.txt", PURGED_TEXT);
    remote.git(&["hash-object", "-w", &pair.laptop.format_path("loose.txt")]);
    remote.git(&["commit-graph", "write", "--reachable"]);
    let temporary_paths = ["tmp_objdir-incoming-a/pack/tmp_pack_a", "pack/.tmp-1-pack-a.pack"]
        .map(|path| remote.path.join("objects").join(path));
    for path in &temporary_paths {
        write(path, PURGED_TEXT);
    }
    pair.laptop.run(&["forget", &id, "--purge", "--yes"], 0);
    assert!(!remote.contains_text(PURGED_TEXT));
    assert!(temporary_paths.iter().all(|path| !path.exists()));
    remote.git(&["fsck", "--full"]);
}

#[test]
fn keeps_objects_of_push_that_is_concurrent_with_pruning() {
    let (pair, id) = create_pair();
    kill_purge_before_pruning(&pair, &id);
    let remote = pair.test_env.get_remote();
    remote.install_hook("pre-receive", &format_command(&pair.laptop, "run --stage push"));
    pair.copy.append_user_message("concurrent turn");
    pair.desktop.sync();
    assert!(!remote.contains_text(PURGED_TEXT));
    assert!(remote.contains_text("concurrent turn"));
    remote.git(&["fsck", "--full"]);
}

#[test]
fn fetches_again_if_remote_is_pruned_during_fetch() {
    let (pair, id) = create_pair();
    pair.original.append_user_message("second");
    pair.laptop.sync();
    let purge = format_command(&pair.laptop, &format!("forget {id} --purge --yes"));
    let config_path = pair.desktop.format_path(".gitconfig");
    let hook_path = pair.desktop.resolve_path("pack-objects-hook");
    write_script(&hook_path, &format!("rm '{config_path}'\n{purge}\nexec \"$@\""));
    let config = format!("[uploadpack]\npackObjectsHook = {}\n", hook_path.display());
    pair.desktop.write(".gitconfig", config);

    pair.desktop.sync();
    assert!(!pair.test_env.get_remote().contains_text(PURGED_TEXT));
    assert_eq!(pair.copy.read_messages(), ["first", "second"]);
}

#[test]
fn does_not_prune_repository_that_contains_unmounted_remote() {
    let (pair, id) = create_pair();
    kill_purge_before_pruning(&pair, &id);
    git(pair.test_env.root(), &["init", "--quiet"]);
    let remote = pair.test_env.get_remote();
    remote.with_outage(|| {
        fs::create_dir(&remote.path).unwrap();
        pair.laptop.run(&["run", "--stage", "push"], 75);
    });
    pair.laptop.sync();
    assert!(!remote.contains_text(PURGED_TEXT));
}
