//! Registers written sessions with an agent that does not discover them from their files.

use std::collections::BTreeMap;

use crate::agents::PendingRegistration;
use crate::error::{Error, Result};
use crate::mode::Mode;
use crate::outcome::{FileDiagnostic, Outcome};
use crate::pipeline::stages::StageResult;
use crate::workspace::{AgentInstance, Workspace};

/// Registers all pending sessions of `instance` in one batch. A session whose registration fails
/// stays pending.
pub fn register_sessions(workspace: &Workspace, instance: &AgentInstance) -> StageResult {
    Outcome::collect_from(|outcome| register_pending(workspace, instance, outcome))
}

fn register_pending(
    workspace: &Workspace,
    instance: &AgentInstance,
    outcome: &mut Outcome,
) -> Result<()> {
    let state = workspace.repository.state();
    let Some(registry) = instance.agent.as_session_registry() else { return Ok(()) };
    let files = state.list_pending_registrations(&instance.key)?;
    let registrations = files.iter().filter_map(|file| {
        let project = file.cursor.as_ref().and_then(|cursor| cursor.project.clone());
        Some(PendingRegistration { entry: instance.get_entry(file)?, project })
    });
    let registrations: Vec<_> = registrations.collect();
    if registrations.is_empty() {
        return Ok(());
    }
    let results = match workspace.repository.mode() {
        Mode::Real => registry.register_sessions(&registrations),
        Mode::Dry => Vec::new(),
    };
    // Failures are grouped by message, because one cause, such as a missing program, often affects
    // thousands of sessions.
    let mut failures = BTreeMap::<String, RegistrationFailure>::new();
    state.run_transaction(|| {
        for (index, registration) in registrations.iter().enumerate() {
            let path = registration.entry.get_path();
            let cause = match results.get(index) {
                Some(Ok(())) => {
                    state.remove_pending_registration(&instance.key, &path)?;
                    continue;
                }
                Some(Err(cause)) => cause.clone(),
                None => Error::retry("registration is deferred to the next run"),
            };
            let failure = failures
                .entry(cause.message.clone())
                .or_insert(RegistrationFailure { cause, paths: Vec::new() });
            failure.paths.push(path);
        }
        Ok(())
    })?;
    for failure in failures.into_values() {
        outcome.waiting.insert(failure.into_diagnostic(instance));
    }
    Ok(())
}

/// The sessions whose registration failed with the same message.
struct RegistrationFailure {
    cause: Error,
    paths: Vec<String>,
}

impl RegistrationFailure {
    fn into_diagnostic(self, instance: &AgentInstance) -> FileDiagnostic {
        let Self { cause, paths } = self;
        let (location, subject) = match &paths[..] {
            [only] => (instance.get_full_path(only), "the session was written, but is".to_owned()),
            _ => (
                instance.agent.get_session_directory().to_owned(),
                format!("{} sessions were written, but are", paths.len()),
            ),
        };
        let message = format!("{subject} not registered with {}: {}", instance.name, cause.message);
        FileDiagnostic::new(location, Error { message, ..cause })
    }
}
