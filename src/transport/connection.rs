//! The interface that the protocol needs from a child process or an HTTP server.

use std::io::{self, BufWriter, IsTerminal, Read, Write};

use crate::error::{Error, Result};

/// The limit on the bytes that are kept of a server's messages.
pub const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// The size of a connection's read and write buffers.
pub const BUFFER_BYTES: usize = 64 << 10;

/// The hint for a temporary network error.
pub const NETWORK_RETRY_HINT: &str = "check the network and the URL; the next run retries";

/// The git program on the server.
#[derive(Clone, Copy)]
pub enum Service {
    UploadPack,
    ReceivePack,
}

impl Service {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::UploadPack => "upload-pack",
            Self::ReceivePack => "receive-pack",
        }
    }
}

/// A callback that streams a request, which may be too large to buffer.
pub type Request<'a> = &'a mut dyn FnMut(&mut dyn Write) -> Result<()>;

/// One protocol exchange: read the advertisement, send at most one request, and read the response.
pub trait Connection: Read + Send {
    /// Sends `request`. An error from the callback itself is returned unchanged.
    fn send(&mut self, request: Request) -> Result<()>;

    /// Signals that the advertisement has been read.
    fn finish_response(&mut self) {}

    /// Converts the read error `cause` to an error with the server's diagnostics.
    fn explain_read_error(&mut self, cause: io::Error) -> Error;

    /// Returns the credentials that must be masked in server messages.
    fn list_secrets(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// Writes `request` to `writer`. Write errors are ignored, because the response reports their
/// cause.
pub fn send_request(request: Request, writer: impl Write) -> Result<()> {
    let mut writer =
        BufWriter::with_capacity(BUFFER_BYTES, ErrorTrackingWriter { writer, has_failed: false });
    let written = request(&mut writer).and_then(|()| Ok(writer.flush()?));
    if writer.get_ref().has_failed { Ok(()) } else { written }
}

struct ErrorTrackingWriter<W> {
    writer: W,
    has_failed: bool,
}

impl<W: Write> Write for ErrorTrackingWriter<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if let Err(error) = self.writer.write_all(data) {
            self.has_failed = true;
            return Err(error);
        }
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Formats `server_message` as the suffix of an error message: a few truncated lines, without
/// control characters or `secrets`.
pub fn format_server_message(server_message: &[u8], secrets: &[&str]) -> String {
    const MAX_LINE_COUNT: usize = 20;
    const MAX_LINE_LENGTH: usize = 300;
    let mut server_message = String::from_utf8_lossy(server_message).into_owned();
    // Control characters are removed first, because their removal could join two parts of a secret.
    server_message.retain(|character| character == '\n' || !character.is_control());
    for secret in secrets {
        server_message = server_message.replace(secret, "***");
    }
    let lines = server_message.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines: Vec<String> =
        lines.map(|line| line.chars().take(MAX_LINE_LENGTH).collect()).collect();
    // The last lines are kept, because the cause follows any banner or progress output.
    let last = &lines[lines.len().saturating_sub(MAX_LINE_COUNT)..];
    last.iter().flat_map(|line| ["\n  ", line]).collect()
}

/// Returns whether stdin and stderr are terminals, so that the user can answer a prompt.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_message_is_truncated_and_has_no_secrets_or_control_characters() {
        let server_message =
            format!("{}\x1b[2Jbad hun\0ter2\r\n\n{}", "noise\n".repeat(99), "x".repeat(999));
        let quoted = format_server_message(server_message.as_bytes(), &["hunter2"]);
        let end = format!("\n  [2Jbad ***\n  {}", "x".repeat(300));
        assert_eq!(quoted, "\n  noise".repeat(18) + &end);
    }

    #[test]
    fn send_request_returns_only_callback_errors() {
        let full_buffer: &mut [u8] = &mut [];
        assert!(send_request(&mut |out| Ok(out.write_all(b"pack")?), full_buffer).is_ok());
        let error = send_request(&mut |_| Err(Error::failed("damaged")), io::sink()).unwrap_err();
        assert_eq!(error.message, "damaged");
    }
}
