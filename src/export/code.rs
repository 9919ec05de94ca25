//! Applies syntax highlighting to code in the HTML export.

use std::sync::LazyLock;

use syntect::html::{ClassStyle, ClassedHTMLGenerator};
use syntect::parsing::SyntaxSet;
use syntect::util::LinesWithEndings;

/// Code above these limits is not highlighted, because large or minified files are slow to parse.
const MAX_CODE_BYTES: usize = 32 << 10;
const MAX_LINE_BYTES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// Returns `code` as highlighted HTML, or `None` if `code` is too large or `language` is not a
/// known language name or file extension.
pub fn highlight_code(code: &str, language: &str) -> Option<String> {
    let language = match language {
        "ts" | "tsx" | "typescript" | "jsx" | "mjs" => "js",
        "shell" | "console" | "zsh" => "sh",
        "" | "text" | "txt" => return None,
        other => other,
    };
    let is_short =
        code.len() <= MAX_CODE_BYTES && code.lines().all(|line| line.len() <= MAX_LINE_BYTES);
    if !is_short {
        return None;
    }
    let syntax = SYNTAXES.find_syntax_by_token(language)?;
    let style = ClassStyle::SpacedPrefixed { prefix: "c-" };
    let mut html = ClassedHTMLGenerator::new_with_class_style(syntax, &SYNTAXES, style);
    for line in LinesWithEndings::from(code) {
        html.parse_html_for_line_which_includes_newline(line).ok()?;
    }
    Some(html.finalize())
}
