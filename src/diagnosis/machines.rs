//! Lists the machines that have sent history, from the headers of their segments.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use crate::clock;
use crate::error::{Context, Result};
use crate::format::{Format, WriterId};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::remote::update_remote_catalog;
use crate::state::SegmentLocation;
use crate::workspace::Workspace;

/// The only release that wrote format 1.
const FORMAT_1_RELEASE: &str = "0.1.0";

/// A machine that shares a remote with this machine, or this machine itself.
#[derive(Debug, Serialize)]
pub struct MachineSummary {
    /// The machine's name in its manifest.
    pub name: String,
    /// The id that distinguishes two machines of one name.
    pub writer: WriterId,
    /// Whether this is the machine that runs the command.
    pub is_local: bool,
    /// The version of chronicle. For another machine, it is the version at `last_sent`.
    pub version: Option<String>,
    /// The stored format that `version` writes.
    pub format: Format,
    /// The time at which the machine archived the latest of its segments that are on a remote.
    pub last_sent: Option<Timestamp>,
    /// The remotes that have segments of the machine.
    pub remotes: BTreeSet<String>,
}

/// Returns the machines as of the last fetch, the most recent sender first. A remote that cannot
/// be read is a failure in the outcome.
pub fn list_machines(config: &Config, env: &Environment) -> Result<(Vec<MachineSummary>, Outcome)> {
    let mut outcome = Outcome::default();
    let workspace = Workspace::open(config, env, Mode::Dry, &())?;
    // A remote's catalog includes its outbox, which has not been sent.
    workspace.repository.drop_outboxes()?;
    let local_machine = MachineSummary {
        version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        format: Format::CURRENT,
        is_local: true,
        ..MachineSummary::new(config.machine.clone(), workspace.machine.writer)
    };
    let mut machines = HashMap::from([(local_machine.writer, local_machine)]);
    for remote in &config.remotes {
        let result = update_remote_catalog(&workspace, remote, &[]);
        outcome.failures.extend(result.context(|| format!("remote `{}`", remote.name)).err());
        let location = SegmentLocation::Remote(&remote.storage_name);
        let max_time = clock::get_latest_plausible_time();
        for header in workspace.repository.state().list_latest_headers(location, max_time)? {
            // An extracted blob has no writer.
            if header.machine.is_empty() || header.is_imported() {
                continue;
            }
            let create_summary = || MachineSummary::new(header.machine.clone(), header.writer);
            let machine = machines.entry(header.writer).or_insert_with(create_summary);
            machine.remotes.insert(remote.name.clone());
            if machine.last_sent >= Some(header.written) {
                continue;
            }
            machine.last_sent = Some(header.written);
            if !machine.is_local {
                let is_format_1 = header.format == Format::default();
                machine.version =
                    if is_format_1 { Some(FORMAT_1_RELEASE.into()) } else { header.release };
                machine.format = header.format;
            }
        }
    }
    let mut machines = Vec::from_iter(machines.into_values());
    machines.sort_by_key(|machine| (Reverse(machine.last_sent), machine.name.clone()));
    Ok((machines, outcome))
}

impl MachineSummary {
    fn new(name: String, writer: WriterId) -> Self {
        Self {
            name,
            writer,
            is_local: false,
            version: None,
            format: Format::default(),
            last_sent: None,
            remotes: BTreeSet::new(),
        }
    }
}
