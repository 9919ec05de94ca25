//! Formats the titles, metadata and turn headings that all output formats share.

use crate::clock::format_local_time;
use crate::conversation::{Speaker, Turn, Usage};
use crate::query::Conversation;

impl Conversation {
    /// Returns the session's title, or its id if it has no title.
    pub fn get_display_name(&self) -> &str {
        self.session.title.as_deref().unwrap_or(&self.session.id)
    }

    /// Returns the label and value of each metadata field that is present.
    pub fn list_metadata(&self) -> Vec<(&'static str, String)> {
        let session = &self.session;
        let mut metadata = vec![("Session", session.id.clone()), ("Agent", session.agent.clone())];
        if let Some(project) = &session.project {
            metadata.push(("Project", project.display().to_string()));
        }
        metadata.extend(self.revision.branch.clone().map(|branch| ("Branch", branch)));
        metadata.extend(self.revision.commit.clone().map(|commit| ("Last commit", commit)));
        metadata.push(("Machine", session.machine.clone()));
        metadata.push(("Last active", format_local_time(session.last_activity)));
        let usage = self.sum_usage();
        if usage != Usage::default() {
            let tokens =
                format!("{} in, {} cached, {} out", usage.input, usage.cached, usage.output);
            metadata.push(("Tokens", tokens));
        }
        if self.unknown_records > 0 {
            metadata.push(("Unknown records", format!("{} skipped", self.unknown_records)));
        }
        if let Some(fork_id) = &session.fork_id {
            let suffix = if session.closed { " (closed)" } else { "" };
            metadata.push(("Fork id", format!("{fork_id}{suffix}")));
        }
        metadata
    }

    fn sum_usage(&self) -> Usage {
        let subagent_turns = self.subagents.iter().flat_map(|subagent| &subagent.turns);
        let turns = self.turns.iter().chain(subagent_turns);
        turns.filter_map(|turn| turn.usage).reduce(Usage::saturating_add).unwrap_or_default()
    }
}

impl Turn {
    /// Returns the speaker's name and a line with the model and time, or `None` if this turn
    /// continues the section of `previous`.
    pub fn build_heading(&self, previous: Option<&Self>) -> Option<(&'static str, String)> {
        let speaker_name = get_speaker_name(self.speaker);
        let continues_section = previous.is_some_and(|previous| {
            get_speaker_name(previous.speaker) == speaker_name && previous.undone == self.undone
        });
        if continues_section && self.speaker != Speaker::User {
            return None;
        }
        let mut details = Vec::from_iter(self.model.clone());
        details.extend(self.time.map(format_local_time));
        if self.undone {
            details.push("undone".to_owned());
        }
        Some((speaker_name, details.join(" · ")))
    }
}

fn get_speaker_name(speaker: Speaker) -> &'static str {
    match speaker {
        Speaker::User => "User",
        Speaker::Assistant | Speaker::Tool => "Assistant",
        Speaker::System => "Note",
    }
}
