//! A JSON-RPC client for `codex app-server`, with one message per line.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::agents::NO_HOOKS;
use crate::error::{Context, Error, Result};

/// The read timeout. It is long because the server indexes every rollout when it first starts.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct AppServer {
    child: Child,
    socket: BufReader<UnixStream>,
    last_request_id: u64,
}

impl AppServer {
    pub fn start_server(root: &Path) -> Result<Self> {
        let (client_socket, server_socket) = UnixStream::pair()?;
        client_socket.set_read_timeout(Some(TIMEOUT))?;
        let child = Command::new("codex")
            .arg("app-server")
            .current_dir(root)
            .env("CODEX_HOME", root)
            .env(NO_HOOKS, "1")
            .stdin(OwnedFd::from(server_socket.try_clone()?))
            .stdout(OwnedFd::from(server_socket))
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| {
                Error::retry(format!("cannot run codex: {error}"))
                    .hint("put it on the PATH of chronicle's runs")
            })?;
        let mut server = Self { child, socket: BufReader::new(client_socket), last_request_id: 0 };
        server.call_method(
            "initialize",
            json!({ "clientInfo": { "name": "chronicle", "version": env!("CARGO_PKG_VERSION") } }),
        )??;
        server.send_message(&json!({ "method": "initialized" }))?;
        Ok(server)
    }

    /// Calls `method` with `params`. The outer error is a server failure, and the inner error is
    /// the server's rejection of this call.
    pub fn call_method(&mut self, method: &str, params: Value) -> Result<Result<Value>> {
        self.last_request_id += 1;
        self.send_message(
            &json!({ "id": self.last_request_id, "method": method, "params": params }),
        )?;
        for line in (&mut self.socket).lines() {
            let mut reply: Value = serde_json::from_str(&line.context(|| {
                format!("cannot read the reply to `{method}` from codex app-server")
            })?)
            .unwrap_or_default();
            if reply["id"] == self.last_request_id && reply.get("method").is_none() {
                let rejection = reply["error"]["message"].as_str().map(Error::retry);
                return Ok(rejection.map_or_else(|| Ok(reply["result"].take()), Err));
            }
        }
        Err(Error::retry("`codex app-server` closed its stdout before it responded")
            .hint("run `codex` to see why"))
    }

    fn send_message(&mut self, message: &Value) -> Result<()> {
        self.socket
            .get_mut()
            .write_all(format!("{message}\n").as_bytes())
            .context(|| "`codex app-server` closed its stdout before it responded")
    }
}

impl Drop for AppServer {
    /// Closes the server's input, which makes it exit. Every acknowledged call is already stored.
    fn drop(&mut self) {
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Write);
        if std::io::copy(&mut self.socket, &mut std::io::sink()).is_err() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
