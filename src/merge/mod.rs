//! Merges versions of a text without conflict markers. This module does no I/O and does not depend
//! on segments.

mod blocks;
mod closest;
mod diff;
mod graph;
mod history;
mod legacy;
mod line;
mod moves;
mod three_way;
mod unrelated;

pub use closest::Candidate;
pub use diff::match_items;
pub use graph::Graph;
pub use history::{History, Text};
pub use line::{Line, join_lines, split_line_ending, split_lines};
pub use three_way::merge_lines;
pub use unrelated::split_units;
