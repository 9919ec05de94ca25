//! Connects to a remote through the user's `ssh`, so that all of `~/.ssh/config` applies.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::TimeLimit;
use super::connection::{NETWORK_RETRY_HINT, Service, is_interactive};
use super::git_config::GitConfig;
use super::process::Process;
use crate::child::collect_output;
use crate::error::{Error, Result};
use crate::manifest::SshAddress;
use crate::manifest::{Environment, Remote};

/// Connecting times out after 15 seconds, and an unresponsive connection after one minute.
const TIMEOUT_OPTIONS: [&str; 3] =
    ["ConnectTimeout=15", "ServerAliveInterval=15", "ServerAliveCountMax=4"];

/// The timeout for `ssh -G`, which evaluates a configuration that can run commands.
const CONFIG_TIMEOUT: Duration = Duration::from_secs(5);

/// Message fragments of permanent errors, each with a hint. ssh exits with 255 for every error, so
/// only its message identifies a permanent error.
const PERMANENT_ERRORS: [(&[&str], &str); 3] = [
    (
        &["Host key verification failed"],
        "connect once with `ssh` in a terminal, to check and accept the host's key",
    ),
    (
        &["Permission denied (", "Too many authentication failures"],
        "check that the host knows your key; without a terminal, a key that has a passphrase \
         must be in the agent at SSH_AUTH_SOCK",
    ),
    (
        &["Bad ", "bad configuration", "Can't open user config", "Unable to negotiate", "usage:"],
        "check ~/.ssh/config, `ssh_command` and git's `core.sshCommand`",
    ),
];

#[derive(Clone)]
pub struct Ssh {
    pub address: SshAddress,
    /// A shell command to run instead of `ssh`.
    command: Option<String>,
    /// The value of `SSH_AUTH_SOCK`, for the log.
    agent_socket: Option<String>,
}

/// Returns `address` with the host name that `~/.ssh/config` maps its alias to.
pub fn resolve_ssh_alias(address: &SshAddress, env: &Environment) -> Option<SshAddress> {
    let config_path = env.home().join(".ssh/config");
    if !config_path.is_file() {
        return None;
    }
    let command = format!("ssh -F {}", shlex::try_quote(config_path.to_str()?).ok()?);
    Ssh { address: address.clone(), command: Some(command), agent_socket: None }.resolve_alias()
}

impl Ssh {
    /// Selects the command from the manifest, or else in git's order of precedence.
    pub fn new(
        address: SshAddress,
        remote: &Remote,
        config: &GitConfig,
        env: &Environment,
    ) -> Self {
        let command = (remote.ssh_command.as_deref())
            .or(env.get_variable("GIT_SSH_COMMAND"))
            .or(config.get_value("core", "sshCommand"))
            .map(String::from)
            .or_else(|| Some(shlex::try_quote(env.get_variable("GIT_SSH")?).ok()?.into_owned()));
        let agent_socket = env.get_variable("SSH_AUTH_SOCK").map(String::from);
        Self { address, command, agent_socket }
    }

    /// Returns the address with the host name that the ssh configuration maps its alias to.
    ///
    /// Returns `None` if `ssh -G` fails, or if `command` is not ssh and may not support `-G`.
    pub fn resolve_alias(&self) -> Option<SshAddress> {
        let program = self
            .command
            .as_deref()
            .map_or(Some("ssh"), |command| command.split_whitespace().next());
        if !Path::new(program?).ends_with("ssh") {
            return None;
        }
        let mut ssh = self.create_command();
        ssh.arg("-G").arg(&self.address.destination);
        ssh.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let output = collect_output(ssh.spawn().ok()?, b"", CONFIG_TIMEOUT).ok()?;
        let settings = String::from_utf8_lossy(&output.stdout);
        let host = settings.lines().find_map(|line| line.strip_prefix("hostname "))?;
        Some(SshAddress { destination: host.to_owned(), ..self.address.clone() })
    }

    fn create_command(&self) -> Command {
        let Some(command) = &self.command else { return Command::new("ssh") };
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("{command} \"$@\""), "ssh_command"]);
        shell
    }

    pub fn connect(&self, service: Service, time_limit: Option<TimeLimit>) -> Result<Process> {
        let SshAddress { destination, port, path } = &self.address;
        tracing::info!(
            "running `{}` for {destination}; SSH_AUTH_SOCK is {}",
            describe_command(self.command.as_deref().unwrap_or("ssh")),
            self.agent_socket.as_deref().unwrap_or("not set")
        );
        let mut ssh = self.create_command();
        ssh.args(TIMEOUT_OPTIONS.iter().flat_map(|option| ["-o", option]));
        if time_limit.is_some() {
            // The timeout then also terminates the children of `ssh_command`.
            ssh.process_group(0);
        }
        if time_limit.is_some() || !is_interactive() {
            ssh.args(["-o", "BatchMode=yes"]).env("SSH_ASKPASS_REQUIRE", "never");
        }
        if let Some(port) = port {
            ssh.args(["-p", &port.to_string()]);
        }
        // `git-shell` accepts only a single-quoted path. `shlex` would omit or vary the quotes.
        let path = path.replace('\'', r"'\''");
        ssh.arg(destination).arg(format!("git-{} '{path}'", service.get_name()));
        ssh.env_remove("GIT_PROTOCOL");
        let destination = destination.clone();
        Process::spawn(
            ssh,
            Box::new(move |code, server_message| {
                diagnose_failure(&destination, code, server_message)
            }),
        )
    }
}

/// Returns `command` for the log. Only plain `ssh` is shown with its arguments, because those of a
/// wrapper such as `sshpass`, or of a `ProxyCommand`, may contain a password.
fn describe_command(command: &str) -> String {
    let mut words = command.split_whitespace();
    let program = words.clone().find(|word| !word.contains('=')).unwrap_or_default();
    let is_plain_ssh = words.next().is_some_and(|word| Path::new(word).ends_with("ssh"))
        && !command.to_ascii_lowercase().contains("proxycommand");
    if is_plain_ssh || program == command { command.to_owned() } else { format!("{program} ...") }
}

fn diagnose_failure(destination: &str, code: i32, server_message: &str) -> Error {
    let permanent_error = PERMANENT_ERRORS
        .iter()
        .find(|(fragments, _)| fragments.iter().any(|fragment| server_message.contains(fragment)));
    match (code, permanent_error) {
        (255, Some((_, hint))) => {
            Error::failed(format!("cannot log in to {destination}:{server_message}")).hint(hint)
        }
        (255, None) => Error::retry(format!("cannot connect to {destination}:{server_message}"))
            .hint(NETWORK_RETRY_HINT),
        (126 | 127, _) => Error::failed(format!(
            "the SSH command for {destination} needs a program that is missing:{server_message}"
        ))
        .hint(format!("check `ssh_command`, and that git is installed on {destination}")),
        _ => Error::failed(format!("cannot open the repository on {destination}:{server_message}"))
            .hint("check the URL, and that the repository exists and you may write to it"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_host(command: &str, destination: &str) -> Option<String> {
        let address =
            SshAddress { destination: destination.into(), port: None, path: "me/s.git".into() };
        let ssh = Ssh { address, command: Some(command.into()), agent_socket: None };
        ssh.resolve_alias().map(|address| address.destination)
    }

    /// `ssh -G` only prints its configuration, and connects to nothing.
    mod over_ssh {
        use super::*;

        #[test]
        fn resolves_alias_from_configuration() {
            let config = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&config, "Host personal\n  HostName github.com\n").unwrap();
            let command = format!("ssh -F {}", config.path().display());
            assert_eq!(resolve_host(&command, "git@personal").unwrap(), "github.com");
            assert_eq!(resolve_host(&command, "git@nas").unwrap(), "nas");
        }
    }

    #[test]
    fn logs_only_the_arguments_of_plain_ssh() {
        assert_eq!(describe_command("/bin/ssh -i key"), "/bin/ssh -i key");
        assert_eq!(describe_command("sshpass -p hunter2 ssh"), "sshpass ...");
        assert_eq!(describe_command("SSHPASS=hunter2 sshpass -e ssh"), "sshpass ...");
        assert_eq!(describe_command("ssh -o ProxyCommand='nc -P me:hunter2'"), "ssh ...");
    }

    #[test]
    fn does_not_run_other_commands() {
        assert_eq!(resolve_host("echo hostname github.com #", "personal"), None);
    }
}
