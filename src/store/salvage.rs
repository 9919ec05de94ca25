//! Checks a store's packs, and recovers objects from damaged packs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::bufread::ZlibDecoder;
use git2::{OdbObject, Oid};
use rayon::prelude::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::Store;
use super::consolidate::list_pack_objects;
use super::pack::{ChecksumWriter, compute_object_id};
use super::swap::swap_with_renames;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::format::MAX_SEGMENT_BYTES;

const PACK_DIRECTORY: &str = "objects/pack";
/// The length of the SHA-1 that ends a pack and its index.
const CHECKSUM_BYTES: u64 = 20;

impl Store {
    /// Reads the object `id`, and fails unless its bytes hash to `id`.
    pub fn read_checked(&self, id: Oid) -> Result<OdbObject<'_>> {
        let object = self.objects.read(id)?;
        let actual_id = compute_object_id(object.kind(), object.data())?;
        if actual_id != id {
            return Err(Error::failed(format!(
                "the object's bytes hash to {actual_id}, not to its id"
            )));
        }
        Ok(object)
    }

    /// Returns each damaged pack of the store at `directory`, with its error. `self` must have the
    /// packs' objects. Objects for which `is_checked` returns true are not read again.
    pub fn find_damaged_packs(
        &self,
        directory: &Path,
        is_checked: impl Fn(Oid) -> bool + Sync,
    ) -> Result<Vec<(PathBuf, Error)>> {
        let check = |pack: &Path| {
            verify_checksums(pack)?;
            list_pack_objects(pack)?.into_par_iter().filter(|id| !is_checked(*id)).try_for_each(
                |id| self.read_checked(id).map(drop).context(|| format!("the object {id}")),
            )
        };
        let damaged = list_files(directory, "idx")?.into_par_iter().filter_map(|index| {
            let pack = index.with_extension("pack");
            // A concurrent run may have merged this pack and deleted it.
            match check(&pack) {
                Err(cause) if index.exists() => Some((pack, cause)),
                _ => None,
            }
        });
        Ok(damaged.collect())
    }

    /// Calls `on_object` with the bytes of every candidate object in the store at `directory`, even
    /// if its references, trees or indexes are damaged. Candidates may be duplicates or invalid.
    pub fn salvage_objects(
        directory: &Path,
        on_object: impl Fn(&[u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let store = if directory.exists() { Self::open(directory).ok() } else { None };
        list_files(directory, "pack")?.into_par_iter().try_for_each(|pack| {
            // Only libgit2 can resolve the deltas in a pack that a server created.
            let read = |id| match store.as_ref().and_then(|store| store.read_checked(id).ok()) {
                Some(object) => on_object(object.data()).map(|()| true),
                None => Ok(false),
            };
            let ids = list_pack_objects(&pack).unwrap_or_default();
            let found: Vec<bool> = ids.into_par_iter().map(read).collect::<Result<_>>()?;
            if found.contains(&false) || verify_checksums(&pack).is_err() {
                scan_zlib_streams(&pack, &on_object)?;
            }
            Ok(())
        })
    }

    /// Exchanges the stores at `new` and `directory`, or renames `new` if `directory` is missing.
    /// After a crash, [`Self::open`] finds one of the two complete stores at `directory`.
    pub fn swap_stores(new: &Path, directory: &Path) -> Result<()> {
        let swapped = if directory.exists() {
            match renameat_with(CWD, new, CWD, directory, RenameFlags::EXCHANGE) {
                Err(errno) if disk::is_unsupported(errno) => swap_with_renames(new, directory),
                result => result.map_err(Into::into),
            }
        } else {
            fs::rename(new, directory)
        };
        swapped
            .and_then(|()| disk::flush_parent(directory))
            .context(|| format!("cannot replace {}", directory.display()))
    }

    /// Moves the store at `directory` to `destination`. If `destination` exists, moves only the
    /// packs into it.
    pub fn move_to_quarantine(directory: &Path, destination: &Path) -> Result<()> {
        let move_store = || -> Result<()> {
            if !destination.exists() {
                return Ok(fs::rename(directory, destination)?);
            }
            disk::create_private_directory(&destination.join(PACK_DIRECTORY))?;
            for file in [list_files(directory, "pack")?, list_files(directory, "idx")?].concat() {
                fs::rename(
                    &file,
                    destination.join(PACK_DIRECTORY).join(file.file_name().unwrap_or_default()),
                )?;
            }
            Ok(fs::remove_dir_all(directory)?)
        };
        if directory.exists() {
            move_store().context(|| format!("cannot move {}", directory.display()))
        } else {
            Ok(())
        }
    }
}

fn list_files(store: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let directory = store.join(PACK_DIRECTORY);
    let files = match fs::read_dir(&directory).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.context(|| format!("cannot read {}", directory.display()))?,
    };
    let paths = files.iter().map(fs::DirEntry::path);
    Ok(paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect())
}

/// Verifies the trailing checksums of `pack` and its index.
fn verify_checksums(pack: &Path) -> Result<()> {
    if !has_valid_checksum(pack)? {
        return Err(Error::failed(
            "the pack is truncated or modified: its checksum does not match",
        ));
    }
    if !has_valid_checksum(&pack.with_extension("idx")).context(|| "cannot read the pack index")? {
        return Err(Error::failed(
            "the pack index is truncated or modified: its checksum does not match",
        ));
    }
    Ok(())
}

fn has_valid_checksum(path: &Path) -> Result<bool> {
    let file = File::open(path)?;
    let Some(length) = file.metadata()?.len().checked_sub(CHECKSUM_BYTES) else { return Ok(false) };
    let mut checksum_writer = ChecksumWriter::new(io::sink());
    let mut stored_checksum = [0; CHECKSUM_BYTES as usize];
    io::copy(&mut BufReader::with_capacity(256 << 10, (&file).take(length)), &mut checksum_writer)?;
    file.read_exact_at(&mut stored_checksum, length)?;
    Ok(checksum_writer.finish()?.as_bytes() == stored_checksum)
}

/// Calls `on_object` for each zlib stream in `pack`, so that objects after a damaged region are
/// found.
fn scan_zlib_streams(pack: &Path, on_object: impl Fn(&[u8]) -> Result<()>) -> Result<()> {
    const ZLIB_HEADER_BYTE: u8 = 0x78;
    let describe_failure = || format!("cannot read {}", pack.display());
    let mut file = BufReader::new(File::open(pack).context(describe_failure)?);
    let mut object = Vec::new();
    loop {
        file.skip_until(ZLIB_HEADER_BYTE).context(describe_failure)?;
        if file.fill_buf().context(describe_failure)?.is_empty() {
            return Ok(());
        }
        let next = file.stream_position()?;
        file.seek_relative(-1)?;
        object.clear();
        let inflated =
            ZlibDecoder::new(&mut file).take(MAX_SEGMENT_BYTES as u64).read_to_end(&mut object);
        // The object may be valid even if inflating failed, because the damage may be in zlib's
        // checksum.
        on_object(&object)?;
        if inflated.is_err() || object.is_empty() {
            let read = file.stream_position()?;
            file.seek_relative(next as i64 - read as i64)?;
        }
    }
}
