//! A client of `chronicle mcp`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::machine::Machine;

pub struct Client {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn new(machine: &Machine) -> Self {
        let mut server = machine
            .create_command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client =
            Self { replies: BufReader::new(server.stdout.take().unwrap()).lines(), server };
        let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(client.send_request("initialize", params)["serverInfo"]["name"], "chronicle");
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn send_request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        serde_json::from_str::<Value>(&self.replies.next().unwrap().unwrap()).unwrap()["result"]
            .take()
    }

    /// Calls the tool `name`, and returns its parsed result, or its error message as a string.
    pub fn call_tool(&mut self, name: &str, arguments: Value) -> Value {
        let result =
            self.send_request("tools/call", json!({ "name": name, "arguments": arguments }));
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(text.len() < 32_000, "{name} returned {} bytes", text.len());
        if result["isError"] == true { text.into() } else { serde_json::from_str(text).unwrap() }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success() || std::thread::panicking());
    }
}
