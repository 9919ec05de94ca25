//! Applies the records of earlier runs to a resolved manifest, and updates that manifest's record.

use std::path::Path;

use super::record::RemoteRecord;
use super::{
    Config, Environment, Exclude, Filter, ManifestRecord, ManifestRecords, Remote, RemoteId,
    TextPattern,
};
use crate::error::Result;

impl Config {
    /// Applies `records` to the manifest that was loaded from `path`.
    pub(super) fn apply_records(
        &mut self,
        mut records: ManifestRecords,
        path: &Path,
        env: &Environment,
    ) {
        // A former remote that another manifest now lists belongs to that manifest.
        let is_other_file = |other: &&ManifestRecord| {
            let other_path = other.expand_path(env).ok().and_then(|path| path.canonicalize().ok());
            other_path.is_some() && other_path != path.canonicalize().ok()
        };
        for other in records.others.iter().filter(is_other_file) {
            for remote in other.remotes.values() {
                records.own.remote_ids.remove(&remote.id);
            }
        }
        records.own.remote_ids.extend(self.remotes.iter().map(Remote::derive_id));

        records.iter().for_each(|record| self.exclude.apply_record(record));
        for remote in &mut self.remotes {
            records.iter().for_each(|record| remote.filter.apply_record(&remote.name, record));
            remote.storage_name = records.choose_storage_name(remote);
        }
        self.context.records = records;
    }

    /// Adds the `exclude` and `secrets.patterns` of every other manifest that has run on this
    /// machine.
    ///
    /// This is for a process that may have been started without the environment variable that names
    /// its manifest.
    pub fn include_other_manifests(&mut self, env: &Environment) {
        let records = self.context.records.clone();
        let own_record = (!self.context.has_file).then_some(&records.own);
        for record in records.others.iter().chain(own_record) {
            self.exclude.add_lists(&Exclude::from_record(&record.exclude));
            let patterns = record.secret_patterns.iter().map(|text| TextPattern::parse(text));
            self.secrets.patterns.extend(patterns.flatten());
            // The file may have gained patterns since its last run. If it cannot be loaded, only
            // the recorded patterns apply.
            let path = record.expand_path(env).ok();
            if let Some(other) = path.and_then(|path| Self::load(Some(&path), env).ok()) {
                self.exclude.add_lists(&other.exclude);
                self.secrets.patterns.extend(other.secrets.patterns);
            }
        }
    }

    /// Returns the other manifest that lists the remote `source` of a segment, unless this manifest
    /// has listed that remote too. `source` is `None` for a segment that was received in format 1.
    pub fn find_other_manifest(&self, source: Option<RemoteId>) -> Option<&ManifestRecord> {
        let records = &self.context.records;
        let source = source.or(records.iter().find_map(|record| record.format_1_source));
        let id = source.filter(|id| !records.own.remote_ids.contains(id))?;
        records.others.iter().find(|other| other.remote_ids.contains(&id))
    }

    /// Returns the other manifests that have no remote in common with this manifest.
    pub fn list_unrelated_manifests(&self) -> impl Iterator<Item = &ManifestRecord> {
        let records = &self.context.records;
        records.others.iter().filter(|other| other.remote_ids.is_disjoint(&records.own.remote_ids))
    }

    /// Adds the decisions in `filter`, a copy of the filter of `remote`, to this manifest's record.
    pub fn save_filter(
        &self,
        remote: &Remote,
        mut filter: Filter,
        env: &Environment,
    ) -> Result<()> {
        self.save_record(&self.exclude, env, |record| {
            filter.apply_record(&remote.name, record);
            record.filters.insert(remote.name.clone(), filter.to_record());
        })
    }

    /// Saves this manifest's record if it has changed, including the matches in `exclude` and the
    /// changes that `add_decisions` makes.
    pub fn save_record(
        &self,
        exclude: &Exclude,
        env: &Environment,
        add_decisions: impl FnOnce(&mut ManifestRecord),
    ) -> Result<()> {
        if !self.context.has_file {
            return Ok(());
        }
        // Another run may have saved since this manifest was loaded.
        let path = self.context.records.own.expand_path(env)?;
        let records = ManifestRecords::load(&path, env)?;
        for other in records.others.iter().filter(|other| !other.is_saved(env)) {
            other.save(env)?;
        }
        let mut exclude = exclude.clone();
        records.iter().for_each(|record| exclude.apply_record(record));

        let mut record = records.own.clone();
        record.exclude = exclude.to_record();
        record.overrides = self.context.overrides.iter().cloned().collect();
        let patterns = self.secrets.patterns.iter();
        record.secret_patterns = patterns.map(|pattern| pattern.0.as_str().to_owned()).collect();
        if records.iter().all(|record| record.format_1_source.is_none()) {
            record.format_1_source = self.remotes.first().map(Remote::derive_id);
        }
        record.remote_ids = self.context.records.own.remote_ids.clone();
        record.remotes.clear();
        record.filters.clear();
        for remote in &self.remotes {
            if !remote.filter.is_empty() {
                let mut filter = remote.filter.clone();
                filter.apply_record(&remote.name, &records.own);
                record.filters.insert(remote.name.clone(), filter.to_record());
            }
            let id = remote.derive_id();
            let storage_name = remote.storage_name.clone();
            record.remotes.insert(remote.name.clone(), RemoteRecord { id, storage_name });
        }
        add_decisions(&mut record);
        if record == records.own && record.is_saved(env) { Ok(()) } else { record.save(env) }
    }
}
