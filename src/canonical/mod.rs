//! The canonical form of a line, which is independent of the machine.
//!
//! Bytes are spliced instead of being parsed and serialized, so everything except paths is
//! preserved. A [`Mapper`] replaces this machine's home directory, session directories and session
//! id with markers, and reverses that. A [`Translator`] applies tokens and clones when a line is
//! written locally, so they apply to older sessions too.

mod boundary;
mod comparison;
mod directory_map;
mod home;
mod identity;
mod inherited;
mod line_pool;
mod mapper;
mod path_encoding;
mod record;
mod record_schema;
mod redaction;
mod repository_identity;
mod splicer;
mod token_encodings;
mod tokens;

pub use comparison::{ComparableLine, LineComparer};
pub use directory_map::{DirectoryMap, Translator};
pub use home::Home;
pub use identity::compute_text_identity;
pub use inherited::{InheritedBuilder, InheritedIndex, InheritedTokens, TokenFinder};
pub use line_pool::LinePool;
pub use mapper::{FileLocation, Mapper, Providers};
pub use path_encoding::Syntax;
pub use record::{Field, MAX_LINE_BYTES, ProtectionScope, Record};
pub use record_schema::{RecordSchema, Signed};
pub use redaction::{find_marker_digests, find_markers, format_redaction_marker, is_redacted};
pub use repository_identity::RepositoryIdentity;
pub use tokens::{Token, Tokens};
