//! Times chronicle against plain git on the same history, as whole processes.

mod agents;
mod check;
mod commands;
mod comparison;
mod files;
mod generate;
mod interactive;
mod measure;
mod recall;
mod rehome;
mod report;
mod runner;
mod session;
mod shape;
mod sshd;
mod sync_tools;
mod text;

use std::path::PathBuf;

use clap::Parser;

use crate::runner::Runner;
use crate::shape::Shape;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Times chronicle against plain git, in a scratch directory under $TMPDIR
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench sync --")]
struct Args {
    /// The random seed for the history and the turns
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// What to measure
    #[arg(long, value_name = "NAME", default_value = "default")]
    shape: Shape,
    /// Use a copy of the sessions in this home directory as the large history
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The binary of vshulcz/deja-vu, to compare searching with
    #[arg(long, value_name = "FILE")]
    deja: Option<PathBuf>,
    /// Another build of chronicle, for `--shape baseline`
    #[arg(long, value_name = "FILE", required_if_eq("shape", "baseline"))]
    baseline: Option<PathBuf>,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> std::process::ExitCode {
    match measure::run_if_requested().unwrap_or_else(|| run_benchmarks(&Args::parse())) {
        Ok(()) => 0.into(),
        Err(error) => {
            eprintln!("error: {error}");
            1.into()
        }
    }
}

fn run_benchmarks(args: &Args) -> Result {
    if !args.bench {
        return Ok(());
    }
    let scratch = tempfile::Builder::new().prefix("bench").tempdir()?;
    let (scratch, seed) = (scratch.path().canonicalize()?, args.seed);
    let source_home = args.home.as_deref().map(std::fs::canonicalize).transpose()?;
    let deja = args.deja.as_deref().map(std::fs::canonicalize).transpose()?;
    let baseline = args.baseline.as_deref().map(std::fs::canonicalize).transpose()?;
    println!("seed {seed}, {} cores", std::thread::available_parallelism()?);
    let corpus = text::Corpus::new(&mut fastrand::Rng::with_seed(seed));
    Runner { scratch, seed, corpus, source_home, deja, baseline }.run_benchmark(args.shape)
}
