//! A connection through the pipes of a child process: git itself, or ssh.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::io::Errno;

use super::TimeLimit;
use super::connection::{
    BUFFER_BYTES, Connection, MAX_MESSAGE_BYTES, NETWORK_RETRY_HINT, Request,
    format_server_message, send_request,
};
use super::pktline::FLUSH;
use crate::child::{terminate_child, wait_with_timeout};
use crate::error::{Context, Error, Result};

/// The timeout for the child to exit after its pipes are closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Builds the error for a child that exited before a request, from its exit code and formatted
/// stderr.
type ErrorBuilder = Box<dyn Fn(i32, &str) -> Error + Send>;

pub struct Process {
    child: Child,
    /// The child's stdout and stdin, until the connection is closed. They are sockets, which
    /// support timeouts.
    pipes: Option<(BufReader<UnixStream>, UnixStream)>,
    /// The child's stderr. A pipe could fill up, or be held open by ssh's `ControlPersist` master.
    stderr: File,
    has_sent_request: bool,
    build_error: ErrorBuilder,
    exit_timeout: Duration,
    time_limit: Option<TimeLimit>,
}

impl Process {
    pub fn spawn(mut command: Command, build_error: ErrorBuilder) -> Result<Self> {
        let stderr = tempfile::tempfile().context(|| "cannot create a temporary file")?;
        let (stdin, requests) = UnixStream::pair()?;
        let (responses, stdout) = UnixStream::pair()?;
        command
            .stdin(OwnedFd::from(stdin))
            .stdout(OwnedFd::from(stdout))
            .stderr(stderr.try_clone()?);
        let child = command.spawn().map_err(|cause| {
            let program = command.get_program().display();
            Error::failed(format!("cannot run {program}: {cause}"))
                .hint(format!("install {program}, or add its directory to PATH"))
        })?;
        let pipes = Some((BufReader::with_capacity(BUFFER_BYTES, responses), requests));
        Ok(Self {
            child,
            pipes,
            stderr,
            has_sent_request: false,
            build_error,
            exit_timeout: EXIT_TIMEOUT,
            time_limit: None,
        })
    }

    /// Makes a read or a write fail after `idle_timeout` without progress.
    pub fn with_idle_timeout(mut self, idle_timeout: Duration) -> Result<Self> {
        if let Some((responses, requests)) = &self.pipes {
            ignore_closed_socket(responses.get_ref().set_read_timeout(Some(idle_timeout)))?;
            ignore_closed_socket(requests.set_write_timeout(Some(idle_timeout)))?;
        }
        self.exit_timeout = idle_timeout.min(EXIT_TIMEOUT);
        Ok(self)
    }

    /// Makes every read fail after `time_limit`.
    pub fn with_time_limit(mut self, time_limit: Option<TimeLimit>) -> Self {
        self.time_limit = time_limit;
        self
    }

    /// Closes the pipes, which makes the child exit, and returns its exit code.
    fn close_connection(&mut self) -> Option<i32> {
        if let Some((_responses, mut requests)) = self.pipes.take()
            && !self.has_sent_request
        {
            // An empty request prevents the server from logging an error. The server may have
            // exited already.
            let _ = requests.write_all(FLUSH);
        }
        let timeout = self.time_limit.map_or(self.exit_timeout, TimeLimit::get_remaining_time);
        wait_with_timeout(&mut self.child, timeout).ok()?.code()
    }

    fn read_stderr_tail(&mut self) -> io::Result<String> {
        let start = self.stderr.metadata()?.len().saturating_sub(MAX_MESSAGE_BYTES as u64);
        self.stderr.seek(io::SeekFrom::Start(start))?;
        let mut server_message = Vec::new();
        self.stderr.read_to_end(&mut server_message)?;
        Ok(format_server_message(&server_message, &[]))
    }
}

/// Ignores the `EINVAL` with which macOS rejects a socket option once the child has exited. The
/// socket then cannot block, and the next read reports the child's own error.
fn ignore_closed_socket(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.raw_os_error() == Some(Errno::INVAL.raw_os_error()) => Ok(()),
        result => result,
    }
}

impl Read for Process {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((responses, _)) = &mut self.pipes else { return Ok(0) };
        if let Some(time_limit) = self.time_limit {
            if time_limit.is_expired() {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            let timeout = Some(time_limit.get_remaining_time());
            ignore_closed_socket(responses.get_ref().set_read_timeout(timeout))?;
        }
        responses.read(buffer)
    }
}

impl Connection for Process {
    fn send(&mut self, request: Request) -> Result<()> {
        self.has_sent_request = true;
        self.pipes.as_mut().map_or(Ok(()), |(_, requests)| send_request(request, requests))
    }

    fn explain_read_error(&mut self, cause: io::Error) -> Error {
        if cause.kind() == io::ErrorKind::WouldBlock {
            let _ = terminate_child(&mut self.child);
            if let Some(time_limit) = self.time_limit {
                return time_limit.create_error();
            }
            return Error::retry("the connection was idle past the run's deadline")
                .hint(NETWORK_RETRY_HINT);
        }
        let code = self.close_connection();
        let server_message = self.read_stderr_tail().unwrap_or_default();
        match code {
            _ if cause.kind() == io::ErrorKind::InvalidData => {
                Error::failed(format!("{cause}{server_message}"))
                    .hint("check that the remote's shell prints nothing when it starts")
            }
            Some(code @ 1..) if !self.has_sent_request => (self.build_error)(code, &server_message),
            _ => Error::retry(format!("the connection was closed unexpectedly{server_message}"))
                .hint(NETWORK_RETRY_HINT),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.close_connection();
    }
}
