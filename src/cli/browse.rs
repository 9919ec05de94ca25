//! `chronicle browse`

mod picker;
mod preview;
mod sync_monitor;
mod view;

use std::io::{self, IsTerminal};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;

use self::picker::{Choice, Picker};
use self::sync_monitor::SyncMonitor;
use super::exit::{CommandResult, Exit};
use super::invocation::Invocation;
use super::resume;
use crate::error::{Context, Error, Result};
use crate::query::{Audience, Filters, QueryContext, SessionRef};

/// The interval at which the event loop checks whether the background sync has finished.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Pick a session on a full screen: type to search, and press Enter to resume
///
/// The keys are shown at the bottom of the screen.
#[derive(clap::Args)]
pub struct Args {
    /// What to start with
    #[arg(value_name = "QUERY")]
    words: Vec<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        if !io::stdout().is_terminal() {
            return Err(Error::usage("`browse` needs a terminal on stdout")
                .hint("use `chronicle search`")
                .into());
        }
        let choice = invocation.with_query_context(Audience::Owner, |query_context| {
            // The picker is created before the alternate screen opens, so that the initial index
            // build shows its progress.
            let picker = Picker::new(query_context, self.words.join(" "), self.filters)?;
            let mut picker = Picker {
                query_context: QueryContext { progress: &(), ..*query_context },
                ..picker
            };
            let mut sync_monitor = SyncMonitor::new(invocation, query_context.config)?;
            let mut terminal = ratatui::try_init().context(|| "cannot initialize the terminal")?;
            let _ = execute!(io::stdout(), EnableBracketedPaste);
            let choice = run_picker(&mut terminal, &mut picker, &mut sync_monitor);
            let _ = execute!(io::stdout(), DisableBracketedPaste);
            ratatui::restore();
            choice
        })?;
        let Choice::Resume { id, here } = choice else { return Ok(Exit::Done) };
        let directory_override = resume::get_directory_override(here)?;
        resume::resume_session(invocation, &SessionRef::Id(id), directory_override.as_deref())
    }
}

fn run_picker(
    terminal: &mut DefaultTerminal,
    picker: &mut Picker,
    sync_monitor: &mut SyncMonitor,
) -> Result<Choice> {
    loop {
        picker.is_stale |= sync_monitor.apply_update();
        picker.refresh_results(view::count_visible_rows(terminal.size()?.height));
        terminal.draw(|frame| view::draw_picker(frame, picker, &sync_monitor.summary))?;
        while !sync_monitor.has_update() && !event::poll(POLL_INTERVAL)? {}
        // All pending key events are handled together, so that they cause only one more search.
        while event::poll(Duration::ZERO)? {
            match picker.handle_event(&event::read()?) {
                Some(Choice::Sync) => sync_monitor.start_sync(),
                Some(choice) => return Ok(choice),
                None => {}
            }
        }
    }
}
