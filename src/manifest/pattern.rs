//! The file patterns of a declared agent, which are its allowlist for reading and writing.

use std::ops::Range;

use regex::Regex;
use serde::{Serialize, Serializer};

use super::diagnostic::ValidationError;

/// Large directories that contain no history. `**` does not match them.
const SKIPPED_DIRECTORIES: [&str; 7] =
    ["node_modules", "target", "vendor", "venv", "__pycache__", "site-packages", "Library"];
/// A file with one of these words in its name may be a configuration file, so it never matches.
const SETTINGS_FILE_WORDS: [&str; 14] = [
    "auth",
    "composer",
    "config",
    "credentials",
    "deno",
    "hooks",
    "jsconfig",
    "keybindings",
    "mcp",
    "opencode",
    "package",
    "permissions",
    "settings",
    "tsconfig",
];

/// A pattern over paths below an agent's root, such as `{folder}/*_{id}.jsonl`.
#[derive(Clone, Debug)]
pub struct FilePattern {
    text: String,
    directories: Vec<Component>,
    name: NamePattern,
}

#[derive(Clone, Debug)]
enum Component {
    /// Any number of directories.
    Any,
    /// Any number of directories, which form the path of the project.
    Project,
    /// One directory that is named after the project.
    Directory,
    Named(NamePattern),
}

#[derive(Clone, Debug)]
struct NamePattern {
    regex: Regex,
    /// Whether the pattern starts with a dot. Only such a pattern matches a hidden file name.
    is_hidden: bool,
    /// Whether the pattern has literal text other than its extension.
    is_specific: bool,
}

/// The placeholder values that a pattern captures from a path.
#[derive(Default)]
pub struct PatternCaptures<'p> {
    /// The text that `{folder}` or `{project}` matched.
    pub directory: Option<&'p str>,
    /// The byte range that `{id}` matched.
    pub id: Option<Range<usize>>,
}

impl NamePattern {
    fn parse(text: &str) -> Result<Self, ValidationError> {
        if matches!(text, "" | "." | ".." | "~") {
            return Err(ValidationError::new("a pattern must be a relative path inside `root`")
                .hint("write it relative to `root`, without `..`, `~` or an extra `/`"));
        } else if text.eq_ignore_ascii_case(".git") {
            return Err(ValidationError::new("a pattern cannot match the `.git` directory")
                .hint("remove `.git`"));
        } else if text.contains("**") {
            return Err(ValidationError::new("`**` must be a whole path component")
                .hint("put it between slashes, as in `runs/**/*.json`"));
        }
        let without_id = text.replace("{id}", "");
        if without_id.contains(['{', '}', '[', ']', '\\']) {
            return Err(ValidationError::new(format!("`{text}` is not a name or a wildcard")).hint(
                "use `*`, `?`, `**` and `{id}`; `{folder}` or `{project}` can be the first directory",
            ));
        }
        let translate_wildcards =
            |part| regex::escape(part).replace(r"\*", ".*?").replace(r"\?", ".");
        let source = text.split("{id}").map(translate_wildcards).collect::<Vec<_>>().join("(.+)");
        let stem = without_id.rsplit_once('.').filter(|_| !text.starts_with('.'));
        Ok(Self {
            regex: Regex::new(&format!("^{source}$")).map_err(ValidationError::new)?,
            is_hidden: text.starts_with('.'),
            is_specific: stem
                .map_or(&*without_id, |(stem, _)| stem)
                .contains(char::is_alphanumeric),
        })
    }

    fn matches(&self, name: &str) -> bool {
        self.is_hidden == name.starts_with('.') && name != ".git" && self.regex.is_match(name)
    }
}

impl Component {
    fn is_recursive(&self) -> bool {
        matches!(self, Self::Any | Self::Project)
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any | Self::Project => {
                !name.starts_with('.') && !SKIPPED_DIRECTORIES.contains(&name)
            }
            Self::Directory => !name.starts_with('.'),
            Self::Named(pattern) => pattern.matches(name),
        }
    }
}

impl FilePattern {
    pub(super) fn parse(text: &str) -> Result<Self, ValidationError> {
        let parts: Vec<_> = text.split('/').collect();
        let name = parts[parts.len() - 1];
        let directories = &parts[..parts.len() - 1];
        let parse_component = |(index, part): (usize, &&str)| match (index, *part) {
            (0, "{folder}") => Ok(Component::Directory),
            (0, "{project}") => Ok(Component::Project),
            // A tool's hidden directory is at the top level of its project.
            (0, "**") if directories.get(1).is_some_and(|next| next.starts_with('.')) => {
                Ok(Component::Project)
            }
            (_, "**") => Ok(Component::Any),
            _ => NamePattern::parse(part).map(Component::Named),
        };
        let directories =
            directories.iter().enumerate().map(parse_component).collect::<Result<_, _>>()?;
        if text.matches("{id}").count() > 1 {
            return Err(ValidationError::new("a pattern must contain at most one `{id}`")
                .hint("use `*` for the others"));
        }
        Ok(Self { text: text.to_owned(), directories, name: NamePattern::parse(name)? })
    }

    /// Returns whether the first component is `{folder}`.
    pub(super) fn has_directory(&self) -> bool {
        matches!(self.directories.first(), Some(Component::Directory))
    }

    /// Returns whether the pattern has no literal name, and so matches every file with its
    /// extension.
    pub(super) fn is_wildcard_only(&self) -> bool {
        let has_literal =
            |component: &Component| matches!(component, Component::Named(name) if name.is_specific);
        !self.name.is_specific && !self.directories.iter().any(has_literal)
    }

    /// Returns whether the pattern matches directories at any depth.
    pub fn is_recursive(&self) -> bool {
        self.directories.iter().any(Component::is_recursive)
    }

    /// Returns whether a component of the pattern explicitly matches the hidden `name`.
    pub fn matches_hidden_name(&self, name: &str) -> bool {
        let is_match = |component: &Component| match component {
            Component::Named(pattern) => pattern.matches(name),
            _ => false,
        };
        self.directories.iter().any(is_match) || self.name.matches(name)
    }

    /// Returns whether a file in or below `directory` can match.
    pub fn may_match_below(&self, directory: &str) -> bool {
        align_components(&self.directories, &Vec::from_iter(directory.split('/')), false).is_some()
    }

    /// Returns the captured placeholder values, or `None` if `path` does not match.
    pub fn matches<'p>(&self, path: &'p str) -> Option<PatternCaptures<'p>> {
        let name = path.rsplit('/').next()?;
        if !self.name.matches(name) || is_settings_file(name) || path.contains("{id") {
            return None;
        }
        let names: Vec<_> = path.split('/').collect();
        let components = align_components(&self.directories, &names[..names.len() - 1], true)?;
        let mut matched = PatternCaptures::default();
        let mut start = 0;
        if matches!(self.directories.first(), Some(Component::Project)) {
            matched.directory = Some("");
        }
        for (index, name) in names.iter().enumerate() {
            let pattern = match components.get(index) {
                Some(Component::Any) => None,
                Some(Component::Project | Component::Directory) => {
                    matched.directory = Some(&path[..start + name.len()]);
                    None
                }
                Some(Component::Named(pattern)) => Some(pattern),
                None => Some(&self.name),
            };
            if let Some(id) = pattern.and_then(|pattern| pattern.regex.captures(name)?.get(1)) {
                matched.id = Some(start + id.start()..start + id.end());
            }
            start += name.len() + 1;
        }
        Some(matched)
    }
}

/// Returns the item of `components` that matches each of `names`. Unless `is_complete` is set,
/// trailing components may remain unmatched.
fn align_components<'s>(
    components: &'s [Component],
    names: &[&str],
    is_complete: bool,
) -> Option<Vec<&'s Component>> {
    let Some((name, remaining_names)) = names.split_first() else {
        return (!is_complete || components.iter().all(Component::is_recursive)).then(Vec::new);
    };
    let (component, rest) = components.split_first()?;
    if component.is_recursive()
        && let Some(aligned) = align_components(rest, names, is_complete)
    {
        return Some(aligned);
    }
    if !component.matches(name) {
        return None;
    }
    let next_components = if component.is_recursive() { components } else { rest };
    let mut aligned = align_components(next_components, remaining_names, is_complete)?;
    aligned.insert(0, component);
    Some(aligned)
}

fn is_settings_file(name: &str) -> bool {
    name.split('.')
        .any(|word| SETTINGS_FILE_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

impl PartialEq for FilePattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for FilePattern {}

impl Serialize for FilePattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}
