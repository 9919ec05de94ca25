//! Collects each session's matched clauses and its highest-scoring documents.
//!
//! The clauses may match different turns, so the posting lists of all clauses are iterated
//! together.

use std::collections::HashMap;

use rayon::prelude::*;
use tantivy::query::{EnableScoring, Weight};
use tantivy::{DocAddress, DocSet, Searcher, TERMINATED};

use super::full_text::open_column;
use super::query::{MAX_CLAUSE_COUNT, Query};
use super::{ResolvedFilter, Role};
use crate::error::Result;

/// The maximum number of documents that are kept for a session.
const MAX_BEST_DOCUMENTS: usize = 3;
/// The score multipliers for a document that matches all clauses, and for one that also contains
/// the query as a phrase.
const ALL_CLAUSES_BOOST: f32 = 1.5;
const PHRASE_BOOST: f32 = 2.0;
/// The bit mask of the two rarest clauses.
const RAREST_CLAUSES_MASK: u8 = 0b11;
const _: () = assert!(MAX_CLAUSE_COUNT <= u8::BITS as usize);

/// The matches of a query in one session.
#[derive(Default)]
pub struct SessionMatches {
    /// The bit mask of the clauses that match any document of the session.
    pub clauses: u8,
    /// The highest number of clauses that a single document matches.
    pub max_clauses_per_document: u32,
    /// The number of documents that were scored.
    pub document_count: u32,
    /// The highest-scoring documents, in descending order of score.
    pub best_documents: Vec<(f32, DocAddress)>,
}

impl SessionMatches {
    fn is_top_score(&self, score: f32) -> bool {
        self.best_documents
            .get(MAX_BEST_DOCUMENTS - 1)
            .is_none_or(|(lowest_score, _)| score > *lowest_score)
    }

    fn add_document(&mut self, score: f32, address: DocAddress) {
        if self.is_top_score(score) {
            self.best_documents.truncate(MAX_BEST_DOCUMENTS - 1);
            let index = self.best_documents.partition_point(|(other, _)| *other >= score);
            self.best_documents.insert(index, (score, address));
        }
    }

    fn merge_matches(&mut self, other: Self) {
        self.clauses |= other.clauses;
        self.max_clauses_per_document =
            self.max_clauses_per_document.max(other.max_clauses_per_document);
        self.document_count += other.document_count;
        for (score, address) in other.best_documents {
            self.add_document(score, address);
        }
    }
}

struct MatchCollector<'a> {
    searcher: &'a Searcher,
    resolved_filter: &'a ResolvedFilter,
    clauses: Vec<Box<dyn Weight>>,
    phrase: Option<Box<dyn Weight>>,
}

/// Returns the matches of each session that matches at least one clause, by session key.
pub fn collect_matches(
    searcher: &Searcher,
    query: &Query,
    resolved_filter: &ResolvedFilter,
) -> Result<HashMap<i64, SessionMatches>> {
    let scoring = EnableScoring::enabled_from_searcher(searcher);
    let clauses = query
        .clause_queries
        .iter()
        .map(|clause_query| clause_query.weight(scoring))
        .collect::<Result<_, _>>()?;
    let phrase =
        query.phrase.as_ref().map(|phrase_query| phrase_query.weight(scoring)).transpose()?;
    let collector = MatchCollector { searcher, resolved_filter, clauses, phrase };
    let segments = (0..searcher.segment_readers().len() as u32).into_par_iter().with_max_len(1);
    let segment_matches: Vec<_> = segments
        .map(|segment_index| collector.collect_segment_matches(segment_index))
        .collect::<Result<_>>()?;
    let mut matches_by_session = HashMap::<i64, SessionMatches>::new();
    for (session, matches) in segment_matches.into_iter().flatten() {
        matches_by_session.entry(session).or_default().merge_matches(matches);
    }
    Ok(matches_by_session)
}

impl MatchCollector<'_> {
    fn collect_segment_matches(&self, segment_index: u32) -> Result<Vec<(i64, SessionMatches)>> {
        let segment = self.searcher.segment_reader(segment_index);
        let scorers = self.clauses.iter().map(|weight| weight.scorer(segment, 1.0));
        let mut scorers = scorers.collect::<Result<Vec<_>, _>>()?;
        // The next matching document of each clause.
        let mut next_docs = Vec::from_iter(scorers.iter().map(|scorer| scorer.doc()));
        if next_docs.iter().all(|doc| *doc == TERMINATED) {
            return Ok(Vec::new());
        }
        let mut phrase =
            self.phrase.as_ref().map(|weight| weight.scorer(segment, 1.0)).transpose()?;
        let passes_filter = self.resolved_filter.create_predicate(segment)?;
        let get_role = open_column(segment, "role")?;
        let sessions = segment.fast_fields().column_first_or_default::<u64>("session")?;
        let keys = sessions.min_value() as i64..=sessions.max_value() as i64;
        let mut matches_by_key =
            Vec::from_iter(keys.clone().map(|key| {
                self.resolved_filter.includes_session(key).then(SessionMatches::default)
            }));

        while let Some(doc) = next_docs.iter().copied().min().filter(|doc| *doc != TERMINATED) {
            let clauses = next_docs
                .iter()
                .rfold(0u8, |bits, next_doc| bits << 1 | u8::from(*next_doc == doc));
            let matched_count = clauses.count_ones();
            let clause_count = next_docs.len() as u32;
            let matched_indexes =
                (0..next_docs.len()).filter(|clause_index| clauses >> clause_index & 1 == 1);
            let key_offset = (sessions.get_val(doc) as i64 - keys.start()) as usize;
            if let Some(matches) = &mut matches_by_key[key_offset]
                && passes_filter(doc)
            {
                matches.clauses |= clauses;
                matches.max_clauses_per_document =
                    matches.max_clauses_per_document.max(matched_count);
                // Score only documents with one of the two rarest clauses or half of all clauses.
                if clauses & RAREST_CLAUSES_MASK != 0 || matched_count * 2 >= clause_count {
                    let mut score: f32 = matched_indexes
                        .clone()
                        .map(|clause_index| scorers[clause_index].score())
                        .sum();
                    score *= Role::from_number(get_role(doc)).get_weight();
                    if matched_count == clause_count {
                        score *= ALL_CLAUSES_BOOST;
                        if matches.is_top_score(score * PHRASE_BOOST)
                            && phrase.as_mut().is_some_and(|scorer| {
                                scorer.doc() <= doc && scorer.seek(doc) == doc
                            })
                        {
                            score *= PHRASE_BOOST;
                        }
                    }
                    matches.document_count += 1;
                    matches.add_document(score, DocAddress::new(segment_index, doc));
                }
            }
            for clause_index in matched_indexes {
                next_docs[clause_index] = scorers[clause_index].advance();
            }
        }
        let session_matches =
            keys.zip(matches_by_key).filter_map(|(key, matches)| Some((key, matches?)));
        Ok(session_matches.filter(|(_, matches)| matches.clauses != 0).collect())
    }
}
