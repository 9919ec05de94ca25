//! Shortens the session ids in tables to unique prefixes.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use super::failure::Failure;
use super::invocation::Invocation;
use super::width;
use crate::index::Depth;
use crate::query::Audience;
use crate::sessions::shorten_id;

/// The ids among which a prefix must be unique.
pub struct ShortIds {
    /// Commands match ids in any letter case. This is `None` if ids are printed whole.
    lowercase_ids: Option<BTreeSet<String>>,
}

impl ShortIds {
    /// Loads the ids of all archived sessions, including those that the table omits, and adds
    /// `listed_ids`, which may not be archived yet.
    pub fn load_ids<'a>(
        invocation: &Invocation,
        listed_ids: impl Iterator<Item = &'a String>,
    ) -> Result<Self, Failure> {
        if !width::is_limited() {
            return Ok(Self { lowercase_ids: None });
        }
        // The command's own query reports the skipped files.
        let (archived_ids, _) = invocation.with_query_context(Audience::Owner, |context| {
            context.query_archive(Depth::Sessions, |engine| engine.list_ids())
        })?;
        let mut ids: BTreeSet<_> = listed_ids.map(|id| id.to_ascii_lowercase()).collect();
        ids.extend(archived_ids.iter().map(|id| id.to_ascii_lowercase()));
        Ok(Self { lowercase_ids: Some(ids) })
    }

    /// Returns a unique prefix of `id`, or all of `id` if the output's width is unlimited.
    pub fn shorten_id(&self, id: &str) -> String {
        let Some(ids) = &self.lowercase_ids else { return id.to_owned() };
        let key = id.to_ascii_lowercase();
        let previous_id = ids.range::<String, _>(..&key).next_back();
        let next_id = ids.range::<String, _>((Excluded(&key), Unbounded)).next();
        shorten_id(id, previous_id.into_iter().chain(next_id))
    }
}
