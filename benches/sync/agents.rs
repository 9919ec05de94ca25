//! Benchmarks of the other file-based agents, each with many small sessions.

use std::io::Write;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::measure::{self, measure_after_flush};
use crate::runner::Runner;
use crate::sync_tools::SyncTool;
use crate::{Result, files, report};

const LINES_PER_SESSION: u64 = 8;
const TIME: &str = "2027-01-02T16:51:32.000Z";

struct Layout {
    name: &'static str,
    session_count: usize,
    /// Returns a session's path in the home directory, given its id and an index that selects the
    /// directory.
    path: fn(&str, usize) -> String,
    /// Builds a line from the session id, the line index and a text.
    line: fn(&str, u64, &str) -> Value,
}

const LAYOUTS: [Layout; 4] = [
    Layout {
        name: "codex",
        session_count: 24_000,
        path: |id, index| {
            format!(
                ".codex/sessions/2026/{:02}/{:02}/rollout-2026-01-01T00-00-00-{id}.jsonl",
                index % 12 + 1,
                index / 12 % 28 + 1
            )
        },
        line: |id, index, text| json!({"timestamp": TIME, "ordinal": index, "type": "event_msg", "payload": {"thread_id": id, "text": text}}),
    },
    Layout {
        name: "gemini",
        session_count: 2_400,
        path: |id, index| {
            format!(".gemini/tmp/app{}/chats/session-2027-01-02T16-51-{id:.8}.jsonl", index % 40)
        },
        line: |id, index, text| match index {
            0 => json!({"sessionId": id, "projectHash": "0", "startTime": TIME}),
            _ => {
                json!({"id": index.to_string(), "timestamp": TIME, "type": "user", "content": text})
            }
        },
    },
    Layout {
        name: "cursor",
        session_count: 2_400,
        path: |id, index| {
            format!(".cursor/projects/srv-app{}/agent-transcripts/{id}/{id}.jsonl", index % 40)
        },
        line: |_, _, text| json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}}),
    },
    Layout {
        name: "copilot",
        session_count: 2_400,
        path: |id, _| format!(".copilot/session-state/{id}/events.jsonl"),
        line: |_, index, text| json!({"type": "user.message", "id": index.to_string(), "timestamp": TIME, "data": {"content": text}}),
    },
];

pub fn run_benchmark(runner: &Runner) -> Result {
    let mut rng = Rng::with_seed(runner.seed);
    for Layout { name, session_count, path, line } in LAYOUTS {
        let home = runner.generate_home(&format!("{name}-user"), &[])?;
        for number in 0..session_count {
            let hex = format!("{:032x}", rng.u128(..));
            let id = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
            let mut file = files::create(&home.join(path(&id, number)))?;
            (0..LINES_PER_SESSION).try_for_each(|index| {
                writeln!(
                    file,
                    "{}",
                    line(&id, index, runner.corpus.sample_excerpt(&mut rng, 1_000))
                )
            })?;
        }
        let (chronicle, directory) = (runner.create_chronicle(name, &home)?, format!(".{name}"));
        println!("{name}, {session_count} sessions");
        report::print_cost("  first push", measure_after_flush(|| chronicle.send())?);
        report::print_cost("  first pull", measure_after_flush(|| chronicle.receive())?);
        let mut received = files::list_files(&chronicle.get_receiver_home().join(&directory))?;
        received.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        if received.len() != session_count {
            return Err(
                format!("{} of {session_count} sessions were received", received.len()).into()
            );
        }

        let (mut idle_costs, mut find_costs) = (Vec::new(), Vec::new());
        for _ in 0..11 {
            idle_costs.push(chronicle.send()?);
            find_costs.push(measure::run(
                &home,
                &["find", &directory, "-type", "f", "-size", "+0"],
                &[0],
            )?);
        }
        for (label, mut costs) in [("  idle run", idle_costs), ("  find", find_costs)] {
            costs.sort_by_key(|cost| cost.time);
            report::print_cost(label, costs[costs.len() / 2]);
        }
    }
    Ok(())
}
