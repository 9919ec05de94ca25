//! Git's pkt-line framing: a length of four hexadecimal digits, which includes itself, and the
//! data.

use std::io::{self, Read, Write};

/// The packet that ends a list.
pub const FLUSH: &[u8] = b"0000";

const HEADER_BYTES: usize = 4;

/// Writes one line of text as a packet.
pub fn write_packet(out: &mut dyn Write, line: &str) -> io::Result<()> {
    writeln!(out, "{:04x}{line}", HEADER_BYTES + line.len() + 1)
}

/// Reads one packet, or returns `None` for a flush packet. Fails with `InvalidData` for other
/// input.
pub fn read_packet(input: &mut dyn Read) -> io::Result<Option<Vec<u8>>> {
    let mut header = [0; HEADER_BYTES];
    input.read_exact(&mut header)?;
    let header = String::from_utf8_lossy(&header);
    match usize::from_str_radix(&header, 16) {
        Ok(0) => Ok(None),
        Ok(length @ HEADER_BYTES..) => {
            let mut data = vec![0; length - HEADER_BYTES];
            input.read_exact(&mut data)?;
            Ok(Some(data))
        }
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("expected a git packet, but got {header:?}"),
        )),
    }
}
