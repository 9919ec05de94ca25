//! Fuzzes the git protocol client with arbitrary server responses to a fetch and a push.

#![no_main]
#![allow(dead_code)]

// These modules are private to the library, so they are compiled again here.
#[path = "../../../../src/transport/connection.rs"]
mod connection;
#[path = "../../../../src/transport/pktline.rs"]
mod pktline;
#[path = "../../../../src/transport/protocol.rs"]
mod protocol;

use std::io::{self, Read};

use chronicle::error::{self, Error};
use connection::{Connection, Request};
use git2::Oid;
use protocol::{Advertisement, Report};

const TOKEN: &str = "hunter2";
const BRANCH: &str = "refs/heads/main";

struct Server<'a>(&'a [u8]);

impl Read for Server<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Connection for Server<'_> {
    fn send(&mut self, request: Request) -> error::Result<()> {
        request(&mut io::sink())
    }

    fn explain_read_error(&mut self, cause: io::Error) -> Error {
        cause.into()
    }

    fn list_secrets(&self) -> Vec<&str> {
        vec![TOKEN]
    }
}

fn check_message(Error { message, .. }: Error) {
    assert!(!message.contains(TOKEN), "the error message contains the token");
    assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
}

libfuzzer_sys::fuzz_target!(|reply: &[u8]| {
    let mut server = Server(reply);
    let advertised = match Advertisement::read(&mut server) {
        Ok(advertised) => advertised,
        Err(error) => return check_message(error),
    };
    assert!(advertised.refs.keys().all(|name| name.starts_with("refs/")));

    let (id, mut pack) = (Oid::from_bytes(&[1; 20]).unwrap(), Vec::new());
    advertised.fetch(&mut Server(server.0), id, &[], &mut pack).unwrap_or_else(check_message);
    match advertised.push(&mut server, BRANCH, None, id, &mut |_| Ok(())) {
        Ok(Report::Accepted) => {
            let messages = String::from_utf8_lossy(&pack);
            assert!(
                messages.contains(&format!("ok {BRANCH}")),
                "the push was accepted without an `ok` line"
            );
        }
        Ok(Report::Refused(error)) | Err(error) => check_message(error),
    }
});
