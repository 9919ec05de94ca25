//! Tests that branches depend on the stored lines, and not on their segmentation.

use std::collections::HashSet;
use std::ops::Range;

use git2::{ObjectType, Oid};
use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{Branch, build_branches};
use crate::format::property_config::create_seeded_config;
use crate::format::{Chain, Header, LineId, Segment};

#[derive(Clone, Copy, Debug)]
enum TestLine {
    Conversation(u64),
    Metadata(u64),
}
use TestLine::{Conversation, Metadata};

/// A partition of a file into segments, and additional segments that overlap the partition.
#[derive(Clone, Debug)]
struct Segmentation {
    boundaries: Vec<Index>,
    overlaps: Vec<(Index, Index)>,
}

impl Segmentation {
    fn list_ranges(&self, line_count: usize) -> Vec<Range<usize>> {
        let resolve_index = |index: &Index| index.index(line_count + 1);
        let mut boundaries = vec![0, line_count];
        boundaries.extend(self.boundaries.iter().map(resolve_index));
        boundaries.sort_unstable();
        let mut ranges: Vec<_> = boundaries.windows(2).map(|pair| pair[0]..pair[1]).collect();
        for (first, second) in &self.overlaps {
            let first = resolve_index(first);
            let second = resolve_index(second);
            ranges.push(first.min(second)..first.max(second));
        }
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    fn build_segments(&self, lines: &[TestLine]) -> Vec<Segment> {
        let ranges = self.list_ranges(lines.len());
        ranges.into_iter().map(|range| build_segment(lines, range)).collect()
    }
}

fn generate_segmentation() -> impl Strategy<Value = Segmentation> {
    (vec(any::<Index>(), 0..6), vec(any::<(Index, Index)>(), 0..4))
        .prop_map(|(boundaries, overlaps)| Segmentation { boundaries, overlaps })
}

/// Generates lines with few distinct identities, so that repeats and common prefixes are frequent.
fn generate_lines(line_count: Range<usize>) -> impl Strategy<Value = Vec<TestLine>> {
    vec(prop_oneof![(0..3u64).prop_map(Conversation), (0..3u64).prop_map(Metadata)], line_count)
}

fn derive_line_ids(lines: &[TestLine]) -> Vec<LineId> {
    let mut chain = Chain::default();
    let mut line_ids = Vec::new();
    for line in lines {
        let line_id = match *line {
            Conversation(identity) => chain.derive_line_id(identity, true),
            Metadata(identity) => chain.derive_line_id(identity, false),
        };
        chain.push(line_id);
        line_ids.push(line_id);
    }
    line_ids
}

fn build_chain(line_ids: &[LineId]) -> Chain {
    let mut chain = Chain::default();
    for line_id in line_ids {
        chain.push(*line_id);
    }
    chain
}

fn build_segment(lines: &[TestLine], range: Range<usize>) -> Segment {
    let line_ids = derive_line_ids(&lines[..range.end]);
    let chain = build_chain(&line_ids[..range.start]);
    let header =
        Header { start: chain.position, skipped: chain.metadata_lines.len(), ..Header::default() };
    let id =
        Oid::hash_object(ObjectType::Blob, format!("{range:?}{line_ids:?}").as_bytes()).unwrap();
    Segment::new(id, header, line_ids[range].to_vec())
}

/// Sorts `segments` in the catalog's order.
fn sort_segments(mut segments: Vec<Segment>) -> Vec<Segment> {
    segments.sort_by_key(|segment| (segment.header.start.line, segment.header.skipped, segment.id));
    segments
}

fn collect_line_ids(branch: &Branch) -> Vec<LineId> {
    branch.list_line_ids().collect()
}

fn list_branch_line_ids(segments: Vec<Segment>) -> Vec<Vec<LineId>> {
    build_branches(&sort_segments(segments), 0).iter().map(collect_line_ids).collect()
}

#[test]
fn empty_stream_has_no_branches() {
    assert!(build_branches(&[], 0).is_empty());
}

#[test]
fn omits_segments_after_gap() {
    let lines = [Conversation(1), Conversation(2), Conversation(3)];
    let segments = vec![build_segment(&lines, 0..1), build_segment(&lines, 2..3)];
    assert_eq!(list_branch_line_ids(segments), [derive_line_ids(&lines[..1])]);
}

#[test]
fn starts_at_requested_line_number() {
    let lines = [Conversation(1), Conversation(2), Metadata(1), Conversation(3)];
    let segments = [build_segment(&lines, 0..4)];
    let branches = build_branches(&segments, 2);
    assert_eq!(branches.len(), 1);
    assert_eq!(collect_line_ids(&branches[0]), derive_line_ids(&lines)[2..]);
}

#[test]
fn different_metadata_lines_do_not_fork() {
    let first = [Conversation(1), Metadata(1), Conversation(2)];
    let second = [Conversation(1), Metadata(2), Conversation(2)];
    let branches =
        list_branch_line_ids(vec![build_segment(&first, 0..3), build_segment(&second, 0..3)]);
    assert_eq!(branches.len(), 1);
    assert_eq!(branches[0].len(), 4);
}

#[test]
fn orders_sides_by_write_time_and_keeps_their_metadata_separate() {
    let earlier = [Conversation(1), Metadata(1), Conversation(2)];
    let later = [Conversation(1), Metadata(2), Conversation(3)];
    let mut later_segment = build_segment(&later, 0..3);
    later_segment.header.written = Timestamp::from_second(1).unwrap();
    let segments = [later_segment, build_segment(&earlier, 0..3)];
    let branches: Vec<_> = build_branches(&segments, 0).iter().map(collect_line_ids).collect();
    assert_eq!(branches, [derive_line_ids(&earlier), derive_line_ids(&later)]);
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn any_segmentation_gives_same_branch(
        lines in generate_lines(1..20),
        segmentation in generate_segmentation(),
    ) {
        let branches = list_branch_line_ids(segmentation.build_segments(&lines));
        prop_assert_eq!(branches, [derive_line_ids(&lines)]);
    }

    #[test]
    fn divergence_gives_exactly_two_branches(
        prefix in generate_lines(0..8),
        sides in [
            (generate_lines(0..8), generate_segmentation()),
            (generate_lines(0..8), generate_segmentation()),
        ],
    ) {
        let mut segments = Vec::new();
        let mut expected = HashSet::new();
        for (identity, (suffix, segmentation)) in (0..).zip(&sides) {
            let lines = [&prefix[..], &[Conversation(identity)], suffix].concat();
            segments.extend(segmentation.build_segments(&lines));
            expected.insert(derive_line_ids(&lines));
        }
        let segments = sort_segments(segments);
        let branches = build_branches(&segments, 0);
        prop_assert_eq!(branches.len(), 2);
        prop_assert_eq!(HashSet::from_iter(branches.iter().map(collect_line_ids)), expected);
    }

    #[test]
    fn branches_contain_every_line_of_two_files(
        files in vec((generate_lines(1..10), generate_segmentation()), 2),
    ) {
        let mut segments = Vec::new();
        let mut expected = HashSet::new();
        for (lines, segmentation) in &files {
            segments.extend(segmentation.build_segments(lines));
            expected.extend(derive_line_ids(lines));
        }
        prop_assert_eq!(HashSet::from_iter(list_branch_line_ids(segments).concat()), expected);
    }

    /// A file that ends at a fork of two other files belongs to neither side, so its trailing
    /// metadata lines are on no branch.
    #[test]
    fn branches_contain_every_conversation_line_of_many_files(
        files in vec((generate_lines(1..10), generate_segmentation()), 3..6),
    ) {
        let mut segments = Vec::new();
        for (lines, segmentation) in &files {
            segments.extend(segmentation.build_segments(lines));
        }
        let branches = list_branch_line_ids(segments);
        for (lines, _) in &files {
            let mut expected = derive_line_ids(lines);
            expected.retain(|line_id| line_id.is_conversation_line());
            let has_all_lines =
                |branch: &Vec<LineId>| expected.iter().all(|line_id| branch.contains(line_id));
            prop_assert!(branches.iter().any(has_all_lines));
        }
    }

    #[test]
    fn tail_completes_any_prefix(
        lines in generate_lines(1..20),
        segmentation in generate_segmentation(),
        prefix_length in any::<Index>(),
    ) {
        let line_ids = derive_line_ids(&lines);
        let (prefix, expected) = line_ids.split_at(prefix_length.index(lines.len() + 1));
        let segments = sort_segments(segmentation.build_segments(&lines));
        let tail = build_branches(&segments, 0)[0].get_tail_after(&build_chain(prefix));
        prop_assert_eq!(collect_line_ids(&tail), expected);
    }
}
