//! Writes `tracing` events to stderr. Without a subscriber, an event costs one comparison.

use std::io::{self, Write};
use std::sync::LazyLock;

use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use super::output::escape_for_terminal;
use crate::error::{Error, Result};
use crate::manifest::{SecretAction, SecretsConfig};
use crate::secrets::Scanner;

const FILTER_VARIABLE: &str = "CHRONICLE_LOG";

/// Masks a secret in a path, a command or a server's message.
static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let action = SecretAction::Redact;
    Scanner::new(&SecretsConfig { action, patterns: Vec::new(), allow: Vec::new() })
});

/// Starts logging if `verbosity` is positive, or else if `CHRONICLE_LOG` is set.
pub fn start_logging(verbosity: u8) -> Result<()> {
    let variable = std::env::var(FILTER_VARIABLE).unwrap_or_default();
    let targets = match verbosity {
        0 if variable.trim().is_empty() => return Ok(()),
        0 => parse_filter(variable.trim())?,
        1 => Targets::new().with_default(Level::INFO),
        _ => Targets::new().with_default(Level::DEBUG),
    };
    // The MCP library logs whole messages, which contain transcript text.
    let crate_filter = filter_fn(|metadata| metadata.target().starts_with("chronicle"));
    let layer = fmt::layer().with_target(verbosity != 1).with_writer(|| EventWriter);
    tracing_subscriber::registry().with(layer.with_filter(crate_filter.and(targets))).init();
    Ok(())
}

fn parse_filter(text: &str) -> Result<Targets> {
    let parsed = text.to_lowercase().parse::<Targets>().ok();
    // A misspelled level is parsed as the name of a module.
    let is_valid =
        |targets: &Targets| targets.iter().all(|(module, _)| module.starts_with("chronicle"));
    parsed.filter(is_valid).ok_or_else(|| {
        Error::usage(format!("{FILTER_VARIABLE} has the invalid value {text:?}"))
            .hint("use `info`, `debug`, or a list such as `info,chronicle::transport=debug`")
    })
}

/// Writes each event as one line, without secrets or control characters.
struct EventWriter;

impl Write for EventWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = escape_for_terminal(SCANNER.mask_text(text.trim_end())) + "\n";
        // A closed stderr must not interrupt a run.
        let _ = io::stderr().write_all(line.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
