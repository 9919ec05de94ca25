//! The queues of streams that a stage has not processed yet. An entry only indicates that the
//! stream may have changed.

use jiff::Timestamp;

use super::State;
use super::catalog::read_stream;
use crate::error::Result;
use crate::format::Stream;

pub const SCHEMA: &str = "
    CREATE TABLE subscriptions (queue TEXT PRIMARY KEY, agent TEXT, policy TEXT) WITHOUT ROWID;
    CREATE TABLE queued (
        queue TEXT, agent TEXT, family INTEGER, file TEXT, line INTEGER,
        PRIMARY KEY (queue, agent, family, file)
    ) WITHOUT ROWID;
    CREATE TABLE queue_times (queue TEXT PRIMARY KEY, seconds INTEGER) WITHOUT ROWID;
";

/// A queue of streams.
#[derive(Clone, Copy)]
pub enum Queue<'a> {
    /// Streams to merge from the named remote into the archive.
    Merge(&'a str),
    /// Streams to publish from the archive to the named remote.
    Publish(&'a str),
    /// Streams that the named remote's filter has rejected. They are published if it accepts their
    /// session group later.
    Withheld(&'a str),
    /// Streams to write from the archive to the named agent instance.
    Materialize(&'a str),
    /// Streams to match against `exclude`, whether or not there is a remote.
    Exclusion,
}

impl Queue<'_> {
    fn to_key(self) -> String {
        match self {
            Self::Merge(remote) => format!("merge {remote}"),
            Self::Publish(remote) => format!("publish {remote}"),
            Self::Withheld(remote) => format!("withheld {remote}"),
            Self::Materialize(instance) => format!("deliver {instance}"),
            Self::Exclusion => "exclusion".to_owned(),
        }
    }
}

impl State {
    /// Returns the policy with which `queue` last subscribed, or `None` if it never has.
    pub fn get_policy(&self, queue: Queue) -> Result<Option<String>> {
        let sql = "SELECT policy FROM subscriptions WHERE queue = ?";
        self.database.query_row(sql, [queue.to_key()], |row| Ok(row.get(0)?))
    }

    /// Subscribes `queue` to new archived segments, optionally only of `agent`. If `policy` has
    /// changed, enqueues every matching stream.
    pub fn subscribe_queue(&self, queue: Queue, agent: Option<&str>, policy: &str) -> Result<()> {
        if self.get_policy(queue)?.as_deref() == Some(policy) {
            return Ok(());
        }
        self.run_transaction(|| {
            self.database.execute(
                "REPLACE INTO subscriptions VALUES (?, ?, ?)",
                (queue.to_key(), agent, policy),
            )?;
            self.database.execute(
                "REPLACE INTO queued SELECT ?1, agent, family, file, 0 FROM streams
                 WHERE ?2 IS NULL OR agent = ?2",
                (queue.to_key(), agent),
            )
        })
    }

    /// Records the `policy` of a `queue` that does not subscribe to new segments.
    pub fn set_policy(&self, queue: Queue, policy: &str) -> Result<()> {
        // No agent has an empty name.
        self.database
            .execute("REPLACE INTO subscriptions VALUES (?, '', ?)", (queue.to_key(), policy))
    }

    /// Removes every stream from `queue`.
    pub fn clear_queue(&self, queue: Queue) -> Result<()> {
        self.database.execute("DELETE FROM queued WHERE queue = ?", [queue.to_key()])
    }

    /// Returns the streams in `queue` that are in the session group of `stream`, each with its first
    /// unprocessed line.
    pub fn list_queued_in_group(
        &self,
        queue: Queue,
        stream: &Stream,
    ) -> Result<Vec<(Stream, u32)>> {
        self.database.query_rows(
            "SELECT agent, family, file, line FROM queued WHERE queue = ? AND agent = ? AND family = ?",
            (queue.to_key(), &stream.agent, stream.group_id.0),
            |row| Ok((read_stream(row)?, row.get(3)?)),
        )
    }

    /// Returns the time at which `queue` was last processed.
    pub fn get_processing_time(&self, queue: Queue) -> Result<Option<Timestamp>> {
        let sql = "SELECT seconds FROM queue_times WHERE queue = ?";
        let seconds = self.database.query_row(sql, [queue.to_key()], |row| Ok(row.get(0)?))?;
        Ok(seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()))
    }

    /// Records that `queue` is being processed at `time`.
    pub fn set_processing_time(&self, queue: Queue, time: Timestamp) -> Result<()> {
        self.database
            .execute("REPLACE INTO queue_times VALUES (?, ?)", (queue.to_key(), time.as_second()))
    }

    /// Queues `stream`, from `line` on, for every subscriber.
    pub fn enqueue_for_subscribers(&self, stream: &Stream, line: u32) -> Result<()> {
        self.database.execute(
            "INSERT INTO queued SELECT queue, ?1, ?2, ?3, ?4 FROM subscriptions
             WHERE agent IS NULL OR agent = ?1 ON CONFLICT DO UPDATE SET line = min(line, ?4)",
            (&stream.agent, stream.group_id.0, &stream.file, line),
        )
    }

    /// Adds `stream` to `queue`, from `line` on.
    pub fn enqueue_stream(&self, queue: Queue, stream: &Stream, line: u32) -> Result<()> {
        self.database.execute(
            "INSERT INTO queued VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET line = min(line, ?5)",
            (queue.to_key(), &stream.agent, stream.group_id.0, &stream.file, line),
        )
    }

    /// Removes `stream` from `queue`.
    pub fn dequeue_stream(&self, queue: Queue, stream: &Stream) -> Result<()> {
        self.database.execute(
            "DELETE FROM queued WHERE queue = ? AND agent = ? AND family = ? AND file = ?",
            (queue.to_key(), &stream.agent, stream.group_id.0, &stream.file),
        )
    }

    /// Returns the streams in `queue`, in order, each with its first unprocessed line.
    pub fn list_queued(&self, queue: Queue) -> Result<Vec<(Stream, u32)>> {
        self.database.query_rows(
            "SELECT agent, family, file, line FROM queued WHERE queue = ? ORDER BY 1, 2, 3",
            [queue.to_key()],
            |row| Ok((read_stream(row)?, row.get(3)?)),
        )
    }
}
