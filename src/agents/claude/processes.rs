//! Reads Claude Code's registry of running processes.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::Deserialize;

/// Returns the session ids of the running processes that have an entry in `directory`.
pub fn list_open_sessions(directory: &Path) -> HashSet<String> {
    let files = fs::read_dir(directory).into_iter().flatten().flatten();
    files
        .map(|file| file.path())
        .filter(|path| path.extension().is_some_and(|suffix| suffix == "json") && path.is_file())
        .filter_map(|path| {
            let process: Process = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            let age = path.metadata().ok()?.modified().ok()?.elapsed();
            // A modification time in the future must not keep the session open until that time.
            let age = age.unwrap_or_else(|future| future.duration());
            process.is_running(age).then_some(process.session_id)
        })
        .collect()
}

/// An entry in the registry of running processes. The entry remains after a crash.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Process {
    pid: i32,
    session_id: String,
    #[serde(default)]
    proc_start: serde_json::Value,
    #[serde(default)]
    pid_domain: String,
}

impl Process {
    fn is_running(&self, age: Duration) -> bool {
        // A process in another PID namespace cannot be queried, so it counts as running while `age`
        // is below 24 hours.
        if let (Some(offset), Ok(own_namespace)) =
            (self.pid_domain.find("pid:["), fs::read_link("/proc/self/ns/pid"))
            && Path::new(&self.pid_domain[offset..]) != own_namespace
        {
            return age < Duration::from_secs(24 * 60 * 60);
        }
        let pid = Pid::from_raw(self.pid.max(0));
        let exists = pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH));
        exists && self.is_pid_reused() != Some(true)
    }

    /// Returns whether `pid` now belongs to another process, or `None` without Linux's `/proc`.
    fn is_pid_reused(&self) -> Option<bool> {
        let recorded_start: u64 = self.proc_start.to_string().trim_matches('"').parse().ok()?;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).ok()?;
        let start = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?;
        Some(start.parse() != Ok(recorded_start))
    }
}
