//! Registers written rollouts in Codex's database, which is the only source for its picker.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::{Value, json};

use super::app_server::AppServer;
use super::database::Database;
use super::lock::lock_thread;
use super::schema::{
    ARCHIVE_DIRECTORY, CodexSchema, THREAD_NAMES_FILE, classify_path, parse_rollout_id,
};
use crate::agents::{AgentSchema, Entry, PendingRegistration};
use crate::canonical::Record;
use crate::error::{Error, Result};

pub fn register_threads(
    root: &Path,
    database_directory: &Path,
    registrations: &[PendingRegistration],
) -> Vec<Result<()>> {
    let mut registry = Registry::open(root, database_directory);
    let mut results = Vec::new();
    for registration in registrations {
        let result = match &mut registry {
            Ok(registry) => registry.register_thread(&registration.entry),
            Err(error) => Err(error.clone()),
        };
        match result {
            Ok(thread_result) => results.push(thread_result),
            // A server failure also fails all remaining registrations.
            Err(error) => {
                results.push(Err(error.clone()));
                registry = Err(error);
            }
        }
    }
    results
}

struct Registry<'a> {
    root: &'a Path,
    server: AppServer,
    database: Option<Database>,
    names: HashMap<String, String>,
}

impl<'a> Registry<'a> {
    fn open(root: &'a Path, database_directory: &Path) -> Result<Self> {
        // The server is started first, because its first start creates the database.
        let server = AppServer::start_server(root)?;
        Ok(Self {
            root,
            server,
            database: Database::open(database_directory)?,
            names: read_thread_names(root),
        })
    }

    /// Registers the thread of `entry`. The outer error is a server failure, and the inner error
    /// concerns only this thread.
    fn register_thread(&mut self, entry: &Entry) -> Result<Result<()>> {
        let Some(thread) = &entry.session else { return Ok(Ok(())) };
        let thread_info =
            match self.server.call_method("thread/read", json!({ "threadId": thread }))? {
                Ok(mut reply) => reply["thread"].take(),
                Err(rejection) => return Ok(Err(rejection)),
            };
        if entry.directory == ARCHIVE_DIRECTORY {
            return Ok(Ok(()));
        }
        if let Some(name) = self.names.get(thread).filter(|name| thread_info["name"] != **name) {
            let params = json!({ "threadId": thread, "name": name });
            if let Err(rejection) = self.server.call_method("thread/name/set", params)? {
                return Ok(Err(rejection));
            }
        }
        Ok(self.update_row(thread, entry, thread_info["path"].as_str().unwrap_or_default()))
    }

    /// Updates the row of `thread`, because Codex does not update the row when the rollout grows or
    /// a revert starts a new rollout.
    fn update_row(&self, thread: &str, entry: &Entry, registered_path: &str) -> Result<()> {
        let name = registered_path.rsplit('/').next().unwrap_or_default();
        let registered_entry = classify_path(&format!("sessions/{name}"));
        // Rollout ids start with a timestamp, so they sort by age. A thread's first file has no
        // rollout id.
        let registered_id = registered_entry.as_ref().and_then(parse_rollout_id);
        let written_id = parse_rollout_id(entry);
        let _lock = if written_id > registered_id { lock_thread(self.root, entry)? } else { None };
        match &self.database {
            _ if written_id < registered_id || entry.is_compressed => Ok(()),
            Some(database) => {
                let file = self.root.join(entry.get_path());
                let mut first_line = Vec::new();
                BufReader::new(File::open(&file)?).read_until(b'\n', &mut first_line)?;
                if let Some(base) =
                    CodexSchema.read_metadata(&Record::scan(&first_line, &CodexSchema)).base
                {
                    database.inherit_preview(thread, base.reference)?;
                }
                database.set_rollout_path(thread, &file)
            }
            None if written_id == registered_id => Ok(()),
            None => {
                Err(Error::retry("the thread was reverted, and Codex's database was not found")
                    .hint("set CODEX_SQLITE_HOME to the directory that contains state_N.sqlite"))
            }
        }
    }
}

/// Returns the latest name of each thread, by thread id.
fn read_thread_names(root: &Path) -> HashMap<String, String> {
    let index = fs::read(root.join(THREAD_NAMES_FILE)).unwrap_or_default();
    let lines = index
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    lines
        .filter_map(|line| {
            Some((line["id"].as_str()?.to_owned(), line["thread_name"].as_str()?.to_owned()))
        })
        .collect()
}
