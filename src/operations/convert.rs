//! Converts a session of one agent into a new session of another agent.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::copy_privacy::check_copy_privacy;
use super::latest::open_workspace_or_overlay;
use super::load_conversation;
use crate::agents::{DirectoryNaming, Entry};
use crate::conversation::{ConversionInput, Exchange, OmittedCounts};
use crate::error::{Error, Result};
use crate::manifest::resolve_real_path;
use crate::outcome::Outcome;
use crate::pipeline::create_session;
use crate::query::{Conversation, QueryContext, SessionRef};

/// The session that a conversion created.
#[derive(Serialize)]
pub struct ConversionResult {
    /// The id of the source session.
    pub original: String,
    /// The id of the new session.
    pub id: String,
    /// The name of the target agent.
    pub agent: String,
    /// The path of the new transcript.
    pub path: PathBuf,
    /// The counts of the items that the conversion omitted.
    pub left_out: OmittedCounts,
}

/// Creates a session for the agent `target` with the conversation of `original`. Its project is
/// `project_override`, or the project of `original`.
pub fn convert_session(
    query_context: &QueryContext,
    original: &SessionRef,
    target: &str,
    project_override: Option<&Path>,
) -> Result<(ConversionResult, Outcome)> {
    let (conversation, mut outcome) = load_conversation(query_context, original)?;
    let Conversation { session, is_excluded, unknown_records, turns, subagents, .. } = conversation;
    if let Some(diagnostic) = outcome.skipped.first() {
        let message = format!(
            "cannot read session {} completely: {}: {}",
            session.id, diagnostic.path, diagnostic.reason
        );
        let hint = diagnostic.hint.as_deref().unwrap_or("run `chronicle verify --repair`");
        return Err(Error::failed(message).hint(hint));
    }
    let project = project_override
        .or(session.project.as_deref())
        .map(resolve_real_path)
        .ok_or_else(|| {
            Error::usage("the session's project directory is unknown")
                .hint("go to the project's directory, and add --here")
        })?;
    let workspace = open_workspace_or_overlay(query_context)?;
    check_copy_privacy(&workspace, &session, is_excluded, &project)?;
    let mut left_out =
        OmittedCounts { subagents: subagents.len(), unknown_records, ..OmittedCounts::default() };
    let exchanges = Exchange::from_turns(turns, &mut left_out);
    if exchanges.is_empty() {
        return Err(Error::usage(format!("session {} has no messages to convert", session.id))
            .hint("select another session"));
    }
    let id = Uuid::now_v7().to_string();
    let time = Timestamp::now();
    let input = ConversionInput { id: id.clone(), project, title: session.title, time, exchanges };

    let instance =
        workspace.instances.iter().find(|instance| instance.name.eq_ignore_ascii_case(target));
    let Some((instance, converter)) =
        instance.and_then(|instance| Some((instance, instance.agent.as_conversion_target()?)))
    else {
        let supported_instances = workspace
            .instances
            .iter()
            .filter(|instance| instance.agent.as_conversion_target().is_some());
        return Err(Error::usage(format!(
            "`{target}` is not a configured agent that supports conversion"
        ))
        .hint(format!(
            "choose one of: {}",
            Vec::from_iter(supported_instances.map(|instance| &*instance.name)).join(", ")
        )));
    };
    let (file, records) = converter.serialize_session(&input);
    let directory = match instance.agent.get_directory_naming() {
        DirectoryNaming::Carried => String::new(),
        _ => instance.derive_directory_name(&input.project),
    };
    let entry = instance.identify_file(&Entry::format_path(&directory, None, &file));
    let entry = entry.ok_or_else(|| {
        Error::failed(format!(
            "the converted file {file} does not match the session paths of {target}"
        ))
    })?;
    let text = String::from_iter(records.iter().map(|record| format!("{record}\n")));
    outcome.extend(create_session(&workspace, instance, &entry, text.as_bytes())?);
    let agent = instance.name.clone();
    let path = instance.get_full_path(&entry.get_path());
    Ok((ConversionResult { original: session.id, id, agent, path, left_out }, outcome))
}
