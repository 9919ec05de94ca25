//! Regular expressions for the shell syntax around a command that adds nothing to its output.

use regex::bytes::Regex;

use super::expression::compile_regex;

/// One argument, which may contain quotes and command substitutions.
const WORD: &str = r#"(?:[^\s;&|"'()]|"[^"\n]*"|'[^'\n]*'|\$\([^()\n]*\))+"#;
/// Any number of options, each with an optional argument.
const OPTIONS: &str = r"(?: +-[\w=-]+(?: +{word})?)*";

/// Commands that print nothing when they succeed.
const SILENT_COMMANDS: [&str; 4] = [
    r"(?:cd|source|\.|set|export|unset|eval|mkdir|touch|chmod|umask|sleep)(?: +{word})+(?: 2>&1)?",
    r"\w+=(?:{word})?|true",
    r"\w+(?: +{word})* +&?> ?/dev/null(?: 2>&1)?",
    r"#[^\n]*",
];

/// Prefixes that run the following command and forward its output.
const WRAPPERS: [&str; 6] = [
    r"(?:sudo|doas|env|command){options} +",
    r"\w+=(?:{word})? +",
    r"(?:docker|podman)(?:[ -]compose)? exec{options} +{word} +",
    r"(?:kubectl|oc){options} +exec(?: +{word})+ +-- +",
    r#"ssh{options} +{word} +["']?"#,
    r#"(?:/[\w/]+/)?(?:ba|z|da)?sh +-[a-z]*c +["']"#,
];

/// Commands in a pipeline whose output is their input, a part of it, or its base64.
const FILTERS: [&str; 4] = [
    r#"tr +-d +(?:'[^']{1,16}'|"[^"]{1,16}"|[\w\n]+)"#,
    r"(?:head|tail)(?: +-[nc]? *\+?\d+)?",
    r"(?:cat|base64)(?: +-[\w=-]+(?: \d+)?)*",
    r"tee(?: +[\w.~$/-]+)*",
];

/// Compiles `source`, which may use these macros:
///
/// - `{wrappers}` matches any number of [`WRAPPERS`].
/// - `{prologue}` also matches [`SILENT_COMMANDS`] with their separators.
/// - `{epilogue}` matches [`FILTERS`], a wrapper's closing quote, and an `echo` without arguments.
pub fn compile_shell_regex(source: &str) -> Regex {
    let wrapper = WRAPPERS.join("|");
    let silent = SILENT_COMMANDS.join("|");
    let filter = FILTERS.join("|");
    let prologue = format!(r"\s*(?:(?:{silent}) *(?:&&|;|\r?\n)\s*|{wrapper})*");
    let suffix = format!(r#"(?: *\| *(?:{filter}))*(?: *(?:;|&&) *echo(?: ""| '')?)?[ ;]*"#);
    let expanded = source
        .replace("{wrappers}", &format!("(?:{wrapper})*"))
        .replace("{prologue}", &prologue)
        .replace("{epilogue}", &format!(r#"{suffix}(?:["']{suffix})?"#))
        .replace("{options}", OPTIONS)
        .replace("{word}", WORD);
    compile_regex(&expanded)
}
