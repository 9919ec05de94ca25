//! Finds the output of a command that prints a credential: on the next line of a terminal session,
//! in the tool result that has the id of the command's tool call, or after Claude Code's `!`
//! command.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::bytes::{count_leading, count_trailing, get_window};
use super::commands::Command;
use super::expression::compile_regex;
use super::shell_syntax::compile_shell_regex;
use super::value;
use crate::secrets::edit::Finding;

/// The maximum number of bytes that are read on each side of a command.
const MAX_CONTEXT_BYTES: usize = 1024;
const MAX_OUTPUT_BYTES: usize = 8192;

/// The JSON from the start of a field `content` or `output` to the output in it.
const OUTPUT_START: &str = concat!(
    r#""(?:content|output)": ?(?:\[?\{(?:"type": ?"\w+", ?)?"text": ?)?""#,
    // Codex's wrappers: JSON in the string, or a header that may be a block of its own.
    r#"(?:\{"output":"|(?:[^"\n]*\n){1,6}Output:\n(?:"\},\{"type":"\w+","text":")?)?"#,
);
/// One word, which `base64` may have wrapped, and any further lines except a directory tree.
const OUTPUT: &str = concat!(
    r#"(?<secret>(?:[[:alnum:]+/]{76}\n)*[^\s"]+?)"#,
    r#"(?:\s*|(?<metadata>\r?\n\s*[\w#-][^"]*?))"#,
);
/// Fields such as `type` and `is_error`, between the id of a tool result and its text.
const SHORT_FIELDS: &str = r#"(?:, ?"\w+": ?(?:"\w*"|true|false))*"#;

/// The rest of a command's line, and a next line that has one word.
static NEXT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    compile_shell_regex(r#"^{epilogue}\r?\n(?<secret>[^\s"]+) *(?:\r?\n|"(?:[,}\]]|$)|$)"#)
});
/// The text between a shell prompt and a command. No comment or quotation starts with these
/// prompts.
static PROMPT: LazyLock<Regex> = LazyLock::new(|| compile_shell_regex("(?:[$%]|❯) {prologue}$"));
/// The start of a line or of a string, if only silent commands follow it.
static SILENT_LINE_START: LazyLock<Regex> =
    LazyLock::new(|| compile_shell_regex(r#"(?:^|[#>] |["`\t]|→){prologue}$"#));
static COMMAND_SEPARATOR: LazyLock<Regex> =
    LazyLock::new(|| compile_shell_regex("[;&|] *{wrappers}$"));

/// The text from the name of a tool call's field `command` or `cmd` to a command in that field.
static COMMAND_FIELD_START: LazyLock<Regex> = LazyLock::new(|| {
    compile_shell_regex(r#"(?:command|cmd)"?: ?(?:\[(?:"[^"]*", ?)*)?"{prologue}$"#)
});
/// The text after a command, up to the quote that closes its field.
static COMMAND_FIELD_END: LazyLock<Regex> = LazyLock::new(|| {
    compile_shell_regex(r#"^(?<rest>{epilogue}(?:\s+echo)?\s*")\s*(?:[,})\]]|$)"#)
});
static FOLLOWING_CALL_ID: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#""call_id": ?"(?<id>[^\s"]+)""#));
static PRECEDING_CALL_ID: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"^.*"(?:call_)?id": ?"(?<id>[^\s"]+)""#));
static RESULT_ID: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#""(?:tool_use_id|toolCallId|call_id)": ?"(?<id>[^\s"]+)""#));
static OUTPUT_FIELD: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(&format!(r#"^{SHORT_FIELDS}, ?"output":"#)));
static OUTPUT_AFTER_FIELD: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(&format!(r#"^{SHORT_FIELDS}, ?{OUTPUT_START}{OUTPUT}""#)));
static OUTPUT_BEFORE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let block_end = format!(r"(?:{SHORT_FIELDS}\}}\])?");
    compile_regex(&format!(r#"{OUTPUT_START}{OUTPUT}"{block_end}{SHORT_FIELDS}, ?$"#))
});

static BASH_INPUT_START: LazyLock<Regex> =
    LazyLock::new(|| compile_shell_regex("<bash-input>{prologue}$"));
static BASH_INPUT_END: LazyLock<Regex> =
    LazyLock::new(|| compile_shell_regex(r"^{epilogue}\s*</bash-input>"));
static BASH_TAG: LazyLock<Regex> = LazyLock::new(|| compile_regex("<bash-(?:input|stdout)>"));
static BASH_STDOUT: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(&format!("^<bash-stdout>{OUTPUT}</bash-stdout>")));

/// Collects the commands of one text, and then finds their tool results in a second pass.
#[derive(Default)]
pub struct OutputSearch<'a> {
    commands_by_call_id: HashMap<&'a [u8], Command>,
    /// Whether the text ends between a `!` command and its output.
    has_pending_bash_input: bool,
    findings: Vec<Finding>,
}

/// The text of a command's output.
struct Output {
    first_word: Range<usize>,
    has_further_lines: bool,
}

impl<'a> OutputSearch<'a> {
    /// Records the command at `start` and any adjacent output, if the command prints a credential.
    pub fn visit_command(&mut self, text: &'a [u8], start: usize) {
        let Some(command) = Command::parse(text, start) else { return };
        let before = &text[start.saturating_sub(MAX_CONTEXT_BYTES)..start];
        let after = get_window(text, command.end, MAX_CONTEXT_BYTES);
        if let Some(field_end) = COMMAND_FIELD_END.captures(after)
            && let Some(field_start) = COMMAND_FIELD_START.find(before)
        {
            let field_start = start - field_start.len();
            let field_end = command.end + field_end["rest"].len();
            self.visit_tool_call(text, command, field_start..field_end);
        } else if let Some(input_end) = BASH_INPUT_END.find(after)
            && BASH_INPUT_START.is_match(before)
        {
            self.visit_bash_input(text, &command, command.end + input_end.end());
        } else {
            self.record_output(text, &command, find_terminal_output(text, start, &command));
        }
    }

    /// Records the secrets that the visited tool calls printed in `text`. Returns whether `text`
    /// lacks the result of a visited tool call or `!` command.
    pub fn visit_results(&mut self, text: &[u8]) -> bool {
        if self.commands_by_call_id.is_empty() {
            return self.has_pending_bash_input;
        }
        let mut pending_calls = self.commands_by_call_id.clone();
        for captures in RESULT_ID.captures_iter(text) {
            let Some(&command) = self.commands_by_call_id.get(&captures["id"]) else { continue };
            let id_field = captures.get_match();
            let output = find_output_after(text, id_field.end())
                .or_else(|| find_output_before(text, id_field.start()));
            self.record_output(text, &command, output);
            // Codex has the field `call_id` in both the call and the result.
            let is_result = !id_field.as_bytes().starts_with(b"\"call_id")
                || has_output_field(text, id_field.end());
            if is_result {
                pending_calls.remove(&captures["id"]);
            }
        }
        self.has_pending_bash_input || !pending_calls.is_empty()
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }

    fn visit_tool_call(&mut self, text: &'a [u8], command: Command, field: Range<usize>) {
        // Pi stores a command that the user ran and its output in one record.
        if has_output_field(text, field.end) {
            self.record_output(text, &command, find_output_after(text, field.end));
        } else if let Some(call_id) = find_call_id(text, field) {
            self.commands_by_call_id.insert(call_id, command);
        }
    }

    fn visit_bash_input(&mut self, text: &[u8], command: &Command, input_end: usize) {
        let window = get_window(text, input_end, MAX_OUTPUT_BYTES);
        let Some(next_tag) = BASH_TAG.find(window) else {
            self.has_pending_bash_input = input_end + window.len() == text.len();
            return;
        };
        let tag_start = input_end + next_tag.start();
        let output = match_output(&BASH_STDOUT, text, tag_start, MAX_OUTPUT_BYTES);
        self.record_output(text, command, output);
    }

    fn record_output(&mut self, text: &[u8], command: &Command, output: Option<Output>) {
        let Some(Output { first_word: range, has_further_lines }) = output else { return };
        let first_line = text[range.clone()].split(|byte| *byte == b'\n').next();
        let is_secret = first_line.is_some_and(|line| command.is_secret_output(line));
        if is_secret && (command.prints_metadata || !has_further_lines) {
            self.findings.push(Finding { range, kind: command.get_kind(), continues: false });
        }
    }
}

/// Returns the word that fills the line after `command`, which starts at `start`.
fn find_terminal_output(text: &[u8], start: usize, command: &Command) -> Option<Output> {
    let output = match_output(&NEXT_LINE, text, command.end, MAX_OUTPUT_BYTES)?;
    let word = &text[output.first_word.clone()];
    let is_next_prompt = matches!(word, [.., b'$' | b'#' | b'%' | b'>'])
        && text.get(output.first_word.end) == Some(&b' ');
    if is_next_prompt {
        return None;
    }
    let before = get_line_before(text, start);
    if PROMPT.is_match(before) {
        return Some(output);
    }
    let follows_other_output =
        COMMAND_SEPARATOR.is_match(before) && !SILENT_LINE_START.is_match(before);
    // Without a prompt, `word` may be the next statement of a script.
    let is_statement = word.starts_with(b"$")
        || word.iter().any(|byte| b"()[]{};`".contains(byte))
        || word.windows(2).any(|pair| pair[0] == b'=' && pair[1] != b'=');
    (!follows_other_output && !is_statement && value::is_non_word_value(word)).then_some(output)
}

/// Returns at most [`MAX_CONTEXT_BYTES`] of the line that precede `offset`.
fn get_line_before(text: &[u8], offset: usize) -> &[u8] {
    let length = count_trailing(&text[..offset], MAX_CONTEXT_BYTES, |byte| *byte != b'\n');
    &text[offset - length..offset]
}

/// Returns the id of the tool call that contains the command field at `field`.
fn find_call_id(text: &[u8], field: Range<usize>) -> Option<&[u8]> {
    let after = &text[field.end..];
    let line_length = count_leading(after, MAX_CONTEXT_BYTES, |byte| *byte != b'\n');
    let captures = FOLLOWING_CALL_ID
        .captures(&after[..line_length])
        .or_else(|| PRECEDING_CALL_ID.captures(get_line_before(text, field.start)))?;
    Some(captures.name("id")?.as_bytes())
}

/// Returns whether the field `output` follows the JSON field that ends at `field_end`.
fn has_output_field(text: &[u8], field_end: usize) -> bool {
    OUTPUT_FIELD.is_match(get_window(text, field_end, MAX_CONTEXT_BYTES))
}

/// Returns the output that follows the JSON field that ends at `field_end`.
fn find_output_after(text: &[u8], field_end: usize) -> Option<Output> {
    match_output(&OUTPUT_AFTER_FIELD, text, field_end, MAX_OUTPUT_BYTES)
}

/// Returns the output that precedes the JSON field that starts at `field_start`.
fn find_output_before(text: &[u8], field_start: usize) -> Option<Output> {
    let length = field_start.min(MAX_OUTPUT_BYTES);
    match_output(&OUTPUT_BEFORE_FIELD, text, field_start - length, length)
}

/// Returns the output that `regex` captures within `length` bytes from `start`.
fn match_output(regex: &Regex, text: &[u8], start: usize, length: usize) -> Option<Output> {
    let captures = regex.captures(get_window(text, start, length))?;
    let secret = captures.name("secret")?;
    Some(Output {
        first_word: start + secret.start()..start + secret.end(),
        has_further_lines: captures.name("metadata").is_some(),
    })
}
