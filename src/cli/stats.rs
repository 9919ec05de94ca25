//! `chronicle stats`

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indicatif::HumanCount;
use jiff::ToSpan;
use jiff::civil::Date;

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::table::{Keep, print_table};
use super::{output, styled, width};
use crate::canonical::Home;
use crate::index::Depth;
use crate::query::{Audience, Filters, Stats, Totals};

/// The maximum number of rows for each group, such as the projects.
const MAX_ROW_COUNT: usize = 12;
const MAX_BAR_WIDTH: u64 = 20;
const MAX_DAY_COUNT: usize = 60;

/// Show totals by agent, project, machine, model and month
#[derive(clap::Args)]
pub struct Args {
    /// Print them as JSON, with every project and day
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let (stats, skipped) = invocation.with_query_context(Audience::Owner, |query_context| {
            query_context
                .query_archive(Depth::FullText, |engine| engine.compute_stats(&self.filters))
        })?;
        if self.json {
            output::print_json(&stats)?;
        } else if stats.total.sessions == 0 {
            output::print_paragraph("No sessions. `chronicle run` archives the latest.")?;
        } else {
            print_stats(&stats, &Home::new(invocation.env.home()))?;
        }
        Ok(exit::report_skipped(&skipped))
    }
}

/// A name, six counts and a bar.
type Row = [String; 8];

fn print_stats(stats: &Stats, home: &Home) -> Result<(), Failure> {
    let headings = ["", "SESSIONS", "PROMPTS", "TOOL CALLS", "TOKENS IN", "CACHED", "OUT", ""];
    let mut rows = vec![headings.map(String::from), format_row("All", &stats.total, "")];
    add_group_rows(&mut rows, "AGENT", &stats.agents, home);
    add_group_rows(&mut rows, "PROJECT", &stats.projects, home);
    add_group_rows(&mut rows, "MACHINE", &stats.machines, home);
    add_group_rows(&mut rows, "MODEL", &stats.models, home);

    rows.extend([format_label_row(""), format_label_row("MONTH")]);
    let max_prompt_count = stats.months.values().map(|month| month.prompts).fold(1, Ord::max);
    // A narrow table has no space for the bars, so they form a separate chart.
    let mut chart_rows = Vec::new();
    for (month, totals) in &stats.months {
        let bar = "█".repeat((totals.prompts * MAX_BAR_WIDTH).div_ceil(max_prompt_count) as usize);
        if width::is_narrow() {
            rows.push(format_row(month, totals, ""));
            chart_rows.push([month.clone(), bar]);
        } else {
            rows.push(format_row(month, totals, &bar));
        }
    }
    let mut columns = [Keep::All; 8];
    columns[0] = Keep::End;
    print_table(columns, &rows)?;
    if !chart_rows.is_empty() {
        output::print_line("")?;
        output::print_paragraph(format_args!("Prompts a month, up to {max_prompt_count}:"))?;
        print_table([Keep::All; 2], &chart_rows)?;
    }
    print_daily_chart(&stats.days)?;
    if stats.unknown_records > 0 {
        let records = styled::format_count(stats.unknown_records as usize, "record");
        output::print_paragraph(format_args!("{records} of an unknown kind passed over."))?;
    }
    Ok(())
}

/// Appends `heading` and the entries of `group` that have the most prompts to `rows`.
fn add_group_rows(
    rows: &mut Vec<Row>,
    heading: &str,
    group: &BTreeMap<String, Totals>,
    home: &Home,
) {
    if group.is_empty() {
        return;
    }
    let mut entries = Vec::from_iter(group);
    entries.sort_by_key(|(_, totals)| Reverse((totals.prompts, totals.tokens.output)));
    rows.extend([format_label_row(""), format_label_row(heading)]);
    for (name, totals) in entries.into_iter().take(MAX_ROW_COUNT) {
        rows.push(format_row(&home.abbreviate_path(name.as_ref()), totals, ""));
    }
    if group.len() > MAX_ROW_COUNT {
        rows.push(format_label_row(&format!("and {} more", group.len() - MAX_ROW_COUNT)));
    }
}

fn format_label_row(label: &str) -> Row {
    let mut row = Row::default();
    row[0] = label.to_owned();
    row
}

fn format_row(name: &str, totals: &Totals, bar: &str) -> Row {
    [
        name.to_owned(),
        format_total(totals.sessions),
        format_total(totals.prompts),
        format_total(totals.tool_calls),
        format_total(totals.tokens.input),
        format_total(totals.tokens.cached),
        format_total(totals.tokens.output),
        bar.to_owned(),
    ]
}

/// Formats `total` as `1,234,567`, or as `1.2M` if the output is narrow.
fn format_total(total: u64) -> String {
    if !width::is_narrow() || total < 10_000 {
        return HumanCount(total).to_string();
    }
    let mut value = total as f64 / 1000.0;
    for suffix in ['k', 'M', 'G'] {
        // A larger value would be rounded to 1000.0.
        if value < 999.95 {
            return format!("{value:.1}{suffix}");
        }
        value /= 1000.0;
    }
    format!("{value:.1}T")
}

/// Prints one column for each day, ending with the last day that has a prompt.
fn print_daily_chart(days: &BTreeMap<Date, u64>) -> Result<(), Failure> {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    const DATE_LABELS_WIDTH: usize = 2 * "YYYY-MM-DD ".len();
    let Some((&last_day, _)) = days.last_key_value() else { return Ok(()) };
    let day_count =
        width::get_max_width().saturating_sub(DATE_LABELS_WIDTH).clamp(1, MAX_DAY_COUNT);
    let first_day = last_day.saturating_sub((day_count as i64 - 1).days());
    let chart_days = first_day.series(1.day()).take(day_count);
    let counts: Vec<u64> = chart_days.map(|day| *days.get(&day).unwrap_or(&0)).collect();
    let max_count = counts.iter().copied().fold(1, Ord::max);
    let bars: String =
        counts.iter().map(|count| BARS[(count * 8).div_ceil(max_count) as usize]).collect();
    output::print_line("")?;
    output::print_paragraph(format_args!("Prompts a day, up to {max_count}:"))?;
    output::print_paragraph(format_args!("{first_day} {bars} {last_day}"))
}
