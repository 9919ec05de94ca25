//! Reads the user's git configuration without starting `git`.

use std::path::{Path, PathBuf};

use git2::{Config, ErrorCode};

use super::url_match::match_url;
use crate::error::{Context, Result};
use crate::manifest::{Environment, HttpAddress};

/// The settings that git has outside any repository.
#[derive(Default)]
pub struct GitConfig {
    /// The settings in ascending order of precedence.
    entries: Vec<Entry>,
}

/// The setting `section.subsection.key = value`.
struct Entry {
    section: String,
    subsection: Option<String>,
    key: String,
    value: String,
}

impl GitConfig {
    /// Reads the system's and the user's files, and the settings that `GIT_CONFIG_COUNT` counts.
    pub fn load(env: &Environment) -> Result<Self> {
        crate::libgit2::configure_libgit2();
        let mut config = Self::default();
        for path in list_config_files(env).iter().filter(|path| path.is_file()) {
            // An invalid file is an error, because it may name a proxy that must not be bypassed.
            config
                .add_file(path)
                .context(|| format!("cannot read git's configuration {}", path.display()))
                .map_err(|error| error.hint("correct the file; `git config --list` checks it"))?;
        }
        let count = env.get_variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok());
        for index in 0..count.unwrap_or(0usize) {
            let Some(name) = env.get_variable(&format!("GIT_CONFIG_KEY_{index}")) else { break };
            let value = env.get_variable(&format!("GIT_CONFIG_VALUE_{index}"));
            config.add_entry(name, value.unwrap_or_default());
        }
        Ok(config)
    }

    /// Returns the last value of `section.key`, unless it is empty.
    pub fn get_value(&self, section: &str, key: &str) -> Option<&str> {
        let entry = self.iter_entries(section, key).filter(|entry| entry.subsection.is_none());
        entry.last().map(|entry| entry.value.as_str()).filter(|value| !value.is_empty())
    }

    /// Returns the values of `http.KEY` and `http.URL.KEY` that apply to `address`. As in git, a
    /// value is ignored if an earlier one has a more specific URL.
    pub fn list_http_values(&self, key: &str, address: &HttpAddress) -> Vec<&str> {
        let mut values = Vec::new();
        let mut best_specificity = Default::default();
        for entry in self.iter_entries("http", key) {
            let specificity = match &entry.subsection {
                Some(pattern) => match_url(pattern, address),
                None => Some(Default::default()),
            };
            if let Some(specificity) = specificity.filter(|found| *found >= best_specificity) {
                best_specificity = specificity;
                values.push(entry.value.as_str());
            }
        }
        values
    }

    /// Applies the longest prefix of `url` that a `url.BASE.KEY` names. Returns `None` if there is
    /// no such prefix.
    pub fn rewrite_url(&self, key: &str, url: &str) -> Option<String> {
        let rewrites = self.iter_entries("url", key).filter_map(|entry| {
            Some((entry.subsection.as_ref()?, url.strip_prefix(&entry.value)?))
        });
        let (base, suffix) = rewrites.min_by_key(|(_, suffix)| suffix.len())?;
        Some(format!("{base}{suffix}"))
    }

    fn iter_entries(&self, section: &str, key: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| {
            entry.section.eq_ignore_ascii_case(section) && entry.key.eq_ignore_ascii_case(key)
        })
    }

    fn add_file(&mut self, path: &Path) -> Result<(), git2::Error> {
        tracing::debug!("reading git's configuration {}", path.display());
        let file = match Config::open(path) {
            // Like git, libgit2 treats a file that it may not read as missing.
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(()),
            file => file?,
        };
        file.entries(None)?.for_each(|entry| {
            if entry.has_value() {
                let name = String::from_utf8_lossy(entry.name_bytes());
                self.add_entry(&name, &String::from_utf8_lossy(entry.value_bytes()));
            }
        })
    }

    fn add_entry(&mut self, name: &str, value: &str) {
        let Some((section, rest)) = name.split_once('.') else { return };
        let (subsection, key) = match rest.rsplit_once('.') {
            Some((subsection, key)) => (Some(subsection.to_owned()), key),
            None => (None, rest),
        };
        let [section, key, value] = [section, key, value].map(String::from);
        self.entries.push(Entry { section, subsection, key, value });
    }
}

/// Returns the paths of git's configuration files, in ascending order of precedence.
fn list_config_files(env: &Environment) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let skips_system = env.get_variable("GIT_CONFIG_NOSYSTEM");
    if !skips_system.is_some_and(|value| Config::parse_bool(value).unwrap_or(false)) {
        let path = env.get_path_variable("GIT_CONFIG_SYSTEM").or_else(|| find_prefix_config(env));
        paths.push(path.unwrap_or_else(|| "/etc/gitconfig".into()));
    }
    match env.get_path_variable("GIT_CONFIG_GLOBAL") {
        Some(path) => paths.push(path),
        None => {
            let config_home = env.get_path_variable("XDG_CONFIG_HOME");
            let config_home = config_home.unwrap_or_else(|| env.home().join(".config"));
            paths.extend([config_home.join("git/config"), env.home().join(".gitconfig")]);
        }
    }
    paths
}

/// Returns the system configuration of a `git` that is installed under its own prefix, such as
/// Homebrew's.
fn find_prefix_config(env: &Environment) -> Option<PathBuf> {
    let mut directories = std::env::split_paths(env.get_variable("PATH")?);
    let directory = directories.find(|directory| directory.join("git").is_file())?;
    Some(directory.parent()?.join("etc/gitconfig")).filter(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::manifest::Address;

    /// Loads `text` as `~/.gitconfig`, and returns it with a function that runs git on it.
    fn load_config(text: &str) -> (GitConfig, impl Fn(&[&str]) -> String + use<>) {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(".gitconfig"), "[include]\npath = included").unwrap();
        std::fs::write(home.path().join("included"), text).unwrap();
        let variables = [
            ("HOME", home.path().to_str().unwrap().to_owned()),
            ("PATH", std::env::var("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
        ];
        let config = GitConfig::load(&Environment::from_vars(variables.clone()).unwrap()).unwrap();
        let run_git = move |args: &[&str]| {
            let mut git = Command::new("git");
            git.env_clear().envs(variables.clone()).current_dir(home.path()).args(args);
            String::from_utf8(git.output().unwrap().stdout).unwrap().trim().to_owned()
        };
        (config, run_git)
    }

    #[test]
    fn selects_the_same_http_value_as_git() {
        let (config, run_git) = load_config(
            r#"[http "https://a.test/team/"]
                proxy = path
            [http "https://me@a.test"]
                proxy = user
            [http "https://A.test:443"]
                proxy = host
            [http "https://*.a.test"]
                proxy = wildcard
            [http "https://a.test:8443"]
                proxy = port
            [http]
                proxy = default"#,
        );
        for url in [
            "https://a.test/s.git",
            "https://a.test/team/s.git",
            "https://a.test/teams/s.git",
            "https://me@a.test/s.git",
            "https://me@a.test/team/s.git",
            "https://you@a.test/s.git",
            "https://b.a.test/s.git",
            "https://c.b.a.test/s.git",
            "https://a.test.evil.test/s.git",
            "https://a.test:8443/s.git",
            "http://a.test/s.git",
        ] {
            let Ok(Address::Http(address)) = Address::parse(url) else { panic!("{url}") };
            let expected = run_git(&["config", "--get-urlmatch", "http.proxy", url]);
            assert_eq!(config.list_http_values("proxy", &address).pop(), Some(&*expected), "{url}");
        }
    }

    #[test]
    fn rewrites_urls_like_git() {
        let (config, run_git) = load_config(
            r#"[url "https://a.test/"]
                insteadOf = a:
                insteadOf = git@a.test:
            [url "ssh://Team.test/"]
                insteadOf = a:team/
            [url "https://later.test/"]
                insteadOf = a:"#,
        );
        for url in ["a:s.git", "a:team/s.git", "git@a.test:s.git", "b:s.git"] {
            let rewritten_url = config.rewrite_url("insteadOf", url).unwrap_or(url.to_owned());
            assert_eq!(rewritten_url, run_git(&["ls-remote", "--get-url", url]));
        }
    }
}
