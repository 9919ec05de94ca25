//! Kills `secrets --rewrite-remotes` at each step of a replacement of line ids.

use crate::support::agent::Agent::Claude;
use crate::support::files::{append, read_text, write};
use crate::support::machine::STORE;
use crate::support::pair::Pair;

#[test]
fn keeps_synced_files_consistent_with_archive() {
    let steps = [
        ("/^open", "store.git/refs/archive.lock"),
        ("/^pwrite", "had.sqlite-wal"),
        ("/^unlink", "replacing.json"),
    ];
    for (system_call, file) in steps {
        let pair = Pair::create_synced(Claude);
        let sidecar = pair.original.get_sidecar_path("tool-results/a.txt");
        write(&sidecar, "code-4711\n");
        pair.sync_both_ways();
        pair.laptop.configure("secrets: { patterns: ['code-\\d+'] }");

        let mut command = pair.laptop.create_program_command("strace");
        let injection = format!("inject={system_call}:signal=KILL");
        command.args(["-f", "-o", "/dev/null", "-e", &injection, "-P"]);
        command.arg(pair.laptop.resolve_path(STORE).join(file));
        command.args([env!("CARGO_BIN_EXE_chronicle"), "secrets", "--rewrite-remotes"]);
        assert_eq!(command.output().unwrap().status.code(), None, "{file}");
        let journal_path = pair.laptop.resolve_path(STORE).join("replacing.json");
        assert!(journal_path.exists(), "{file}");

        pair.laptop.run(&["verify"], 0);
        pair.sync_both_ways();
        pair.laptop.run(&["verify", "--remote"], 0);
        assert!(!journal_path.exists(), "{file}");
        append(&sidecar, "second\n");
        pair.sync_both_ways();
        let copy = read_text(&pair.copy.get_sidecar_path("tool-results/a.txt"));
        assert!(copy.ends_with("\nsecond\n"), "{file}: {copy}");
    }
}
