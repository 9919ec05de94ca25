//! A connection that consists of two HTTP requests, as `gitprotocol-http(5)` defines them.

use std::io::{self, Read};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ureq::http::Response;
use ureq::{Body, BodyReader};

use super::connection::{
    Connection, MAX_MESSAGE_BYTES, NETWORK_RETRY_HINT, Request, Service, send_request,
};
use super::http::Server;
use crate::error::{Error, Result};

/// An HTTP connection. It reads the advertisement until a request is sent, and then the response.
pub struct Exchange {
    server: Arc<Server>,
    service: Service,
    path: String,
    helper_timeout: Duration,
    body: BodyReader<'static>,
}

impl Exchange {
    /// Requests the advertisement of `service`. `helper_timeout` limits git's credential helpers.
    pub fn open(server: &Arc<Server>, service: Service, helper_timeout: Duration) -> Result<Self> {
        let (path, response) = server.fetch_advertisement(service, helper_timeout)?;
        let body = server.validate_response(response, service, "advertisement")?;
        Ok(Self { server: Arc::clone(server), service, path, helper_timeout, body })
    }

    fn post_request(&self, request: Request) -> Result<Response<Body>> {
        // `request` needs a writer and ureq needs a reader, so a pipe and a thread connect them.
        let (reader, writer) = io::pipe()?;
        let Self { server, path, service, .. } = self;
        thread::scope(|scope| {
            let post = scope.spawn(|| server.send_post(path, *service, reader));
            send_request(request, writer)?;
            post.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer)
    }
}

impl Connection for Exchange {
    fn send(&mut self, request: Request) -> Result<()> {
        let response =
            self.server.retry_with_login(self.helper_timeout, || self.post_request(request))?;
        self.body = self.server.validate_response(response, self.service, "result")?;
        Ok(())
    }

    fn finish_response(&mut self) {
        // ureq reuses a connection only after the body was read to its end.
        let _ = io::copy(&mut self.body.by_ref().take(MAX_MESSAGE_BYTES as u64), &mut io::sink());
    }

    fn explain_read_error(&mut self, cause: io::Error) -> Error {
        let origin = &self.server.address.origin;
        Error::retry(format!("the response from {origin} was interrupted: {cause}"))
            .hint(NETWORK_RETRY_HINT)
    }

    fn list_secrets(&self) -> Vec<&str> {
        self.server.list_secrets()
    }
}
