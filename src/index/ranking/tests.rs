use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::rank_sessions;
use crate::conversation::Anchor;
use crate::index::full_text::{FullTextIndex, PassageOrigin};
use crate::index::{Query, ResolvedFilter, Role};

/// One indexed turn: its session, its role, its age in days, and its text.
type IndexedTurn<'a> = (i64, Role, i64, &'a str);

/// Returns each session in `turns` that matches `query`, with its `is_partial` flag, in descending
/// order of score.
fn search_turns(turns: &[IndexedTurn], query: &str) -> Vec<(i64, bool)> {
    let directory = TempDir::new().unwrap();
    let mut full_text_index = FullTextIndex::open(&directory.path().join("words"), 0).unwrap();
    let writer = full_text_index.create_writer().unwrap();
    let now = Timestamp::now();
    for (&(session, role, age_days, content), record) in turns.iter().zip(1..) {
        let time = now - SignedDuration::from_hours(24 * age_days);
        let anchor = Anchor { record, turn: 0 };
        writer
            .add_passage(
                PassageOrigin { session, thread: session, anchor, time, machine: "test" },
                role,
                content,
            )
            .unwrap();
    }
    writer.commit(1).unwrap();
    let searcher = full_text_index.create_searcher().unwrap();
    let filter = ResolvedFilter { sessions: None, roles: Vec::new(), time: None, machine: None };
    let ranked =
        rank_sessions(&searcher, &Query::new(query, false, &searcher).unwrap(), &filter).unwrap();
    ranked.iter().map(|result| (result.session, result.is_partial)).collect()
}

#[test]
fn ranks_words_in_one_turn_above_scattered_words() {
    let turns = [
        (1, Role::User, 0, "tls fails"),
        (1, Role::User, 0, "handshake fails"),
        (2, Role::User, 0, "tls handshake"),
        (3, Role::User, 0, "tls only"),
    ];
    assert_eq!(search_turns(&turns, "tls handshake"), [(2, false), (1, false)]);
}

#[test]
fn ranks_prompt_above_tool_output() {
    let turns = [(1, Role::User, 0, "certificate"), (2, Role::Tool, 0, "certificate")];
    assert_eq!(search_turns(&turns, "certificate"), [(1, false), (2, false)]);
}

#[test]
fn ranks_recent_session_first_and_future_session_last() {
    let turns = [
        (1, Role::User, 300, "deploy"),
        (2, Role::User, 1, "deploy"),
        (3, Role::User, -365, "deploy"),
    ];
    assert_eq!(search_turns(&turns, "deploy"), [(2, false), (1, false), (3, false)]);
}

#[test]
fn labels_session_with_half_of_long_query_as_partial() {
    let turns = [(1, Role::User, 0, "alpha beta"), (2, Role::User, 0, "alpha beta gamma delta")];
    assert_eq!(search_turns(&turns, "alpha beta gamma delta"), [(2, false), (1, true)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn finds_exactly_the_sessions_with_both_words(
        contents in prop::collection::vec((0..6i64, prop::sample::select(vec!["red", "green", "red green", "blue"])), 1..20),
    ) {
        let turns = Vec::from_iter(contents.iter().map(|&(session, content)| (session, Role::User, 0, content)));
        let has_word = |session, word| contents.iter().any(|(other, content)| *other == session && content.contains(word));
        let expected = Vec::from_iter((0..6).filter(|&session| has_word(session, "red") && has_word(session, "green")));
        let mut actual = Vec::from_iter(search_turns(&turns, "red green").into_iter().map(|(session, _)| session));
        actual.sort();
        prop_assert_eq!(actual, expected);
    }
}
