//! Prints tables that fit the output's width.

use unicode_width::UnicodeWidthStr;

use super::failure::Failure;
use super::{output, width};

const SEPARATOR: &str = "  ";
const MIN_TRUNCATED_WIDTH: usize = 4;

/// The part of a column's cells that remains when the table is too wide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// The whole cell, as for ids and numbers.
    All,
    /// The start, as for titles.
    Start,
    /// The end, as for paths.
    End,
}

/// Prints `rows` in aligned columns, and truncates each column as its entry in `columns` allows.
pub fn print_table<const N: usize>(
    columns: [Keep; N],
    rows: &[[String; N]],
) -> Result<(), Failure> {
    let rows: Vec<_> =
        rows.iter().map(|row| row.each_ref().map(output::escape_for_terminal)).collect();
    let max_width = width::get_max_width();
    let column_widths = allocate_widths(columns, &rows, max_width);
    let mut text = String::new();
    for row in &rows {
        let cells: [String; N] = std::array::from_fn(|index| {
            fit_cell(&row[index], columns[index], column_widths[index])
        });
        // The columns at their minimum widths can still exceed a very small `max_width`.
        text += &width::truncate_end(cells.join(SEPARATOR).trim_end(), max_width);
        text.push('\n');
    }
    output::write_bytes(text.as_bytes())
}

/// Returns the width of each column. The widest column that may be truncated shrinks first.
fn allocate_widths<const N: usize>(
    columns: [Keep; N],
    rows: &[[String; N]],
    max_width: usize,
) -> [usize; N] {
    let mut widths: [usize; N] = std::array::from_fn(|index| {
        rows.iter().map(|row| row[index].width()).max().unwrap_or_default().min(max_width)
    });
    let available_width = max_width.saturating_sub(SEPARATOR.len() * (N - 1));
    while widths.iter().sum::<usize>() > available_width {
        let widest_index = (0..N)
            .filter(|&index| columns[index] != Keep::All && widths[index] > MIN_TRUNCATED_WIDTH)
            .max_by_key(|&index| widths[index]);
        let Some(index) = widest_index else { break };
        widths[index] -= 1;
    }
    widths
}

fn fit_cell(cell: &str, keep: Keep, column_width: usize) -> String {
    let truncated = match keep {
        Keep::All | Keep::Start => width::truncate_end(cell, column_width),
        Keep::End => width::truncate_start(cell, column_width),
    };
    width::pad_end(&truncated, column_width)
}
