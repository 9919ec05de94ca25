//! The messages of a fetch and a push, as `gitprotocol-pack(5)` defines them.

use std::collections::BTreeMap;
use std::io::Write;

use git2::Oid;

use super::connection::{Connection, MAX_MESSAGE_BYTES, Request, format_server_message};
use super::pktline::{self, FLUSH};
use crate::error::{Cause, Error, Result};

/// The capability that interleaves data with messages. The first byte of a packet is its channel.
const SIDE_BAND: &str = "side-band-64k";
const DATA_CHANNEL: u8 = 1;
const MESSAGE_CHANNEL: u8 = 2;
const ERROR_CHANNEL: u8 = 3;

/// Fragments of git's messages for temporary errors: a closed connection or a concurrent push.
const TEMPORARY_ERROR_FRAGMENTS: [&str; 3] = ["early EOF", ".lock': File exists", "not our ref"];

/// Fragments of git's messages for an object that the server cannot find during a fetch.
const MISSING_OBJECT_FRAGMENTS: [&str; 2] = ["not our ref", "possible repository corruption"];

/// A fragment of git's message for a pack that exceeds `receive.maxInputSize`.
const PACK_LIMIT_FRAGMENT: &str = "pack exceeds maximum allowed size";

/// The references and capabilities that a server sends first.
#[derive(Default)]
pub struct Advertisement {
    pub refs: BTreeMap<String, Oid>,
    capabilities: Vec<String>,
}

/// A server's response to a push.
pub enum Report {
    Accepted,
    Refused(Error),
}

impl Advertisement {
    pub fn read(connection: &mut dyn Connection) -> Result<Self> {
        let mut advertisement = Self::default();
        while let Some(packet) = receive_packet(connection)? {
            let line = String::from_utf8_lossy(&packet);
            let line = line.trim_end();
            let (line, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            advertisement.capabilities.extend(capabilities.split_whitespace().map(String::from));
            if advertisement.has_capability("object-format=sha256") {
                return Err(Error::failed(
                    "the repository's object format SHA-256 is not supported",
                )
                .hint(
                    "create it with SHA-1: `git init --bare --object-format=sha1`, or the object \
                     format in the host's form for a new repository",
                ));
            }
            match line.split_once(' ') {
                // Over HTTP, a service announcement precedes the references.
                Some(("#", _)) => while receive_packet(connection)?.is_some() {},
                Some((id, name)) if name.starts_with("refs/") && !name.ends_with("^{}") => {
                    advertisement.refs.insert(name.to_owned(), id.parse()?);
                }
                _ => {}
            }
        }
        Ok(advertisement)
    }

    /// Requests a pack in one round trip, because a linear history needs no negotiation. Offset
    /// deltas are not requested, because the store splits the pack.
    pub fn fetch(
        &self,
        connection: &mut dyn Connection,
        want: Oid,
        haves: &[Oid],
        pack: &mut dyn Write,
    ) -> Result<()> {
        self.require_capability(SIDE_BAND)?;
        let capabilities =
            self.negotiate_capabilities(&[SIDE_BAND, "multi_ack_detailed", "no-progress"]);
        connection.send(&mut |out| {
            pktline::write_packet(out, &format!("want {want} {capabilities}"))?;
            out.write_all(FLUSH)?;
            for have in haves {
                pktline::write_packet(out, &format!("have {have}"))?;
            }
            Ok(pktline::write_packet(out, "done")?)
        })?;
        demultiplex_sideband(connection, &mut |data| Ok(pack.write_all(data)?))?;
        Ok(())
    }

    pub fn push(
        &self,
        connection: &mut dyn Connection,
        reference: &str,
        old: Option<Oid>,
        new: Oid,
        write_pack: Request,
    ) -> Result<Report> {
        self.require_capability(SIDE_BAND)?;
        self.require_capability("report-status")?;
        let capabilities = self.negotiate_capabilities(&[SIDE_BAND, "report-status", "quiet"]);
        let old = old.map_or_else(|| "0".repeat(40), |old| old.to_string());
        connection.send(&mut |out| {
            pktline::write_packet(out, &format!("{old} {new} {reference}\0 {capabilities}"))?;
            out.write_all(FLUSH)?;
            write_pack(out)
        })?;

        let mut report = Vec::new();
        let mut server_message = demultiplex_sideband(connection, &mut |data| {
            append_bounded(&mut report, data);
            Ok(())
        })?;
        let mut report = report.as_slice();
        while let Ok(Some(line)) = pktline::read_packet(&mut report) {
            let line = String::from_utf8_lossy(&line);
            match line.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..] {
                ["ok", name] if name == reference => return Ok(Report::Accepted),
                ["unpack", "ok"] => {}
                ["ng", _, reason] => write!(server_message, "\n{reason}")?,
                _ => write!(server_message, "\n{line}")?,
            }
        }
        let error = create_rejection_error("the push was refused", &server_message, connection);
        let is_too_large = error.message.contains(PACK_LIMIT_FRAGMENT);
        let cause = if is_too_large { Cause::PushTooLarge } else { Cause::PushRefused };
        Ok(Report::Refused(error.with_cause(cause)))
    }

    fn has_capability(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|offered| offered == capability)
    }

    fn require_capability(&self, capability: &str) -> Result<()> {
        if self.has_capability(capability) {
            return Ok(());
        }
        Err(Error::failed(format!("the server lacks git's `{capability}` capability"))
            .hint("upgrade the server, or use another host"))
    }

    fn negotiate_capabilities(&self, requested_capabilities: &[&str]) -> String {
        let capabilities: Vec<_> = requested_capabilities
            .iter()
            .copied()
            .filter(|name| self.has_capability(name))
            .collect();
        capabilities.join(" ")
    }
}

fn receive_packet(connection: &mut dyn Connection) -> Result<Option<Vec<u8>>> {
    let packet =
        pktline::read_packet(connection).map_err(|cause| connection.explain_read_error(cause))?;
    match packet.as_deref().and_then(|packet| packet.strip_prefix(b"ERR ")) {
        Some(server_message) => {
            Err(create_rejection_error("the request was refused", server_message, connection))
        }
        None => Ok(packet),
    }
}

/// Passes the data channel of a response to `on_data`, and returns the message channel.
fn demultiplex_sideband(
    connection: &mut dyn Connection,
    on_data: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut server_message = Vec::new();
    loop {
        let packet = match receive_packet(connection) {
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(server_message),
            Err(mut error) => {
                error.message +=
                    &format_server_message(&server_message, &connection.list_secrets());
                return Err(error);
            }
        };
        match packet.split_first() {
            Some((&DATA_CHANNEL, data)) => on_data(data)?,
            Some((&MESSAGE_CHANNEL, message)) => append_bounded(&mut server_message, message),
            Some((&ERROR_CHANNEL, message)) => {
                append_bounded(&mut server_message, message);
                return Err(create_rejection_error(
                    "the server reported a fatal error",
                    &server_message,
                    connection,
                ));
            }
            // The remaining packets acknowledge the `have` lines.
            _ => {}
        }
    }
}

/// Appends `bytes` to `buffer`, and drops the oldest bytes so that a server cannot exhaust memory.
fn append_bounded(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.extend(bytes);
    buffer.drain(..buffer.len().saturating_sub(MAX_MESSAGE_BYTES));
}

fn create_rejection_error(
    summary: &str,
    server_message: &[u8],
    connection: &dyn Connection,
) -> Error {
    let message =
        format!("{summary}:{}", format_server_message(server_message, &connection.list_secrets()));
    let contains_any_fragment =
        |fragments: &[&str]| fragments.iter().any(|text| message.contains(text));
    let error = if contains_any_fragment(&TEMPORARY_ERROR_FRAGMENTS) {
        Error::retry(&message)
            .hint("run again; if the error names a lock file that persists, remove the file")
    } else {
        Error::failed(&message).hint("fix the error that the remote reports, then run again")
    };
    if contains_any_fragment(&MISSING_OBJECT_FRAGMENTS) {
        return error.with_cause(Cause::RemoteObjectMissing);
    }
    error
}
