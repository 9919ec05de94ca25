//! Synthetic secrets, and records of commands that print them.

use serde_json::{Value, json};

/// Returns a synthetic GitHub token that is unique to `number`.
pub fn create_token(number: u8) -> String {
    format!("ghp_{}{number:04}", "a1B2".repeat(8))
}

/// Returns a tool call and its result for each shape that Claude Code, Codex and Pi write.
pub fn build_tool_records(command: &str, id: &str, output: &str) -> Vec<(String, String)> {
    let input = json!({ "command": command });
    let text = Value::from(output);
    let claude_call = format!(r#"{{"type":"tool_use","id":"{id}","name":"Bash","input":{input}}}"#);
    let pi_call = format!(r#"{{"type":"toolCall","id":"{id}","name":"bash","arguments":{input}}}"#);
    let build_codex_call = |arguments: Value| {
        let arguments = Value::from(arguments.to_string());
        format!(r#"{{"id":"fc_1","arguments":{arguments},"call_id":"{id}"}}"#)
    };
    let build_codex_result =
        |output: String| json!({ "call_id": id, "output": output }).to_string();
    let blocks = format!(r#"[{{"type":"text","text":{text}}}]"#);
    vec![
        (
            claude_call.clone(),
            format!(r#"{{"tool_use_id":"{id}","type":"tool_result","content":{text}}}"#),
        ),
        (claude_call, format!(r#"{{"content":{text},"is_error":false,"tool_use_id":"{id}"}}"#)),
        (pi_call, format!(r#"{{"toolCallId":"{id}","toolName":"bash","content":{blocks}}}"#)),
        (
            build_codex_call(json!({ "cmd": command })),
            build_codex_result(format!(
                "Chunk ID: 1c3f92\nWall time: 0 seconds\nOutput:\n{output}"
            )),
        ),
        (
            build_codex_call(json!({ "command": ["bash", "-lc", command] })),
            build_codex_result(json!({ "output": output }).to_string()),
        ),
    ]
}
