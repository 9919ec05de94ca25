//! Combines the lines that two sides inserted at one position, without splitting a Markdown block.

use std::collections::HashSet;

use super::diff::compute_hunks;
use super::line::Line;

/// The smallest part of an insertion that is deduplicated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Granularity {
    /// A list item or a section. Prose extends to the next heading.
    Block,
    /// Like `Block`, except that each line of prose before the first heading is a block.
    Line,
}

#[derive(Clone, Copy)]
enum BlockKind {
    Item,
    Prose,
    Section { level: usize },
}

/// Returns the blocks of `first` and those of `second` that `first` does not have.
pub(super) fn combine_insertions<Source: Clone>(
    first: &[Line<Source>],
    second: &[Line<Source>],
    granularity: Granularity,
) -> Vec<Line<Source>> {
    if is_extension(first, second) {
        return first.to_vec();
    }
    if is_extension(second, first) {
        return second.to_vec();
    }
    let first_blocks = split_blocks(first, granularity);
    let second_blocks = split_blocks(second, granularity);
    let first_keys = Vec::from_iter(first_blocks.iter().map(|block| build_block_key(block)));
    let second_keys = Vec::from_iter(second_blocks.iter().map(|block| build_block_key(block)));
    let first_key_set = HashSet::<_>::from_iter(&first_keys);

    let mut blocks = Vec::new();
    let mut copied_count = 0;
    for hunk in compute_hunks(&first_keys, &second_keys) {
        blocks.extend_from_slice(&first_blocks[copied_count..hunk.old.end]);
        copied_count = hunk.old.end;
        let new_indexes = hunk.new.filter(|&index| !first_key_set.contains(&second_keys[index]));
        blocks.extend(new_indexes.map(|index| second_blocks[index]));
    }
    blocks.extend_from_slice(&first_blocks[copied_count..]);
    blocks.concat()
}

/// Returns whether `longer` starts or ends with the lines of `shorter`.
fn is_extension<Source>(longer: &[Line<Source>], shorter: &[Line<Source>]) -> bool {
    let longer = Vec::from_iter(longer.iter().map(Line::get_content));
    let shorter = Vec::from_iter(shorter.iter().map(Line::get_content));
    longer.starts_with(&shorter) || longer.ends_with(&shorter)
}

fn build_block_key<Source>(block: &[Line<Source>]) -> Vec<&[u8]> {
    block.iter().filter(|line| !line.is_blank()).map(Line::get_content).collect()
}

/// Splits `lines` into blocks. Blank lines belong to the block after them.
fn split_blocks<Source>(lines: &[Line<Source>], granularity: Granularity) -> Vec<&[Line<Source>]> {
    let mut blocks = Vec::new();
    let mut current_kind = None;
    let mut block_start = 0;
    let mut content_end = 0;
    let mut is_in_code = false;
    for (index, line) in lines.iter().enumerate() {
        if line.is_blank() {
            continue;
        }
        let kind = classify_line(line, granularity);
        let is_continuation = is_in_code || line.is_fence() || line.bytes[0].is_ascii_whitespace();
        match current_kind {
            None => current_kind = Some(kind),
            Some(current) if !is_continuation && is_block_boundary(current, kind) => {
                blocks.push(&lines[block_start..content_end]);
                block_start = content_end;
                current_kind = Some(kind);
            }
            Some(_) => {}
        }
        is_in_code ^= line.is_fence();
        content_end = index + 1;
    }
    blocks.push(&lines[block_start..]);
    blocks
}

fn classify_line<Source>(line: &Line<Source>, granularity: Granularity) -> BlockKind {
    let is_list_item = matches!(line.get_content(), [b'-' | b'*' | b'+', b' ', ..]);
    match line.get_heading_level() {
        Some(level) => BlockKind::Section { level },
        None if is_list_item || granularity == Granularity::Line => BlockKind::Item,
        None => BlockKind::Prose,
    }
}

/// Returns whether a line of the kind `next` ends a block of the kind `current`.
fn is_block_boundary(current: BlockKind, next: BlockKind) -> bool {
    match (current, next) {
        (BlockKind::Item, _) | (BlockKind::Prose, BlockKind::Section { .. }) => true,
        (BlockKind::Section { level }, BlockKind::Section { level: next_level }) => {
            next_level <= level
        }
        _ => false,
    }
}
