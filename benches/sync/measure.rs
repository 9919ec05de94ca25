//! Measures the time and memory of a process and its descendants.
//!
//! A child inherits its parent's peak memory. So a command is measured from a new, small process of
//! this program, and not from the process that generated a history.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

use crate::Result;

const MEASURE_FLAG: &str = "--measure";

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Cost {
    pub time: Duration,
    /// The peak resident memory of any one process, in bytes.
    pub memory: u64,
}

impl Cost {
    pub fn combine(self, next: Self) -> Self {
        Self { time: self.time + next.time, memory: self.memory.max(next.memory) }
    }
}

/// Runs `command` in `home` with an empty environment, and expects one of these exit `codes`.
pub fn run(home: &Path, command: &[&str], codes: &[i32]) -> Result<Cost> {
    let output = create_isolated_command(home, env::current_exe()?)
        .arg(MEASURE_FLAG)
        .args(command)
        .output()?;
    match serde_json::from_slice(&output.stdout) {
        Ok((Some(code), cost)) if codes.contains(&code) => Ok(cost),
        _ => Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

pub fn create_isolated_command(home: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(home).env_clear().env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    command.env("PATH", env::var_os("PATH").unwrap_or_default());
    command
}

/// Measures the command in the arguments if this process was started with [`MEASURE_FLAG`].
pub fn run_if_requested() -> Option<Result> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|first| first == MEASURE_FLAG)?;
    Some(run_and_print_cost(Command::new(args.next()?).args(args)))
}

fn run_and_print_cost(command: &mut Command) -> Result {
    let start = Instant::now();
    let exit_info = command.stdout(Stdio::null()).spawn()?.wait4()?;
    let cost = Cost { time: start.elapsed(), memory: exit_info.rusage.maxrss };
    println!("{}", serde_json::to_string(&(exit_info.status.code(), cost))?);
    Ok(())
}

/// Flushes the file systems before `operation`, so that earlier writes do not affect its time.
pub fn measure_after_flush(operation: impl FnOnce() -> Result<Cost>) -> Result<Cost> {
    rustix::fs::sync();
    operation()
}
