//! Checks and installs a fetched pack.
//!
//! libgit2's indexer hashes every byte twice, with a SHA-1 that is several times slower than the
//! processor's. So the whole blobs of a large pack go into a pack of their own, and libgit2 gets only
//! the commits, trees and deltas.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::net::UnixStream;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use git2::{Indexer, ObjectType, Oid};
use tempfile::TempDir;

use super::Store;
use super::pack::{
    BUFFER_BYTES, ChecksumWriter, PackWriter, TEMP_PACK_PREFIX, encode_entry_header, encode_header,
};
use super::pack_reader::{EntryHeader, PackReader};
use crate::error::{Context, Result};

/// A pack with fewer objects is not split, because a second pack costs three more flushes.
const MIN_SPLIT_OBJECT_COUNT: usize = 128;
/// A larger blob is left to libgit2, which does not load it into memory.
const MAX_SPLIT_BLOB_BYTES: u64 = 16 << 20;

/// The entries of a split pack that libgit2 has to index.
struct Remainder {
    file: BufWriter<File>,
    entry_count: usize,
    delta_bases: BTreeSet<Oid>,
}

impl Store {
    /// Installs the pack that `download` writes, as one or two packs, and returns the paths of
    /// those that are new. The pack must have no offset deltas.
    pub fn receive_pack(
        &self,
        download: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Vec<PathBuf>> {
        let describe_failure = || format!("cannot write to {self}");
        let directory = TempDir::with_prefix_in(TEMP_PACK_PREFIX, self.get_pack_directory())
            .context(describe_failure)?;
        let (input, mut output) = UnixStream::pair()?;
        let (download_result, index_result) = thread::scope(|scope| {
            let indexing = scope.spawn(|| {
                let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
                let result = self.index_objects(&mut input, directory.path());
                // A pack that ends early is explained by the download's own error.
                let has_ended = result.is_err() && input.fill_buf().is_ok_and(<[u8]>::is_empty);
                (result, has_ended)
            });
            let download_result = download(&mut output);
            drop(output);
            (download_result, indexing.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let (index_result, has_ended) = index_result;
        if index_result.is_ok() || has_ended {
            download_result?;
        }
        let (blob_pack, name) = index_result.context(describe_failure)?;
        let old_paths = self.list_pack_files().context(describe_failure)?;
        // The commit is installed last, because its presence means that the fetch is complete.
        let mut packs = Vec::from_iter(blob_pack.finish()?);
        let temp_pack = directory.path().join(format!("pack-{name}"));
        packs.push(self.install_pack(&temp_pack, &name).context(describe_failure)?);
        // A pack's name depends only on its objects, which an earlier fetch may have brought too.
        packs.retain(|pack| !old_paths.contains(pack));
        Ok(packs)
    }

    fn list_pack_files(&self) -> io::Result<Vec<PathBuf>> {
        self.get_pack_directory().read_dir()?.map(|entry| Ok(entry?.path())).collect()
    }

    /// Reads the pack in `input`. Returns its whole blobs, and the name of the pack in `directory`
    /// that has all other objects.
    fn index_objects(
        &self,
        input: &mut impl BufRead,
        directory: &Path,
    ) -> Result<(PackWriter<'_>, String)> {
        let blob_pack = self.create_pack_writer();
        let mut indexer = Indexer::new(None, directory, 0o600, false)?;
        let mut reader = PackReader::new(&mut *input);
        let object_count = reader.read_object_count()?;
        if object_count < MIN_SPLIT_OBJECT_COUNT {
            indexer.write_all(&encode_header(object_count))?;
            io::copy(input, &mut indexer)?;
            return Ok((blob_pack, indexer.commit()?));
        }

        let mut remainder = Remainder::new(directory)?;
        let mut blob = Vec::new();
        for _ in 0..object_count {
            let header = reader.read_entry_header()?;
            let is_blob = header.type_code == ObjectType::Blob.raw() as u8;
            if is_blob && header.size <= MAX_SPLIT_BLOB_BYTES {
                blob.clear();
                let mut decoder = ZlibDecoder::new(&mut reader).take(header.size + 1);
                decoder.read_to_end(&mut blob)?;
                header.check_size(blob.len() as u64)?;
                // `blob_pack` does not compress, which suits only segments.
                if decoder.get_ref().total_in() < header.size / 2 {
                    remainder.add_entry(&header, None, &mut &blob[..])?;
                } else {
                    blob_pack.add(ObjectType::Blob, &blob)?;
                }
            } else {
                let base = reader.read_delta_base(&header)?;
                remainder.add_entry(&header, base, &mut ZlibDecoder::new(&mut reader))?;
            }
        }
        reader.verify_checksum()?;
        remainder.write_pack(&blob_pack, &mut indexer)?;
        Ok((blob_pack, indexer.commit()?))
    }
}

impl Remainder {
    fn new(directory: &Path) -> Result<Self> {
        let file = BufWriter::new(tempfile::tempfile_in(directory)?);
        Ok(Self { file, entry_count: 0, delta_bases: BTreeSet::new() })
    }

    /// Adds the entry with `header` and the decompressed `data`. A delta has a `base`.
    fn add_entry(
        &mut self,
        header: &EntryHeader,
        base: Option<Oid>,
        data: &mut impl Read,
    ) -> Result<()> {
        self.entry_count += 1;
        self.file.write_all(&encode_entry_header(header.type_code, header.size))?;
        if let Some(base) = base {
            self.file.write_all(base.as_bytes())?;
            self.delta_bases.insert(base);
        }
        let mut encoder = ZlibEncoder::new(&mut self.file, Compression::fast());
        let size = io::copy(&mut data.take(header.size.saturating_add(1)), &mut encoder)?;
        encoder.finish()?;
        header.check_size(size)
    }

    /// Writes the entries to `out` as a pack, with the delta bases that went into `blob_pack`.
    fn write_pack(self, blob_pack: &PackWriter, out: &mut dyn Write) -> Result<()> {
        let mut file = self.file.into_inner().map_err(io::IntoInnerError::into_error)?;
        let mut bases = self.delta_bases;
        bases.retain(|id| blob_pack.has_object(*id));
        let mut pack = ChecksumWriter::new(BufWriter::with_capacity(BUFFER_BYTES, out));
        pack.write_all(&encode_header(bases.len() + self.entry_count))?;
        for id in bases {
            blob_pack.copy_entry(id, &mut pack)?;
        }
        file.rewind()?;
        io::copy(&mut file, &mut pack)?;
        pack.finish()?;
        Ok(())
    }
}
