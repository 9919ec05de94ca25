//! Fuzzes segment parsing, and the branch and version graphs. NUL bytes separate the segments in
//! the input.

#![no_main]

use std::collections::HashSet;

use chronicle::format::{
    Chain, Header, LineId, Position, Segment, Version, Versions, build_branches,
};
use git2::Oid;

/// Parses `text` as the decompressed content of a blob, and checks that it round-trips.
fn parse_segment(id: Oid, text: &[u8]) -> Option<Segment> {
    let blob = zstd::bulk::compress(text, 1).unwrap();
    let segment = Segment::parse(id, &blob).ok()?;
    let body = Segment::decompress_body(&blob).unwrap();
    assert!(text.ends_with(&body));
    assert!(
        segment
            .format_plain_path()
            .split('/')
            .all(|name| !name.is_empty() && !name.starts_with('.'))
    );

    let round_tripped = Segment::compress_segment(&segment.header, &segment.line_ids, &body).unwrap();
    let round_tripped =
        Segment::parse(id, &round_tripped).expect("cannot parse the recompressed segment");
    assert_eq!(
        (round_tripped.format_plain_path(), &round_tripped.line_ids),
        (segment.format_plain_path(), &segment.line_ids)
    );
    Some(segment)
}

/// Builds a segment from a small range of positions, so that segments often connect, overlap and
/// form cycles.
fn build_synthetic_segment(id: Oid, bytes: &[u8]) -> Option<Segment> {
    let line_id = |byte: u8| format!("{:x}", byte & 15).parse::<LineId>().unwrap();
    let position =
        |byte: u8| Position { line: (byte >> 4 & 7).into(), line_id: line_id(byte & !1) };
    let (&[flags, start, first, second], line_ids) = bytes.split_first_chunk()?;
    let parents: Vec<_> = [first, second].map(position)[..usize::from(flags % 3)].into();
    let header = Header {
        start: if start < 0x80 {
            position(start)
        } else {
            Versions::derive_start_position(&parents)
        },
        skipped: (flags >> 6).into(),
        version: (flags & 4 == 0)
            .then(|| Version { parents, digest: line_id(flags >> 4 & 3).into() }),
        ..Header::default()
    };
    let line_ids: Vec<_> = line_ids.iter().map(|&byte| line_id(byte)).collect();
    (!line_ids.is_empty()).then(|| Segment::new(id, header, line_ids))
}

fn check_branches(segments: &[Segment]) {
    let lines: usize = segments.iter().map(|segment| segment.line_ids.len()).sum();
    let all = build_branches(segments, 0);
    assert!(all.len() <= lines, "more branches than lines");
    for branch in &all {
        let mut chain = Chain::default();
        for line_id in branch.list_line_ids() {
            chain.push(line_id);
        }
        assert_eq!(chain.position.line, branch.tip.line);
        assert!(branch.contains(branch.tip));
        assert!(
            branch.forks.iter().all(|&fork| branch.list_line_ids().any(|line_id| line_id == fork))
        );
        assert!(
            branch.get_tail_after(&chain).list_line_ids().count() <= branch.list_line_ids().count()
        );
    }
    for first in segments.iter().filter(|segment| segment.header.start.line == 0) {
        let end = first.get_end_position();
        let is_reached = end.line == 0 || all.iter().any(|branch| branch.contains(end));
        assert!(is_reached, "a line is on no branch");
    }
    assert!(build_branches(segments, 2).iter().all(|branch| branch.tip.line >= 2));
}

fn check_versions(segments: &[Segment]) {
    let versions = Versions::new(segments);
    let heads = versions.find_heads(segments.iter().map(Segment::get_end_position));
    // Only forged line ids give two versions the same position, and then any result is acceptable.
    let is_forged = segments.iter().map(Segment::get_end_position).collect::<HashSet<_>>().len()
        < segments.len();
    versions.build_graph(&heads);
    for &head in &heads {
        let parents = &versions.get_version(head).expect("a head is a version").parents;
        assert!(
            is_forged || parents.iter().all(|parent| !heads.contains(parent)),
            "a head is the parent of another head"
        );
        assert!(versions.is_one_edit_behind(&[head], &heads));
        if let Some(parts) = versions.find_parts(head) {
            let advance_position = |position, part: &&Segment| {
                (part.header.start == position).then(|| part.get_end_position())
            };
            assert_eq!(
                parts.iter().try_fold(Versions::derive_start_position(parents), advance_position),
                Some(head)
            );
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let segment = |(index, bytes): (usize, &[u8])| {
        let id = Oid::from_str(&format!("{index:040x}")).unwrap();
        if bytes.starts_with(b"{") {
            parse_segment(id, bytes)
        } else {
            build_synthetic_segment(id, bytes)
        }
    };
    let mut segments: Vec<_> = input.split(|&b| b == 0).enumerate().filter_map(segment).collect();
    segments.sort_by_key(|segment| segment.header.start.line);
    check_branches(&segments);
    check_versions(&segments);
});
