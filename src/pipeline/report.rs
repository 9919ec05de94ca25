//! The report of a run, stage by stage.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use crate::mode::Mode;
use crate::outcome::{Change, Outcome};
use crate::pipeline::Stage;

/// The changes and problems of a run. In a dry run, the changes are only planned.
#[derive(Debug, Serialize)]
pub struct RunReport {
    pub dry_run: bool,
    pub stages: Vec<StageReport>,
    /// The problems of all stages. Their changes are in `stages`.
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// The changes of one stage.
#[derive(Debug, Serialize)]
pub struct StageReport {
    pub stage: Stage,
    /// The number of changes of each kind, in one line.
    pub summary: String,
    pub changes: BTreeSet<Change>,
}

impl RunReport {
    pub fn new(mode: Mode) -> Self {
        Self { dry_run: mode == Mode::Dry, stages: Vec::new(), outcome: Outcome::default() }
    }

    /// Returns the changes that `stage` made.
    pub fn list_changes(&self, stage: Stage) -> impl Iterator<Item = &Change> {
        let reports = self.stages.iter().filter(move |report| report.stage == stage);
        reports.flat_map(|report| &report.changes)
    }

    /// Returns the problems together with the changes of all stages.
    pub fn into_outcome(mut self) -> Outcome {
        for stage in self.stages {
            self.outcome.changes.extend(stage.changes);
        }
        self.outcome
    }

    /// Attributes the changes since the previous stage to `stage`.
    pub(super) fn finish_stage(&mut self, stage: Stage, is_complete: bool) -> &StageReport {
        let changes = std::mem::take(&mut self.outcome.changes);
        let summary = summarize_changes(&changes, is_complete);
        self.stages.push(StageReport { stage, summary, changes });
        &self.stages[self.stages.len() - 1]
    }
}

impl StageReport {
    /// Logs the end of the stage, which has taken `duration`.
    pub(super) fn log_changes(&self, duration: Duration) {
        for Change { action, agent, file, remote, .. } in &self.changes {
            tracing::debug!(%agent, %file, remote, "{}", action.get_name());
        }
        tracing::info!("finished in {duration:.1?}: {}", self.summary);
    }
}

fn summarize_changes(changes: &BTreeSet<Change>, is_complete: bool) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for change in changes {
        *counts.entry((change.action, &change.remote)).or_default() += 1;
    }
    let mut phrases = Vec::new();
    for ((action, remote), count) in counts {
        let noun = if count == 1 { "file" } else { "files" };
        let remote_suffix = remote.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        phrases.push(format!("{count} {noun} {}{remote_suffix}", action.get_name()));
    }
    if !is_complete {
        phrases.push("not finished".to_owned());
    }
    if phrases.is_empty() { "nothing new".to_owned() } else { phrases.join(", ") }
}
