//! Replaces byte strings at path boundaries, preferring the longest match.

use std::ops::Range;

use memchr::memmem::Finder;

use super::boundary::{ends_name, starts_path, starts_url};

/// The context that a match of `Rule::from` requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    /// The match is a path, or a prefix of whole components.
    Path,
    /// The match is a path or a path prefix in a `file://` URL.
    Url,
    /// The match ends at the end of a path component.
    Name,
    /// The match is a prefix of the name of an agent's project directory.
    DirectoryPrefix,
    /// The match may be anywhere, even where paths are not mapped.
    Anywhere,
}

pub struct Rule {
    pub from: String,
    pub to: String,
    pub boundary: Boundary,
}

impl Rule {
    fn is_applicable(&self, before: &[u8], rest: &[u8]) -> bool {
        rest.strip_prefix(self.from.as_bytes()).is_some_and(|after| match self.boundary {
            Boundary::Path => starts_path(before) && ends_name(after),
            Boundary::Url => starts_url(before) && ends_name(after),
            Boundary::Name => ends_name(after),
            Boundary::DirectoryPrefix => after.starts_with(b"-") || ends_name(after),
            Boundary::Anywhere => true,
        })
    }
}

pub struct Splicer {
    rules: Vec<Rule>,
    /// A minimal set of prefixes. Every rule's `from` starts with one of them.
    prefix_finders: Vec<Finder<'static>>,
}

impl Splicer {
    /// Creates a splicer. Among `rules` of equal length, the first has precedence.
    pub fn new(mut rules: Vec<Rule>) -> Self {
        rules.retain(|rule| !rule.from.is_empty());
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.from.len()));
        let mut prefix_finders: Vec<Finder> = Vec::new();
        for text in rules.iter().rev().map(|rule| rule.from.as_bytes()) {
            if !prefix_finders.iter().any(|finder| text.starts_with(finder.needle())) {
                prefix_finders.push(Finder::new(text).into_owned());
            }
        }
        Self { rules, prefix_finders }
    }

    /// Appends `text[range]` to `output`, applying the rules at the offsets that `is_mapped`
    /// accepts.
    pub fn splice_text(
        &self,
        text: &[u8],
        range: Range<usize>,
        is_mapped: impl Fn(usize) -> bool,
        output: &mut Vec<u8>,
    ) {
        let text = &text[..range.end];
        let mut copied_end = range.start;
        let mut starts: Vec<usize> = self
            .prefix_finders
            .iter()
            .flat_map(|finder| finder.find_iter(&text[copied_end..]))
            .collect();
        starts.sort_unstable();
        for start in starts.into_iter().map(|found| range.start + found) {
            if start < copied_end {
                continue;
            }
            let (before, rest) = text.split_at(start);
            let rule = self.rules.iter().find(|rule| {
                rule.is_applicable(before, rest)
                    && (rule.boundary == Boundary::Anywhere || is_mapped(start))
            });
            if let Some(rule) = rule {
                output.extend_from_slice(&text[copied_end..start]);
                output.extend_from_slice(rule.to.as_bytes());
                copied_end = start + rule.from.len();
            }
        }
        output.extend_from_slice(&text[copied_end..]);
    }
}
