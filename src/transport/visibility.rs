//! The result of probing a repository without a login.

/// Whether a repository can be read without a login.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// Anyone can read the repository.
    Public,
    /// Reading requires a login.
    Private,
    /// The host cannot be probed.
    Unknown,
}
