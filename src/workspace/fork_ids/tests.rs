use std::collections::{BTreeSet, HashSet};

use git2::{ObjectType, Oid};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Assignment, BranchStatus, LocalCopy, assign_session_ids, list_fork_ids};
use crate::format::{Chain, Header, Segment, SessionGroupId, SideState, Stream, build_branches};

const ORIGINAL_ID: &str = "original";

/// Returns a segment from the start of a transcript, whose lines have the identities `turns`.
fn create_segment(turns: &[u64]) -> Segment {
    let mut chain = Chain::default();
    let mut line_ids = Vec::new();
    for &turn in turns {
        let line_id = chain.derive_line_id(turn, true);
        chain.push(line_id);
        line_ids.push(line_id);
    }
    let group_id = SessionGroupId::from_session_id(ORIGINAL_ID);
    let stream = Stream { group_id, ..Stream::default() };
    let header = Header { stream, session: Some(ORIGINAL_ID.to_owned()), ..Header::default() };
    let id = Oid::hash_object(ObjectType::Blob, format!("{turns:?}").as_bytes()).unwrap();
    Segment::new(id, header, line_ids)
}

fn create_copy(id: &str, segment: &Segment, is_present: bool) -> LocalCopy {
    let end = segment.get_end_position();
    LocalCopy {
        id: id.to_owned(),
        generation: segment.line_ids[0],
        end,
        is_present,
        was_closed: false,
    }
}

fn assign_ids(segments: &[Segment], copies: &[LocalCopy]) -> Vec<Assignment> {
    let branches = build_branches(segments, 0);
    assign_session_ids(segments, &branches, &vec![SideState::Undecided; branches.len()], 0, copies)
}

#[test]
fn gives_original_id_to_only_branch() {
    let assignments = assign_ids(&[create_segment(&[1, 2])], &[]);
    let expected =
        Assignment { id: ORIGINAL_ID.into(), branch_index: 0, status: BranchStatus::New };
    assert_eq!(assignments, [expected]);
}

#[test]
fn keeps_original_id_for_local_side_of_divergence() {
    let segments = [create_segment(&[1, 2]), create_segment(&[1, 3])];
    let branches = build_branches(&segments, 0);
    for local_segment in &segments {
        let assignments = assign_ids(&segments, &[create_copy(ORIGINAL_ID, local_segment, true)]);
        let [local, fork] = &assignments[..] else {
            panic!("expected two assignments: {assignments:?}")
        };
        assert_eq!((local.id.as_str(), local.status), (ORIGINAL_ID, BranchStatus::Present(0)));
        assert_eq!(branches[local.branch_index].tip, local_segment.get_end_position());
        assert_eq!(fork.status, BranchStatus::New);
        let group_id = SessionGroupId::from_session_id(ORIGINAL_ID);
        assert_eq!(SessionGroupId::from_fork_id(&fork.id), Some(group_id));
    }
}

#[test]
fn extends_local_file_that_is_behind_without_fork() {
    let segments = [create_segment(&[1]), create_segment(&[1, 2, 3])];
    let assignments = assign_ids(&segments, &[create_copy(ORIGINAL_ID, &segments[0], true)]);
    assert_eq!(
        Vec::from_iter(assignments.iter().map(|assignment| assignment.status)),
        [BranchStatus::Present(0)]
    );
}

#[test]
fn writes_deleted_session_again_only_after_new_turn() {
    let segments = [create_segment(&[1, 2]), create_segment(&[1, 2, 3])];
    let copies = [create_copy("deleted", &segments[0], false)];
    for (segment_count, expected_status) in [(1, BranchStatus::Known), (2, BranchStatus::New)] {
        let assignments = assign_ids(&segments[..segment_count], &copies);
        assert_eq!(
            assignments,
            [Assignment { id: "deleted".into(), branch_index: 0, status: expected_status }]
        );
    }
}

#[test]
fn writes_reopened_side_again_unless_user_deleted_it() {
    let segments = [create_segment(&[1, 2])];
    let branches = build_branches(&segments, 0);
    for (was_closed, state, expected_status) in [
        (true, SideState::Closed, BranchStatus::Known),
        (true, SideState::Kept, BranchStatus::New),
        (false, SideState::Kept, BranchStatus::Known),
    ] {
        let copy = LocalCopy { was_closed, ..create_copy(ORIGINAL_ID, &segments[0], false) };
        let assignments = assign_session_ids(&segments, &branches, &[state], 0, &[copy]);
        assert_eq!(assignments[0].status, expected_status);
    }
}

#[test]
fn extends_file_that_ends_before_fork_with_open_side() {
    let segments = [create_segment(&[1]), create_segment(&[1, 2]), create_segment(&[1, 3])];
    let branches = build_branches(&segments, 0);
    let copies = [create_copy(ORIGINAL_ID, &segments[0], true)];
    let states = [SideState::Closed, SideState::Kept];
    let assignments = assign_session_ids(&segments, &branches, &states, 0, &copies);
    let expected =
        Assignment { id: ORIGINAL_ID.into(), branch_index: 1, status: BranchStatus::Present(0) };
    assert_eq!(assignments[0], expected);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn fork_ids_name_one_branch_in_any_order_of_arrival(
        conversations in prop::collection::btree_set(prop::collection::vec(0..3u64, 4), 2..7)
            .prop_map(Vec::from_iter)
            .prop_shuffle(),
    ) {
        let segments = Vec::from_iter(conversations.iter().map(|turns| create_segment(turns)));
        let group_id = SessionGroupId::from_session_id(ORIGINAL_ID);
        let mut copies = vec![create_copy(ORIGINAL_ID, &segments[0], true)];
        let mut shown_ids = HashSet::new();
        for segment_count in 2..=segments.len() {
            let segments = &segments[..segment_count];
            let branches = build_branches(segments, 0);
            let ids = Vec::from_iter((0..branches.len()).map(|index| list_fork_ids(group_id, &branches, index)));
            let distinct_ids = HashSet::from_iter(ids.concat());
            prop_assert_eq!(distinct_ids.len(), ids.concat().len());
            prop_assert!(shown_ids.is_subset(&distinct_ids));
            shown_ids = distinct_ids;
            for Assignment { id, branch_index, status } in assign_ids(segments, &copies) {
                // No file has the fork id of another branch.
                let owner = ids.iter().position(|ids| ids.last() == Some(&id));
                prop_assert!(owner.is_none_or(|owner| owner == branch_index));
                if status == BranchStatus::New {
                    prop_assert_eq!(owner, Some(branch_index));
                    copies.push(create_copy(&id, &segments[segment_count - 1], true));
                }
            }
        }
    }

    #[test]
    fn assigns_distinct_ids_that_survive_writing(
        conversations in prop::collection::btree_set(prop::collection::vec(0..3u64, 1..5), 1..6),
    ) {
        let segments = Vec::from_iter(conversations.iter().map(|turns| create_segment(turns)));
        let branches = build_branches(&segments, 0);
        let assignments = assign_ids(&segments, &[create_copy(ORIGINAL_ID, &segments[0], true)]);
        let ids: HashSet<_> = assignments.iter().map(|assignment| &assignment.id).collect();
        prop_assert_eq!(ids.len(), branches.len());

        let mut written_copies = Vec::new();
        for assignment in &assignments {
            let branch = &branches[assignment.branch_index];
            let generation = branch.list_line_ids().next().unwrap();
            written_copies.push(LocalCopy { id: assignment.id.clone(), generation, end: branch.tip, is_present: true, was_closed: false });
        }
        let collect_pairs = |assignments: Vec<Assignment>| {
            BTreeSet::from_iter(assignments.into_iter().map(|assignment| (assignment.branch_index, assignment.id)))
        };
        prop_assert_eq!(collect_pairs(assign_ids(&segments, &written_copies)), collect_pairs(assignments));
    }
}
