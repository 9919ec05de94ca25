//! Reproduces the merge of version 0.1, to recognize the files and backups that it wrote.

use std::collections::HashMap;
use std::hash::Hash;

use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use super::history::{History, Text};
use super::line::{join_lines, split_line_ending, split_lines};
use crate::error::Result;

impl<Id: Copy + Ord + Hash, Source: Clone + PartialEq> History<'_, Id, Source> {
    /// Returns libgit2's union merge of the sorted `ids`, with the greatest merge base as the base.
    pub(super) fn merge_with_legacy_algorithm(&mut self, ids: &[Id]) -> Result<Text<Source>> {
        let mut merged = Vec::new();
        let mut input_lines = Vec::new();
        for (index, &id) in ids.iter().enumerate() {
            let base_id = self.graph.find_merge_bases(&ids[..index], id).pop();
            let base = self.merge_versions(base_id.as_slice())?;
            let theirs = self.merge_versions(&[id])?;
            merged = merge_as_union(&join_lines(&base), &merged, &join_lines(&theirs))?;
            input_lines.extend_from_slice(&theirs);
        }
        let input_by_content: HashMap<_, _> =
            input_lines.iter().map(|line| (line.get_content(), line)).collect();
        let mut lines = Vec::new();
        for merged_line in split_lines::<()>(&merged) {
            let (content, ending) = split_line_ending(&merged_line.bytes);
            if let Some(&input) = input_by_content.get(content) {
                let mut line = input.clone();
                line.set_ending(ending);
                lines.push(line);
            }
        }
        Ok(lines.into())
    }
}

fn merge_as_union(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
    let mut options = MergeFileOptions::new();
    options.favor(FileFavor::Union);
    if ours == base {
        return Ok(theirs.to_vec());
    }
    let [base, ours, theirs] = [base, ours, theirs].map(create_input);
    Ok(git2::merge_file(&base, &ours, &theirs, Some(&mut options))?.content().to_vec())
}

fn create_input(text: &[u8]) -> MergeFileInput<'_> {
    let mut input = MergeFileInput::new();
    input.content(text);
    input
}
