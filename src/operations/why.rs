//! Explains how far a session has got through the six stages.
//!
//! The real stages run on an overlay. What they would change is pending, and what they leave undone
//! is stopped.

mod dry_run;
mod explanation;
mod stages;
mod target;

use self::dry_run::DryRun;
pub use self::explanation::Explanation;
use self::stages::{StageExplainer, find_failure};
use self::target::{Target, find_last_session};
use crate::diagnosis::{
    find_moved_directories, find_other_history, find_unattended_failure, is_lock_held,
};
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::FileDiagnostic;
use crate::progress::Progress;
use crate::query::LIST_HINT;
use crate::repository::Repository;
use crate::sessions::find_forks;
use crate::workspace::Workspace;

/// Explains the session or the file that `argument` names, or else the latest session. It changes
/// nothing.
pub fn explain_session(
    config: &Config,
    env: &Environment,
    argument: Option<&str>,
    progress: &dyn Progress,
) -> Result<Explanation> {
    let workspace = Workspace::open(config, env, Mode::Dry, progress)?;
    let mut dry_run = DryRun::run_stages(&workspace)?;
    let mut problems = find_moved_directories(&workspace)?;
    // Another connection to a remote that has failed could block until its idle timeout.
    for remote in
        config.remotes.iter().filter(|remote| find_failure(&dry_run.merge, remote).is_none())
    {
        if let Ok(Some(problem)) = find_other_history(config, env, remote) {
            let message = format!("remote `{}`: {}", remote.name, problem.message);
            problems.push(Error { message, ..problem });
        }
    }
    let argument = &match argument {
        Some(argument) => argument.to_owned(),
        None => find_last_session(&workspace)?,
    };
    let forks = find_forks(&workspace)?;
    let Some(target) = Target::resolve_argument(&workspace, argument, &forks)? else {
        // Discover does not record a file that it cannot use.
        for FileDiagnostic { path, reason, hint } in dry_run.archive.skipped {
            if path.contains(argument) {
                problems.insert(
                    0,
                    Error { hint, ..Error::failed(format!("skipped {path}: {reason}")) },
                );
            }
        }
        problems.append(&mut dry_run.merge.failures);
        return Err(create_unknown_session_error(argument, problems));
    };

    let sides = target.list_sides(&forks);
    if sides.iter().filter(|side| !side.closed).count() > 1 {
        let ids = Vec::from_iter(sides.iter().flat_map(|side| side.fork_ids.iter().cloned()));
        let message = format!("the session has diverged into the sessions {}", ids.join(", "));
        problems.push(Error::failed(message).hint("`chronicle forks` shows the sides"));
    }
    let doctor_hint = "`chronicle doctor` repeats the checks in the timer's environment";
    problems.extend(find_unattended_failure(config, env).map(|error| error.hint(doctor_hint)));
    if is_lock_held(env)? {
        let message = format!("a run holds {}", Repository::get_lock_path(env).display());
        problems.push(Error::retry(message).hint("wait for the run; no other run can start"));
    }
    let explainer = StageExplainer::new(&workspace, &target, &dry_run)?;
    Ok(Explanation {
        steps: explainer.explain_stages(&sides)?,
        agent: target.agent,
        session: target.session,
        problems,
    })
}

/// Creates the error for an unknown session, with the `problems` that may hide the session.
fn create_unknown_session_error(argument: &str, problems: Vec<Error>) -> Error {
    let mut message =
        format!("no agent's directory, archive or remote has a session that matches `{argument}`");
    for problem in &problems {
        message += &format!("\n{}", problem.message);
    }
    let hint = problems.into_iter().find_map(|problem| problem.hint).unwrap_or_else(|| {
        format!("run `chronicle why` on the machine that has the session; {LIST_HINT}")
    });
    Error::usage(message).hint(hint)
}
