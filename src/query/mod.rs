//! Searches, lists and reads the archived sessions of all machines.

mod commits;
mod context;
mod engine;
mod filters;
mod list;
mod lookup;
mod period;
mod prompts;
mod reading;
mod revision;
mod runner;
mod search;
mod selection;
mod session_threads;
mod snippet;
mod stats;

pub use self::context::TurnContext;
pub use self::engine::{Answer, Audience, QueryContext, QueryEngine};
pub use self::filters::Filters;
pub use self::prompts::Prompt;
pub use self::reading::Conversation;
pub use self::revision::GitRevision;
pub use self::search::{Search, SearchResults, SessionResult};
pub use self::selection::{LIST_HINT, Selection, SessionRef};
pub use self::snippet::Snippet;
pub use self::stats::{Stats, Totals};
pub use crate::index::Depth;
