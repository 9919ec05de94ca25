//! The patterns that limit what one remote gets.

use std::collections::BTreeSet;

use serde::Serialize;

use super::record::FilterRecord;
use super::{Exclude, Include, ManifestRecord};

/// A remote's `include` and `exclude`, with their recorded decisions.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Filter {
    /// The only projects that the remote gets, or `None` for all.
    pub include: Option<Include>,
    /// The projects that the remote does not get.
    pub exclude: Exclude,
    /// The projects that `include` has rejected. They stay rejected until its text changes.
    #[serde(skip)]
    pub rejected_projects: BTreeSet<String>,
    /// The keys of the sessions from other remotes that the patterns did not recognize.
    #[serde(skip)]
    pub unrecognized_sessions: BTreeSet<String>,
}

impl Filter {
    /// Returns whether the remote has neither `include` nor `exclude`.
    pub fn is_empty(&self) -> bool {
        self.include.is_none() && self.exclude.is_empty()
    }

    /// Adds the decisions in `record` that apply to this filter of the remote `remote_name`.
    pub(super) fn apply_record(&mut self, remote_name: &str, record: &ManifestRecord) {
        if self.is_empty() {
            return;
        }
        self.exclude.apply_record(record);
        let own = self.to_pattern_record();
        let list_sources = |filter: &FilterRecord| {
            Vec::from_iter(filter.exclude.iter().flatten().map(|pattern| pattern.source.clone()))
        };
        for (name, recorded) in &record.filters {
            let has_same_include = recorded.include == own.include;
            if has_same_include {
                self.rejected_projects.extend(recorded.rejected_projects.iter().cloned());
            }
            // A renamed remote is identified by its patterns.
            if name == remote_name
                || has_same_include && list_sources(recorded) == list_sources(&own)
            {
                self.unrecognized_sessions.extend(recorded.unrecognized_sessions.iter().cloned());
            }
        }
    }

    pub(super) fn to_record(&self) -> FilterRecord {
        FilterRecord {
            rejected_projects: self.rejected_projects.clone(),
            unrecognized_sessions: self.unrecognized_sessions.clone(),
            ..self.to_pattern_record()
        }
    }

    fn to_pattern_record(&self) -> FilterRecord {
        FilterRecord {
            exclude: self.exclude.to_record(),
            include: self.include.as_ref().map(Include::list_sources).unwrap_or_default(),
            ..FilterRecord::default()
        }
    }
}
