//! OpenCode sessions, tested with a mock of its export and import. Requires Python 3.

mod branches;
mod export_import;
mod unexported;
