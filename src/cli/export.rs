//! `chronicle export`

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::output;
use super::session_args::OneSession;
use crate::error::{Context, Error, Result};
use crate::export;
use crate::operations::{export_bundle, load_conversation};
use crate::query::{Audience, Conversation};

/// Write a conversation as Markdown, as a web page, as JSON or as a bundle, with its secrets masked
///
/// A bundle has the whole session with its sidecars. A colleague can `import` it, and resume it.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: OneSession,
    /// The kind of document [default: by the file's ending, or else markdown]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, and not to the standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave the secrets in. A bundle never has them
    #[arg(long)]
    keep_secrets: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "htm")]
    Html,
    Json,
    Bundle,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let infer_from_extension =
            || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(infer_from_extension).unwrap_or(Format::Markdown);
        let audience = if self.keep_secrets { Audience::Owner } else { Audience::Reader };
        let session = self.session.to_session_ref();
        let (document, outcome) = invocation.with_query_context(audience, |context| {
            let render: fn(&Conversation) -> Result<String> = match format {
                Format::Markdown => |conversation| Ok(export::render_markdown(conversation)),
                Format::Html => |conversation| Ok(export::render_html(conversation)),
                Format::Json => output::to_json,
                Format::Bundle => {
                    self.check_bundle_options()?;
                    return export_bundle(context, &session);
                }
            };
            let (conversation, outcome) = load_conversation(context, &session)?;
            Ok((render(&conversation)?.into_bytes(), outcome))
        })?;
        match &self.output {
            Some(file) => save_document(&invocation.env.resolve_user_path(file)?, &document)?,
            None => output::write_bytes(&document)?,
        }
        Ok(exit::report_problems(&outcome))
    }

    fn check_bundle_options(&self) -> Result<()> {
        if self.keep_secrets {
            return Err(
                Error::usage("a bundle cannot keep its secrets").hint("remove --keep-secrets")
            );
        }
        if self.output.is_none() && io::stdout().is_terminal() {
            return Err(Error::usage("a bundle is not text").hint("name a file with `-o FILE`"));
        }
        Ok(())
    }
}

/// Writes `document` to `path`. A new file gets mode 0600, because it contains a private
/// transcript.
pub fn save_document(path: &Path, document: &[u8]) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(document))
        .context(|| format!("cannot write {}", path.display()))
}
