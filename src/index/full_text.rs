//! The tantivy full-text index of all turns.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{DocId, IndexWriter, ReloadPolicy, Searcher, SegmentReader, Term, doc};

use super::Role;
use super::tokenizer::WordTokenizer;
use crate::conversation::Anchor;
use crate::digest::compute_digest;
use crate::error::{Cause, Context, Error, Result};
use crate::scratch::remove_if_present;

pub const TEXT_FIELD: Field = Field::from_field_id(0);
const THREAD_FIELD: Field = Field::from_field_id(1);
/// The numeric columns of each document after `thread`, in field id order.
const COLUMNS: [&str; 5] = ["session", "anchor", "role", "time", "machine"];

/// Longer text is split into several documents, which bounds the size of the writer's queue.
const MAX_CHUNK_BYTES: usize = 8 << 10;
const MEMORY_BYTES_PER_THREAD: usize = 32 << 20;
const MAX_THREAD_COUNT: usize = 4;
/// A merge memory-maps all its input, so a segment with more documents is not merged.
const MAX_MERGED_DOCUMENTS: usize = 100_000;

pub struct FullTextIndex {
    index: tantivy::Index,
    /// Created on the first write.
    writer: Option<IndexWriter>,
}

/// The session, turn, time and machine that a passage belongs to.
#[derive(Clone, Copy)]
pub struct PassageOrigin<'a> {
    pub session: i64,
    pub thread: i64,
    pub anchor: Anchor,
    pub time: Timestamp,
    pub machine: &'a str,
}

/// Returns a function that reads the column `name` for a document of `segment`.
pub fn open_column(segment: &SegmentReader, name: &str) -> Result<impl Fn(DocId) -> u64 + use<>> {
    let values = segment.fast_fields().column_first_or_default::<u64>(name)?;
    Ok(move |doc| values.get_val(doc))
}

pub fn encode_machine(name: &str) -> u64 {
    compute_digest([name.to_lowercase().as_bytes()]) >> 32
}

pub fn encode_time(time: Timestamp) -> u64 {
    time.as_second().max(0) as u64
}

impl FullTextIndex {
    /// Opens the index in `directory`. `generation` is the commit count that the catalog records.
    pub fn open(directory: &Path, generation: u64) -> Result<Self> {
        let index = if generation == 0 {
            remove_if_present(directory)?;
            fs::create_dir(directory)
                .context(|| format!("cannot create {}", directory.display()))?;
            tantivy::Index::create_in_dir(directory, build_schema())?
        } else {
            let index = tantivy::Index::open_in_dir(directory)?;
            let metas = index.load_metas()?;
            let get_mtime = |name: &Path| {
                fs::metadata(directory.join(name)).and_then(|metadata| metadata.modified()).ok()
            };
            let commit_time = get_mtime("meta.json".as_ref());
            // Verifying checksums is too slow for each search. A commit writes `meta.json` last, so
            // a segment file with a later mtime was modified externally.
            let is_edited =
                metas.list_segment_files().iter().any(|file| get_mtime(file) > commit_time);
            if is_edited || metas.payload != Some(generation.to_string()) {
                let error = Error::failed(format!(
                    "the full-text index in {} does not match catalog generation {generation}",
                    directory.display()
                ));
                return Err(error.with_cause(Cause::InvalidIndex));
            }
            index
        };
        index.tokenizers().register("words", WordTokenizer);
        Ok(Self { index, writer: None })
    }

    pub fn create_searcher(&self) -> Result<Searcher> {
        Ok(self.index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher())
    }

    pub(super) fn create_writer(&mut self) -> Result<FullTextWriter<'_>> {
        if self.writer.is_none() {
            let thread_count = rayon::current_num_threads().min(MAX_THREAD_COUNT);
            let options =
                IndexWriterOptions::builder().memory_budget_per_thread(MEMORY_BYTES_PER_THREAD);
            let options = options.num_worker_threads(thread_count).num_merge_threads(1).build();
            let writer = self.index.writer_with_options(options)?;
            let mut policy = LogMergePolicy::default();
            policy.set_max_docs_before_merge(MAX_MERGED_DOCUMENTS);
            writer.set_merge_policy(Box::new(policy));
            self.writer = Some(writer);
        }
        self.writer
            .as_mut()
            .map(FullTextWriter)
            .ok_or_else(|| Error::failed("the full-text index writer is not open"))
    }

    /// Waits until the running segment merges have finished.
    pub(super) fn wait_for_merges(&mut self) -> Result<()> {
        Ok(self.writer.take().map_or(Ok(()), IndexWriter::wait_merging_threads)?)
    }
}

pub struct FullTextWriter<'a>(&'a mut IndexWriter);

impl FullTextWriter<'_> {
    pub fn add_passage(&self, origin: PassageOrigin, role: Role, mut text: &str) -> Result<()> {
        let PassageOrigin { session, thread, anchor, time, machine } = origin;
        let values = [
            session as u64,
            anchor.into(),
            role as u64,
            encode_time(time),
            encode_machine(machine),
        ];
        while !text.is_empty() {
            let (chunk, rest) = text.split_at(find_chunk_end(text));
            let mut document = doc!(TEXT_FIELD => chunk, THREAD_FIELD => thread as u64);
            for (field, value) in (THREAD_FIELD.field_id() + 1..).zip(values) {
                document.add_u64(Field::from_field_id(field), value);
            }
            self.0.add_document(document)?;
            text = rest;
        }
        Ok(())
    }

    pub fn remove_thread(&self, thread: i64) {
        self.0.delete_term(Term::from_field_u64(THREAD_FIELD, thread as u64));
    }

    pub fn commit(self, generation: u64) -> Result<()> {
        let mut commit = self.0.prepare_commit()?;
        commit.set_payload(&generation.to_string());
        Ok(commit.commit().map(drop)?)
    }
}

/// Returns the end offset of the first chunk of `text`: a line end if possible, or else a word
/// boundary.
fn find_chunk_end(text: &str) -> usize {
    let Some(limit) = (MAX_CHUNK_BYTES..text.len()).find(|offset| text.is_char_boundary(*offset))
    else {
        return text.len();
    };
    let chunk = &text[..limit];
    let boundary =
        chunk.rfind('\n').or_else(|| chunk.rfind(|character: char| !character.is_alphanumeric()));
    boundary.filter(|offset| *offset > 0).unwrap_or(limit)
}

fn build_schema() -> Schema {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer("words")
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    schema.add_text_field("words", TextOptions::default().set_indexing_options(indexing));
    schema.add_u64_field("thread", FAST | INDEXED);
    for column in COLUMNS {
        schema.add_u64_field(column, FAST);
    }
    schema.build()
}
