//! Accumulates the statistics of a thread's records for the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use rusqlite::params;

use super::Catalog;
use crate::conversation::{Anchor, Part, Speaker, Turn, Usage};
use crate::error::Result;
use crate::secrets::Scanner;
use crate::sessions::{ThreadKind, ThreadRecord};

/// The maximum number of characters that the catalog stores for a prompt.
const MAX_PROMPT_LENGTH: usize = 300;

/// Matches the output of `git commit`: `[main 1a2b3c4] Subject`, or `[main (root-commit) 1a2b3c4]
/// Subject`.
pub static COMMIT_OUTPUT_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)^\[([!-~]+|detached HEAD) (?:\([ -'*-~]+\) )?([0-9a-f]{7,64})\] ")
        .expect("the commit output pattern is a valid regex")
});

#[derive(Default)]
pub struct ThreadStats {
    pub byte_count: usize,
    unknown_record_count: i64,
    /// The counts, keyed by hour, machine and model.
    activity: BTreeMap<(i64, String, String), Activity>,
    prompts: Vec<(i64, String, Anchor, String)>,
    /// The times of each file's first and last write, or `None` if it was only read.
    files: BTreeMap<PathBuf, Option<(i64, i64)>>,
    branches: BTreeSet<String>,
    /// Each commit hash, and whether the thread created that commit.
    commits: BTreeSet<(String, bool)>,
}

#[derive(Default)]
struct Activity {
    prompts: i64,
    calls: i64,
    usage: Usage,
}

impl ThreadStats {
    pub fn add_record(&mut self, record: &ThreadRecord, kind: ThreadKind, project: Option<&Path>) {
        self.byte_count += record.byte_count;
        let Some(parsed_record) = &record.parsed_record else {
            self.unknown_record_count += 1;
            return;
        };
        self.branches.extend(parsed_record.branch.clone());
        self.commits.extend(parsed_record.commit.iter().map(|hash| (hash.to_lowercase(), false)));
        if !matches!(kind, ThreadKind::Transcript | ThreadKind::Subagent) {
            return;
        }
        for turn in &parsed_record.turns {
            let time = turn.time.unwrap_or(record.header.active).as_second();
            let machine = &record.header.machine;
            let is_prompt = turn.speaker == Speaker::User && kind == ThreadKind::Transcript;
            if is_prompt {
                let prefix = turn.to_text().trim().chars().take(MAX_PROMPT_LENGTH).collect();
                self.prompts.push((time, machine.clone(), turn.anchor, prefix));
            }
            let bucket = (
                time - time.rem_euclid(3600),
                machine.clone(),
                turn.model.clone().unwrap_or_default(),
            );
            let activity = self.activity.entry(bucket).or_default();
            activity.prompts += i64::from(is_prompt);
            activity.calls += turn.list_calls().count() as i64;
            activity.usage = activity.usage.saturating_add(turn.usage.unwrap_or_default());
            self.add_files(turn, time, project);
            self.add_commits(turn);
        }
    }

    fn add_files(&mut self, turn: &Turn, time: i64, project: Option<&Path>) {
        for (call, file) in
            turn.list_calls().flat_map(|call| call.files.iter().map(move |file| (call, file)))
        {
            let path = project.unwrap_or("".as_ref()).join(file).components().collect();
            let write_times = self.files.entry(path).or_default();
            if call.modifies_files() {
                *write_times = Some(
                    write_times
                        .map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
                );
            }
        }
    }

    fn add_commits(&mut self, turn: &Turn) {
        // Pi records the output of the user's shell commands as a system turn.
        if !matches!(turn.speaker, Speaker::Tool | Speaker::System) {
            return;
        }
        for output in turn.parts.iter().map(Part::to_text) {
            for (_, [branch, hash]) in
                COMMIT_OUTPUT_PATTERN.captures_iter(&output).map(|captures| captures.extract())
            {
                if !branch.contains(' ') {
                    self.branches.insert(branch.to_owned());
                }
                self.commits.insert((hash.to_owned(), true));
            }
        }
    }

    /// Masks the secrets in branch names and drops commit hashes that are not hexadecimal. Both
    /// come from a record's metadata, whereas prompts and paths come from turns that are masked
    /// already.
    pub fn mask_metadata(&mut self, scanner: &Scanner) {
        self.branches =
            self.branches.iter().map(|name| scanner.mask_text(name).into_owned()).collect();
        self.commits.retain(|(hash, _)| hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
    }

    /// Adds these statistics to the catalog's rows for `thread`.
    pub fn save_stats(self, Catalog(database): &Catalog, session: i64, thread: i64) -> Result<()> {
        let sql = "UPDATE threads SET unknown_records = unknown_records + ? WHERE key = ?";
        database.execute(sql, (self.unknown_record_count, thread))?;
        for ((hour, machine, model), Activity { prompts, calls, usage }) in self.activity {
            let [input, cached, output] =
                [usage.input, usage.cached, usage.output].map(|count| count as i64);
            database.execute(
                "INSERT INTO activity VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE SET
                 prompts = prompts + ?6, tool_calls = tool_calls + ?7, input_tokens = input_tokens + ?8,
                 cached_tokens = cached_tokens + ?9, output_tokens = output_tokens + ?10",
                params![thread, session, hour, machine, model, prompts, calls, input, cached, output],
            )?;
        }
        for (time, machine, anchor, text) in self.prompts {
            let row = (thread, session, time, machine, u64::from(anchor) as i64, text);
            database.execute("INSERT INTO prompts VALUES (?, ?, ?, ?, ?, ?)", row)?;
        }
        for (path, write_times) in self.files {
            let name = path.file_name().unwrap_or_default();
            let (first, last) = write_times.unzip();
            database.execute(
                "INSERT INTO files VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
                 SET first_written = coalesce(first_written, ?5), last_written = coalesce(?6, last_written)",
                (thread, session, path.to_string_lossy(), name.to_string_lossy(), first, last),
            )?;
        }
        for name in self.branches {
            database.execute("REPLACE INTO branches VALUES (?, ?, ?)", (thread, session, name))?;
        }
        for (hash, is_created) in self.commits {
            let row = (thread, session, hash, is_created);
            database.execute("REPLACE INTO commits VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }
}
