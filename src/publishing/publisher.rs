//! Converts archived segments into one remote's copies, which are redacted, encrypted or unchanged.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use git2::ObjectType;
use rayon::prelude::*;

use super::relabel::has_revealing_line_id;
use super::scan::{ScanResults, scan_groups};
use super::{Purpose, relabel_streams};
use crate::canonical::format_redaction_marker;
use crate::error::{Error, Result};
use crate::format::{Header, Segment, SegmentCodec, SessionGroupId, Stream};
use crate::manifest::{Remote, SecretAction};
use crate::remote::update_remote_catalog;
use crate::secrets::{Redacted, Scanner};
use crate::store::{Edit, History, PackWriter, format_outbox_ref};
use crate::workspace::Workspace;

pub struct Publisher<'a> {
    pub remote: &'a Remote,
    workspace: &'a Workspace<'a>,
    codec: SegmentCodec,
    action: SecretAction,
    /// The session groups in which the user has edited lines, loaded on first use.
    edited_groups: OnceLock<Result<HashSet<SessionGroupId>>>,
    scanner: OnceLock<Scanner>,
    scan_results: ScanResults,
}

/// The result of preparing one segment for the remote.
pub enum Prepared {
    /// The remote's copy of the segment.
    Ready(Box<Segment>),
    /// The segment was redacted, and one of its line ids would confirm a guess at the secret.
    NeedsNewLineIds,
    /// The segment cannot be read.
    Unreadable(Error),
}

impl<'a> Publisher<'a> {
    pub fn new(workspace: &'a Workspace, remote: &'a Remote, codec: SegmentCodec) -> Self {
        Self {
            remote,
            workspace,
            codec,
            action: remote.secret_action,
            edited_groups: OnceLock::new(),
            scanner: OnceLock::new(),
            scan_results: ScanResults::default(),
        }
    }

    /// Makes the publisher redact secrets, regardless of `secrets.action`.
    pub fn with_redaction(self) -> Self {
        Self { action: SecretAction::Redact, ..self }
    }

    /// Scans the session `groups` that are published next, if the action is `Redact`.
    pub fn scan_secrets(&mut self, groups: &[&[Segment]]) -> Result<()> {
        if self.action == SecretAction::Redact {
            self.scan_results = scan_groups(self.workspace, self.get_scanner(), groups)?;
        }
        Ok(())
    }

    /// Returns the header of the first of `segments` that has a secret or is unreadable, with the
    /// error. Returns `None` unless the action is `Block`.
    pub fn find_blocking_secret<'s>(
        &mut self,
        segments: &'s [Segment],
    ) -> Result<Option<(&'s Header, Error)>> {
        if self.action != SecretAction::Block || segments.is_empty() {
            return Ok(None);
        }
        self.scan_results = scan_groups(self.workspace, self.get_scanner(), &[segments])?;
        Ok(segments.par_iter().find_map_first(|segment| {
            let cause = match self.redact_segment(segment) {
                Ok(Some(found)) if !found.kinds.is_empty() => create_blocked_error(&found.kinds),
                Ok(_) => return None,
                Err(unreadable) => unreadable,
            };
            Some((&segment.header, cause))
        }))
    }

    /// Prepares each of `segments`, and adds the remote's copy to `pack` if it differs from the
    /// archived blob.
    pub fn prepare_segments(
        &self,
        pack: &PackWriter,
        segments: &[Segment],
        checks_line_ids: bool,
    ) -> Result<Vec<Prepared>> {
        let prepare = |segment| self.prepare_segment(pack, segment, checks_line_ids);
        segments.par_iter().with_max_len(1).map(prepare).collect()
    }

    /// Adds a commit with the `prepared` segments and `edits` to the outbox, unless both are empty.
    pub fn commit_segments(
        &self,
        pack: PackWriter,
        prepared: &[Segment],
        mut edits: Vec<Edit>,
        history: History,
    ) -> Result<()> {
        for segment in prepared {
            edits.push((self.codec.format_path(segment)?, Some(segment.id)));
        }
        if edits.is_empty() {
            return Ok(());
        }
        let repository = &self.workspace.repository;
        let name = &self.remote.storage_name;
        repository.store().create_commit(
            pack,
            &format_outbox_ref(name),
            repository.get_remote_head(name)?,
            history,
            &edits,
        )?;
        update_remote_catalog(self.workspace, self.remote, prepared)
    }

    /// Assigns the archived `segments` line ids that are derived from their redacted text.
    pub fn derive_public_line_ids(&self, segments: &[Segment]) -> Result<()> {
        let mut first_lines = BTreeMap::<Stream, u32>::new();
        for Segment { header, .. } in segments {
            let first_line = first_lines.entry(header.stream.clone()).or_insert(header.start.line);
            *first_line = header.start.line.min(*first_line);
        }
        let targets: HashSet<_> = segments.iter().map(|segment| segment.id).collect();
        let load_body = |segment: &Segment| match self.redact_for_remote(segment)? {
            Some(redacted) => Ok(redacted.body),
            None => self.workspace.repository.store().read_body(segment),
        };
        let purpose = Purpose::Redact { targets: &targets, load_body: &load_body };
        relabel_streams(self.workspace, &Vec::from_iter(first_lines), purpose)?;
        Ok(())
    }

    /// Returns whether the remote's `copy` of a segment reveals anything that the current rules
    /// would redact.
    pub fn is_outdated(&self, copy: &Segment) -> Result<bool> {
        let blob = self.workspace.repository.store().read_object(copy.id)?;
        let body = Segment::decompress_body(&self.codec.decode_blob(blob.data())?)?;
        if copy.header.redacted > 0 && has_revealing_line_id(self.workspace, copy, &body) {
            return Ok(true);
        }
        Ok(self.scan_results.redact_segment(self.get_scanner(), copy, || Ok(body))?.is_some())
    }

    fn prepare_segment(
        &self,
        pack: &PackWriter,
        segment: &Segment,
        checks_line_ids: bool,
    ) -> Result<Prepared> {
        match self.rewrite_segment(segment, checks_line_ids) {
            Ok(Rewritten::Unchanged) => Ok(Prepared::Ready(Box::new(segment.clone()))),
            Ok(Rewritten::NeedsNewLineIds) => Ok(Prepared::NeedsNewLineIds),
            Ok(Rewritten::Changed(header, bytes)) => {
                let id = pack.add(ObjectType::Blob, &self.codec.encode_blob(&bytes)?)?;
                Ok(Prepared::Ready(Box::new(Segment::new(id, *header, segment.line_ids.clone()))))
            }
            Err(cause) => Ok(Prepared::Unreadable(cause)),
        }
    }

    fn rewrite_segment(&self, segment: &Segment, checks_line_ids: bool) -> Result<Rewritten> {
        let store = self.workspace.repository.store();
        let is_revealing =
            |body: &[u8]| checks_line_ids && has_revealing_line_id(self.workspace, segment, body);
        if let Some(Redacted { header, body, .. }) = self.redact_for_remote(segment)? {
            if is_revealing(&body) {
                return Ok(Rewritten::NeedsNewLineIds);
            }
            let header = self.remove_unsent_positions(&header)?.unwrap_or(header);
            return Rewritten::compress(header, segment, &body);
        }
        // A segment that was redacted in format 1 still has the line ids of the original.
        let was_redacted = self.action == SecretAction::Redact && segment.header.redacted > 0;
        if was_redacted && is_revealing(&store.read_body(segment)?) {
            return Ok(Rewritten::NeedsNewLineIds);
        }
        if let Some(header) = self.remove_unsent_positions(&segment.header)? {
            return Rewritten::compress(
                header,
                segment,
                &Segment::decompress_body(store.read_object(segment.id)?.data())?,
            );
        }
        if self.codec.0.is_none() {
            return Ok(Rewritten::Unchanged);
        }
        let bytes = store.read_object(segment.id)?.data().to_vec();
        Ok(Rewritten::Changed(Box::new(segment.header.clone()), bytes))
    }

    fn remove_unsent_positions(&self, header: &Header) -> Result<Option<Header>> {
        if header.replaces.is_none() && header.transcript.is_none() {
            return Ok(None);
        }
        let repository = &self.workspace.repository;
        let edited_groups =
            self.edited_groups.get_or_init(|| repository.state().list_edited_groups());
        if !edited_groups.as_ref().map_err(Error::clone)?.contains(&header.stream.group_id) {
            return Ok(None);
        }
        repository.remove_unsent_positions(header)
    }

    /// Returns the text to publish for `segment`, or `None` if it equals the archived text.
    fn redact_for_remote(&self, segment: &Segment) -> Result<Option<Redacted>> {
        if self.action != SecretAction::Redact && !segment.annotations.is_retracted {
            return Ok(None);
        }
        self.redact_segment(segment)
    }

    fn redact_segment(&self, segment: &Segment) -> Result<Option<Redacted>> {
        if segment.annotations.is_retracted {
            return Ok(Some(create_placeholder(segment)));
        }
        let load_body = || self.workspace.repository.store().read_body(segment);
        self.scan_results.redact_segment(self.get_scanner(), segment, load_body)
    }

    fn get_scanner(&self) -> &Scanner {
        let config = self.workspace.config;
        self.scanner.get_or_init(|| Scanner::new(&config.secrets).with_agents(&config.agents))
    }
}

/// The result of rewriting a segment for the remote, before encryption.
enum Rewritten {
    /// The archived blob is published unchanged.
    Unchanged,
    /// The header and the zstd bytes of the remote's copy.
    Changed(Box<Header>, Vec<u8>),
    NeedsNewLineIds,
}

impl Rewritten {
    fn compress(header: Header, original: &Segment, body: &[u8]) -> Result<Self> {
        let bytes = Segment::compress_segment(&header, &original.line_ids, body)?;
        Ok(Self::Changed(Box::new(header), bytes))
    }
}

fn create_blocked_error(kinds: &[String]) -> Error {
    let kinds = kinds.join(", ");
    Error::failed(format!(
        "the session or project memory is withheld, because it contains a secret ({kinds})"
    ))
    .hint(
        "see `chronicle secrets`, then remove the secret, `forget` the session, add to \
         `secrets.allow` or set `secrets.action: redact`",
    )
}

/// Returns the placeholder that is published for the retracted version `segment`, which later
/// versions refer to as a parent.
fn create_placeholder(segment: &Segment) -> Redacted {
    let header =
        Header { redacted: 1, title: None, inherited: Vec::new(), ..segment.header.clone() };
    // Line ids are derived from the body, and two versions with the same parents must have
    // different ids.
    let body = format!("{} {}\n", format_redaction_marker("edited"), header.derive_origin_id())
        .into_bytes();
    Redacted { header, body, kinds: Vec::new() }
}
