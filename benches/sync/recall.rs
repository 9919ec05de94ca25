//! Times searching and reading through each interface, and compares with deja-vu if it is given.

use std::fs;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use crate::comparison::ActiveSessions;
use crate::interactive::{McpServer, Picker};
use crate::measure::{self, Cost, measure_after_flush};
use crate::report::{compute_median, format_bytes};
use crate::runner::Runner;
use crate::sync_tools::Chronicle;
use crate::{Result, files};

const REPETITION_COUNT: usize = 11;
/// A word that is inserted into one session. The other queries are common in any source code.
const RARE_WORD: &str = "quokkazephyr";
const QUERIES: [(&str, &str); 5] = [
    ("a rare word", RARE_WORD),
    ("a common word", "return"),
    ("two common words", "self import"),
    ("a common phrase", "\"is not None\""),
    ("a line of code", "if value is not None: raise ValueError(self.name)"),
];

pub fn run_benchmark(
    runner: &Runner,
    home: &Path,
    small_home: &Path,
    deja: Option<&Path>,
) -> Result {
    let rng = &mut Rng::with_seed(runner.seed);
    let id = insert_rare_word(home, rng)?;
    let deja = deja.map(|program| program.to_string_lossy());
    let run_deja = |args: &[&str]| {
        let call = |program| measure::run(home, &[&[program], args].concat(), &[0]);
        deja.as_deref().map(call).transpose()
    };
    print_line("", ["chronicle", "deja-vu", "ratio", "memory", "its memory"].map(String::from));

    Chronicle::run_command(home, &["run"])?;
    let index_cost = measure_after_flush(|| Chronicle::run_command(home, &["search", RARE_WORD]))?;
    print_comparison("first index", &[index_cost], &Vec::from_iter(run_deja(&["index"])?));
    let size = files::measure_size(&home.join(".cache/chronicle"))?;
    let deja_size =
        deja.as_ref().map(|_| files::measure_size(&home.join(".cache/deja"))).transpose()?;
    let ratio = deja_size.map(|deja_size| format!("{:.2}x", deja_size as f64 / size as f64));
    print_line(
        "size of the index",
        [Some(format_bytes(size)), deja_size.map(format_bytes), ratio]
            .map(Option::unwrap_or_default),
    );

    let mut server = McpServer::start(home)?;
    let results = server.call_tool("search", &serde_json::json!({ "query": RARE_WORD }))?.1;
    let hit = results["sessions"][0]["hits"][0]["hit"]
        .as_str()
        .filter(|_| results["sessions"][0]["id"] == id);
    let hit = hit.ok_or("the rare word was not found in its session")?;
    for (label, query) in QUERIES {
        let (mut chronicle_costs, mut deja_costs, mut mcp_costs) =
            (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..REPETITION_COUNT {
            chronicle_costs.push(Chronicle::run_command(home, &["search", query])?);
            deja_costs.extend(run_deja(&[query])?);
            mcp_costs.push(duration_to_cost(
                server.call_tool("search", &serde_json::json!({ "query": query }))?.0,
            ));
        }
        print_comparison(label, &chronicle_costs, &deja_costs);
        print_comparison("  through mcp", &mcp_costs, &deja_costs);
        let keys = Vec::from_iter(
            Picker::start(home)?.measure_keystrokes(query)?.into_iter().map(duration_to_cost),
        );
        print_comparison("  a key in browse", &keys, &deja_costs);
        print_comparison(
            "  its slowest key",
            &Vec::from_iter(keys.into_iter().max_by_key(|cost| cost.time)),
            &deja_costs,
        );
    }
    for (tool, key, value) in [
        ("recent", "agent", "claude"),
        ("session", "id", &id),
        ("context", "hit", hit),
        ("stats", "agent", "claude"),
    ] {
        let mcp_costs = measure_repeatedly(|| {
            Ok(duration_to_cost(server.call_tool(tool, &serde_json::json!({ key: value }))?.0))
        })?;
        print_comparison(&format!("mcp: {tool}"), &mcp_costs, &[]);
    }
    let commands: [&[&str]; 7] = [
        &["recent"],
        &["stats"],
        &["context", hit],
        &["show", &id],
        &["export", &id, "--format=html"],
        &["resume", &id, "--here", "--print"],
        &["convert", &id, "--to=pi"],
    ];
    for args in commands {
        print_comparison(args[0], &measure_repeatedly(|| Chronicle::run_command(home, args))?, &[]);
    }

    for (label, home) in [("a new turn", home), ("  in 50 sessions", small_home)] {
        let mut active = ActiveSessions::select_sessions(home, rng)?;
        let costs = measure_repeatedly(|| {
            active.append_turn(&runner.corpus, rng)?;
            Chronicle::run_command(home, &["run"])?;
            measure_after_flush(|| Chronicle::run_command(home, &["search", "zzqq"]))
        })?;
        print_comparison(label, &costs, &[]);
    }
    Ok(())
}

/// Appends the rare word to the Claude Code session at the 90th size percentile, and returns its
/// id.
fn insert_rare_word(home: &Path, rng: &mut Rng) -> Result<String> {
    let mut sessions = files::list_agent_files(home)?;
    sessions.retain(|(agent, _)| *agent == files::Agent::Claude);
    sessions.sort_by_cached_key(|(_, path)| path.metadata().map(|metadata| metadata.len()).ok());
    let (agent, path) =
        sessions.get(sessions.len() * 9 / 10).ok_or("the home holds no sessions")?;
    let prompt = crate::session::Session::resume(*agent, path, rng.fork())?.build_prompt(RARE_WORD);
    fs::write(path, [fs::read(path)?, format!("{prompt}\n").into()].concat())?;
    Ok(path.file_stem().unwrap_or_default().to_string_lossy().into())
}

fn measure_repeatedly(operation: impl FnMut() -> Result<Cost>) -> Result<Vec<Cost>> {
    std::iter::repeat_with(operation).take(REPETITION_COUNT).collect()
}

fn duration_to_cost(time: Duration) -> Cost {
    Cost { time, memory: 0 }
}

fn print_comparison(label: &str, ours: &[Cost], theirs: &[Cost]) {
    let time = |costs: &[Cost]| {
        (!costs.is_empty()).then(|| compute_median(costs.iter().map(|cost| cost.time)))
    };
    let ratio = time(ours)
        .zip(time(theirs))
        .map(|(our_time, their_time)| format!("{:.1}x", their_time.div_duration_f64(our_time)));
    let [our_time, their_time] =
        [ours, theirs].map(|costs| time(costs).map(|time| format!("{time:.1?}")));
    let [our_memory, their_memory] = [ours, theirs].map(|costs| {
        costs.iter().map(|cost| cost.memory).max().filter(|bytes| *bytes > 0).map(format_bytes)
    });
    print_line(
        label,
        [our_time, their_time, ratio, our_memory, their_memory].map(Option::unwrap_or_default),
    );
}

fn print_line<const COLUMNS: usize>(label: &str, cells: [String; COLUMNS]) {
    println!("{label:<20}{}", cells.map(|cell| format!("{cell:>12}")).concat().trim_end());
}
