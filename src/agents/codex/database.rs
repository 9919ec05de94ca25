//! Makes the changes to Codex's databases that the app server has no suitable method for.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};

use crate::agents::Entry;
use crate::error::{Context, Result};

pub struct Database(Connection);

impl Database {
    /// Opens the `state_N.sqlite` in `directory` that has the highest number, if there is one.
    pub fn open(directory: &Path) -> Result<Option<Self>> {
        Ok(open_latest(directory, "state_")?.map(Self))
    }

    /// Makes `thread` resume from `file`, and sorts it in the picker by the modification time of
    /// `file`.
    pub fn set_rollout_path(&self, thread: &str, file: &Path) -> Result<()> {
        let modified = file.metadata()?.modified()?;
        let time = Timestamp::try_from(modified).unwrap_or_default().as_millisecond();
        let sql =
            "UPDATE threads SET rollout_path = ?2, updated_at = ?3 / 1000, updated_at_ms = ?3,
            recency_at = max(recency_at, ?3 / 1000), recency_at_ms = max(recency_at_ms, ?3)
            WHERE id = ?1";
        let result = self.0.execute(sql, (thread, file.to_string_lossy(), time));
        result.map(drop).context(|| "cannot update Codex's database")
    }

    /// Copies the preview of the rollout `base` to `thread`, unless `thread` has a preview. The
    /// picker hides a thread without a preview, such as a fork that has no turn yet.
    pub fn inherit_preview(&self, thread: &str, base: &str) -> Result<()> {
        let sql = "UPDATE threads SET preview = coalesce(
                (SELECT preview FROM threads WHERE instr(rollout_path, ?2) AND preview != ''),
                'Goes on from an earlier thread')
            WHERE id = ?1 AND preview = ''";
        self.0.execute(sql, (thread, base)).map(drop).context(|| "cannot update Codex's database")
    }
}

/// Deletes the rows that refer to the rollout `entry` from the databases in `directory`.
///
/// `codex delete` is not used, because it also deletes the rollouts of subagents and rewrites the
/// file of thread names.
pub fn remove_thread(directory: &Path, entry: &Entry) -> Result<()> {
    let Some(thread) = &entry.session else { return Ok(()) };
    let Some(state) = open_latest(directory, "state_")? else { return Ok(()) };
    let describe_failure = || "cannot remove the thread from Codex's database";
    // The row of a reverted thread may name another rollout, which stays.
    let name = Entry::format_path("", Some(thread), &entry.file);
    let condition = "FROM threads WHERE id = ?1 AND instr(rollout_path, ?2)";
    let is_registered = state
        .prepare(&format!("SELECT 1 {condition}"))
        .and_then(|mut statement| statement.exists((thread, &name)))
        .context(describe_failure)?;
    if !is_registered {
        return Ok(());
    }
    // These rows have byte offsets, which would be wrong in a rollout that is written again.
    if let Some(history) = open_latest(directory, "thread_history_")? {
        history.execute_batch("BEGIN IMMEDIATE").context(describe_failure)?;
        for table in ["thread_items", "thread_turns", "thread_history_projection_state"] {
            let sql = format!("DELETE FROM {table} WHERE thread_id = ?");
            history.execute(&sql, [thread]).context(describe_failure)?;
        }
        history.execute_batch("COMMIT").context(describe_failure)?;
    }
    state
        .execute(&format!("DELETE {condition}"), (thread, &name))
        .map(drop)
        .context(describe_failure)
}

/// Opens the database in `directory` whose name is `prefix`, the highest number, and `.sqlite`.
fn open_latest(directory: &Path, prefix: &str) -> Result<Option<Connection>> {
    let versioned_files =
        fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|file| {
            let name = file.file_name().into_string().ok()?;
            let number: u32 = name.strip_prefix(prefix)?.strip_suffix(".sqlite")?.parse().ok()?;
            Some((number, file.path()))
        });
    let Some((_, path)) = versioned_files.max() else { return Ok(None) };
    let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        .context(|| format!("cannot open {}", path.display()))?;
    Ok(Some(connection))
}
