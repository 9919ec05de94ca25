//! Caches which segments have no secret, so that later scans of a session group skip them.
//!
//! The catalog never stores a secret. Segments with findings are scanned again when needed.

use std::collections::HashSet;

use git2::Oid;

use super::Catalog;
use crate::error::Result;
use crate::format::SessionGroupId;
use crate::secrets::SecretValue;
use crate::sessions::{Archive, SecretScan};

impl Catalog {
    /// Scans the segments of `group_id` that are not recorded as clean.
    pub(super) fn scan_group(
        &self,
        archive: &Archive,
        agent: &str,
        group_id: SessionGroupId,
    ) -> Result<SecretScan> {
        let sql = "SELECT segment FROM clean_segments WHERE agent = ? AND family = ?";
        let clean_ids: HashSet<Oid> = self.0.query_rows(sql, (agent, group_id.0), |row| {
            Ok(Oid::from_bytes(&row.get::<_, Vec<u8>>(0)?)?)
        })?;
        SecretScan::scan_group(&archive.workspace, agent, group_id, &clean_ids)
    }

    /// Returns the secret values that must be masked in `group_id` even where no rule matches them.
    pub fn find_repeated_values(
        &self,
        archive: &Archive,
        agent: &str,
        group_id: SessionGroupId,
    ) -> Result<Vec<SecretValue>> {
        let sql = "SELECT 1 FROM repeats WHERE agent = ?1 AND family = ?2
            UNION ALL SELECT 1 FROM stale WHERE agent = ?1 AND family = ?2";
        if self.0.query_row(sql, (agent, group_id.0), |_| Ok(()))?.is_none() {
            return Ok(Vec::new());
        }
        Ok(self.scan_group(archive, agent, group_id)?.values)
    }

    /// Records the clean segments in `scan`.
    pub(super) fn save_scan(
        &self,
        agent: &str,
        group_id: SessionGroupId,
        scan: &SecretScan,
    ) -> Result<()> {
        for id in &scan.clean_ids {
            let row = (agent, group_id.0, id.as_bytes());
            self.0.execute("REPLACE INTO clean_segments VALUES (?, ?, ?)", row)?;
        }
        Ok(())
    }
}
