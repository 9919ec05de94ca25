//! Runs Codex, Gemini CLI and OpenCode in a sandbox. `harness/mock_model.py` documents the prompt
//! directives that control the mock model.

use std::fs;

use serde_json::{Value, json};

use crate::real_agents::sandbox::Sandbox;

impl Sandbox<'_> {
    /// Runs the bash `script` in the project, with these agents and `chronicle` on `PATH`, and
    /// returns its stdout.
    pub fn run_script(&self, script: &str) -> String {
        self.write("model.log", "");
        self.run(&["/opt/harness/more.sh", self.home, script])
    }

    /// Returns the model requests of the last script, each with `path` and `body`. Omits requests
    /// without tools, which are auxiliary requests such as title generation.
    pub fn read_requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.get_path("model.log")).unwrap();
        let requests = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        // The mock for Claude Code and Pi logs only the body.
        let requests = requests.map(|request| {
            if request["body"].is_null() { json!({ "body": request }) } else { request }
        });
        // For newer models, Codex sends the tools in the first input item.
        let has_tools = |part: &Value| part["tools"][0].is_object();
        requests
            .filter(|request| {
                has_tools(&request["body"]) || has_tools(&request["body"]["input"][0])
            })
            .collect()
    }

    /// Returns the body of the last request from `read_requests`.
    pub fn read_last_request(&self) -> Value {
        self.read_requests().pop().expect("a request to the model")["body"].take()
    }
}
