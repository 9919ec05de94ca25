//! `chronicle import`

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output;
use crate::error::Error;
use crate::import::{Import, SessionImport, Summary};
use crate::manifest::Config;
use crate::mode::Mode;
use crate::operations::restore_imported_session;
use crate::outcome::Outcome;
use crate::pipeline::{RunReport, Stage, run_stages};
use crate::query::{Audience, QueryContext};
use crate::workspace::Workspace;

/// The stages that archive what the user already has.
const PRECEDING_STAGES: [Stage; 3] = [Stage::Discover, Stage::Canonicalize, Stage::Merge];

/// Add a bundle, a transcript, a backup or a repository of geekmuse/chronicle to the archive
///
/// This machine's files and the remotes are read first, so that what you have already keeps its
/// bytes. The session in a bundle or a transcript can be resumed at once. The next `chronicle run`
/// publishes what was added, and writes the rest to the agents' directories. PATH is only read, and
/// importing it again changes nothing.
#[derive(clap::Args)]
pub struct Args {
    /// A bundle from `export`; a session's transcript; a backup of a home, of an agent's directory
    /// or of its directory of sessions; or a checkout or a bare repository of geekmuse/chronicle
    path: PathBuf,
    /// The home directory on the machine that wrote it [default: inferred from its sessions]
    #[arg(long, value_name = "OLD_HOME")]
    home: Option<PathBuf>,
    /// Show what would be added, and change nothing. The remotes are still read
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print what was added as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ImportOutput {
    #[serde(flatten)]
    summary: Summary,
    /// The command that resumes the session from a bundle or a transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    resume: Option<String>,
    /// The stages that ran before the import, and the problems of both.
    #[serde(flatten)]
    report: RunReport,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let home = self.home.as_deref();
        if let Some(home) = home.filter(|home| home.is_relative() || home.to_str().is_none()) {
            return Err(Error::usage(format!(
                "`--home {}` is not an absolute UTF-8 path",
                home.display()
            ))
            .hint("pass the old machine's home directory, as in `--home /Users/alice`")
            .into());
        }
        let config = invocation.load_config()?;
        let path = invocation.env.resolve_user_path(&self.path)?;
        let mode = if self.dry_run { Mode::Dry } else { Mode::Real };
        let output = if path.is_file() {
            import_file(invocation, &config, &path, home, mode)?
        } else {
            import_directory(invocation, &config, &path, home, mode)?
        };
        let print_result = if self.json {
            output::print_json(&output)
        } else if invocation.quiet && !self.dry_run {
            Ok(())
        } else {
            print_report(&output)
        };
        exit::report_waiting(&output.report.outcome);
        let exit = exit::report_problems(&output.report.outcome);
        output::ignore_closed_pipe(print_result)?;
        Ok(exit)
    }
}

fn import_directory(
    invocation: &Invocation,
    config: &Config,
    path: &Path,
    home: Option<&Path>,
    mode: Mode,
) -> Result<ImportOutput, Error> {
    let progress = invocation.create_progress_bar();
    let mut search_outcome = Outcome::default();
    let import = Import::find_history(config, &invocation.env, path, home, &mut search_outcome)?;
    let workspace = Workspace::open(config, &invocation.env, mode, &progress)?;
    let mut report = run_stages(&workspace, &PRECEDING_STAGES)?;
    report.outcome.extend(search_outcome);
    let summary = import.archive_files(workspace, &mut report.outcome)?;
    Ok(ImportOutput { summary, resume: None, report })
}

fn import_file(
    invocation: &Invocation,
    config: &Config,
    path: &Path,
    home: Option<&Path>,
    mode: Mode,
) -> Result<ImportOutput, Error> {
    let env = &invocation.env;
    let progress = &invocation.create_progress_bar();
    let import = SessionImport::read_file(config, env, path, home)?;
    let workspace = Workspace::open_waiting_for_lock(config, env, mode, progress)?;
    let mut report = run_stages(&workspace, &PRECEDING_STAGES)?;
    let (summary, end) = import.archive_session(&workspace, &mut report.outcome)?;
    let mut resume = None;
    if let Some(end) = end.filter(|_| mode == Mode::Real) {
        let context = QueryContext { config, env, progress, audience: Audience::Owner };
        let (command, outcome) = restore_imported_session(&context, &workspace, &end)?;
        report.outcome.extend(outcome);
        resume = Some(command);
    }
    Ok(ImportOutput { summary, resume, report })
}

fn print_report(ImportOutput { summary, resume, report }: &ImportOutput) -> Result<(), Failure> {
    let Summary { home, imported, unchanged, forgotten, .. } = summary;
    if summary.home_inferred {
        let home = home.display();
        output::print_line(format_args!("Inferred the old home {home}; `--home` names another."))?;
    }
    for file in imported {
        let action = format!("{:?}", file.action).to_lowercase();
        output::print_line(format_args!("{action:<10}{} {}", file.agent, file.file))?;
    }
    let forgotten = if *forgotten > 0 { format!(", {forgotten} forgotten") } else { String::new() };
    let imported_count = imported.len();
    let skipped_count = report.outcome.skipped.len();
    output::print_line(format_args!(
        "Files: {imported_count} imported, {unchanged} with nothing new, {skipped_count} skipped{forgotten}."
    ))?;
    if report.dry_run {
        output::print_line("This was a dry run: nothing was changed.")?;
    } else if let Some(command) = resume {
        output::print_line(format_args!("Resume with: {command}"))?;
    } else if imported_count > 0 {
        output::print_line(
            "The next `chronicle run` publishes them, and writes them on this machine.",
        )?;
    }
    Ok(())
}
