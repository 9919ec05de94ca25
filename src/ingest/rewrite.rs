//! Distinguishes a log that was rewritten in another format from a log that has diverged.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::agents::{AgentSchema, RecordMetadata};
use crate::canonical::{ComparableLine, Record};

/// The keys that identify a conversation line after a rewrite. Times are compared only for
/// equality.
#[derive(Clone, Copy, Default)]
pub struct LineKeys {
    id: Option<u64>,
    time: Option<Timestamp>,
    /// The digest of the line's message text, without paths.
    text: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Id(u64),
    Time(Timestamp),
    Text(u64),
}

/// A new generation of a file.
#[derive(Debug, PartialEq)]
pub struct RewriteMatch {
    /// The number of conversation lines before the first new turn.
    pub line_count: u32,
    /// Whether a few turns were changed or removed, as opposed to none or many.
    pub is_small_edit: bool,
}

impl LineKeys {
    pub fn new(line: &[u8], schema: &dyn AgentSchema) -> Self {
        let record = Record::scan(line, schema);
        let record_metadata = if record.is_complete_json() {
            schema.read_metadata(&record)
        } else {
            RecordMetadata::default()
        };
        let turns =
            schema.parse_record(line).map(|parsed_record| parsed_record.turns).unwrap_or_default();
        let text: String = turns.iter().map(|turn| turn.to_text()).collect();
        let text =
            (!text.is_empty()).then(|| ComparableLine::new(text.as_bytes()).digest_template());
        Self { id: record_metadata.identity, time: record_metadata.time, text }
    }

    fn list_keys(self) -> impl Iterator<Item = Key> {
        [self.id.map(Key::Id), self.time.map(Key::Time), self.text.map(Key::Text)]
            .into_iter()
            .flatten()
    }

    /// Returns the most specific key, which is used to find the line's counterpart.
    fn get_best_key(self) -> Option<Key> {
        self.list_keys().next()
    }
}

/// Returns the rewrite that turns `old_lines` into `new_lines`, or `None` if they diverge. Each
/// element of `new_lines` includes its line number.
pub fn find_rewrite(old_lines: &[LineKeys], new_lines: &[(u32, LineKeys)]) -> Option<RewriteMatch> {
    let mut line_by_key = HashMap::new();
    for (number, line) in new_lines {
        for key in line.list_keys() {
            line_by_key.entry(key).or_insert(*number);
        }
    }
    // An agent upgrade may drop the records that have no message text.
    let mut old_turns: Vec<_> = old_lines.iter().filter(|line| line.text.is_some()).collect();
    if old_turns.is_empty() {
        old_turns.extend(old_lines);
    }
    let find_counterpart = |line: &LineKeys| line_by_key.get(&line.get_best_key()?).copied();
    let find_same_text = |line: &LineKeys| line_by_key.get(&Key::Text(line.text?)).copied();

    let last_turn = old_turns.last()?;
    let missing_count = old_turns.iter().filter(|line| find_counterpart(line).is_none()).count();
    let has_all_text = old_turns.iter().all(|line| find_same_text(line).is_some());
    // Two diverged branches may end with identical text.
    let is_ambiguous =
        matches!(last_turn.get_best_key()?, Key::Text(_)) && missing_count * 2 > old_turns.len();
    let last_counterpart = match find_counterpart(last_turn) {
        Some(number) if !is_ambiguous => number,
        // A record whose id differs is a different turn, even if its text is identical.
        _ if has_all_text && last_turn.id.is_none() => find_same_text(last_turn)?,
        _ => return None,
    };

    // Repeated text can make `last_counterpart` too small, so a turn with old text is not new if it
    // is among the first `old_turns.len()` turns.
    let old_texts: HashSet<_> = old_turns.iter().filter_map(|line| line.text).collect();
    let new_turns = new_lines.iter().filter(|(_, line)| line.text.is_some());
    let first_new_turn = new_turns.enumerate().find(|(index, (number, line))| {
        let is_repeat = line.text.is_some_and(|text| old_texts.contains(&text));
        *number > last_counterpart && !(is_repeat && *index < old_turns.len())
    });
    let last_number = new_lines.last()?.0;
    Some(RewriteMatch {
        line_count: first_new_turn.map_or(last_number, |(_, (number, _))| number - 1),
        is_small_edit: !has_all_text && is_small_edit(missing_count, old_turns.len()),
    })
}

/// Returns whether changing `changed_count` of `total_count` lines is probably a manual edit.
pub fn is_small_edit(changed_count: usize, total_count: usize) -> bool {
    changed_count <= (total_count / 10).max(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the rewrite's `line_count`. Each pair is a line's id (0 for none) and text digest.
    fn count_rewritten_lines(old: &[(u64, u64)], new: &[(u64, u64)]) -> Option<u32> {
        let create_keys = |&(id, text): &(u64, u64)| LineKeys {
            id: (id != 0).then_some(id),
            time: None,
            text: Some(text),
        };
        let old_lines: Vec<_> = old.iter().map(create_keys).collect();
        let new_lines: Vec<_> = (1..).zip(new.iter().map(create_keys)).collect();
        find_rewrite(&old_lines, &new_lines).map(|rewrite| rewrite.line_count)
    }

    #[test]
    fn counts_the_lines_that_repeat_the_old_generation() {
        assert_eq!(count_rewritten_lines(&[(0, 1), (0, 2)], &[(7, 1), (8, 2)]), Some(2));
        assert_eq!(count_rewritten_lines(&[(0, 1), (0, 2)], &[(7, 1), (8, 2), (9, 3)]), Some(2));
        assert_eq!(count_rewritten_lines(&[(0, 1), (0, 1)], &[(7, 1), (8, 1), (9, 1)]), Some(2));
    }

    #[test]
    fn accepts_an_edited_or_removed_line() {
        assert_eq!(count_rewritten_lines(&[(0, 1), (0, 2)], &[(0, 5), (0, 2)]), Some(2));
        assert_eq!(count_rewritten_lines(&[(7, 1), (8, 2)], &[(8, 2)]), Some(1));
    }

    #[test]
    fn rejects_a_divergence() {
        assert_eq!(count_rewritten_lines(&[(7, 1)], &[(8, 2)]), None);
        assert_eq!(count_rewritten_lines(&[(7, 1)], &[(8, 1)]), None);
        assert_eq!(
            count_rewritten_lines(&[(0, 1), (0, 2), (0, 9)], &[(0, 3), (0, 4), (0, 9)]),
            None
        );
        assert_eq!(count_rewritten_lines(&[(0, 1), (0, 2)], &[(7, 1), (8, 3)]), None);
    }
}
