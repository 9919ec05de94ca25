//! How agents name the directories that contain their sessions.

/// The naming scheme of the directories that contain an agent's sessions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DirectoryNaming<'a> {
    /// The name is derived from the project's path, so it differs between machines.
    ByProject,
    /// This single directory contains the sessions of every project.
    Fixed(&'a str),
    /// The name is derived from other data, such as the date, and is the same on every machine.
    Carried,
}

impl<'a> DirectoryNaming<'a> {
    /// Returns the directory's name if the scheme is [`Self::Fixed`].
    pub fn as_fixed(self) -> Option<&'a str> {
        if let Self::Fixed(directory) = self { Some(directory) } else { None }
    }
}

/// Returns the runs of ASCII letters and digits in `path`, joined by dashes.
pub fn flatten_path(path: &str) -> String {
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
