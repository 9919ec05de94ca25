//! Builds the commands with which a hook or the watcher calls chronicle.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::child;
use crate::error::{Context, Error, Result};
use crate::manifest::Environment;
use crate::schedule::job;
use crate::state::RunTrigger;

/// The path of this executable, and the manifest path that the user specified.
pub struct Launcher {
    program: PathBuf,
    /// The path of the Nix wrapper in the user's profile. Unlike `program`, rebuilds keep it.
    wrapper: Option<PathBuf>,
    manifest: Option<PathBuf>,
}

impl Launcher {
    /// Creates a launcher with the executable path that a schedule would use.
    pub fn new(manifest: Option<&Path>, env: &Environment) -> Result<Self> {
        let manifest = manifest.map(std::path::absolute).transpose();
        let manifest = manifest.context(|| "cannot find the manifest")?;
        let wrapper = env.get_path_variable("CHRONICLE_WRAPPER").filter(|path| path.is_file());
        Ok(Self { program: job::find_own_executable(env)?, wrapper, manifest })
    }

    /// Returns the command for a quiet run that waits for the lock.
    pub(crate) fn build_run_command(&self, trigger: RunTrigger) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(["run", "--wait", "--quiet", "--trigger", trigger.get_name()])
            .stdin(Stdio::null());
        if let Some(manifest) = &self.manifest {
            command.arg("--manifest").arg(manifest);
        }
        command
    }

    /// Returns the command for a run that discards its output and outlives the caller and its
    /// terminal.
    #[allow(unsafe_code, reason = "std has no safe way to give a child its own session")]
    pub fn build_detached_command(&self, trigger: RunTrigger) -> Command {
        let mut command = self.build_run_command(trigger);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: `setsid` is one system call, which neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command
    }

    /// Starts a detached run.
    pub fn spawn_detached(&self) -> Result<()> {
        self.build_detached_command(RunTrigger::Hook)
            .spawn()
            .map(drop)
            .context(|| "cannot start a run")
    }

    /// Executes a run and returns its status and stderr. Terminates the run after `timeout`.
    pub fn run_with_timeout(&self, timeout: Duration) -> Result<Output> {
        // The run is detached, so that it continues if the agent kills the hook first.
        let mut command = self.build_detached_command(RunTrigger::Hook);
        let run = command.stderr(Stdio::piped()).spawn().context(|| "cannot start a run")?;
        child::collect_output(run, &[], timeout).map_err(|cause| {
            Error::failed(format!("the run did not finish, so turns may be unsent: {cause}"))
                .hint("run `chronicle run --wait` before this machine or container is deleted")
        })
    }

    /// Returns the program and arguments of `chronicle hook`, with `--wait` if `wait_timeout` is
    /// set.
    pub fn build_hook_arguments(&self, wait_timeout: Option<Duration>) -> Result<Vec<String>> {
        let convert_path = |path: &Path| match path.to_str() {
            Some(text) if !text.contains(char::is_control) => Ok(text.to_owned()),
            _ => Err(Error::usage(format!("a hook command cannot contain the path {path:?}"))
                .hint("use a path that is UTF-8, without control characters")),
        };
        let program = self.wrapper.as_ref().unwrap_or(&self.program);
        let mut arguments = vec![convert_path(program)?, "hook".to_owned()];
        if let Some(manifest) = &self.manifest {
            arguments.extend(["--manifest".to_owned(), convert_path(manifest)?]);
        }
        if let Some(timeout) = wait_timeout {
            let timeout = humantime::format_duration(timeout).to_string();
            arguments.extend(["--wait".to_owned(), timeout]);
        }
        Ok(arguments)
    }
}
