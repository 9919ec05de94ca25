//! Recognises shell commands that print only a credential, and classifies their output.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::bytes::get_window;
use super::expression::compile_regex;
use super::name::{Class, Name, PASSWORD_KIND, SECRET_KIND};
use super::value;

/// The start of each command that [`COMMAND`] matches.
#[rustfmt::skip]
pub const KEYWORDS: [&str; 20] = [
    "echo ", "printf ", "printenv ", "cat ", "terraform output ", "vault kv get ", "vault print ",
    "aws configure get ", "aws ecr ", "gh auth ", "gcloud auth ", "gcloud secrets ", "heroku auth:",
    "az account ", "oc whoami ", "pass show ", "gopass show ", "security find-", "secret-tool ",
    "op read ",
];
const MAX_COMMAND_BYTES: usize = 512;
const MIN_TOKEN_BYTES: usize = 12;
const MIN_KEY_BYTES: usize = 16;

/// Commands that print the variable, file or field whose name is in the matching capture group.
const NAMED_COMMANDS: [&str; 6] = [
    r#"(?:echo(?: -[ne])?|printf ["']?%s\n?["']?) (?:"{variable}"|{variable})"#,
    r"printenv (\w+)",
    r#"cat (?:"(?:[\w.~${}/-]*/)?([\w.-]+)"|(?:[\w.~${}/-]*/)?([\w.-]+))"#,
    r"terraform output -raw ([\w-]+)",
    r"vault kv get -field[= ]([\w-]+){operands}",
    r"aws configure get ([\w.]+){operands}",
];
const TOKEN_COMMANDS: [&str; 7] = [
    "gh auth token",
    "gcloud auth (?:application-default )?print-(?:access|identity)-token",
    "heroku auth:token",
    "az account get-access-token",
    "aws ecr get-login-password",
    "oc whoami (?:-t|--show-token)",
    "vault print token",
];
const PASSWORD_COMMANDS: [&str; 5] = [
    "(?<entry>(?:go)?pass show)",
    "security find-(?:generic|internet)-password{operands} -w",
    "secret-tool lookup",
    "gcloud secrets versions access",
    "op read",
];
/// `$NAME`, `${NAME}`, `${NAME:-default}` or `${NAME:?message}`.
const VARIABLE: &str = r#"\$(?:(?:env:)?(\w+)|\{(\w+)(?::?[-?][^}"$\n]*)?\})"#;
/// Any further arguments, excluding pipes and redirections.
const OPERANDS: &str = r#"(?: +(?:[\w.~$@:=/{}-]+|"[\w .~$@:=/{}-]+"|'[^'"\n]+'))*"#;
const ERROR_REDIRECTION: &str = "(?: 2>(?:&1| ?/dev/null))? *";

static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let named = NAMED_COMMANDS.join("|");
    let token = TOKEN_COMMANDS.join("|");
    let password = PASSWORD_COMMANDS.join("|");
    let unnamed = format!("(?:(?<token>{token})|(?<password>{password})){OPERANDS}");
    let source = format!("^(?:{named}|{unnamed}){ERROR_REDIRECTION}");
    compile_regex(&source.replace("{operands}", OPERANDS).replace("{variable}", VARIABLE))
});

/// A command that prints a credential.
#[derive(Clone, Copy)]
pub struct Command {
    /// The offset after the last argument.
    pub end: usize,
    /// Whether metadata lines may follow the credential, as in an entry of `pass`.
    pub prints_metadata: bool,
    class: Class,
    /// Whether the name may refer to a credential's location, as `SSH_AUTH_SOCK` does.
    has_suffix: bool,
}

impl Command {
    /// Returns the command at `start`, if it prints a credential.
    pub fn parse(text: &[u8], start: usize) -> Option<Self> {
        if text[..start].last().is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        let captures = COMMAND.captures(get_window(text, start, MAX_COMMAND_BYTES))?;
        let end = start + captures.get_match().end();
        let prints_metadata = captures.name("entry").is_some();
        if captures.name("token").is_some() {
            return Some(Self { end, prints_metadata, class: Class::Token, has_suffix: false });
        }
        if captures.name("password").is_some() {
            return Some(Self { end, prints_metadata, class: Class::Password, has_suffix: false });
        }
        let operand = captures.iter().skip(1).flatten().next()?;
        let name = parse_operand(operand.as_bytes())?;
        Some(Self { end, prints_metadata, class: name.class, has_suffix: name.has_suffix })
    }

    /// Returns whether `word`, the output of this command, is a secret.
    pub fn is_secret_output(&self, word: &[u8]) -> bool {
        if self.has_suffix && word.starts_with(b"/") {
            return false;
        }
        let is_token = value::is_token(word) && !value::is_code_identifier(word);
        match self.class {
            Class::Key => is_token && word.len() >= MIN_KEY_BYTES,
            Class::Token => {
                is_token && word.len() >= MIN_TOKEN_BYTES && !value::is_blockchain_address(word)
            }
            Class::Secret | Class::Password => {
                is_token && word.len() >= MIN_TOKEN_BYTES || value::is_prose_password(word)
            }
        }
    }

    pub fn get_kind(&self) -> &'static str {
        if self.class == Class::Password { PASSWORD_KIND } else { SECRET_KIND }
    }
}

/// Classifies the variable or file name `operand`. Returns `None` unless it names a credential.
fn parse_operand(operand: &[u8]) -> Option<Name> {
    if operand == b"PWD" {
        return None;
    }
    let name = Name::parse_isolated(operand.strip_suffix(b".txt").unwrap_or(operand))?;
    let is_property = name.class == Class::Key && name.has_suffix;
    (!is_property).then_some(name)
}
