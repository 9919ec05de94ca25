//! The interface to the file formats that can contain a hook.

use crate::error::Result;

/// The format of a file that contains a hook. For a missing file, `text` is empty.
pub trait Format {
    /// Returns the program and arguments of chronicle's hook, or `None` if `text` has no such hook.
    fn find_hook(&self, text: &str) -> Result<Option<Vec<String>>>;

    /// Returns `text` with a hook that runs `arguments`, replacing any earlier hook of chronicle.
    fn add_hook(&self, text: &str, arguments: &[String]) -> Result<String>;

    /// Returns `text` without the hook, or `None` if the file should be deleted.
    fn remove_hook(&self, text: &str) -> Result<Option<String>>;

    /// Returns whether `text` disables all of the agent's hooks.
    fn are_hooks_disabled(&self, _text: &str) -> bool {
        false
    }

    /// Returns whether the file must be executable.
    fn requires_executable(&self) -> bool {
        false
    }
}
