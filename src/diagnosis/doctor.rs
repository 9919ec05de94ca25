//! Named checks of the prerequisites of syncing. To add a check, write a function and list the
//! function in [`CHECKS`].

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::check::{Check, CheckStatus};
use super::timer::{TIMER_CHECKS, TIMER_VARIABLE, check_timer};
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::manifest::{Config, Environment, ManifestError, Remote};
use crate::mode::Mode;
use crate::remote::{PendingReplacement, create_public_error, describe_access, requires_privacy};
use crate::repository::Repository;
use crate::store::{Store, format_tip_ref};
use crate::transport::{Endpoint, Visibility};
use crate::workspace::{AgentInstance, Workspace};

/// The name and the scope of each check.
const CHECKS: &[(&str, Scope)] = &[
    ("agent", Scope::Agent(check_session_directory)),
    ("moved", Scope::Manifest(super::moved_directories::check_moved_directories)),
    ("hook", Scope::Agent(super::hooks::check_hook)),
    ("read", Scope::Remote(check_fetch)),
    ("write", Scope::Remote(check_push)),
    ("branch", Scope::Remote(super::branches::check_branches)),
    ("public", Scope::Remote(check_visibility)),
    ("keys", Scope::Remote(check_keys)),
    ("size", Scope::Remote(check_size)),
    ("schedule", Scope::Manifest(super::schedule::check_schedule)),
    ("runs", Scope::Manifest(super::runs::check_runs)),
    ("lock", Scope::Machine(check_lock)),
    ("disk", Scope::Machine(check_disk_space)),
];

/// The maximum repository size, in bytes, that each host recommends.
const HOST_LIMITS: [(&str, u64); 2] = [("github.com", 5 << 30), ("gitlab.com", 10 << 30)];
/// A run writes in batches, and needs disk space for one batch.
const RECOMMENDED_FREE_BYTES: u64 = 1 << 30;
const MIN_FREE_BYTES: u64 = 32 << 20;

enum Scope {
    Machine(fn(&Environment) -> Result<Check>),
    Manifest(fn(&Config, &Environment) -> Result<Check>),
    Agent(fn(&AgentInstance, &Environment) -> Result<Check>),
    Remote(fn(&Config, &Environment, &Remote) -> Result<Check>),
}

/// Runs every check without modifying anything. `loaded` is the result of loading the file
/// `manifest`.
pub fn run_checks(
    manifest: &Path,
    loaded: &Result<Config, ManifestError>,
    env: &Environment,
) -> Vec<Check> {
    let mut checks =
        vec![Check::from_result("manifest", None, Ok(check_manifest(manifest, loaded)))];
    let agents = loaded.as_ref().map(|config| find_agents_in_use(config, env)).unwrap_or_default();
    let is_for_timer = env.get_variable(TIMER_VARIABLE).is_some();
    for &(name, ref scope) in CHECKS {
        if is_for_timer && !TIMER_CHECKS.contains(&name) {
            continue;
        }
        let create_skipped_check = |reason, next| {
            Check::from_result(
                name,
                None,
                Ok(Check::with_status(CheckStatus::Skipped, reason, next)),
            )
        };
        match (scope, loaded) {
            (Scope::Machine(check), _) => checks.push(Check::from_result(name, None, check(env))),
            (_, Err(_)) => checks.push(create_skipped_check(
                "the check requires a valid manifest",
                "fix the errors in the manifest",
            )),
            (Scope::Manifest(check), Ok(config)) => {
                checks.push(Check::from_result(name, None, check(config, env)))
            }
            (Scope::Agent(check), Ok(_)) => {
                if agents.is_empty() {
                    checks.push(create_skipped_check(
                        "no agent has a directory on this machine yet",
                        "if an agent keeps its sessions elsewhere, set its `root` in the manifest",
                    ));
                }
                for agent in &agents {
                    checks.push(Check::from_result(name, Some(&agent.name), check(agent, env)));
                }
            }
            (Scope::Remote(_), Ok(config)) if config.remotes.is_empty() => {
                checks.push(create_skipped_check(
                    "there is no remote",
                    "add one under `remotes` in the manifest",
                ));
            }
            (Scope::Remote(check), Ok(config)) => {
                checks.extend(config.remotes.iter().map(|remote| {
                    Check::from_result(name, Some(&remote.name), check(config, env, remote))
                }))
            }
        }
    }
    if let Ok(config) = loaded
        && !is_for_timer
        && let Some(result) = check_timer(config, manifest, env, &checks).transpose()
    {
        checks.push(Check::from_result("timer", None, result));
    }
    checks
}

/// Returns the agents that have a directory on this machine or a `root` in the manifest. Every
/// built-in agent is enabled by default, and most users have only one or two.
fn find_agents_in_use(config: &Config, env: &Environment) -> Vec<AgentInstance> {
    // A dangling link or an unreadable parent is a problem to report, not a missing agent.
    let is_missing = |path: &Path| {
        path.symlink_metadata().is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
    };
    let has_declared_root =
        |name: &str| config.agents.iter().any(|agent| agent.name == name && agent.root.is_some());
    let mut agents = AgentInstance::list_enabled(config, env);
    agents.retain(|instance| {
        let directories =
            [instance.agent.get_session_directory(), instance.agent.get_config_directory()];
        has_declared_root(&instance.name) || !directories.into_iter().all(is_missing)
    });
    agents
}

fn check_manifest(path: &Path, loaded: &Result<Config, ManifestError>) -> Check {
    match loaded {
        Err(error) => {
            let first = error.problems().first().map(|first| format!(": {first}"));
            let detail = format!("{error}{}", first.unwrap_or_default());
            Check::with_status(
                CheckStatus::Failed,
                detail,
                "`chronicle validate` shows each error with its location",
            )
        }
        Ok(config) if path.exists() => {
            Check::ok(format!("{} is valid for the machine `{}`", path.display(), config.machine))
        }
        Ok(_) => Check::with_status(
            CheckStatus::Warning,
            format!("{} does not exist, so history stays on this machine", path.display()),
            "write one with `chronicle init`",
        ),
    }
}

fn check_session_directory(instance: &AgentInstance, _: &Environment) -> Result<Check> {
    let directory = instance.agent.get_session_directory();
    let listed = match fs::read_dir(directory) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        listed => Some(listed.context(|| format!("cannot read {}", directory.display()))?),
    };
    disk::check_writable(find_existing_ancestor(directory))?;
    Ok(match listed {
        Some(_) => Check::ok(format!("{} can be read and written", directory.display())),
        None => Check::with_status(
            CheckStatus::Warning,
            format!("{} does not exist yet", directory.display()),
            "if the agent keeps its sessions elsewhere, set its `root` in the manifest",
        ),
    })
}

fn check_fetch(_: &Config, env: &Environment, remote: &Remote) -> Result<Check> {
    let fetch = Endpoint::new(remote, env)?.connect_to_fetch()?;
    let empty = if fetch.get_refs().is_empty() { ", and is empty" } else { "" };
    Ok(Check::ok(format!("{} answers{empty}", remote.url)))
}

fn check_push(_: &Config, env: &Environment, remote: &Remote) -> Result<Check> {
    Endpoint::new(remote, env)?.check_push()?;
    if PendingReplacement::new(remote, env).has_record() {
        return Err(Error::failed(
            "it has refused a forced push, so its old commits are still readable",
        )
        .hint("allow forced pushes on the branch, then run `chronicle run`"));
    }
    Ok(Check::ok("it lets this machine begin a push"))
}

fn check_visibility(_: &Config, env: &Environment, remote: &Remote) -> Result<Check> {
    if remote.public {
        return Ok(Check::ok("not checked, because the manifest says `public: true`"));
    }
    if !requires_privacy(remote) {
        return Ok(Check::ok("not checked, because the history is encrypted"));
    }
    match Endpoint::new(remote, env)?.probe_visibility(env) {
        Ok(Visibility::Public) => Err(create_public_error()),
        Ok(Visibility::Private) => Ok(Check::ok("it cannot be read without a login")),
        Ok(Visibility::Unknown) => Ok(Check::ok("not checked, because its host cannot be asked")),
        Err(error) => Ok(Check::with_status(
            CheckStatus::Warning,
            format!("cannot check whether the remote is publicly readable: {}", error.message),
            "make sure that the repository is private",
        )),
    }
}

fn check_keys(config: &Config, env: &Environment, remote: &Remote) -> Result<Check> {
    let workspace = Workspace::from_repository(config, env, Repository::open(env, Mode::Dry)?, &());
    describe_access(&workspace, remote).map(Check::ok)
}

fn check_size(_: &Config, env: &Environment, remote: &Remote) -> Result<Check> {
    let directory = Repository::get_store_path(env);
    let store = directory.exists().then(|| Store::open(&directory)).transpose()?;
    let tip = store
        .as_ref()
        .map(|store| store.get_reference(&format_tip_ref(&remote.storage_name)))
        .transpose()?;
    let Some((store, tip)) = store.zip(tip.flatten()) else {
        return Ok(Check::with_status(
            CheckStatus::Skipped,
            "nothing was pushed to or fetched from the remote yet",
            "run `chronicle run`",
        ));
    };
    let files = store.compare_trees(None, store.get_commit_tree(Some(tip))?)?.added;
    let size = files.iter().map(|(_, id)| store.get_object_size(*id)).sum::<Result<usize>>()?;
    Ok(check_size_limit(&remote.url, size as u64))
}

fn check_size_limit(url: &str, size: u64) -> Check {
    let size_detail = format!("the remote held {} at the last run", format_size(size));
    let has_host = |host| url.split(['/', ':', '@']).any(|part| part == host);
    let Some((host, limit)) = HOST_LIMITS.into_iter().find(|(host, _)| has_host(*host)) else {
        return Check::ok(size_detail);
    };
    let detail =
        format!("{size_detail}, of the {} that {host} expects at most", format_size(limit));
    if size < limit / 5 * 4 {
        return Check::ok(detail);
    }
    let next = "remove large sessions with `chronicle forget --purge`, or move to another host";
    Check::with_status(CheckStatus::Warning, detail, next)
}

fn check_lock(env: &Environment) -> Result<Check> {
    if !is_lock_held(env)? {
        return Ok(Check::ok("it is free"));
    }
    Ok(Check::with_status(
        CheckStatus::Warning,
        format!("a run holds {}", Repository::get_lock_path(env).display()),
        "wait for the run or, if the run hangs, terminate its process; do not delete the file",
    ))
}

/// Returns whether a process holds the run lock, without creating its file.
pub fn is_lock_held(env: &Environment) -> Result<bool> {
    let path = Repository::get_lock_path(env);
    let describe_failure = || format!("cannot lock {}", path.display());
    let file = match File::options().append(true).open(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(false),
        opened => opened.context(describe_failure)?,
    };
    Ok(!disk::lock_with_timeout(&file, Duration::ZERO).context(describe_failure)?)
}

fn check_disk_space(env: &Environment) -> Result<Check> {
    let mut minimum = (u64::MAX, env.get_data_directory());
    for directory in [env.get_data_directory(), env.get_state_directory()] {
        disk::check_writable(find_existing_ancestor(&directory))?;
        let stats =
            rustix::fs::statvfs(find_existing_ancestor(&directory)).map_err(io::Error::from);
        let stats = stats
            .context(|| format!("cannot read the free disk space of {}", directory.display()))?;
        minimum = minimum.min((stats.f_bavail.saturating_mul(stats.f_frsize), directory));
    }
    let (free_bytes, directory) = minimum;
    let detail = format!("{} is free for {}", format_size(free_bytes), directory.display());
    Ok(match free_bytes {
        RECOMMENDED_FREE_BYTES.. => Check::ok(detail),
        MIN_FREE_BYTES.. => {
            Check::with_status(CheckStatus::Warning, detail, "free some disk space")
        }
        _ => Check::with_status(CheckStatus::Failed, detail, "free some disk space"),
    })
}

/// Returns `directory` if it exists, and otherwise its nearest existing ancestor.
fn find_existing_ancestor(directory: &Path) -> &Path {
    directory.ancestors().find(|directory| directory.exists()).unwrap_or(directory)
}

fn format_size(bytes: u64) -> impl Display {
    indicatif::HumanBytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warns_only_near_the_host_size_limit() {
        let get_status = |url, size| check_size_limit(url, size).grade;
        assert_eq!(get_status("git@github.com:me/a.git", 1 << 30), CheckStatus::Ok);
        assert_eq!(get_status("git@github.com:me/a.git", 9 << 29), CheckStatus::Warning);
        assert_eq!(get_status("https://gitlab.com/me/a.git", 9 << 29), CheckStatus::Ok);
        assert_eq!(get_status("/mnt/a.git", 1 << 40), CheckStatus::Ok);
    }
}
