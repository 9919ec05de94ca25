//! Prepares a session for its agent, and builds the command that resumes it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::checkout::list_checkout_warnings;
use super::project::{find_working_directory, get_recorded_project, is_misplaced};
use super::restore::restore_in_workspace;
use super::unread::{UnreadFile, UnreadFiles};
use crate::agents::{self, Launch, Resumed};
use crate::conversation::Anchor;
use crate::error::{Error, Result};
use crate::format::SessionGroupId;
use crate::index::Depth;
use crate::manifest::{AgentConfig, resolve_real_path};
use crate::mode::Mode;
use crate::outcome::{FileDiagnostic, Outcome};
use crate::pipeline::{fetch_with_timeout, materialize_pending};
use crate::query::{GitRevision, QueryContext, Selection, SessionRef};
use crate::sessions::SessionSummary;
use crate::workspace::Workspace;

/// The total time for fetching from all remotes.
const FETCH_TIMEOUT: Duration = Duration::from_secs(4);

/// The name and the value of an environment variable.
type EnvironmentVariable = (&'static str, PathBuf);

/// The command that resumes a session, with its working directory and environment.
#[derive(Serialize)]
pub struct ResumeCommand {
    /// The session to resume.
    pub session: SessionSummary,
    /// The session's git branch and last commit.
    #[serde(flatten)]
    pub revision: GitRevision,
    /// The working directory of `command`.
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    /// The environment variable that sets the agent's directory, if that is not the default.
    pub variable: Option<EnvironmentVariable>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Whether the archive has turns of the session that could not be written to its files.
    pub stale: bool,
    /// The remotes that could not be fetched, and how the working tree differs from `revision`.
    pub warnings: Vec<String>,
}

impl ResumeCommand {
    /// Formats the directory change, the variable and the command as one shell command line.
    pub fn to_shell_command(&self) -> Result<String> {
        let quote = |word: &str| match shlex::try_quote(word) {
            Ok(quoted) if !word.contains(char::is_control) => Ok(quoted.into_owned()),
            _ => Err(Error::usage(format!(
                "{word:?} contains a control character and cannot be quoted for a shell"
            ))
            .hint("resume without --print")),
        };
        let mut words = vec!["cd".into(), quote(&self.directory.to_string_lossy())?, "&&".into()];
        if let Some((name, value)) = &self.variable {
            words.push(format!("{name}={}", quote(&value.to_string_lossy())?));
        }
        words.extend(self.command.iter().map(|word| quote(word)).collect::<Result<Vec<_>>>()?);
        Ok(words.join(" "))
    }
}

/// Fetches the remotes, restores `target` if it has no local file, and returns the command that
/// resumes it in `directory_override` or in its project. The outcome lists the files that could not
/// be read or written.
pub fn prepare_resume(
    query_context: &QueryContext,
    target: &SessionRef,
    directory_override: Option<&Path>,
) -> Result<(ResumeCommand, Outcome)> {
    // Turns that were deferred while the session was open must be written before it is reopened.
    let workspace = Workspace::open_waiting_for_lock(
        query_context.config,
        query_context.env,
        Mode::Real,
        query_context.progress,
    )?;
    let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
    let mut materialize_outcome = fetch_with_timeout(&workspace, FETCH_TIMEOUT)?;
    let fetch_failures = std::mem::take(&mut materialize_outcome.failures);
    let mut warnings = Vec::from_iter(fetch_failures.iter().map(format_fetch_warning));
    materialize_outcome.extend(materialize_pending(&workspace)?);
    let find_session = |target: &SessionRef| {
        query_context
            .query_archive(Depth::Sessions, |engine| engine.find_resumable_session(target))
            .map(|(session, _)| session)
    };
    let mut session: SessionSummary = find_session(target).map_err(|mut error| {
        error.message.extend(warnings.iter().flat_map(|warning| ["\n", warning]));
        unread_files.annotate_error(error)
    })?;
    check_reopening(target, &session)?;
    if is_misplaced(&workspace, &session)? {
        // A restore moves the file to its project.
        let selection = Selection::Sessions(vec![SessionRef::Id(session.id.clone())]);
        materialize_outcome.extend(restore_in_workspace(
            query_context,
            &workspace,
            &selection,
            false,
        )?);
        materialize_outcome.extend(materialize_pending(&workspace)?);
        session = find_session(&SessionRef::Id(session.id.clone()))?;
    }
    let directory = match directory_override {
        Some(directory) => directory.to_owned(),
        None => find_working_directory(&workspace, &session)?,
    };
    // The agent has to be told if its file names another directory.
    let recorded_project = get_recorded_project(&workspace, &session)?.or(session.project.clone());
    let is_recorded =
        recorded_project.as_deref().map(resolve_real_path) == Some(resolve_real_path(&directory));
    let directory_override = (!is_recorded).then_some(directory.as_path());

    let mut outcome;
    if session.path.is_none() {
        outcome = restore_in_workspace(
            query_context,
            &workspace,
            &Selection::Sessions(vec![SessionRef::Id(session.id.clone())]),
            false,
        )?;
        session = find_session(&SessionRef::Id(session.id.clone()))?;
    } else {
        outcome = filter_by_session(&workspace, materialize_outcome, &session)?;
        unread_files.add_to_outcome(&mut outcome, |file| match target {
            SessionRef::Id(_) => file.belongs_to_summary(&session),
            // The most recent session may be in any transcript that was not read.
            SessionRef::Last => file.may_contain_transcript() || file.belongs_to_summary(&session),
        });
    }
    let stale = outcome.postponed.contains(&session.id);
    let Some(file) = &session.path else {
        let diagnostic = outcome.skipped.iter().chain(&outcome.waiting).next();
        let cause = diagnostic.map_or(String::new(), |diagnostic| {
            format!(": {}: {}", diagnostic.path, diagnostic.reason)
        });
        return Err(Error::failed(format!("cannot write the session {}{cause}", session.id)).hint(
            diagnostic
                .and_then(|diagnostic| diagnostic.hint.as_deref())
                .unwrap_or("run `chronicle verify`"),
        ));
    };
    let (command, variable) = build_command(query_context, &session, file, directory_override)?;
    let (revision, _) = query_context.query_archive(Depth::Sessions, |engine| {
        engine.find_revision(&SessionRef::Id(session.id.clone()))
    })?;
    warnings.extend(list_checkout_warnings(&directory, &revision));
    Ok((
        ResumeCommand { session, revision, directory, variable, command, stale, warnings },
        outcome,
    ))
}

/// Fails if `session` is a closed side that `target` does not name by its fork id. The user may not
/// know that another machine has closed it.
fn check_reopening(target: &SessionRef, session: &SessionSummary) -> Result<()> {
    let (SessionRef::Id(text), Some(fork_id)) = (target, &session.fork_id) else { return Ok(()) };
    let is_fork_id = SessionGroupId::from_fork_id(&session.id).is_some()
        || !session.id.starts_with(Anchor::split_hit(text).0);
    if !session.closed || is_fork_id {
        return Ok(());
    }
    let message = format!("`forks keep` has closed this machine's side of session {}", session.id);
    Err(Error::usage(message).hint(format!(
        "`chronicle list` shows the side that was kept; `chronicle resume {fork_id}` reopens this one"
    )))
}

fn format_fetch_warning(failure: &Error) -> String {
    let cause = Vec::from_iter(failure.message.split_whitespace()).join(" ");
    format!("could not fetch, so turns from other machines may be missing: {cause}")
}

/// Returns the command that resumes `session` from `file`, and its [`ResumeCommand::variable`].
fn build_command(
    query_context: &QueryContext,
    session: &SessionSummary,
    file: &Path,
    directory_override: Option<&Path>,
) -> Result<(Vec<String>, Option<EnvironmentVariable>)> {
    let build_launch = |agent: &AgentConfig| {
        agents::create_agent(agent, query_context.env)
            .as_resumable()?
            .build_resume_command(&Resumed { id: &session.id, file, directory_override })
    };
    let agent = query_context.config.agents.iter().find(|agent| agent.name == session.agent);
    let Some((agent, Launch { command, directory: directory_variable })) =
        agent.and_then(|agent| Some((agent, build_launch(agent)?)))
    else {
        return Err(Error::usage(format!(
            "{} can resume a session only in its original project directory",
            session.agent
        ))
        .hint(format!(
            "move the project to its recorded path, or use `chronicle convert {} --here`",
            session.id
        )));
    };
    let default_variable =
        build_launch(&AgentConfig { root: None, ..agent.clone() }).map(|launch| launch.directory);
    let is_default = default_variable.as_ref() == Some(&directory_variable);
    let variable = if is_default { None } else { Some(directory_variable) };
    Ok((command, variable))
}

/// Keeps the diagnostics in `outcome` that concern `session`. Other skipped files become notices.
fn filter_by_session(
    workspace: &Workspace,
    mut outcome: Outcome,
    session: &SessionSummary,
) -> Result<Outcome> {
    let concerns_session = |diagnostic: &FileDiagnostic| -> Result<bool> {
        let file = UnreadFile::from_diagnostic(workspace, diagnostic.clone())?;
        Ok(file.is_some_and(|file| file.belongs_to_summary(session)))
    };
    for diagnostic in std::mem::take(&mut outcome.skipped) {
        if concerns_session(&diagnostic)? {
            outcome.skipped.insert(diagnostic);
        } else {
            outcome.notices.insert(format!("skipped {}: {}", diagnostic.path, diagnostic.reason));
        }
    }
    for diagnostic in std::mem::take(&mut outcome.waiting) {
        if concerns_session(&diagnostic)? {
            outcome.waiting.insert(diagnostic);
        }
    }
    Ok(outcome)
}
