//! Reads the turns of a session, either completely or one page at a time.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};
use std::sync::PoisonError;

use serde::Serialize;

use super::session_threads::{SessionThreads, ThreadRange};
use super::{Audience, GitRevision, QueryEngine, SessionRef};
use crate::conversation::{Anchor, ParsedRecord, Reader, Replay, Turn};
use crate::error::Result;
use crate::format::SessionGroupId;
use crate::outcome::FileDiagnostic;
use crate::secrets::Scanner;
use crate::sessions::{SessionSummary, Thread, ThreadKind, derive_record_id};

/// The complete content of a session.
#[derive(Serialize)]
pub struct Conversation {
    /// The session's metadata.
    #[serde(flatten)]
    pub session: SessionSummary,
    /// The session's git branch and last commit.
    #[serde(flatten)]
    pub revision: GitRevision,
    /// Whether `exclude` matches the session or one of its base sessions.
    #[serde(skip)]
    pub is_excluded: bool,
    /// The number of records that were skipped because their type is unknown.
    pub unknown_records: usize,
    /// The turns of the transcript.
    pub turns: Vec<Turn>,
    /// The conversations of the session's subagents.
    pub subagents: Vec<Subagent>,
}

/// The conversation of one subagent.
#[derive(Serialize)]
pub struct Subagent {
    /// The name of the subagent's file.
    pub name: String,
    /// The subagent's turns.
    pub turns: Vec<Turn>,
}

/// A page of consecutive turns.
pub struct Page {
    /// The session that contains the turns.
    pub session: SessionSummary,
    /// The turns on this page.
    pub turns: Vec<Turn>,
    /// The anchor of the next page's first turn, or `None` on the last page.
    pub next: Option<Anchor>,
    /// The anchor of each subagent's first turn.
    pub subagents: Vec<Anchor>,
}

impl QueryEngine<'_> {
    /// Returns all turns of `session` and of its subagents.
    pub fn read_conversation(&self, session: &SessionRef) -> Result<Conversation> {
        let row = self.find_session(session)?;
        let threads = self.load_threads(&row)?;
        let scanner = self.create_audience_scanner(&threads)?;
        let revision = self.read_revision(&threads, scanner.as_ref());
        let SessionThreads { main, sidecars, is_excluded, unmasked_title } = threads;
        let mut session = self.build_summary(&row)?;
        session.title = mask_title(unmasked_title, scanner.as_ref());
        let mut unknown_records = 0;
        let mut replay_ranges = |ranges: &[ThreadRange]| {
            let mut replay = Replay::default();
            self.visit_records(ranges, scanner.as_ref(), |parsed_record| {
                match parsed_record {
                    Some(parsed_record) => replay.add_record(parsed_record),
                    None => unknown_records += 1,
                }
                ControlFlow::Continue(())
            });
            replay.into_turns()
        };
        let turns = replay_ranges(&main);
        let mut subagents = Vec::new();
        for range in sidecars.iter().filter(|range| range.thread.kind == ThreadKind::Subagent) {
            let name = range.thread.get_file_name().into();
            subagents.push(Subagent { name, turns: replay_ranges(std::slice::from_ref(range)) });
        }
        Ok(Conversation { session, revision, is_excluded, unknown_records, turns, subagents })
    }

    /// Returns the turns of `session` from `start` until `fits` returns `false`. The first turn is
    /// always included.
    pub fn read_page(
        &self,
        session: &SessionRef,
        start: Option<Anchor>,
        mut fits: impl FnMut(&Turn) -> bool,
    ) -> Result<Page> {
        let row = self.find_session(session)?;
        let threads = self.load_threads(&row)?;
        let ranges = match start {
            None => threads.main.clone(),
            Some(anchor) => {
                let (mut remaining_ranges, record_index) = threads.find_anchor(anchor)?;
                remaining_ranges[0].records.start = record_index;
                remaining_ranges
            }
        };
        let mut turns = Vec::new();
        let mut next = None;
        let is_before = |turn: &Turn| {
            start.is_some_and(|start| {
                start.record == turn.anchor.record && start.turn > turn.anchor.turn
            })
        };
        let scanner = self.create_audience_scanner(&threads)?;
        self.visit_records(&ranges, scanner.as_ref(), |parsed_record| {
            for turn in iterate_turns(parsed_record).filter(|turn| !is_before(turn)) {
                if !fits(&turn) && !turns.is_empty() {
                    next = Some(turn.anchor);
                    return ControlFlow::Break(());
                }
                turns.push(turn);
            }
            ControlFlow::Continue(())
        });
        let subagents =
            threads.sidecars.iter().filter(|range| range.thread.kind == ThreadKind::Subagent);
        let get_first_anchor = |ThreadRange { thread, .. }: &ThreadRange| {
            Some(Anchor { record: derive_record_id(*thread.list_line_ids().first()?), turn: 0 })
        };
        let title = mask_title(threads.unmasked_title.clone(), scanner.as_ref());
        Ok(Page {
            session: SessionSummary { title, ..self.build_summary(&row)? },
            turns,
            next,
            subagents: subagents.filter_map(get_first_anchor).collect(),
        })
    }

    /// Returns a scanner that also masks the repeats of the secrets in `groups`.
    pub(super) fn create_scanner(
        &self,
        groups: BTreeSet<(&str, SessionGroupId)>,
    ) -> Result<Scanner> {
        let mut values = Vec::new();
        for (agent, group_id) in groups {
            let catalog = &self.index.catalog;
            values.extend(catalog.find_repeated_values(self.archive, agent, group_id)?);
        }
        Ok(self.scanner.with_known_values(&values))
    }

    /// Returns the scanner for `threads`, or `None` if turns are not masked for the audience.
    pub(super) fn create_audience_scanner(
        &self,
        threads: &SessionThreads,
    ) -> Result<Option<Scanner>> {
        if self.audience == Audience::Owner {
            return Ok(None);
        }
        let streams =
            threads.main.iter().chain(&threads.sidecars).map(|range| &range.thread.stream);
        let groups = streams.map(|stream| (&*stream.agent, stream.group_id)).collect();
        self.create_scanner(groups).map(Some)
    }

    /// Returns the turns in `records` without replaying edits, masked by `scanner` if it is given.
    pub(super) fn read_turns(
        &self,
        thread: &Thread,
        records: Range<usize>,
        scanner: Option<&Scanner>,
    ) -> Vec<Turn> {
        let mut turns = Vec::new();
        self.visit_records(
            &[ThreadRange { thread: thread.clone(), records }],
            scanner,
            |parsed_record| {
                turns.extend(iterate_turns(parsed_record));
                ControlFlow::Continue(())
            },
        );
        turns
    }

    /// Calls `visit` with each parsed record, masked by `scanner`. A read error is added to
    /// `skipped`, and the rest of that file is not read.
    pub(super) fn visit_records(
        &self,
        ranges: &[ThreadRange],
        scanner: Option<&Scanner>,
        mut visit: impl FnMut(Option<ParsedRecord>) -> ControlFlow<()>,
    ) {
        let workspace = &self.archive.workspace;
        let mut reader = Reader::default();
        let mut flow = ControlFlow::Continue(());
        for ThreadRange { thread, records } in ranges {
            let result = thread.read_records(
                workspace,
                &self.projects,
                records.clone(),
                &mut reader,
                |mut record| {
                    if let Some((scanner, parsed_record)) =
                        scanner.zip(record.parsed_record.as_mut())
                    {
                        for turn in &mut parsed_record.turns {
                            scanner.mask_turn(turn);
                        }
                    }
                    flow = visit(record.parsed_record);
                    flow
                },
            );
            if let Err(error) = result {
                let diagnostic = FileDiagnostic::new(thread.to_string(), error);
                self.skipped.lock().unwrap_or_else(PoisonError::into_inner).insert(diagnostic);
            }
            if flow.is_break() {
                return;
            }
        }
    }
}

fn mask_title(title: Option<String>, scanner: Option<&Scanner>) -> Option<String> {
    match scanner {
        Some(scanner) => title.map(|title| scanner.mask_title(&title)),
        None => title,
    }
}

fn iterate_turns(parsed_record: Option<ParsedRecord>) -> impl Iterator<Item = Turn> {
    parsed_record
        .into_iter()
        .flat_map(|parsed_record| parsed_record.turns)
        .filter(|turn| !turn.parts.is_empty())
}
