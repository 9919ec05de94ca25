//! Records the tokens of the lines in an edited document that another machine wrote.
//!
//! A reader translates a segment with its writer's tokens. A line that the writer did not modify
//! must instead be translated with the tokens of the machine that wrote that line.

use std::collections::HashMap;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::token_encodings::list_encodings;
use super::{RecordSchema, Syntax, Token};

/// Lines that are translated with other tokens than those of their segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InheritedTokens {
    /// The tokens for these lines. If it is empty, they are not translated.
    pub tokens: Vec<Token>,
    /// The indexes of these lines, counting only the body's lines that mention a token in the
    /// header. An index that counts all lines would be invalidated by redaction, which replaces a
    /// multi-line private key with one line.
    pub lines: Vec<usize>,
}

/// Finds the tokens whose directories a line of canonical text mentions.
pub struct TokenFinder(Vec<(Token, Vec<String>)>);

impl TokenFinder {
    /// Creates a finder for `tokens`, ignoring duplicates.
    pub fn new<'a>(
        tokens: impl IntoIterator<Item = &'a Token>,
        record_schema: &dyn RecordSchema,
    ) -> Self {
        let mut entries: Vec<(Token, Vec<String>)> = Vec::new();
        for token in tokens {
            if entries.iter().all(|(known, _)| known != token) {
                let encodings =
                    list_encodings(&token.path, record_schema, Syntax::Text).into_iter();
                entries.push((token.clone(), encodings.map(|(text, _)| text).collect()));
            }
        }
        Self(entries)
    }

    /// Returns the tokens that `line` mentions.
    pub fn find_tokens(&self, line: &[u8]) -> Vec<Token> {
        let is_mentioned = |text: &String| memmem::find(line, text.as_bytes()).is_some();
        let entries = self.0.iter().filter(|(_, encodings)| encodings.iter().any(is_mentioned));
        entries.map(|(token, _)| token.clone()).collect()
    }
}

/// Assigns the lines of a body to the entries of its header's `inherited`.
pub struct InheritedIndex {
    finder: TokenFinder,
    entry_by_line: HashMap<usize, usize>,
}

impl InheritedIndex {
    /// Creates the index for a header with the fields `tokens` and `inherited`.
    pub fn new(
        tokens: &[Token],
        inherited: &[InheritedTokens],
        record_schema: &dyn RecordSchema,
    ) -> Self {
        let all_tokens = tokens.iter().chain(inherited.iter().flat_map(|entry| &entry.tokens));
        let mut entry_by_line = HashMap::new();
        for (entry_index, entry) in inherited.iter().enumerate() {
            entry_by_line.extend(entry.lines.iter().map(|&line| (line, entry_index)));
        }
        Self { finder: TokenFinder::new(all_tokens, record_schema), entry_by_line }
    }

    /// Returns each line of `body`, with the index of its entry if it has one.
    pub fn assign_lines<'b>(&self, body: &'b [u8]) -> Vec<(&'b [u8], Option<usize>)> {
        let mut lines = Vec::new();
        let mut mention_count = 0;
        for line in body.split_inclusive(|&byte| byte == b'\n') {
            if self.finder.find_tokens(line).is_empty() {
                lines.push((line, None));
            } else {
                lines.push((line, self.entry_by_line.get(&mention_count).copied()));
                mention_count += 1;
            }
        }
        lines
    }
}

/// Builds a header's `inherited` from the lines of its body, in order.
#[derive(Default)]
pub struct InheritedBuilder<'a> {
    /// Each line, with its inherited tokens if it has any.
    lines: Vec<(&'a [u8], Option<&'a [Token]>)>,
}

impl<'a> InheritedBuilder<'a> {
    /// Adds a `line` that mentions `writer_tokens`. `inherited_tokens` is `None` for an edited line.
    pub fn add_line(
        &mut self,
        line: &'a [u8],
        writer_tokens: &[Token],
        inherited_tokens: Option<&'a [Token]>,
    ) {
        let has_tokens = |tokens: &&[Token]| !tokens.is_empty() || !writer_tokens.is_empty();
        self.lines.push((line, inherited_tokens.filter(has_tokens)));
    }

    /// Returns the value of the header field, for a writer that has `writer_tokens`.
    pub fn into_entries(
        self,
        writer_tokens: &[Token],
        record_schema: &dyn RecordSchema,
    ) -> Vec<InheritedTokens> {
        // The lines are counted as a reader counts them, by the tokens of all entries.
        let inherited_tokens = self.lines.iter().filter_map(|(_, tokens)| *tokens).flatten();
        let finder = TokenFinder::new(writer_tokens.iter().chain(inherited_tokens), record_schema);
        let counted_lines =
            self.lines.iter().filter(|(line, _)| !finder.find_tokens(line).is_empty());
        let mut entries: Vec<InheritedTokens> = Vec::new();
        for (index, (_, tokens)) in counted_lines.enumerate() {
            let Some(tokens) = tokens else { continue };
            match entries.iter_mut().find(|entry| entry.tokens == *tokens) {
                Some(entry) => entry.lines.push(index),
                None => {
                    entries.push(InheritedTokens { tokens: tokens.to_vec(), lines: vec![index] })
                }
            }
        }
        entries
    }
}
