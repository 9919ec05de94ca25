//! Logins for HTTPS, from a token file or from git's credential helpers.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::git::Git;
use crate::child::collect_output;
use crate::error::{Context, Error, Result};
use crate::manifest::{HttpAddress, is_access_token};

/// Most hosts accept any user name with a token. GitHub apps must use this name.
const DEFAULT_USER: &str = "x-access-token";

/// The timeout for a credential helper when there is no terminal.
const HELPER_TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout for an interactive prompt.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(300);

/// How git's credential helpers are run.
#[derive(Clone, Copy)]
pub enum HelperMode {
    /// They may prompt the user.
    Interactive,
    /// They must not prompt, and are terminated after this timeout.
    Unattended(Duration),
}

pub struct Login {
    password: String,
    encoded: String,
}

impl Login {
    fn new(user: Option<&str>, password: &str) -> Self {
        let user = user.unwrap_or(DEFAULT_USER);
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        Self { password: password.to_owned(), encoded }
    }

    /// Returns the login in `address`, which only git's `url.BASE.insteadOf` can put there.
    pub fn from_address(address: &HttpAddress) -> Option<Self> {
        let user = address.user.as_deref()?;
        match user.split_once(':') {
            Some((user, password)) => {
                (!password.is_empty()).then(|| Self::new(Some(user), password))
            }
            None => is_access_token(user).then(|| Self::new(None, user)),
        }
    }

    pub fn from_token_file(address: &HttpAddress, path: &Path) -> Result<Self> {
        let displayed_path = path.display();
        let hint = "set `token_file` to a readable file that contains only the token";
        let text = std::fs::read_to_string(path)
            .context(|| format!("cannot read {displayed_path}"))
            .map_err(|error| error.hint(hint))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(Error::failed(format!("{displayed_path} is empty")).hint(hint)),
            token => Ok(Self::new(select_token_user(address, token), token)),
        }
    }

    /// Returns the value of the `Authorization` header.
    pub fn format_header(&self) -> String {
        format!("Basic {}", self.encoded)
    }

    pub fn list_secrets(&self) -> Vec<&str> {
        vec![&self.encoded, &self.password]
    }
}

/// Returns the user name that goes with `token`, or `None` if the host accepts [`DEFAULT_USER`].
fn select_token_user<'a>(address: &'a HttpAddress, token: &str) -> Option<&'a str> {
    if let Some(user) = &address.user {
        return user.split(':').next();
    }
    // Bitbucket has one name for an account's API tokens, and one for a repository's access tokens.
    let user =
        if token.starts_with("ATAT") { "x-bitbucket-api-token-auth" } else { "x-token-auth" };
    (address.get_host_and_port().0 == "bitbucket.org").then_some(user)
}

/// The output of `git credential fill`.
pub struct CredentialResponse(String);

impl CredentialResponse {
    /// Requests a login from git's credential helpers, or from the user if there is a terminal.
    pub fn request_login(
        git: &Git,
        address: &HttpAddress,
        mode: HelperMode,
    ) -> Result<Option<Self>> {
        let mut query = format!("url={}{}\n", address.origin, address.path);
        if let Some(user) = address.user.as_ref().filter(|user| !user.contains(char::is_control)) {
            query += &format!("username={user}\n");
        }
        match run_credential_command(git, "fill", &query, mode) {
            Ok(output) => Ok(output.map(Self)),
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                Err(Error::retry(format!("`git credential fill` {error}"))
                    .hint("unlock the store of git's credential helper, or set `token_file`"))
            }
            // Without git there is no login, and the server's 401 response is reported.
            Err(_) => Ok(None),
        }
    }

    pub fn parse_login(&self) -> Option<Login> {
        let field = |key| self.0.lines().find_map(|line| line.strip_prefix(key));
        let password = field("password=").filter(|password| !password.is_empty())?;
        Some(Login::new(field("username="), password))
    }

    /// Passes a valid login to the credential helpers for storage. Unlike git, chronicle never
    /// erases a rejected login, because a scheduled run should not log the user out.
    pub fn approve_login(&self, git: &Git, mode: HelperMode) {
        // The login works whether or not a helper stores it.
        let _ = run_credential_command(git, "approve", &self.0, mode);
    }
}

/// Returns the stdout of `git credential ACTION`, or `None` if it exits with an error.
fn run_credential_command(
    git: &Git,
    action: &str,
    input: &str,
    mode: HelperMode,
) -> io::Result<Option<String>> {
    let mut timeout = PROMPT_TIMEOUT;
    let mut git = git.create_git_command();
    if let HelperMode::Unattended(idle_timeout) = mode {
        // An empty GIT_ASKPASS also overrides `core.askPass` and SSH_ASKPASS.
        git.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("GCM_INTERACTIVE", "never")]);
        git.stderr(Stdio::null());
        // A timeout then also terminates the helper. A prompt needs the foreground process group.
        git.process_group(0);
        timeout = idle_timeout.min(HELPER_TIMEOUT);
    }
    git.args(["credential", action]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let output = collect_output(git.spawn()?, input.as_bytes(), timeout)?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Address;

    #[test]
    fn selects_the_user_that_bitbucket_requires() {
        for (url, token, expected) in [
            ("https://bitbucket.org/me/s", "ATATT3x", Some("x-bitbucket-api-token-auth")),
            ("https://bitbucket.org/me/s", "ATCTT3x", Some("x-token-auth")),
            ("https://me@bitbucket.org/me/s", "ATATT3x", Some("me")),
            ("https://github.com/me/s", "ATATT3x", None),
        ] {
            let Ok(Address::Http(address)) = Address::parse(url) else { panic!("{url}") };
            assert_eq!(select_token_user(&address, token), expected, "{url}");
        }
    }
}
