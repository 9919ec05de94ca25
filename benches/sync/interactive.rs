//! Sends input to the long-running commands, and times each response.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Result, measure};

const CHRONICLE: &str = env!("CARGO_BIN_EXE_chronicle");
/// The escape sequence that shows the cursor, which the picker writes after each frame.
const END_OF_FRAME: &str = "\x1b[?25h";

struct ChildProcess {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl ChildProcess {
    fn start(home: &Path, program: &str, args: &[&str]) -> Result<Self> {
        let mut child = measure::create_isolated_command(home, program)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or("the child has no stdin or stdout pipe")?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    fn read_until(&mut self, end: &str) -> Result<String> {
        let mut bytes = Vec::new();
        while !bytes.ends_with(end.as_bytes()) {
            if self.output.read_until(end.as_bytes()[end.len() - 1], &mut bytes)? == 0 {
                return Err(format!(
                    "the process closed stdout after: {}",
                    String::from_utf8_lossy(&bytes)
                )
                .into());
            }
        }
        Ok(String::from_utf8(bytes)?)
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct McpServer(ChildProcess);

impl McpServer {
    pub fn start(home: &Path) -> Result<Self> {
        let mut server = Self(ChildProcess::start(home, CHRONICLE, &["mcp"])?);
        let client = json!({ "name": "bench", "version": "1" });
        server.send_request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        )?;
        writeln!(
            server.0.input,
            "{}",
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
        )?;
        Ok(server)
    }

    pub fn call_tool(&mut self, tool: &str, arguments: &Value) -> Result<(Duration, Value)> {
        let start = Instant::now();
        let reply =
            self.send_request("tools/call", json!({ "name": tool, "arguments": arguments }))?;
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_default();
        Ok((
            start.elapsed(),
            serde_json::from_str(text).map_err(|_| format!("{tool} returned {reply}"))?,
        ))
    }

    fn send_request(&mut self, method: &str, params: Value) -> Result<Value> {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.0.input.write_all(format!("{request}\n").as_bytes())?;
        Ok(serde_json::from_str(&self.0.read_until("\n")?)?)
    }
}

/// `browse` on a pseudo-terminal of 120 columns and 40 rows, which util-linux's `script` provides.
pub struct Picker(ChildProcess);

impl Picker {
    pub fn start(home: &Path) -> Result<Self> {
        let command =
            format!("stty cols 120 rows 40; exec {} browse", shlex::try_quote(CHRONICLE)?);
        let mut picker =
            Self(ChildProcess::start(home, "script", &["-qfc", &command, "/dev/null"])?);
        picker.0.read_until("synced")?;
        picker.0.read_until(END_OF_FRAME)?;
        Ok(picker)
    }

    /// Types `text`, and returns the latency from each key to the next frame.
    pub fn measure_keystrokes(&mut self, text: &str) -> Result<Vec<Duration>> {
        let measure_keystroke = |key: u8| {
            let start = Instant::now();
            self.0.input.write_all(&[key])?;
            self.0.read_until(END_OF_FRAME).map(|_| start.elapsed())
        };
        text.bytes().map(measure_keystroke).collect()
    }
}
