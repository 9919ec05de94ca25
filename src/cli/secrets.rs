//! `chronicle secrets`

use serde_json::json;

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output;
use super::short_ids::ShortIds;
use super::table::{Keep, print_table};
use crate::operations::{self, RewrittenRemote};
use crate::sessions::Secret;

/// List the secrets in this machine's history, masked
///
/// These are what `secrets.action` applies to on the way to a remote. Your own files and the local
/// archive keep them. To have a finding left alone, match it with a pattern in `secrets.allow`.
#[derive(clap::Args)]
pub struct Args {
    /// Apply today's rules to what the remotes already have, and replace their git history. This
    /// needs a forced push
    #[arg(long)]
    rewrite_remotes: bool,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        if self.rewrite_remotes {
            return rewrite_remotes(invocation, self.json);
        }
        let (secrets, outcome) = operations::list_secrets(
            &invocation.load_config()?,
            &invocation.env,
            &invocation.create_progress_bar(),
        )?;
        if self.json {
            output::print_json(&secrets)?;
        } else if secrets.is_empty() && !outcome.skipped.is_empty() {
            output::print_paragraph(
                "The scan is incomplete. The files that could be read have no secrets.",
            )?;
        } else if secrets.is_empty() {
            output::print_line("No secrets found.")?;
        } else {
            print_secrets(invocation, secrets)?;
        }
        Ok(exit::report_problems(&outcome))
    }
}

fn rewrite_remotes(invocation: &Invocation, prints_json: bool) -> CommandResult {
    let config = invocation.load_config()?;
    let (remotes, outcome) =
        operations::rewrite_remotes(&config, &invocation.env, &invocation.create_progress_bar())?;
    if prints_json {
        output::print_json(
            &json!({ "remotes": remotes, "notices": outcome.notices, "failures": outcome.failures }),
        )?;
    } else if outcome.failures.is_empty() && !invocation.quiet {
        for RewrittenRemote { name, file_count } in &remotes {
            let files = if *file_count == 1 { "file" } else { "files" };
            output::print_line(format_args!("{name}: {file_count} {files} rewritten"))?;
        }
    }
    Ok(exit::report_problems(&outcome))
}

fn print_secrets(invocation: &Invocation, secrets: Vec<Secret>) -> Result<(), Failure> {
    let session_ids = secrets.iter().filter_map(|secret| secret.session.as_ref());
    let short_ids = ShortIds::load_ids(invocation, session_ids)?;
    let headings = ["AGENT", "PROJECT", "SESSION", "FILE", "LINE", "KIND", "SECRET"];
    let columns =
        [Keep::Start, Keep::End, Keep::All, Keep::End, Keep::All, Keep::Start, Keep::Start];
    let mut rows = vec![headings.map(String::from)];
    for Secret { agent, project, session, file, line, kind, masked } in secrets {
        let project = project.unwrap_or("-".to_owned());
        let file = session.as_ref().map_or(file.clone(), |id| file.replacen(id, "ID", 1));
        let session = session.map_or("-".to_owned(), |id| short_ids.shorten_id(&id));
        rows.push([agent, project, session, file, line.to_string(), kind.to_owned(), masked]);
    }
    print_table(columns, &rows)
}
