//! The environment variables that a scheduled run inherits from the shell that installed it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use super::paths::validate_path_text;
use crate::agents;
use crate::error::{Context, Error, Result};
use crate::manifest::{Config, Environment};
use crate::secrets::Scanner;

pub const MANIFEST: &str = "CHRONICLE_MANIFEST";
const SSH_AGENT: &str = "SSH_AUTH_SOCK";
const XDG_VARIABLES: [&str; 4] =
    ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
/// The variables that connections to remotes depend on.
const TRANSPORT_VARIABLES: [&str; 19] = [
    "PATH",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CERT",
    "GIT_SSL_KEY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "http_proxy",
    "no_proxy",
];

/// Returns the names of the variables that determine a run's directories.
pub fn list_directory_variables() -> impl Iterator<Item = &'static str> {
    XDG_VARIABLES
        .into_iter()
        .chain(agents::PATH_VARIABLES.iter().chain(agents::NAME_VARIABLES).copied())
}

/// Returns the value of the variable `name`, with a relative path made absolute.
pub fn resolve_value(name: &str, env: &Environment) -> Option<String> {
    if agents::PATH_VARIABLES.contains(&name) {
        return Some(env.get_path_variable(name)?.to_string_lossy().into_owned());
    }
    env.get_variable(name).map(str::to_owned)
}

pub fn capture_variables(
    config: &Config,
    manifest: &Path,
    env: &Environment,
    notices: &mut Vec<String>,
) -> Result<BTreeMap<String, String>> {
    let scanner = Scanner::new(&config.secrets);
    let source = fs::read_to_string(manifest).unwrap_or_default();
    let mentioned = find_mentioned_variables(&source);
    let required_names = find_required_variables(&source, &mentioned, env);
    let mut captured = BTreeMap::new();
    let mut names: BTreeSet<&str> =
        list_directory_variables().chain(TRANSPORT_VARIABLES).chain(["HOME"]).collect();
    names.extend(&required_names);
    for name in names {
        let Some(value) = resolve_value(name, env) else { continue };
        if !is_secret(name, &value, &scanner) {
            captured.insert(name.to_owned(), validate_path_text(value.as_ref())?.to_owned());
        } else if required_names.contains(name) {
            return Err(Error::usage(format!("the manifest uses ${name}, which may be a secret"))
                .hint(
                    "a schedule cannot store secrets: use `token_file`, or rename the variable",
                ));
        } else if let Some(proxy) = remove_proxy_login(name, &value) {
            // Without the variable, scheduled runs would connect directly.
            captured.insert(name.to_owned(), validate_path_text(proxy.as_ref())?.to_owned());
            notices.push(format!(
                "{name} may hold a secret, so scheduled runs omit its login; if the proxy needs \
                 that, set git's `http.proxy`"
            ));
        } else {
            notices.push(format!("{name} may hold a secret, so scheduled runs omit it"));
        }
    }
    // Variables in shell commands are not copied, because a secret webhook URL is indistinguishable
    // from other values.
    let commands = config.remotes.iter().map(|remote| &remote.ssh_command);
    let commands: Vec<_> = commands.chain([&config.on_failure]).flatten().collect();
    for name in commands.into_iter().flat_map(|command| self::find_mentioned_variables(command)) {
        if env.get_variable(name).is_some() && !captured.contains_key(name) && name != SSH_AGENT {
            notices.push(format!("a command in the manifest uses ${name}, which is not copied"));
        }
    }
    if manifest.exists() {
        // Symbolic links are not resolved, because a link's target may change.
        let path = std::path::absolute(manifest).context(|| "cannot find the manifest")?;
        captured.insert(MANIFEST.to_owned(), validate_path_text(&path)?.to_owned());
    }
    match env.get_variable(SSH_AGENT).map(Path::new) {
        Some(socket) if is_stable_socket(socket, env) => {
            captured.insert(SSH_AGENT.to_owned(), validate_path_text(socket)?.to_owned());
        }
        Some(_) => notices.push(format!(
            "{SSH_AGENT} ends with this login, so it is not copied; if a remote needs the agent, \
             name a persistent socket or a key in ~/.ssh/config"
        )),
        None => {}
    }
    Ok(captured)
}

/// Returns the URL `value` without its user and password, if the variable `name` selects a proxy.
fn remove_proxy_login(name: &str, value: &str) -> Option<String> {
    let (start, host) =
        value.rsplit_once('@').filter(|_| name.to_uppercase().ends_with("_PROXY"))?;
    let scheme = start.split_once("://").map_or("http", |(scheme, _)| scheme);
    Some(format!("{scheme}://{host}"))
}

fn find_mentioned_variables(text: &str) -> BTreeSet<&str> {
    let variable = Regex::new(r"\$\{?(\w+)").expect("the pattern is valid");
    variable.captures_iter(text).filter_map(|captures| Some(captures.get(1)?.as_str())).collect()
}

/// Returns the `mentioned` variables that affect the parsed manifest. Variables in comments and
/// shell commands do not.
fn find_required_variables<'a>(
    source: &str,
    mentioned: &BTreeSet<&'a str>,
    env: &Environment,
) -> BTreeSet<&'a str> {
    let parse_without = |omitted: &str| {
        let names = mentioned.iter().copied().filter(|name| *name != omitted).chain(["HOME"]);
        let env =
            Environment::from_vars(names.filter_map(|name| Some((name, env.get_variable(name)?))));
        Some(format!("{:?}", Config::parse(source, Path::new(""), &env.ok()?).ok()?))
    };
    let full_config = parse_without("");
    mentioned.iter().copied().filter(|name| parse_without(name) != full_config).collect()
}

fn is_secret(name: &str, value: &str, scanner: &Scanner) -> bool {
    if value.starts_with('/') && name != "GIT_SSH_COMMAND" {
        return false;
    }
    let name = name.to_uppercase();
    ["TOKEN", "SECRET", "PASS", "KEY", "CREDENTIAL"].iter().any(|word| name.contains(word))
        || (name.ends_with("_PROXY") && value.contains('@'))
        || value.contains("sshpass")
        || scanner.mask_text(value) != value
}

/// Returns whether the SSH agent's `socket` will have the same path after the next login.
fn is_stable_socket(socket: &Path, env: &Environment) -> bool {
    let temporary = ["/tmp", "/private/tmp", "/var/run", "/private/var", "/var/folders"];
    let is_temporary = temporary
        .into_iter()
        .chain(env.get_variable("TMPDIR"))
        .any(|directory| socket.starts_with(directory));
    let random_name_pattern =
        Regex::new(r"/agent\.\d+$|/\.ssh/agent/s\.|/vscode-").expect("the pattern is valid");
    socket.is_absolute()
        && (socket.starts_with(env.home()) || !is_temporary)
        && !random_name_pattern.is_match(&socket.to_string_lossy())
}
