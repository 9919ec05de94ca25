//! Reports the progress of long operations.

use std::io::{self, Write};

/// Receives progress updates from a long operation.
pub trait Progress: Sync {
    /// Starts an operation on `_total` bytes. A total of 0 means that the size is unknown.
    fn start_bytes(&self, _description: &str, _total: u64) {}
    /// Starts an operation on `_total` sessions.
    fn start_sessions(&self, _description: &str, _total: u64) {}
    /// Reports that `_amount` more bytes or sessions are complete.
    fn add_completed(&self, _amount: u64) {}
    /// Names the remote whose connection the operation is waiting for, if any.
    fn set_awaited_remote(&self, _remote: Option<&str>) {}
    /// Ends the operation.
    fn finish_operation(&self) {}
}

/// Shows no progress.
impl Progress for () {}

/// A writer that reports the number of written bytes to `progress`.
pub struct ProgressWriter<'a> {
    pub out: &'a mut dyn Write,
    pub progress: &'a dyn Progress,
}

impl Write for ProgressWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let byte_count = self.out.write(bytes)?;
        self.progress.add_completed(byte_count as u64);
        Ok(byte_count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A writer that counts the bytes that it passes on.
pub struct CountingWriter<W> {
    out: W,
    pub byte_count: usize,
}

impl<W> CountingWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, byte_count: 0 }
    }
}

impl<W: Write> Write for CountingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let byte_count = self.out.write(bytes)?;
        self.byte_count += byte_count;
        Ok(byte_count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
