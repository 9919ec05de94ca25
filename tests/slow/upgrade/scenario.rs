//! The history that the fixtures contain.

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Cursor, Declared};
use crate::support::environment::sync_all;
use crate::support::files::{append, write};
use crate::support::machine::Machine;
use crate::support::session::Session;
use crate::upgrade::fixture::{Fixture, Protection};

pub const PROJECT: &str = "dev/app";
pub const PASSWORD: &str = "Summer2026!";

/// Returns base64 that is long enough to be extracted as a separate segment.
pub fn create_image_data() -> String {
    "iVBORw0KGgo1".repeat(6000)
}

/// Returns the session on `machine` whose first message is `prompt`.
pub fn find_session(machine: &Machine, agent: Agent, prompt: &str) -> Session {
    machine
        .list_sessions(agent)
        .into_iter()
        .find(|session| session.read_messages()[0] == prompt)
        .unwrap()
}

/// Regenerates the fixtures with the build that `CHRONICLE_TEST_FORMAT_1_BINARY` names.
#[test]
#[ignore = "needs a build of a release of format 1, and replaces the fixtures"]
fn generate_fixtures() {
    let binary = std::env::var_os("CHRONICLE_TEST_FORMAT_1_BINARY").unwrap();
    for protection in [Protection::Plain, Protection::Encrypted] {
        let fixture = Fixture::create(protection);
        write_history(&fixture.laptop.with_binary(&binary), &fixture.desktop.with_binary(&binary));
        fixture.pack_fixture(protection);
    }
}

fn write_history(laptop: &Machine, desktop: &Machine) {
    let with_image = laptop.start_session(Claude, PROJECT, "with image");
    let source =
        json!({ "type": "base64", "media_type": "image/png", "data": create_image_data() });
    with_image.append_reply(json!([{ "type": "image", "source": source }]));
    with_image.append_record(
        &json!({ "type": "last-prompt", "lastPrompt": format!("DB_PASSWORD={PASSWORD}") }),
    );
    with_image.append_exit_records();
    write(&with_image.get_sidecar_path("tool-results/a.txt"), format!("DB_PASSWORD={PASSWORD}\n"));
    write(&with_image.get_memory_path("MEMORY.md"), "shared\n");
    let history_path = laptop.resolve_path(".claude/history.jsonl");
    let create_prompt = |text| {
        format!("{}\n", with_image.with_next_context(|context| Claude.build_prompt(context, text)))
    };
    let kept_prompt = create_prompt("kept /srv/data");
    write(&history_path, create_prompt("trimmed") + &kept_prompt);

    let without_ids = laptop.start_session(Cursor, PROJECT, "no ids");
    without_ids.append_user_message(&format!("open {} and /srv/data", laptop.format_path("a.rs")));
    without_ids.append_user_message(&format!("DB_PASSWORD={PASSWORD}"));
    without_ids.append_user_message("thanks");
    Cursor.register_directory(
        without_ids.locate_on(desktop).get_directory(),
        &desktop.resolve_path(PROJECT),
    );
    laptop.start_session(Declared, PROJECT, "declared");
    let forked = laptop.start_session(Claude, PROJECT, "forked");
    let forgotten = laptop.start_session(Claude, "old", "forgotten");
    write(&forgotten.get_memory_path("old-notes.md"), "old fact\n");
    sync_all(&[laptop, desktop]);

    forked.append_user_message("left");
    forked.locate_on(desktop).append_user_message("right");
    write(&with_image.get_memory_path("MEMORY.md"), "from laptop\nshared\n");
    append(&with_image.locate_on(desktop).get_memory_path("MEMORY.md"), "from desktop\n");
    write(&history_path, kept_prompt);
    laptop.run(&["forget", "--yes", "--project", "~/old"], 0);
    sync_all(&[laptop, desktop]);

    without_ids.locate_on(desktop).append_user_message("unsent /srv/data");
    laptop.test_env.get_remote().with_outage(|| desktop.run(&["run"], 75));
}
