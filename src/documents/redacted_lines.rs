//! Matches the redacted lines of a published document to local lines, without detection rules.
//!
//! The current rules do not match a value that was known from another file, or that an earlier
//! release redacted. Comparing the local file with its published copy finds such values.

use std::collections::{HashMap, HashSet};

use super::DocumentLine;
use crate::canonical::{ComparableLine, find_marker_digests, is_redacted};
use crate::merge::match_items;

/// The maximum number of line pairs that are compared when positions do not correspond.
const MAX_PAIR_COUNT: usize = 1 << 14;

/// Replaces each line of `incoming` that is redacted as in `published` with its line in `local`.
///
/// `published` is the remote's copy of a common ancestor of `incoming` and `local`. A marker that
/// is not in `published` replaces another machine's secret and is kept.
pub fn restore_redacted_lines(
    incoming: &mut [DocumentLine],
    published: &[DocumentLine],
    local: &[DocumentLine],
) {
    let [incoming_keys, published_keys, local_keys] = [&*incoming, published, local]
        .map(|lines| Vec::from_iter(lines.iter().map(|line| strip_digests(line.get_content()))));
    let [incoming_keys, published_keys, local_keys] =
        [&incoming_keys, &published_keys, &local_keys]
            .map(|keys| Vec::from_iter(keys.iter().map(Vec::as_slice)));
    let mut originals = find_originals(&published_keys, &local_keys);
    let mut local_indexes = vec![None; incoming.len()];
    for (published_index, index) in match_items(&published_keys, &incoming_keys) {
        local_indexes[index] = originals[published_index].take();
    }

    // The other machine may have moved a line.
    let mut unused_by_key = HashMap::<&[u8], Vec<usize>>::new();
    for (key, local_index) in published_keys.iter().zip(originals) {
        unused_by_key.entry(key).or_default().extend(local_index);
    }
    for ((line, key), local_index) in incoming.iter_mut().zip(&incoming_keys).zip(local_indexes) {
        let take_moved = || unused_by_key.get_mut(key).filter(|unused| unused.len() == 1)?.pop();
        if let Some(local_index) = local_index.or_else(take_moved) {
            let bytes = [local[local_index].get_content(), line.get_ending()].concat();
            *line = DocumentLine { bytes: bytes.into(), source: None };
        }
    }
}

/// Replaces each line of `original` that `local` no longer has with its redaction in `published`.
///
/// Other machines' versions contain the marker, which a merge would otherwise treat as their edit.
pub fn redact_deleted_lines(
    original: &mut [DocumentLine],
    published: &[DocumentLine],
    local: &[DocumentLine],
) {
    let local_contents: HashSet<_> = local.iter().map(DocumentLine::get_content).collect();
    let [published_keys, original_keys] = [published, &*original]
        .map(|lines| Vec::from_iter(lines.iter().map(DocumentLine::get_content)));
    let original_indexes = find_originals(&published_keys, &original_keys);
    for (redacted_line, index) in published.iter().zip(original_indexes) {
        if let Some(index) = index
            && !local_contents.contains(original[index].get_content())
        {
            original[index] = redacted_line.clone();
        }
    }
}

/// Returns, for each line of `published`, the index of its unredacted original in `local`.
fn find_originals(published: &[&[u8]], local: &[&[u8]]) -> Vec<Option<usize>> {
    let mut originals = vec![None; published.len()];
    let mut unpaired_published = Vec::new();
    let mut unpaired_local = Vec::new();
    let mut published_start = 0;
    let mut local_start = 0;
    for (published_end, local_end) in
        match_items(published, local).into_iter().chain([(published.len(), local.len())])
    {
        let published_range = published_start..published_end;
        let local_range = local_start..local_end;
        published_start = published_end + 1;
        local_start = local_end + 1;
        if published_range.len() != local_range.len() {
            unpaired_published.extend(published_range);
            unpaired_local.extend(local_range);
            continue;
        }
        for (index, local_index) in published_range.zip(local_range) {
            if is_redaction_of(published[index], local[local_index]) {
                originals[index] = Some(local_index);
            } else {
                unpaired_published.push(index);
                unpaired_local.push(local_index);
            }
        }
    }

    let published_contents: HashSet<_> = published.iter().collect();
    unpaired_local.retain(|&index| !published_contents.contains(&local[index]));
    // Without a corresponding position, a line that has only markers could match any line.
    unpaired_published.retain(|&index| {
        is_redacted(published[index])
            && !ComparableLine::from_verbatim(published[index]).is_only_markers()
    });
    if unpaired_published.len() * unpaired_local.len() > MAX_PAIR_COUNT {
        return originals;
    }
    let mut matches_by_local_index = HashMap::<usize, Vec<usize>>::new();
    for index in unpaired_published {
        let is_match =
            |local_index: &&usize| is_redaction_of(published[index], local[**local_index]);
        if let [&local_index] = Vec::from_iter(unpaired_local.iter().filter(is_match))[..] {
            matches_by_local_index.entry(local_index).or_default().push(index);
        }
    }
    for (local_index, published_indexes) in matches_by_local_index {
        if let [index] = published_indexes[..] {
            originals[index] = Some(local_index);
        }
    }
    originals
}

fn is_redaction_of(redacted: &[u8], original: &[u8]) -> bool {
    !original.trim_ascii().is_empty()
        && ComparableLine::from_verbatim(redacted)
            .is_redaction_of(&ComparableLine::from_verbatim(original))
}

/// Returns `line` without the digests that format 1 wrote in markers, which cleaning a remote
/// removes.
fn strip_digests(line: &[u8]) -> Vec<u8> {
    let mut stripped = Vec::with_capacity(line.len());
    let mut offset = 0;
    for digest in find_marker_digests(line) {
        stripped.extend_from_slice(&line[offset..digest.start]);
        offset = digest.end;
    }
    stripped.extend_from_slice(&line[offset..]);
    stripped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::merge::{join_lines, split_lines};

    /// Returns the restored `incoming`. In each text, `|` is a newline and `*` is a marker.
    fn restore_text(incoming: &str, published: &str, local: &str) -> String {
        let [mut incoming, published, local] = [incoming, published, local].map(|text| {
            split_lines(text.replace('|', "\n").replace('*', "[REDACTED:x]").as_bytes())
        });
        restore_redacted_lines(&mut incoming, &published, &local);
        let text = String::from_utf8(join_lines(&incoming)).unwrap();
        text.replace("[REDACTED:x]", "*").replace('\n', "|")
    }

    #[test]
    fn restores_by_position_and_after_a_move() {
        assert_eq!(restore_text("b|*|c", "a|*|b|*|", "a|one|b|two|"), "b|two|c");
        assert_eq!(restore_text("a|b|k=*", "k=*|a|b", "k=1|a|b"), "a|b|k=1");
        assert_eq!(restore_text("k=*|z", "k=*|a", "new|k=1|a"), "k=1|z");
        assert_eq!(restore_text("k=*", "k=[REDACTED:x#01ab]", "k=1"), "k=1");
    }

    #[test]
    fn keeps_new_and_ambiguous_markers() {
        assert_eq!(restore_text("k=*", "k=TBD", "k=TBD"), "k=*");
        assert_eq!(restore_text("k=*|z", "k=*|a", "k=1|k=2|a"), "k=*|z");
        assert_eq!(restore_text("*|a|b", "*|a", "a|other"), "*|a|b");
    }
}
