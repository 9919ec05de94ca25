//! Writes git packs.
//!
//! libgit2's pack writer deflates on one thread and searches for deltas, although zstd has already
//! compressed the blobs. This writer stores each object without compression.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{ObjectType, Oid};
use sha1::{Digest, Sha1};
use tempfile::TempDir;

use super::Store;
use super::bare_repository::suggest_repair;
use crate::disk;
use crate::error::{Cause, Context, Error, Result};

/// The name prefix of the directories that hold unfinished packs.
pub(super) const TEMP_PACK_PREFIX: &str = "tmp_";
pub(super) const BUFFER_BYTES: usize = 256 << 10;

/// A pack that threads can add objects to concurrently. The objects are readable after `finish`.
pub struct PackWriter<'a> {
    store: &'a Store,
    temp_pack: Mutex<Option<TempPack>>,
}

struct TempPack {
    directory: TempDir,
    file: BufWriter<File>,
    size: u64,
    entries: BTreeMap<Oid, EntryLocation>,
}

struct EntryLocation {
    offset: u64,
    length: usize,
    checksum: u32,
}

impl PackWriter<'_> {
    /// Adds an object, and returns its id.
    pub fn add(&self, kind: ObjectType, data: &[u8]) -> Result<Oid> {
        let id = compute_object_id(kind, data)?;
        let entry = encode_entry(kind, data)?;
        let checksum = crc32fast::hash(&entry);

        let mut guard = self.temp_pack.lock().unwrap_or_else(PoisonError::into_inner);
        let mut append = || -> io::Result<()> {
            let temp_pack = match &mut *guard {
                Some(temp_pack) => temp_pack,
                empty => empty.insert(TempPack::new(self.store)?),
            };
            if !temp_pack.entries.contains_key(&id) {
                let location =
                    EntryLocation { offset: temp_pack.size, length: entry.len(), checksum };
                temp_pack.entries.insert(id, location);
                temp_pack.size += entry.len() as u64;
                temp_pack.file.write_all(&entry)?;
            }
            Ok(())
        };
        append().context(|| format!("cannot write to {}", self.store))?;
        Ok(id)
    }

    pub(super) fn has_object(&self, id: Oid) -> bool {
        let guard = self.temp_pack.lock().unwrap_or_else(PoisonError::into_inner);
        guard.as_ref().is_some_and(|temp_pack| temp_pack.entries.contains_key(&id))
    }

    /// Writes the pack entry of the object `id` to `out`. The object must have been added.
    pub(super) fn copy_entry(&self, id: Oid, out: &mut dyn Write) -> io::Result<()> {
        let mut guard = self.temp_pack.lock().unwrap_or_else(PoisonError::into_inner);
        let temp_pack = guard.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let location = temp_pack.entries.get(&id).ok_or(io::ErrorKind::NotFound)?;
        let mut entry = vec![0; location.length];
        temp_pack.file.flush()?;
        temp_pack.file.get_ref().read_exact_at(&mut entry, location.offset)?;
        out.write_all(&entry)
    }

    /// Makes the objects durable and readable. Returns the pack's path, or `None` if it is empty.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        let store = self.store;
        let temp_pack = self.temp_pack.into_inner().unwrap_or_else(PoisonError::into_inner);
        let finished = temp_pack.map(|temp_pack| temp_pack.finish(store)).transpose();
        finished.context(|| format!("cannot write to {store}"))
    }
}

impl TempPack {
    fn new(store: &Store) -> io::Result<Self> {
        let directory = TempDir::with_prefix_in(TEMP_PACK_PREFIX, store.get_pack_directory())?;
        let mut file = BufWriter::with_capacity(
            BUFFER_BYTES,
            File::create_new(directory.path().join("new.pack"))?,
        );
        let header = encode_header(0);
        file.write_all(&header)?;
        Ok(Self { directory, file, size: header.len() as u64, entries: BTreeMap::new() })
    }

    fn finish(self, store: &Store) -> Result<PathBuf> {
        let mut file = self.file.into_inner().map_err(io::IntoInnerError::into_error)?;
        if file.stream_position()? != self.size {
            return Err(Error::failed("the pack is incomplete because an earlier write failed")
                .hint("free some disk space"));
        }
        file.write_all_at(&encode_header(self.entries.len()), 0)?;
        file.rewind()?;
        let mut checksum_writer = ChecksumWriter::new(io::sink());
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, &file), &mut checksum_writer)?;
        let checksum = checksum_writer.finish()?;
        file.write_all(checksum.as_bytes())?;

        let stem = self.directory.path().join("new");
        fs::write(stem.with_extension("idx"), encode_index(&self.entries, checksum)?)?;
        store.install_pack(&stem, &checksum.to_string())
    }
}

impl Store {
    /// Starts a pack. No file is created until an object is added.
    pub fn create_pack_writer(&self) -> PackWriter<'_> {
        PackWriter { store: self, temp_pack: Mutex::new(None) }
    }

    /// Copies the object `id` into `pack`, and fails if the copy has another id. Reading does not
    /// verify ids, and the caller is about to delete the original.
    pub(super) fn copy_into(&self, pack: &PackWriter, id: Oid) -> Result<()> {
        let object = self.read_object(id)?;
        let copy_id = pack.add(object.kind(), object.data())?;
        if copy_id != id {
            let message = format!("the object {id} in {self} is corrupt: it hashes to {copy_id}");
            return Err(suggest_repair(Error::failed(message).with_cause(Cause::Corrupt)));
        }
        Ok(())
    }

    /// Writes a pack of `objects` to `out`.
    pub fn write_pack(&self, objects: &[Oid], out: &mut dyn Write) -> Result<()> {
        let mut pack = ChecksumWriter::new(out);
        pack.write_all(&encode_header(objects.len()))?;
        for &id in objects {
            let object = self.read_object(id)?;
            pack.write_all(&encode_entry(object.kind(), object.data())?)?;
        }
        pack.finish()?;
        Ok(())
    }

    /// Deletes `pack`. The index is removed first, so that no reader finds an index without its
    /// pack.
    pub fn delete_pack(&self, pack: &Path) -> Result<()> {
        fs::remove_file(pack.with_extension("idx"))
            .and_then(|()| fs::remove_file(pack))
            .context(|| format!("cannot remove {}", pack.display()))
    }

    /// Moves the pack at `temp_pack` and its index into the pack directory. The index is moved
    /// last, because it makes the pack visible.
    pub(super) fn install_pack(&self, temp_pack: &Path, name: &str) -> Result<PathBuf> {
        let pack = self.get_pack_directory().join(format!("pack-{name}.pack"));
        // Concurrent flushes can share one commit of the file system's journal.
        thread::scope(|scope| {
            let index_flush = scope.spawn(|| disk::flush_path(&temp_pack.with_extension("idx")));
            disk::flush_path(&temp_pack.with_extension("pack"))?;
            index_flush.join().unwrap_or_else(|panic| resume_unwind(panic))
        })?;
        for extension in ["pack", "idx"] {
            fs::rename(temp_pack.with_extension(extension), pack.with_extension(extension))?;
        }
        disk::flush_path(&self.get_pack_directory())?;
        self.objects.refresh()?;
        Ok(pack)
    }
}

pub(super) fn compute_object_id(kind: ObjectType, data: &[u8]) -> Result<Oid> {
    let hash = Sha1::new_with_prefix(format!("{kind} {}\0", data.len())).chain_update(data);
    Ok(Oid::from_bytes(&hash.finalize())?)
}

pub(super) fn encode_header(object_count: usize) -> Vec<u8> {
    [*b"PACK", 2u32.to_be_bytes(), (object_count as u32).to_be_bytes()].concat()
}

pub(super) fn encode_entry_header(type_code: u8, size: u64) -> Vec<u8> {
    let mut header = Vec::new();
    let mut byte = type_code << 4 | (size & 15) as u8;
    let mut high_bits = size >> 4;
    while high_bits > 0 {
        header.push(byte | 0x80);
        byte = (high_bits & 0x7f) as u8;
        high_bits >>= 7;
    }
    header.push(byte);
    header
}

fn encode_entry(kind: ObjectType, data: &[u8]) -> io::Result<Vec<u8>> {
    let mut entry = encode_entry_header(kind.raw() as u8, data.len() as u64);
    entry.reserve(data.len() + data.len() / 1024 + 64);
    let mut zlib = ZlibEncoder::new(entry, Compression::none());
    zlib.write_all(data)?;
    zlib.finish()
}

/// Encodes `entries` in version 2 of git's pack index format.
fn encode_index(entries: &BTreeMap<Oid, EntryLocation>, pack: Oid) -> io::Result<Vec<u8>> {
    const LARGE_OFFSET_FLAG: u32 = 1 << 31;
    let ids: Vec<&[u8]> = entries.keys().map(Oid::as_bytes).collect();
    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for first_byte in 0..=u8::MAX {
        index.extend((ids.partition_point(|id| id[0] <= first_byte) as u32).to_be_bytes());
    }
    index.extend(ids.concat());
    index.extend(entries.values().flat_map(|entry| entry.checksum.to_be_bytes()));
    let mut large_offsets = Vec::new();
    for &EntryLocation { offset, .. } in entries.values() {
        let small_offset = u32::try_from(offset).ok().filter(|&offset| offset < LARGE_OFFSET_FLAG);
        index.extend(
            small_offset
                .unwrap_or(LARGE_OFFSET_FLAG | (large_offsets.len() / 8) as u32)
                .to_be_bytes(),
        );
        if small_offset.is_none() {
            large_offsets.extend(offset.to_be_bytes());
        }
    }
    index.extend(large_offsets);
    index.extend(pack.as_bytes());
    let checksum = Sha1::digest(&index);
    index.extend(checksum);
    Ok(index)
}

/// A writer that appends the SHA-1 of all written bytes in `finish`.
pub(super) struct ChecksumWriter<W> {
    out: W,
    hash: Sha1,
}

impl<W: Write> ChecksumWriter<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, hash: Sha1::new() }
    }

    pub(super) fn finish(mut self) -> Result<Oid> {
        let checksum = self.hash.finalize();
        self.out.write_all(&checksum)?;
        self.out.flush()?;
        Ok(Oid::from_bytes(&checksum)?)
    }
}

impl<W: Write> Write for ChecksumWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.hash.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
