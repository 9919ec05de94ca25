//! Generates sessions in a home directory.

use std::io::Write;
use std::path::Path;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use crate::Result;
use crate::files::{self, Agent};
use crate::session::Session;
use crate::shape::Size;
use crate::text::Corpus;

const PROJECTS: [&str; 6] =
    ["code/server", "code/site.v2", "code/my_tool", "job/payroll", "job/deploy", ".dotfiles/vim"];

/// A constant start date, so that a seed always generates the same history.
const FIRST_DAY: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub fn generate_history(home: &Path, size: Size, corpus: &Corpus, rng: &mut Rng) -> Result {
    // Each session has its own RNG, so thread scheduling does not affect the output.
    let plans: Vec<_> =
        size.generate_session_sizes(rng).into_iter().map(|size| (size, rng.fork())).collect();
    plans.into_par_iter().try_for_each(|(size, rng)| generate_transcript(home, size, corpus, rng))
}

fn generate_transcript(home: &Path, size: u64, corpus: &Corpus, mut rng: Rng) -> Result {
    let agent = if rng.u8(..5) < 3 { Agent::Claude } else { Agent::Pi };
    let project = PROJECTS[rng.usize(..PROJECTS.len())];
    let cwd = format!("{}/{project}{}", home.display(), rng.u8(..7));
    let start = FIRST_DAY + SignedDuration::from_mins(rng.i64(0..26 * 24 * 60));
    let mut session = Session::start(agent, cwd, start, rng);

    let (path, mut header) = session.build_header();
    let mut file = files::create(&home.join(path))?;
    let mut written = 0;
    while written < size {
        for record in header.take().into_iter().chain(session.build_exchange(corpus)) {
            let line = serde_json::to_string(&record)?;
            writeln!(file, "{line}")?;
            written += line.len() as u64 + 1;
        }
    }
    Ok(file.into_inner()?.set_modified(session.clock.try_into()?)?)
}
