//! Parses a search query. The syntax has no operators, so every input is valid.

use std::collections::BTreeMap;
use std::ops::Range;

use tantivy::query::{BooleanQuery, PhrasePrefixQuery, PhraseQuery, TermQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::tokenizer::Token;
use tantivy::{Searcher, Term};

use super::full_text::TEXT_FIELD;
use super::tokenizer::WordTokenStream;
use crate::error::Result;

/// The maximum number of clauses that are searched. A longer query, such as a pasted error message,
/// keeps its rarest clauses.
pub const MAX_CLAUSE_COUNT: usize = 8;
/// Terms after this limit are ignored.
const MAX_TERM_COUNT: usize = 256;
/// A prefix expands to at most this many of its most frequent completions.
const MAX_COMPLETION_COUNT: usize = 12;
/// Terms that are dropped from a query of more than three clauses.
const STOP_WORDS: [&str; 24] = [
    "a", "about", "an", "and", "did", "do", "how", "i", "in", "is", "it", "my", "of", "some",
    "that", "the", "this", "to", "was", "we", "what", "when", "where", "why",
];

type BoxedQuery = Box<dyn tantivy::query::Query>;

/// A parsed query whose terms have been looked up in the index.
pub struct Query {
    clauses: Vec<Clause>,
    /// The tantivy queries for the rarest clauses, the rarest first.
    pub(super) clause_queries: Vec<BoxedQuery>,
    /// The number of clauses with a term that is not in the index.
    pub(super) unmatched_clause_count: usize,
    /// The phrase query for all terms in input order, if there are several clauses.
    pub(super) phrase: Option<BoxedQuery>,
}

/// A sequence of terms that must be adjacent.
#[derive(PartialEq)]
struct Clause {
    words: Vec<String>,
    /// Whether the last term matches as a prefix.
    is_prefix: bool,
}

impl Query {
    /// Parses `input`. If `is_unfinished` is set, the last term matches as a prefix.
    pub fn new(input: &str, is_unfinished: bool, searcher: &Searcher) -> Result<Self> {
        let mut clauses = parse_clauses(input);
        let all_terms = Vec::from_iter(
            clauses.iter().flat_map(|clause| &clause.words).map(|word| create_term(word)),
        );
        let phrase =
            (clauses.len() > 1).then(|| Box::new(PhraseQuery::new(all_terms)) as BoxedQuery);
        if let Some(last_clause) = clauses.last_mut() {
            last_clause.is_prefix = is_unfinished && input.ends_with(char::is_alphanumeric);
        }
        let is_stop_word =
            |clause: &Clause| matches!(&clause.words[..], [word] if STOP_WORDS.contains(&&**word));
        if clauses.len() > 3 && !clauses.iter().all(is_stop_word) {
            clauses.retain(|clause| !is_stop_word(clause));
        }

        let mut counted_queries = Vec::new();
        let mut distinct_clauses = Vec::<Clause>::new();
        for mut clause in clauses {
            if distinct_clauses.iter().all(|earlier| earlier.words != clause.words) {
                counted_queries.extend(clause.build_query(searcher)?);
                distinct_clauses.push(clause);
            }
        }
        let unmatched_clause_count = distinct_clauses.len() - counted_queries.len();
        counted_queries.sort_by_key(|(count, _)| *count);
        let clause_queries =
            counted_queries.into_iter().take(MAX_CLAUSE_COUNT).map(|(_, query)| query).collect();
        Ok(Self { clauses: distinct_clauses, clause_queries, unmatched_clause_count, phrase })
    }

    /// Returns the clause index and the byte range of each match in `text`, in text order.
    pub fn find_matches(&self, text: &str) -> Vec<(usize, Range<usize>)> {
        let words = WordTokenStream::tokenize_text(text);
        let mut matches = Vec::new();
        let mut index = 0;
        while index < words.len() {
            let matching_clauses = self
                .clauses
                .iter()
                .enumerate()
                .filter(|(_, clause)| clause.matches_start(&words[index..]));
            let Some((clause_index, clause)) =
                matching_clauses.max_by_key(|(_, clause)| clause.words.len())
            else {
                index += 1;
                continue;
            };
            matches.push((
                clause_index,
                words[index].offset_from..words[index + clause.words.len() - 1].offset_to,
            ));
            index += clause.words.len();
        }
        matches
    }
}

impl Clause {
    /// Returns an upper bound of the clause's document count and its tantivy query, or `None` if a
    /// term is not in the index.
    fn build_query(&mut self, searcher: &Searcher) -> Result<Option<(u64, BoxedQuery)>> {
        let terms = Vec::from_iter(self.words.iter().map(|word| create_term(word)));
        let counts = terms.iter().map(|term| searcher.doc_freq(term));
        let mut counts = counts.collect::<Result<Vec<_>, _>>()?;
        let (Some(last_word), Some(count)) = (self.words.last(), counts.last_mut()) else {
            return Ok(None);
        };
        // A term that is not in the index may be a prefix, such as an abbreviated commit hash.
        self.is_prefix = last_word.len() > 1 && (self.is_prefix || *count == 0);
        let completions =
            if self.is_prefix { find_completions(last_word, searcher)? } else { Vec::new() };
        *count += completions.iter().map(|(count, _)| count).sum::<u64>();

        let create_term_query =
            |term| Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)) as BoxedQuery;
        let query: BoxedQuery = match (&terms[..], self.is_prefix) {
            ([term], false) => create_term_query(term.clone()),
            ([term], true) => {
                let alternatives =
                    completions.into_iter().map(|(_, term)| term).chain([term.clone()]);
                Box::new(BooleanQuery::union(alternatives.map(create_term_query).collect()))
            }
            (_, false) => Box::new(PhraseQuery::new(terms)),
            (_, true) => Box::new(PhrasePrefixQuery::new(terms)),
        };
        Ok(counts.into_iter().min().filter(|count| *count > 0).map(|count| (count, query)))
    }

    fn matches_start(&self, words: &[Token]) -> bool {
        let is_match = |(index, (clause_word, word)): (usize, (&String, &Token))| {
            word.text == *clause_word
                || self.is_prefix
                    && index + 1 == self.words.len()
                    && word.text.starts_with(clause_word)
        };
        words.len() >= self.words.len() && self.words.iter().zip(words).enumerate().all(is_match)
    }
}

/// Splits `input` into clauses: each quoted phrase, and each whitespace-separated token outside
/// quotes.
fn parse_clauses(input: &str) -> Vec<Clause> {
    let sections = Vec::from_iter(input.split(['"', '“', '”']));
    let chunks = sections.iter().enumerate().flat_map(|(index, section)| {
        let is_quoted = index % 2 == 1 && index + 1 < sections.len();
        section.split(move |character: char| !is_quoted && character.is_whitespace())
    });
    let mut remaining_count = MAX_TERM_COUNT;
    let clauses = chunks.map(|chunk| {
        let words = Vec::from_iter(
            WordTokenStream::tokenize_text(chunk)
                .into_iter()
                .take(remaining_count)
                .map(|word| word.text),
        );
        remaining_count -= words.len();
        Clause { words, is_prefix: false }
    });
    clauses.filter(|clause| !clause.words.is_empty()).collect()
}

/// Returns the most frequent terms that extend `prefix`, each with its document count.
fn find_completions(prefix: &str, searcher: &Searcher) -> Result<Vec<(u64, Term)>> {
    const MAX_SCANNED_TERMS: usize = 2000;
    let mut counts = BTreeMap::<String, u64>::new();
    let end = [prefix.as_bytes(), &[0xff]].concat();
    for segment in searcher.segment_readers() {
        let index = segment.inverted_index(TEXT_FIELD)?;
        let range = index.terms().range().gt(prefix).lt(&end);
        let mut words = range.into_stream().map_err(tantivy::TantivyError::from)?;
        for _ in 0..MAX_SCANNED_TERMS {
            let Some((word, info)) = words.next() else { break };
            *counts.entry(String::from_utf8_lossy(word).into()).or_default() +=
                u64::from(info.doc_freq);
        }
    }
    let mut completions =
        Vec::from_iter(counts.into_iter().map(|(word, count)| (count, create_term(&word))));
    completions.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
    completions.truncate(MAX_COMPLETION_COUNT);
    Ok(completions)
}

fn create_term(word: &str) -> Term {
    Term::from_field_text(TEXT_FIELD, word)
}
