//! Limits the number of packs. Every run that stores segments adds packs, and libgit2 never
//! repacks.

use std::fs;
use std::path::{Path, PathBuf};

use git2::Oid;

use super::Store;
use super::pack::TEMP_PACK_PREFIX;
use crate::error::{Context, Result};

/// Small packs are merged when their count exceeds this limit.
const MAX_PACK_COUNT: usize = 24;
/// A pack of at least this size is never merged.
const LARGE_PACK_BYTES: u64 = 64 << 20;

impl Store {
    /// Merges small packs if there are too many, and removes temporary files that a crash left.
    pub fn consolidate_packs(&self) -> Result<()> {
        let mut packs = self.list_small_packs().context(|| format!("cannot repack {self}"))?;
        if packs.len() <= MAX_PACK_COUNT {
            return Ok(());
        }
        // A pack is kept while it is larger than all smaller packs together, so each byte is copied
        // only a few times.
        packs.sort();
        while let Some(((largest, _), smaller)) = packs.split_last()
            && smaller.len() >= MAX_PACK_COUNT / 2
            && *largest > smaller.iter().map(|(size, _)| size).sum()
        {
            packs.pop();
        }

        let merged_pack = self.create_pack_writer();
        for (_, pack) in &packs {
            for id in list_pack_objects(pack)? {
                self.copy_into(&merged_pack, id)?;
            }
        }
        let merged_pack = merged_pack.finish()?;
        for (_, pack) in &packs {
            if Some(pack) != merged_pack.as_ref() {
                self.delete_pack(pack)?;
            }
        }
        Ok(())
    }

    /// Returns the size and the path of each small pack. Also removes unfinished packs.
    fn list_small_packs(&self) -> Result<Vec<(u64, PathBuf)>> {
        let mut packs = Vec::new();
        for file in fs::read_dir(self.get_pack_directory())? {
            let file = file?;
            let path = file.path();
            if file.file_name().as_encoded_bytes().starts_with(TEMP_PACK_PREFIX.as_bytes()) {
                fs::remove_dir_all(path)?;
            } else if path.extension().is_some_and(|extension| extension == "pack") {
                let size = file.metadata()?.len();
                if !path.with_extension("idx").exists() {
                    fs::remove_file(path)?;
                } else if size < LARGE_PACK_BYTES {
                    packs.push((size, path));
                }
            }
        }
        Ok(packs)
    }
}

/// Returns the object ids in the index of `pack`, which follow its header and fan-out table.
pub(super) fn list_pack_objects(pack: &Path) -> Result<Vec<Oid>> {
    let path = pack.with_extension("idx");
    let read_ids = || -> Result<_> {
        let index = fs::read(&path)?;
        let table = index.get(8 + 255 * 4..).and_then(<[u8]>::split_first_chunk);
        let ids =
            table.and_then(|(count, ids)| ids.get(..u32::from_be_bytes(*count) as usize * 20));
        let ids = ids.ok_or(std::io::Error::from(std::io::ErrorKind::UnexpectedEof))?;
        ids.chunks(20).map(|id| Ok(Oid::from_bytes(id)?)).collect()
    };
    read_ids().context(|| format!("cannot read {}", path.display()))
}
