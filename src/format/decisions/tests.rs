use git2::{ObjectType, Oid};
use jiff::Timestamp;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use super::SideState::{Closed, Kept, Undecided};
use super::*;
use crate::digest::compute_digest;
use crate::format::property_config::create_seeded_config;
use crate::format::{Header, build_branches};

type DecisionParts = Vec<(SideDecision, Position)>;

/// Returns one segment for each conversation, in branch order. `salt` changes every line id.
fn create_segments(conversations: &[&[u64]], salt: u64) -> Vec<Segment> {
    let create_segment = |(index, turns): (usize, &&[u64])| {
        let line_ids = turns.iter().scan(LineId::default(), |line_id, turn| {
            *line_id = line_id.derive_next_id(turn + salt);
            Some(*line_id)
        });
        let written = Timestamp::from_second(index as i64).unwrap();
        let id = Oid::hash_object(ObjectType::Blob, &index.to_be_bytes()).unwrap();
        Segment::new(id, Header { written, ..Header::default() }, line_ids.collect())
    };
    conversations.iter().enumerate().map(create_segment).collect()
}

/// Returns the decision of a machine that has `known` and keeps the branch `kept_index`.
fn keep_side(segments: &[Segment], known: &DecisionParts, kept_index: usize) -> DecisionParts {
    let branches = build_branches(segments, 0);
    let mut closed = Vec::from_iter(&branches);
    let kept = closed.remove(kept_index);
    let id = compute_digest([format!("{known:?} {kept_index}").as_bytes()]);
    Decisions(known.clone()).create_decision(ContentHash(id), kept, &closed)
}

fn compute_states(segments: &[Segment], decisions: &[&DecisionParts]) -> Vec<SideState> {
    let decisions = Decisions(decisions.iter().copied().flatten().cloned().collect());
    decisions.compute_states(segments, &build_branches(segments, 0))
}

const THREE_SIDES: [&[u64]; 3] = [&[1, 2], &[1, 3], &[1, 4]];

#[test]
fn concurrent_decisions_keep_both_sides() {
    let segments = create_segments(&THREE_SIDES, 0);
    let [first, second] = [0, 1].map(|index| keep_side(&segments, &Vec::new(), index));
    assert_eq!(compute_states(&segments, &[&first]), [Kept, Closed, Closed]);
    assert_eq!(compute_states(&segments, &[&first, &second]), [Kept, Kept, Closed]);
}

#[test]
fn closed_side_reopens_when_it_grows() {
    let decision = keep_side(&create_segments(&THREE_SIDES, 0), &Vec::new(), 0);
    let grown = create_segments(&[&[1, 2, 5], &[1, 3, 6], &[1, 4]], 0);
    assert_eq!(compute_states(&grown, &[&decision]), [Kept, Undecided, Closed]);
}

#[test]
fn decision_applies_to_relabelled_lines() {
    let decision = keep_side(&create_segments(&THREE_SIDES, 0), &Vec::new(), 1);
    let relabelled = create_segments(&THREE_SIDES, 100);
    assert_eq!(compute_states(&relabelled, &[&decision]), [Closed, Kept, Closed]);
}

#[test]
fn decision_has_no_effect_without_its_kept_side() {
    let segments = create_segments(&THREE_SIDES, 0);
    let decision = keep_side(&segments, &Vec::new(), 2);
    assert_eq!(compute_states(&segments[..2], &[&decision]), [Undecided, Undecided]);
}

#[test]
fn reopening_one_side_leaves_others_closed() {
    let segments = create_segments(&THREE_SIDES, 0);
    let decision = keep_side(&segments, &Vec::new(), 0);
    let branch = &build_branches(&segments, 0)[2];
    let reopening = Decisions(decision.clone()).create_decision(ContentHash(0), branch, &[]);
    assert_eq!(compute_states(&segments, &[&decision, &reopening]), [Kept, Closed, Kept]);
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn one_side_stays_open_and_last_informed_decision_wins(
        conversations in btree_set(vec(0..3u64, 4), 2..6),
        choices in vec((any::<usize>(), any::<bool>()), 1..6),
        arrival_mask in any::<u64>(),
    ) {
        let segments = create_segments(&Vec::from_iter(conversations.iter().map(Vec::as_slice)), 0);
        let mut parts = DecisionParts::new();
        for &(choice, is_concurrent) in &choices {
            let known = if is_concurrent { Vec::new() } else { parts.clone() };
            parts.extend(keep_side(&segments, &known, choice % segments.len()));
        }
        let has_arrived = |(index, _): &(usize, _)| arrival_mask >> index & 1 == 1;
        let arrived = parts.iter().cloned().enumerate().filter(has_arrived).map(|(_, part)| part);
        let partial_states = compute_states(&segments, &[&arrived.collect()]);
        prop_assert!(partial_states.iter().any(|state| *state != Closed));

        let reversed = Vec::from_iter(parts.iter().rev().cloned());
        prop_assert_eq!(compute_states(&segments, &[&parts]), compute_states(&segments, &[&reversed]));

        let mut expected = vec![Closed; segments.len()];
        expected[1] = Kept;
        prop_assert_eq!(compute_states(&segments, &[&keep_side(&segments, &parts, 1), &parts]), expected);
    }
}
