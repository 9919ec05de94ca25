//! Reuses the stored form of the lines that an edit did not change.
//!
//! Canonicalizing them again would map a path that another machine wrote literally.

use std::collections::{HashMap, VecDeque};

use crate::canonical::{
    InheritedBuilder, InheritedTokens, Mapper, RecordSchema, Token, TokenFinder,
};
use crate::documents::{DocumentLine, StoredLine, match_lines};
use crate::manifest::Level;
use crate::merge::split_line_ending;

/// Converts the lines of an edited file to the body of a segment.
pub(super) struct Inheritance<'a> {
    pub mapper: &'a Mapper<'a>,
    pub record_schema: &'a dyn RecordSchema,
    pub writer_tokens: Vec<Token>,
    pub level: Level,
}

impl Inheritance<'_> {
    /// Returns the segment body and the header's `inherited` field. `canonical` is the canonical
    /// form of `lines`, and is used for each line that is not in `previous`.
    pub fn build_body(
        &self,
        lines: &[DocumentLine],
        canonical: &[u8],
        previous: &[DocumentLine],
    ) -> (Vec<u8>, Vec<InheritedTokens>) {
        let canonical_lines = Vec::from_iter(canonical.split_inclusive(|&byte| byte == b'\n'));
        // The counts differ only if a mapped path contains a newline.
        if canonical_lines.len() != lines.len() {
            return (canonical.to_vec(), Vec::new());
        }
        let mut body = Vec::with_capacity(canonical.len());
        let finder = TokenFinder::new(&self.writer_tokens, self.record_schema);
        let mut inherited = InheritedBuilder::default();
        for (line, stored) in
            canonical_lines.into_iter().zip(self.find_stored_lines(lines, previous))
        {
            let (content, ending) = split_line_ending(line);
            let content = stored.map_or(content, |stored| &stored.canonical);
            body.extend_from_slice(content);
            body.extend_from_slice(ending);

            let writer_tokens = finder.find_tokens(content);
            let default_tokens = if self.level == Level::Text { &writer_tokens[..] } else { &[] };
            let stored_tokens = stored.map(|stored| &stored.tokens[..]);
            let other_tokens = stored_tokens.filter(|tokens| *tokens != default_tokens);
            inherited.add_line(content, &writer_tokens, other_tokens);
        }
        (body, inherited.into_entries(&self.writer_tokens, self.record_schema))
    }

    /// Returns, for each of `lines`, its stored form in `previous` if it is unchanged.
    fn find_stored_lines<'p>(
        &self,
        lines: &[DocumentLine],
        previous: &'p [DocumentLine],
    ) -> Vec<Option<&'p StoredLine>> {
        let mut unused = Vec::from_iter(previous.iter().map(|line| line.source.as_deref()));
        let mut stored_lines = vec![None; lines.len()];
        for (previous_index, index) in match_lines(previous, lines) {
            stored_lines[index] = unused[previous_index].take();
        }

        // A line may have been moved, or written before one of its tokens was declared.
        let mut unused_by_content = HashMap::<Vec<u8>, VecDeque<_>>::new();
        for (line, stored) in previous.iter().zip(unused) {
            let Some(stored) = stored else { continue };
            let mut untranslated = Vec::new();
            self.mapper.render_record(&stored.canonical, &mut untranslated);
            if untranslated != line.get_content() {
                unused_by_content.entry(untranslated).or_default().push_back(stored);
            }
            unused_by_content.entry(line.get_content().to_vec()).or_default().push_back(stored);
        }
        for (line, stored) in lines.iter().zip(&mut stored_lines) {
            if stored.is_none()
                && let Some(candidates) = unused_by_content.get_mut(line.get_content())
            {
                *stored = candidates.pop_front();
            }
        }
        stored_lines
    }
}
