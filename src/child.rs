//! Waits for child processes, with a timeout and without polling.

use std::io::{self, Read, Write};
use std::process::{Child, ExitStatus, Output};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process, kill_process_group, waitid,
};

/// The time that a child has to exit after each of `SIGTERM` and `SIGKILL`.
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns the exit status of `child`. If it still runs after `timeout`, terminates it and fails
/// with [`io::ErrorKind::TimedOut`].
pub fn wait_with_timeout(child: &mut Child, timeout: Duration) -> io::Result<ExitStatus> {
    if let Some(status) = wait_for_exit(child, timeout)? {
        return Ok(status);
    }
    terminate_child(child)?;
    Err(create_timeout_error(timeout))
}

/// Like [`wait_with_timeout`], but also writes `input` to the stdin of `child` and collects its
/// stdout and stderr, if they are pipes.
pub fn collect_output(mut child: Child, input: &[u8], timeout: Duration) -> io::Result<Output> {
    let start = Instant::now();
    if let Some(mut stdin) = child.stdin.take() {
        let input = input.to_vec();
        // The write fails only if the child has exited, which its status reports.
        thread::spawn(move || stdin.write_all(&input));
    }
    let stdout = child.stdout.take().map(spawn_reader);
    let stderr = child.stderr.take().map(spawn_reader);
    let status = wait_with_timeout(&mut child, timeout)?;

    // A grandchild can keep a pipe open after the child has exited.
    let receive_bytes = |reader: Option<Receiver<io::Result<Vec<u8>>>>| {
        let Some(reader) = reader else { return Ok(Vec::new()) };
        let remaining = timeout.saturating_sub(start.elapsed());
        reader.recv_timeout(remaining).map_err(|_| create_timeout_error(timeout))?
    };
    Ok(Output { status, stdout: receive_bytes(stdout)?, stderr: receive_bytes(stderr)? })
}

/// Sends `SIGTERM` and, if `child` ignores it, `SIGKILL`. If `child` leads a process group, the
/// signals are sent to the group.
pub fn terminate_child(child: &mut Child) -> io::Result<()> {
    // The pid of a child that was reaped may belong to another process by now.
    if child.try_wait()?.is_some() {
        return Ok(());
    }
    let pid = Pid::from_child(child);
    let is_group_leader = getpgid(Some(pid)) == Ok(pid);
    for signal in [Signal::TERM, Signal::KILL] {
        if is_group_leader {
            kill_process_group(pid, signal)?;
        } else {
            kill_process(pid, signal)?;
        }
        // Even `SIGKILL` does not end a process that is blocked on an unresponsive network file
        // system.
        if wait_for_exit(child, SIGNAL_TIMEOUT)?.is_some() {
            break;
        }
    }
    Ok(())
}

/// Returns the exit status of `child`, or `None` if it still runs after `timeout`.
///
/// Crates that wait with a timeout install a `SIGCHLD` handler, which would interrupt reads from
/// sockets.
fn wait_for_exit(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    if let Some(status) = child.try_wait()? {
        return Ok(Some(status));
    }
    let pid = Pid::from_child(child);
    let (sender, receiver) = mpsc::channel::<()>();
    thread::spawn(move || {
        // `NOWAIT` leaves the child unreaped, so that `pid` stays valid for signals.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
        drop(sender);
    });
    let _ = receiver.recv_timeout(timeout);
    child.try_wait()
}

fn spawn_reader(mut pipe: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let result = pipe.read_to_end(&mut bytes);
        let _ = sender.send(result.map(|_| bytes));
    });
    receiver
}

fn create_timeout_error(timeout: Duration) -> io::Error {
    let message = format!("timed out after {:.0} s", timeout.as_secs_f64());
    io::Error::new(io::ErrorKind::TimedOut, message)
}
