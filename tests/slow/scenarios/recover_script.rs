//! Tests `examples/recover.sh`, which recovers a transcript without chronicle.

use crate::scenarios::encryption::{configure_encryption, generate_key};
use crate::scenarios::storage_size::create_image;
use crate::support::agent::Agent;
use crate::support::pair::Pair;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/recover.sh");

#[test]
fn prints_same_transcript_as_materialize() {
    for (agent, is_encrypted) in [(Agent::Claude, false), (Agent::Pi, false), (Agent::Claude, true)]
    {
        let pair = Pair::create_unsynced(agent);
        if is_encrypted {
            let keys = [&pair.laptop, &pair.desktop].map(generate_key);
            for machine in [&pair.laptop, &pair.desktop] {
                configure_encryption(machine, &keys);
            }
        }
        pair.laptop.start_session(agent, "dev/other", "another session");
        pair.original.append_reply(create_image(agent, 100_000));
        for turn in 0..12 {
            let sidecar_path = pair.original.get_sidecar_path("tool-results/a.txt");
            pair.original.append_user_message(&format!(
                "{turn} {{{{SYNC_HOME}}}} {}",
                pair.laptop.format_path("dev/app")
            ));
            if agent == Agent::Claude {
                pair.original.append_user_message(&sidecar_path.to_string_lossy());
            }
            pair.original.append_exit_records();
            pair.laptop.sync();
        }
        pair.desktop.sync();

        let mut script = pair.desktop.create_program_command(SCRIPT);
        script.arg(pair.test_env.get_remote().path).arg(&pair.original.id);
        let output = script.arg(pair.desktop.resolve_path("key")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(String::from_utf8(output.stdout).unwrap(), pair.copy.read_text());
    }
}
