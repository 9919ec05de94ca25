//! Holds the picker's state and handles key events.

use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::cli::export;
use crate::cli::output::format_diagnostic;
use crate::error::{Error, Result};
use crate::export::render_html;
use crate::index::{Depth, Role};
use crate::operations::{load_conversation, query_latest, restore_selection};
use crate::query::{
    Audience, Filters, QueryContext, Search, SearchResults, Selection, SessionRef, SessionResult,
    TurnContext,
};

/// The number of turns that the preview shows on each side of a hit.
const PREVIEW_TURN_COUNT: usize = 8;
/// The number of lines that one key press scrolls the preview.
const SCROLL_LINE_COUNT: isize = 10;

/// An action that the event loop performs for the picker.
pub enum Choice {
    Resume { id: String, here: bool },
    Sync,
    Quit,
}

pub struct Picker<'a> {
    pub query_context: QueryContext<'a>,
    pub input: Input,
    pub filters: Filters,
    pub role: Option<Role>,
    pub agent_names: Vec<String>,
    pub machine_names: Vec<String>,
    /// The page of results that contains the selected session.
    pub results: SearchResults,
    pub row_count: usize,
    /// The index of the selected session among the results of all pages.
    pub selected_index: usize,
    pub preview: Option<TurnContext>,
    pub scroll: isize,
    /// The result of the last action, which replaces the list of keys.
    pub message: String,
    /// Whether `results` must be reloaded.
    pub is_stale: bool,
}

impl<'a> Picker<'a> {
    pub fn new(query_context: &QueryContext<'a>, query: String, filters: Filters) -> Result<Self> {
        let ([agent_names, machine_names], _) = query_latest(query_context, |engine| {
            // This empty query rejects invalid `filters` before the picker opens.
            engine.list_recent_prompts(&filters, 0, 0)?;
            engine.list_agents_and_machines()
        })?;
        Ok(Self {
            query_context: *query_context,
            input: Input::new(query),
            filters,
            role: None,
            agent_names,
            machine_names,
            results: SearchResults::default(),
            row_count: 0,
            selected_index: 0,
            preview: None,
            scroll: 0,
            message: String::new(),
            is_stale: true,
        })
    }

    pub fn get_selected_result(&self) -> Option<&SessionResult> {
        self.results.sessions.get(self.selected_index % self.row_count.max(1))
    }

    /// Reloads `results` and `preview` if they are outdated, for a page of `row_count` sessions.
    pub fn refresh_results(&mut self, row_count: usize) {
        self.is_stale |= row_count != self.row_count;
        self.row_count = row_count;
        if !self.is_stale && (self.preview.is_some() || self.get_selected_result().is_none()) {
            return;
        }
        let search = Search {
            query: self.input.value(),
            is_unfinished: true,
            filters: &self.filters,
            roles: self.role.as_slice(),
            offset: self.selected_index - self.selected_index % row_count,
            limit: row_count,
            hits: 1,
        };
        let query_result = self.query_context.query_archive(Depth::FullText, |engine| {
            let new_results =
                if self.is_stale { Some(engine.search_sessions(&search)?) } else { None };
            let page = new_results.as_ref().unwrap_or(&self.results);
            let mut preview = None;
            if let Some(result) = page.sessions.get(self.selected_index % row_count) {
                let hit = result.hits.first().map_or(&result.session.id, |hit| &hit.hit);
                preview =
                    Some(engine.get_context(&SessionRef::Id(hit.clone()), PREVIEW_TURN_COUNT)?);
            }
            Ok((preview, new_results))
        });
        match query_result {
            Ok(((preview, new_results), _)) => {
                self.preview = preview;
                if let Some(results) = new_results {
                    self.results = results;
                }
            }
            Err(error) => {
                self.message = format_error(error);
                self.results = SearchResults::default();
            }
        }
        self.is_stale = false;
        self.scroll = 0;
    }

    pub fn handle_event(&mut self, event: &Event) -> Option<Choice> {
        let previous_query = self.input.value().to_owned();
        let page_size = self.row_count as isize;
        if let Event::Paste(text) = event {
            for character in text.chars() {
                let character = if character.is_control() { ' ' } else { character };
                self.input.handle(InputRequest::InsertChar(character));
            }
        }
        if let Some(key) = event.as_key_press_event() {
            self.message.clear();
            let control = key.modifiers.contains(KeyModifiers::CONTROL);
            let alt = key.modifiers.contains(KeyModifiers::ALT);
            let shift = key.modifiers.contains(KeyModifiers::SHIFT);
            match key.code {
                KeyCode::Esc => return Some(Choice::Quit),
                KeyCode::Char('c' | 'd') if control => return Some(Choice::Quit),
                KeyCode::Enter => return self.choose_resume(alt),
                KeyCode::Char('s') if control => return Some(Choice::Sync),
                KeyCode::Char('r') if control => self.run_action(Self::restore_session),
                KeyCode::Char('x') if control => self.run_action(Self::export_session),
                KeyCode::Up if shift => self.scroll -= SCROLL_LINE_COUNT,
                KeyCode::Down if shift => self.scroll += SCROLL_LINE_COUNT,
                KeyCode::Up => self.move_selection(-1),
                KeyCode::Down => self.move_selection(1),
                KeyCode::Char('p') if control => self.move_selection(-1),
                KeyCode::Char('n') if control => self.move_selection(1),
                KeyCode::PageUp => self.move_selection(-page_size),
                KeyCode::PageDown => self.move_selection(page_size),
                KeyCode::Tab => {
                    cycle_filter(&mut self.filters.agent, &self.agent_names);
                    self.restart_search();
                }
                KeyCode::Char('o') if control => {
                    cycle_filter(&mut self.filters.machine, &self.machine_names);
                    self.restart_search();
                }
                KeyCode::Char('t') if control => {
                    cycle_filter(&mut self.role, &Role::ALL);
                    self.restart_search();
                }
                KeyCode::Char('f') if control => self.toggle_project_filter(),
                _ => drop(self.input.handle_event(event)),
            }
        }
        if self.input.value() != previous_query {
            self.restart_search();
        }
        None
    }

    /// Clears the project filter, or sets it to the current project if there is none.
    fn toggle_project_filter(&mut self) {
        if self.filters.here {
            self.filters.here = false;
        } else if self.filters.project.is_some() {
            self.filters.project = None;
        } else {
            self.filters.here = true;
        }
        self.restart_search();
    }

    fn restart_search(&mut self) {
        self.selected_index = 0;
        self.is_stale = true;
    }

    fn move_selection(&mut self, distance: isize) {
        if self.is_stale {
            self.refresh_results(self.row_count);
        }
        let target = self
            .selected_index
            .saturating_add_signed(distance)
            .min(self.results.total.saturating_sub(1));
        self.is_stale = target / self.row_count != self.selected_index / self.row_count;
        self.selected_index = target;
        self.preview = None;
    }

    /// Applies pending input and returns the selected session, which may not have been drawn yet.
    fn resolve_selection(&mut self) -> Option<SessionResult> {
        self.refresh_results(self.row_count);
        self.get_selected_result().cloned()
    }

    fn choose_resume(&mut self, here: bool) -> Option<Choice> {
        let SessionResult { session, resume, .. } = self.resolve_selection()?;
        if resume.is_none() {
            self.message =
                format!("{} cannot resume this; `chronicle convert` may help", session.agent);
            return None;
        }
        let has_project = session.project.as_ref().is_some_and(|project| project.is_dir());
        if !has_project && !here {
            self.message =
                "Its project is not on this machine. Alt-Enter resumes in the current directory."
                    .into();
            return None;
        }
        Some(Choice::Resume { id: session.id, here })
    }

    fn run_action(&mut self, action: fn(&Self, SessionResult) -> Result<String>) {
        if let Some(result) = self.resolve_selection() {
            self.message = action(self, result).unwrap_or_else(format_error);
            self.is_stale = true;
        }
    }

    fn restore_session(
        &self,
        SessionResult { session, short_id, .. }: SessionResult,
    ) -> Result<String> {
        let selection = Selection::Sessions(vec![SessionRef::Id(session.id)]);
        let outcome = restore_selection(&self.query_context, &selection, false)?;
        Ok(match outcome.skipped.iter().chain(&outcome.waiting).next() {
            Some(diagnostic) => format_diagnostic(diagnostic),
            None => format!("Restored {short_id}."),
        })
    }

    fn export_session(
        &self,
        SessionResult { session, short_id, .. }: SessionResult,
    ) -> Result<String> {
        let context = QueryContext { audience: Audience::Reader, ..self.query_context };
        let (conversation, outcome) = load_conversation(&context, &SessionRef::Id(session.id))?;
        let name = format!(
            "chronicle-{}.html",
            short_id.replace(|character: char| !character.is_alphanumeric(), "-")
        );
        export::save_document(name.as_ref(), render_html(&conversation).as_bytes())?;
        Ok(match outcome.skipped.first() {
            Some(diagnostic) => {
                format!("Wrote {name}, but skipped {}", format_diagnostic(diagnostic))
            }
            None => format!("Wrote {name}."),
        })
    }
}

/// Advances `chosen` to the next of `choices`, or to `None` after the last.
fn cycle_filter<T: Clone + PartialEq>(chosen: &mut Option<T>, choices: &[T]) {
    let next = choices
        .iter()
        .position(|choice| Some(choice) == chosen.as_ref())
        .map_or(0, |index| index + 1);
    *chosen = choices.get(next).cloned();
}

fn format_error(Error { message, hint, .. }: Error) -> String {
    hint.map_or(message.clone(), |hint| format!("{message} ({hint})"))
}
