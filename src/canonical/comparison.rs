//! Decides whether two canonical lines are copies of one line.
//!
//! Copies can differ in their redaction, and in paths that depend on the home directory, tokens or
//! the level. Lines with any other difference, including any other path, are distinct.

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;

use super::boundary::{ends_word, starts_path};
use super::path_encoding::MARKER_PREFIX;
use super::redaction::find_redaction_markers;
use super::{Token, is_redacted};
use crate::digest::compute_digest;

/// A longer word that starts with a slash is treated as data and not as a path.
const MAX_PATH_BYTES: usize = 4096;
/// The byte that replaces each path in a line's template.
const PATH_PLACEHOLDER: u8 = 0;

/// A canonical line, split into its paths and the text around them.
pub struct ComparableLine {
    template: Vec<u8>,
    paths: Vec<String>,
    /// The redaction markers in `template`.
    markers: Vec<Range<usize>>,
}

impl ComparableLine {
    /// Splits a `canonical` line.
    pub fn new(canonical: &[u8]) -> Self {
        let text = canonical.trim_ascii_end();
        let mut template = Vec::with_capacity(text.len());
        let mut paths = Vec::new();
        let mut offset = 0;
        for path in find_paths(text) {
            template.extend_from_slice(&text[offset..path.start]);
            template.push(PATH_PLACEHOLDER);
            offset = path.end;
            paths.push(String::from_utf8_lossy(&text[path]).into_owned());
        }
        template.extend_from_slice(&text[offset..]);
        let markers = find_redaction_markers(&template).collect();
        Self { template, paths, markers }
    }

    /// Creates a line without extracting paths, so that they are compared like any other text.
    pub fn from_verbatim(line: &[u8]) -> Self {
        let markers = find_redaction_markers(line).collect();
        Self { template: line.to_vec(), paths: Vec::new(), markers }
    }

    /// Returns a digest of the text without its paths. It is equal for all unredacted copies of a
    /// line.
    pub fn digest_template(&self) -> u64 {
        compute_digest([&self.template[..]])
    }

    /// Returns a digest of the text with only the last component of each path.
    pub fn digest_with_file_names(&self) -> u64 {
        let file_names = self.paths.iter().filter_map(|path| path.rsplit('/').next());
        compute_digest([&self.template[..]].into_iter().chain(file_names.map(str::as_bytes)))
    }

    /// Returns the line's identity in format 1, which omitted every path.
    pub fn derive_format_1_identity(&self) -> u64 {
        compute_digest(self.template.split(|byte| *byte == PATH_PLACEHOLDER))
    }

    /// Returns whether a secret outside its paths was replaced.
    pub fn is_redacted(&self) -> bool {
        !self.markers.is_empty()
    }

    /// Returns whether the line has no word outside its redaction markers.
    pub fn is_only_markers(&self) -> bool {
        let count_alphanumeric = |text: &[u8]| {
            text.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).count()
        };
        let markers = self.markers.iter().map(|marker| &self.template[marker.clone()]);
        count_alphanumeric(&self.template) == markers.map(count_alphanumeric).sum::<usize>()
    }

    /// Returns whether replacing this line's redaction markers can give `other`'s template.
    pub fn is_redaction_of(&self, other: &Self) -> bool {
        let mut literals = Vec::new();
        let mut offset = 0;
        for marker in &self.markers {
            // Redaction replaces a JSON number with a quoted marker, so the quotes are ignored.
            let literal = &self.template[offset..marker.start];
            let is_quoted =
                literal.ends_with(b"\"") && self.template.get(marker.end) == Some(&b'"');
            literals.push(&literal[..literal.len() - usize::from(is_quoted)]);
            offset = marker.end + usize::from(is_quoted);
        }
        let Some((first, middle)) = literals.split_first() else { return false };
        let after_first = other.template.strip_prefix(*first);
        let last = &self.template[offset..];
        let Some(mut rest) = after_first.and_then(|rest| rest.strip_suffix(last)) else {
            return false;
        };
        for literal in middle {
            let Some(start) = memmem::find(rest, literal) else { return false };
            rest = &rest[start + literal.len()..];
        }
        true
    }
}

/// The tokens and writer ids of the machines that may have written or rendered a stream's lines.
#[derive(Default)]
pub struct LineComparer {
    /// Every directory that a token has had, on any machine.
    pub tokens: BTreeSet<Token>,
    /// The name of each machine, with the digest of that name and its home.
    pub writers: BTreeSet<(String, u64)>,
}

impl LineComparer {
    /// Returns whether `left` and `right` are copies of one line.
    pub fn is_same_line(&self, left: &ComparableLine, right: &ComparableLine) -> bool {
        let has_same_text = left.template == right.template
            || left.is_redaction_of(right)
            || right.is_redaction_of(left);
        // The path counts differ only if a redacted secret had been parsed as a path.
        let has_same_paths = || {
            left.paths.len() != right.paths.len()
                || left
                    .paths
                    .iter()
                    .zip(&right.paths)
                    .all(|(left, right)| self.is_same_path(left, right))
        };
        has_same_text && has_same_paths()
    }

    fn is_same_path(&self, left: &str, right: &str) -> bool {
        if left == right {
            return true;
        }
        let (Some(left), Some(right)) = (self.abbreviate_home(left), self.abbreviate_home(right))
        else {
            return true;
        };
        let left_forms: Vec<_> = self.list_token_forms(&left).collect();
        left == right || self.list_token_forms(&right).any(|form| left_forms.contains(&form))
    }

    /// Returns `path` with `~` for any machine's home, or `None` if `path` contains any other
    /// marker, whose original text depends on the machine.
    fn abbreviate_home(&self, path: &str) -> Option<String> {
        let marked_home = path.strip_prefix(MARKER_PREFIX).and_then(|rest| rest.split_once("}}"));
        let below_home = match marked_home {
            Some((name, rest)) if name.starts_with("HOME") => Some(rest),
            _ => self.strip_literal_home(path),
        };
        let path = below_home.map_or(path.to_owned(), |rest| format!("~{rest}"));
        (!path.contains(MARKER_PREFIX) && !is_redacted(path.as_bytes())).then_some(path)
    }

    /// Returns the rest of `path` after a writer's home directory. Headers do not contain that
    /// directory, so each prefix of `path` is checked against the writer ids.
    fn strip_literal_home<'p>(&self, path: &'p str) -> Option<&'p str> {
        let separators = path.match_indices(|c: char| !c.is_alphanumeric()).map(|(index, _)| index);
        let mut splits = separators.chain([path.len()]).map(|index| path.split_at(index));
        let is_home = |home: &str| {
            let mut writers = self.writers.iter();
            writers
                .any(|(name, writer)| compute_digest([name.as_bytes(), home.as_bytes()]) == *writer)
        };
        splits.find(|(home, _)| is_home(home)).map(|(_, rest)| rest)
    }

    /// Returns the name of each token that `path` starts with, and the rest of `path`.
    fn list_token_forms<'p>(&'p self, path: &'p str) -> impl Iterator<Item = (&'p str, &'p str)> {
        self.tokens.iter().filter_map(|token| Some((&*token.name, path.strip_prefix(&token.path)?)))
    }
}

/// Returns the ranges of the absolute paths and the markers in `text`.
fn find_paths(text: &[u8]) -> Vec<Range<usize>> {
    let mut paths = Vec::new();
    let mut offset = 0;
    while let Some(found) = memchr::memchr2(b'/', b'{', &text[offset..]) {
        let start = offset + found;
        let is_path = match &text[start..] {
            [b'/', b'/', ..] => false,
            // A slash after a redaction marker continues the word that contained the secret.
            [b'/', ..] => starts_path(&text[..start]) && !text[..start].ends_with(b"]"),
            rest => rest.starts_with(MARKER_PREFIX.as_bytes()),
        };
        offset = if is_path { find_path_end(text, start) } else { start + 1 };
        if is_path && offset - start <= MAX_PATH_BYTES {
            paths.push(start..offset);
        }
    }
    paths
}

/// Returns the end offset of the path at `start`. A path continues past a space if the next word
/// has a slash, as in `/My Code/app`.
fn find_path_end(text: &[u8], start: usize) -> usize {
    let find_word_end = |from: usize| {
        let is_end = |&index: &usize| ends_word(text[index]) && !text[index..].starts_with(b"\\u");
        (from..text.len()).find(is_end).unwrap_or(text.len())
    };
    let mut end = find_word_end(start);
    while text.get(end) == Some(&b' ') {
        let next_word = &text[end + 1..find_word_end(end + 1)];
        // A word that starts another path is excluded, because it may be a marker on another
        // machine.
        if !next_word.contains(&b'/') || !next_word[0].is_ascii_alphanumeric() {
            break;
        }
        end += 1 + next_word.len();
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same_line(left: &str, right: &str) -> bool {
        let create_token = |path: &str| Token::from_name("CODE", path.into());
        let comparer = LineComparer {
            tokens: [create_token("~/dev"), create_token("/mnt/code")].into(),
            writers: [("laptop".into(), compute_digest([&b"laptop/Users/alice"[..]]))].into(),
        };
        let [left, right] = [left, right].map(|line| ComparableLine::new(line.as_bytes()));
        assert_eq!(comparer.is_same_line(&left, &right), comparer.is_same_line(&right, &left));
        comparer.is_same_line(&left, &right)
    }

    #[test]
    fn accepts_differences_between_machines() {
        assert!(is_same_line("open {{SYNC_HOME}}/a.rs now", "open /Users/alice/a.rs now\r\n"));
        assert!(is_same_line("open {{SYNC_HOME}}/dev/a.rs", "open /mnt/code/a.rs"));
        assert!(is_same_line("open /Users/alice/dev/a.rs", "open /mnt/code/a.rs"));
        assert!(is_same_line("see {{SYNC_DIR}}/x", "see /Users/alice/.claude/projects/p/x"));
    }

    #[test]
    fn accepts_redaction() {
        assert!(is_same_line("a=[REDACTED:x] b=[REDACTED:y].", "a=one b=two."));
        assert!(is_same_line("a=[REDACTED:x#0123456789abcdef] b=2", "a=[REDACTED:y] b=2"));
        assert!(is_same_line(r#"{"pin":"[REDACTED:x]"}"#, r#"{"pin":1234}"#));
        assert!(!is_same_line("a=[REDACTED:x] b=1", "a=one b=2"));
    }

    #[test]
    fn rejects_other_paths() {
        assert!(!is_same_line("delete /srv/staging", "delete /srv/production"));
        assert!(!is_same_line("/review", "/deploy"));
        assert!(!is_same_line("delete {{SYNC_HOME}}/tmp", "delete /tmp"));
        assert!(!is_same_line("{{SYNC_HOME}}/dev/a.rs", "/mnt/code/b.rs"));
        assert!(!is_same_line("k=[REDACTED:x] /srv/a", "k=1 /srv/b"));
    }
}
