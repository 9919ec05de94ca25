//! Writes copies of sessions under another model provider. Each copy is a separate session.

use std::cmp::Reverse;
use std::collections::HashSet;

use uuid::Uuid;

use super::destination::Destination;
use super::effects::save_effects;
use super::plan::{FilePlan, OnError, Operation, SegmentArena, Trigger};
use crate::agents::Entry;
use crate::canonical::Record;
use crate::digest::compute_digest;
use crate::error::{Error, Result};
use crate::format::{Base, SessionGroupId};
use crate::outcome::Outcome;
use crate::pipeline::stages::StageResult;
use crate::pipeline::stages::materialize::writer::Writer;
use crate::sessions::SessionCopy;
use crate::workspace::{AgentInstance, Session, Workspace};

/// The UUID version of a copy's id.
const COPY_ID_VERSION: uuid::Version = uuid::Version::Sha1;

/// The sessions of one agent instance that need a copy.
pub struct CopyRequest<'a> {
    originals: Vec<Original<'a>>,
    provider: &'a str,
    trigger: Trigger,
}

/// A session that can be copied.
struct Original<'a> {
    session: Session<'a>,
    provider: String,
    copy: Entry,
}

impl<'a> CopyRequest<'a> {
    /// Selects the `sessions` that need a copy under `provider`. Unless `is_bulk` is set, any other
    /// session is an error.
    pub fn new(
        workspace: &Workspace,
        instance: &AgentInstance,
        mut sessions: Vec<Session<'a>>,
        provider: &'a str,
        is_bulk: bool,
    ) -> Result<Self> {
        // If a session id has several files, only the most recently active file is copied.
        sessions.sort_by_key(|session| {
            let last_activity = session.branch.get_last_header().map(|header| header.active);
            (session.id.clone(), Reverse(last_activity))
        });
        sessions.dedup_by(|left, right| left.id == right.id);

        let destination = Destination::new(workspace, instance)?;
        let mut originals = Vec::new();
        for session in sessions {
            let id = session.id.clone();
            let reason = match read_original(&destination, session, provider)? {
                Some(original) if is_bulk || original.provider != provider => {
                    originals.push(original);
                    continue;
                }
                None if is_bulk => continue,
                Some(_) => format!("has the provider `{provider}` already"),
                None => "belongs to a subagent, or is not bound to a provider".to_owned(),
            };
            return Err(Error::usage(format!("the session {id} {reason}"))
                .hint("name only sessions that need a copy, or use --project"));
        }
        // A copy that has not been continued is the same conversation as its original.
        originals.sort_by_key(|original| {
            (original.provider != provider, is_copy_id(&original.session.id))
        });
        let mut seen_tips = HashSet::new();
        originals.retain(|original| seen_tips.insert(original.session.branch.tip));
        originals.retain(|original| original.provider != provider);
        let trigger = if is_bulk { Trigger::Sync } else { Trigger::Request };
        Ok(Self { originals, provider, trigger })
    }

    pub fn is_empty(&self) -> bool {
        self.originals.is_empty()
    }

    /// Returns the sessions that the originals continue.
    pub fn list_bases(&self) -> Vec<Base> {
        let headers =
            self.originals.iter().flat_map(|original| original.session.branch.list_headers());
        headers.filter_map(|header| header.base.clone()).collect()
    }
}

/// Writes the copies that the archive lacks, and returns all that exist afterwards.
pub fn write_copies(
    workspace: &Workspace,
    instance: &AgentInstance,
    request: &CopyRequest,
) -> StageResult<Vec<SessionCopy>> {
    Outcome::collect_from(|outcome| {
        let destination = Destination::new(workspace, instance)?;
        let arena = SegmentArena::new();
        let mut writer = Writer::new(&destination, request.trigger);
        let mut copies = Vec::new();
        for Original { session, copy, .. } in &request.originals {
            let id = derive_copy_id(&session.id, request.provider);
            let group_id = SessionGroupId::from_session_id(&id);
            let is_new = workspace
                .repository
                .state()
                .list_stream_activity(&instance.name, Some(group_id))?
                .is_empty();
            if is_new {
                let operation = Operation::CopyLog {
                    lines: session.branch.clone(),
                    provider: request.provider,
                };
                let planner = writer.create_planner(&arena);
                let plan = FilePlan::collect_steps(copy.get_path(), OnError::Skip, |steps| {
                    planner.add_write(steps, copy, operation)
                });
                if !writer.apply_plan(vec![plan]) {
                    continue;
                }
            }
            copies.push(SessionCopy { original: session.id.clone(), id, is_new });
        }
        save_effects(&destination, vec![writer.effects], outcome)?;
        Ok(copies)
    })
}

/// Reads the provider of `session`, and finds the file for its copy under `new_provider`.
fn read_original<'a>(
    destination: &Destination,
    session: Session<'a>,
    new_provider: &str,
) -> Result<Option<Original<'a>>> {
    let Destination { workspace, instance, .. } = destination;
    let schema = instance.get_schema();
    let Some(last_header) = session.branch.get_last_header() else { return Ok(None) };
    let directory = destination.get_directory_name(&session.branch);
    let entry =
        instance.validate_incoming_path(&directory, Some(&session.id), &last_header.stream.file)?;
    let id = derive_copy_id(&session.id, new_provider);
    let mapper = instance.create_mapper(&workspace.machine.home, &entry);
    // The first record determines whether the session can be copied. The outer `None` means that no
    // record has been read yet.
    let mut copy: Option<Option<Entry>> = None;
    let mut provider = None;
    destination.render_lines(&mapper, &entry, &session.branch, &mut |lines| {
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let record = Record::scan(line, schema);
            let create_entry =
                || instance.agent.as_provider_copy()?.create_copy_entry(&entry, &record, &id);
            if copy.get_or_insert_with(create_entry).is_none() {
                break;
            }
            if let Some(field) = schema.locate_provider_fields(&record).pop() {
                provider = Some(String::from_utf8_lossy(&line[field]).into_owned());
            }
        }
        Ok(())
    })?;
    let Some((copy, provider)) = copy.flatten().zip(provider) else { return Ok(None) };
    let copy = instance.validate_incoming_path(&copy.directory, Some(&id), &copy.file)?;
    Ok(Some(Original { session, provider, copy }))
}

/// Returns a deterministic UUID, so that all machines create the same copy of `original`.
fn derive_copy_id(original: &str, provider: &str) -> String {
    let derive_half =
        |salt: &[u8]| compute_digest([salt, original.as_bytes(), b" ", provider.as_bytes()]);
    // The UUID variant occupies a whole hexadecimal digit, which is always 8.
    let low_half = derive_half(b"low") & (u64::MAX >> 4) | 8 << 60;
    let uuid = Uuid::from_u64_pair(derive_half(b"high"), low_half);
    uuid::Builder::from_u128(uuid.as_u128()).with_version(COPY_ID_VERSION).into_uuid().to_string()
}

fn is_copy_id(id: &str) -> bool {
    Uuid::try_parse(id).is_ok_and(|uuid| uuid.get_version() == Some(COPY_ID_VERSION))
}
