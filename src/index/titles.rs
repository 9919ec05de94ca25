//! Stores the masked titles of sessions in the catalog.
//!
//! A title may contain a secret that the rules detect only in another line of its session. A title
//! is therefore stored only after the whole session group has been scanned.

use rayon::prelude::*;

use super::Catalog;
use super::update::GROUP_BATCH_SIZE;
use crate::error::Result;
use crate::format::SessionGroupId;
use crate::secrets::Scanner;
use crate::sessions::{Archive, ArchivedSession};
use crate::workspace::Projects;

/// Scans each session group in `pending_titles` for secrets, and stores its masked titles.
pub fn update_titles(archive: &Archive, catalog: &Catalog) -> Result<()> {
    let pending_groups = catalog.query_groups("SELECT agent, family FROM pending_titles")?;
    if pending_groups.is_empty() {
        return Ok(());
    }
    let workspace = &archive.workspace;
    let projects = Projects::new(workspace)?;
    let scanner = Scanner::new(&workspace.config.secrets);
    workspace.progress.start_sessions("listing", pending_groups.len() as u64);
    for batch in Vec::from_iter(pending_groups).chunks(GROUP_BATCH_SIZE) {
        let load_group = |(agent, group_id): &(String, SessionGroupId)| {
            let sessions = archive.load_group(&projects, agent, *group_id)?;
            let scan = catalog.scan_group(archive, agent, *group_id)?;
            Ok((sessions, scan))
        };
        let groups: Vec<_> =
            batch.par_iter().with_max_len(1).map(load_group).collect::<Result<_>>()?;
        catalog.0.run_transaction(|| {
            for ((agent, group_id), (sessions, scan)) in batch.iter().zip(&groups) {
                catalog.save_scan(agent, *group_id, scan)?;
                let scanner = scanner.with_known_values(&scan.values);
                catalog.save_titles(agent, *group_id, sessions, &scanner)?;
            }
            Ok(())
        })?;
        workspace.progress.add_completed(batch.len() as u64);
    }
    workspace.progress.finish_operation();
    Ok(())
}

impl Catalog {
    /// Stores the titles of `sessions`, masked by `scanner`, which must have the secret values of
    /// `group_id`.
    pub(super) fn save_titles(
        &self,
        agent: &str,
        group_id: SessionGroupId,
        sessions: &[ArchivedSession],
        scanner: &Scanner,
    ) -> Result<()> {
        for ArchivedSession { summary, .. } in sessions {
            let title = summary.title.as_ref().map(|title| scanner.mask_title(title));
            let sql = "UPDATE sessions SET title = ? WHERE agent = ? AND family = ? AND id = ?";
            self.0.execute(sql, (title, agent, group_id.0, &summary.id))?;
        }
        let sql = "DELETE FROM pending_titles WHERE agent = ? AND family = ?";
        self.0.execute(sql, (agent, group_id.0))
    }
}
