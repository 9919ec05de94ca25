//! Shortens a session id to a unique prefix.

const MIN_PREFIX_LENGTH: usize = 8;

/// Returns the shortest prefix of `id` that none of `other_ids` starts with (case-insensitive).
pub fn shorten_id<'a>(id: &str, other_ids: impl IntoIterator<Item = &'a String>) -> String {
    // A type prefix such as `ses_` is common to all ids of an agent, so it extends the minimum
    // length.
    let separator_index = id.find(['_', '-']).filter(|index| *index < MIN_PREFIX_LENGTH);
    let mut length = MIN_PREFIX_LENGTH + separator_index.map_or(0, |index| index + 1);
    for other_id in other_ids {
        let pairs = id.chars().zip(other_id.chars());
        let common_length =
            pairs.take_while(|(left, right)| left.eq_ignore_ascii_case(right)).count();
        length = length.max(common_length + 1);
    }
    id.chars().take(length).collect()
}
