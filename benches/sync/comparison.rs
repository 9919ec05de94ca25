//! Runs the same workload on two sync tools alternately, so that load spikes affect both.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;

use crate::measure::{Cost, measure_after_flush};
use crate::session::Session;
use crate::sync_tools::SyncTool;
use crate::text::Corpus;
use crate::{Result, check, files};

/// The number of idle runs, and of turns.
const SHORT_RUN_COUNT: usize = 101;
/// A turn is one line in each of the sessions at these percentiles of size.
const ACTIVE_PERCENTILES: [usize; 3] = [50, 90, 99];

/// All measurements of one sync tool.
#[derive(Default)]
pub struct Samples {
    pub name: &'static str,
    pub first_push: Vec<Cost>,
    pub first_pull: Vec<Cost>,
    pub idle: Vec<Cost>,
    pub send: Vec<Cost>,
    pub receive: Vec<Cost>,
    pub remote_size: u64,
    pub remote_growth: Vec<u64>,
}

/// The sessions in one home directory to which turns are appended.
pub struct ActiveSessions(Vec<(PathBuf, Session)>);

impl ActiveSessions {
    pub fn select_sessions(home: &Path, rng: &mut Rng) -> Result<Self> {
        let mut transcripts = Vec::new();
        for (agent, path) in files::list_agent_files(home)? {
            let in_project =
                path.ancestors().nth(2) == Some(&home.join(agent.get_session_directory()));
            if in_project && path.extension().is_some_and(|extension| extension == "jsonl") {
                transcripts.push((path.metadata()?.len(), agent, path));
            }
        }
        transcripts.sort();
        let mut ranks =
            ACTIVE_PERCENTILES.map(|percentile| transcripts.len() * percentile / 100).to_vec();
        ranks.dedup();
        let resume = |rank: usize| {
            let (_, agent, path) = transcripts.get(rank).ok_or("the home holds no sessions")?;
            Ok((path.clone(), Session::resume(*agent, path, rng.fork())?))
        };
        ranks.into_iter().map(resume).collect::<Result<_>>().map(Self)
    }

    pub fn append_turn(&mut self, corpus: &Corpus, rng: &mut Rng) -> Result {
        for (path, session) in &mut self.0 {
            let line = format!("{}\n", session.build_prompt(corpus.sample_excerpt(rng, 1_000)));
            File::options().append(true).open(path)?.write_all(line.as_bytes())?;
        }
        Ok(())
    }
}

/// Measures both `sync_tools`. The first push and pull are measured `first_sync_count` times. Calls
/// `after_first_sync` between the initial and the incremental syncs.
pub fn run_comparison(
    sync_tools: [&dyn SyncTool; 2],
    first_sync_count: usize,
    corpus: &Corpus,
    rng: &mut Rng,
    after_first_sync: impl FnOnce(&mut Rng) -> Result,
) -> Result<[Samples; 2]> {
    let mut samples = sync_tools.map(|tool| Samples { name: tool.name(), ..<_>::default() });
    for round in 0..first_sync_count {
        for index in get_tool_order(round) {
            if round > 0 {
                sync_tools[index].reset()?;
            }
            measure_first_sync(sync_tools[index], &mut samples[index])?;
        }
    }
    after_first_sync(rng)?;

    eprintln!("idle runs and turns");
    let mut homes = sync_tools.map(SyncTool::get_sender_home).to_vec();
    homes.dedup();
    // Each home has a copy of `rng`, so that equal histories get equal turns.
    let mut active_homes = Vec::new();
    for home in homes {
        let mut home_rng = rng.clone();
        active_homes.push((ActiveSessions::select_sessions(home, &mut home_rng)?, home_rng));
    }
    // Git rereads files with the same mtime second as its index, until it writes a later index.
    std::thread::sleep(Duration::from_secs(1));
    for sync_tool in sync_tools {
        sync_tool.receive()?;
    }
    for round in 0..SHORT_RUN_COUNT {
        for index in get_tool_order(round) {
            samples[index].idle.push(measure_after_flush(|| sync_tools[index].send())?);
        }
    }
    for round in 0..SHORT_RUN_COUNT {
        for (sessions, home_rng) in &mut active_homes {
            sessions.append_turn(corpus, home_rng)?;
        }
        for index in get_tool_order(round) {
            measure_turn(sync_tools[index], &mut samples[index])?;
        }
    }

    sync_tools.into_iter().try_for_each(check::verify_received_files)?;
    Ok(samples)
}

/// Returns the indexes of the two tools. The order alternates, because it affects their times.
fn get_tool_order(round: usize) -> [usize; 2] {
    if round.is_multiple_of(2) { [0, 1] } else { [1, 0] }
}

fn measure_first_sync(sync_tool: &dyn SyncTool, samples: &mut Samples) -> Result {
    eprintln!("{}: first push and pull", sync_tool.name());
    samples.first_push.push(measure_after_flush(|| sync_tool.push_initial())?);
    samples.remote_size = files::measure_size(&sync_tool.get_remote_path())?;
    samples.first_pull.push(measure_after_flush(|| sync_tool.pull_initial())?);
    Ok(())
}

fn measure_turn(sync_tool: &dyn SyncTool, samples: &mut Samples) -> Result {
    let size_before = files::measure_size(&sync_tool.get_remote_path())?;
    samples.send.push(measure_after_flush(|| sync_tool.send())?);
    samples.receive.push(measure_after_flush(|| sync_tool.receive())?);
    let size_after = files::measure_size(&sync_tool.get_remote_path())?;
    samples.remote_growth.push(size_after.saturating_sub(size_before));
    Ok(())
}
