//! The arguments with which commands name sessions.

use std::path::Path;

use clap::builder::NonEmptyStringValueParser;

use crate::error::Result;
use crate::manifest::Environment;
use crate::query::{Selection, SessionRef};

// A doc comment would replace the description of each command that flattens this struct.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct OneSession {
    /// The session, by any unique start of its id or by a hit from `search`
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// The most recently active session of any machine
    #[arg(long)]
    last: bool,
}

// The command puts `ids` and `last` in its clap argument group `which`, together with its other
// selectors.
#[derive(clap::Args)]
pub struct SessionList {
    /// The sessions, each by any unique start of its id or by a hit from `search`
    #[arg(value_name = "ID", group = "which", value_parser = NonEmptyStringValueParser::new())]
    ids: Vec<String>,
    /// The most recently active session of any machine
    #[arg(long, group = "which")]
    last: bool,
}

impl OneSession {
    pub fn to_session_ref(&self) -> SessionRef {
        self.id.clone().map_or(SessionRef::Last, SessionRef::Id)
    }
}

impl SessionList {
    /// Returns a selection of `project` if given, or else of `ids` and `last`, or `None` if all are
    /// empty.
    pub fn to_selection(
        &self,
        project: Option<&Path>,
        env: &Environment,
    ) -> Result<Option<Selection>> {
        if let Some(project) = project {
            return Ok(Some(Selection::Project(env.resolve_user_path(project)?)));
        }
        let mut sessions: Vec<_> = self.ids.iter().cloned().map(SessionRef::Id).collect();
        if self.last {
            sessions.push(SessionRef::Last);
        }
        Ok((!sessions.is_empty()).then_some(Selection::Sessions(sessions)))
    }
}
