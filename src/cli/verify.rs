//! `chronicle verify`

use std::collections::BTreeSet;

use super::exit::{self, CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output;
use crate::diagnosis::{self, Damage, Fault, FileCounts, RemoteCounts, Repair, Verification};
use crate::error::{Error, Result};
use crate::manifest::{Config, Remote};
use crate::outcome::Outcome;

/// Prove that the history is whole, or name what is damaged
///
/// It reads every object in the store, and compares each line of the agents' files with what the
/// archive gives back. It exits with 1 if there is damage, and changes nothing without `--repair`.
#[derive(clap::Args)]
pub struct Args {
    /// Also fetch every remote afresh, or this one, and prove that it holds all that it should
    #[arg(long, value_name = "NAME")]
    remote: Option<Option<String>>,
    /// Mend what the rest of the store, the agents' files or a remote can mend. This includes a run
    #[arg(long)]
    repair: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let config = invocation.load_config()?;
        let progress = invocation.create_progress_bar();
        let remotes = self.select_remotes(&config)?;
        let print_result;
        let verification;
        if self.repair {
            let repair = diagnosis::repair_archive(&config, &invocation.env, &remotes, &progress)?;
            print_result = if self.json {
                output::print_json(&repair)
            } else {
                print_repair(&repair, invocation.quiet)
            };
            verification = repair.now;
        } else {
            verification =
                diagnosis::verify_archive(&config, &invocation.env, &remotes, &progress)?;
            print_result = if self.json {
                output::print_json(&verification)
            } else {
                print_verification(&verification, false, invocation.quiet)
            };
        }
        let Verification { damage, skipped, failures, .. } = verification;
        let exit = exit::report_problems(&Outcome { skipped, failures, ..Outcome::default() });
        output::ignore_closed_pipe(print_result)?;
        Ok(if damage.is_empty() { exit } else { Exit::Failed })
    }

    fn select_remotes<'a>(&self, config: &'a Config) -> Result<Vec<&'a Remote>> {
        let Some(name) = &self.remote else { return Ok(Vec::new()) };
        let is_named = |remote: &&Remote| name.as_ref().is_none_or(|name| *name == remote.name);
        let remotes: Vec<_> = config.remotes.iter().filter(is_named).collect();
        let remote_names: Vec<_> = config.remotes.iter().map(|remote| &*remote.name).collect();
        match name {
            _ if remote_names.is_empty() => {
                Err(Error::usage("the manifest has no remote to verify")
                    .hint("add one under `remotes` in the manifest"))
            }
            Some(name) if remotes.is_empty() => {
                Err(Error::usage(format!("the manifest has no remote `{name}`"))
                    .hint(format!("the remotes are: {}", remote_names.join(", "))))
            }
            _ => Ok(remotes),
        }
    }
}

fn print_repair(Repair { found, now, kept }: &Repair, quiet: bool) -> Result<(), Failure> {
    found.difference(&now.damage).try_for_each(|damage| print_damage("found", damage))?;
    print_verification(now, true, quiet)?;
    kept.iter().try_for_each(|kept| {
        print_row("kept", &format!("the damaged store, as {}", kept.display()))
    })
}

fn print_verification(
    verification: &Verification,
    is_repaired: bool,
    quiet: bool,
) -> Result<(), Failure> {
    if !quiet {
        let FileCounts { files, identical, other_paths, redacted, unarchived } = verification.local;
        print_row("archive", &format!("sound segments: {}", verification.segments))?;
        let other_counts = format_nonzero_counts(&[
            ("with other paths", other_paths),
            ("archived only redacted", redacted),
            ("not archived yet", unarchived),
        ]);
        print_row("local", &format!("files: {files}, identical lines: {identical}{other_counts}"))?;
        for RemoteCounts { name, segments, redacted, excluded, held_back } in &verification.remotes
        {
            let other_counts = format_nonzero_counts(&[
                ("secrets redacted", *redacted),
                ("files excluded", *excluded),
                ("files held back", *held_back),
            ]);
            print_row("remote", &format!("{name}: sound segments: {segments}{other_counts}"))?;
        }
    }
    verification.damage.iter().try_for_each(|damage| print_damage("damaged", damage))?;
    let steps: BTreeSet<_> =
        verification.damage.iter().map(|damage| get_next_step(damage, is_repaired)).collect();
    steps.iter().try_for_each(|step| print_row("next", step))?;
    if verification.damage.is_empty() && verification.failures.is_empty() && !quiet {
        output::print_line("The history is whole.")?;
    }
    Ok(())
}

fn print_damage(
    label: &str,
    Damage { remote, subject, detail, .. }: &Damage,
) -> Result<(), Failure> {
    let remote = remote.as_ref().map(|name| format!("remote `{name}`: ")).unwrap_or_default();
    print_row(label, &format!("{remote}{}: {detail}", output::escape_for_terminal(subject)))
}

fn get_next_step(damage: &Damage, is_repaired: bool) -> &'static str {
    match (damage.fault, damage.remote.is_some(), is_repaired) {
        (Fault::Edited, ..) => {
            "edits are not synced; `chronicle restore --force ID` brings the archived lines back"
        }
        (Fault::Store, true, _) => {
            "replace the remote with an empty repository, and run `chronicle run` on each machine"
        }
        (_, true, false) => "run `chronicle verify --remote --repair`",
        (_, false, false) => "run `chronicle verify --repair`",
        (_, _, true) => {
            "run `chronicle verify --remote --repair` on a machine that still has these lines, then here; or find label is left with `chronicle list`, and forget it"
        }
    }
}

/// Formats each nonzero entry of `counts` as `, label: count`.
fn format_nonzero_counts(counts: &[(&str, usize)]) -> String {
    let nonzero_counts = counts.iter().filter(|(_, count)| *count > 0);
    nonzero_counts.map(|(label, count)| format!(", {label}: {count}")).collect()
}

fn print_row(label: &str, text: &str) -> Result<(), Failure> {
    output::print_entry(&format!("{label:<8}"), text, None)
}
