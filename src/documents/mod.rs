//! Loads archived versions of a document as local text, with this machine's secrets restored.

mod line;
mod local_secrets;
mod redacted_lines;
mod text_loader;

pub use self::line::{DocumentHistory, DocumentLine, LineSource, StoredLine, match_lines};
pub use self::local_secrets::LocalSecrets;
pub use self::text_loader::{TextLoader, get_parts};
