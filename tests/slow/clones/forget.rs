//! Tests `forget --project` for a project that has clones at several paths.

use super::*;
use crate::support::environment::sync_all;
use crate::support::files::{append, write};

#[test]
fn names_memory_file_once() {
    let pair = create_synced_clones(Agent::Claude);
    write(&pair.original.get_memory_path("MEMORY.md"), "one\n");
    pair.sync_laptop_to_desktop();
    append(&pair.copy.get_memory_path("MEMORY.md"), "two\n");
    sync_all(&[&pair.desktop, &pair.laptop]);

    let project = pair.laptop.format_path(LAPTOP_CLONE);
    let stdout = pair.laptop.run(&["forget", "--project", &project, "--yes"], 0).stdout;
    // The plan and the list of remaining files each name it.
    assert_eq!(stdout.matches("MEMORY.md").count(), 2, "{stdout}");
}
