//! Restores a document's secrets in an incoming version that has redaction markers instead.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::Scanner;
use super::edit::{self, Edit};

/// The lines of a local file that hold secrets, by their redacted form.
#[derive(Clone, Default)]
pub struct Originals(HashMap<Vec<u8>, Candidates>);

/// The originals that have the same redacted form. Each is used once.
#[derive(Clone, Default)]
struct Candidates {
    /// Each text is a line or a multi-line key, without the final line ending, or `None` once used.
    texts: Vec<Option<Vec<u8>>>,
    /// All of `texts` before this index are used.
    next_index: usize,
    /// Indexes into `texts`, keyed by the preceding redacted line, which disambiguates the
    /// originals.
    indexes_by_previous_line: HashMap<Vec<u8>, VecDeque<usize>>,
}

impl Candidates {
    fn add_text(&mut self, text: Vec<u8>, previous_line: Vec<u8>) {
        self.indexes_by_previous_line.entry(previous_line).or_default().push_back(self.texts.len());
        self.texts.push(Some(text));
    }

    /// Takes the first unused text that followed `previous_line`, or else the first unused text.
    fn take_text(&mut self, previous_line: &[u8]) -> Option<Vec<u8>> {
        if let Some(indexes) = self.indexes_by_previous_line.get_mut(previous_line) {
            while let Some(index) = indexes.pop_front() {
                if let Some(text) = self.texts[index].take() {
                    return Some(text);
                }
            }
        }
        while let Some(candidate) = self.texts.get_mut(self.next_index) {
            self.next_index += 1;
            if let Some(text) = candidate.take() {
                return Some(text);
            }
        }
        None
    }
}

impl Originals {
    /// Records the secrets in `text`, which consists of whole lines of `file` of the agent `name`.
    pub fn record_secrets(
        &mut self,
        scanner: &Scanner,
        name: &str,
        kind: &str,
        file: &str,
        text: &[u8],
    ) {
        let mut hunks: Vec<(Range<usize>, Vec<Edit>)> = Vec::new();
        let (_, all_edits) = scanner.plan_edits(&scanner.get_layout(name, kind, file), text);
        for edit in all_edits {
            match hunks.last_mut() {
                Some((lines, edits)) if edit.range.start < lines.end => {
                    if edit.range.end >= lines.end {
                        lines.end = edit::find_enclosing_lines(text, &edit.range).end;
                    }
                    edits.push(edit);
                }
                _ => hunks.push((edit::find_enclosing_lines(text, &edit.range), vec![edit])),
            }
        }
        let mut previous_line = Vec::new();
        let mut end = 0;
        for (lines, edits) in hunks {
            if let Some(line) =
                text[end..lines.start].split_inclusive(|&byte| byte == b'\n').next_back()
            {
                previous_line = split_line_ending(line).0.to_vec();
            }
            let edits: Vec<_> = edits
                .into_iter()
                .map(|edit| edit.with_offset(|offset| offset - lines.start))
                .collect();
            let original = &text[lines.clone()];
            let redacted = split_line_ending(&edit::apply_edits(original, &edits)).0.to_vec();
            let previous_line = std::mem::replace(&mut previous_line, redacted.clone());
            let text = split_line_ending(original).0.to_vec();
            self.0.entry(redacted).or_default().add_text(text, previous_line);
            end = lines.end;
        }
    }

    /// Returns `incoming` with each line that equals a recorded redaction replaced by its original.
    pub fn restore_secrets<'a>(&mut self, incoming: &'a [u8]) -> Cow<'a, [u8]> {
        if self.0.is_empty() {
            return incoming.into();
        }
        let mut output = Vec::with_capacity(incoming.len());
        let mut previous_line: &[u8] = b"";
        for (line, ending) in incoming.split_inclusive(|&byte| byte == b'\n').map(split_line_ending)
        {
            let original =
                self.0.get_mut(line).and_then(|candidates| candidates.take_text(previous_line));
            output.extend_from_slice(original.as_deref().unwrap_or(line));
            output.extend_from_slice(ending);
            previous_line = line;
        }
        output.into()
    }
}

fn split_line_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let text = line.strip_suffix(b"\n").unwrap_or(line);
    line.split_at(text.strip_suffix(b"\r").unwrap_or(text).len())
}
