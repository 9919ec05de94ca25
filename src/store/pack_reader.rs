//! Reads the entries of a git pack in order, and verifies its checksum.

use std::io::{self, BufRead, Read};

use git2::Oid;
use sha1::{Digest, Sha1};

use crate::error::{Error, Result};

/// The type code of a delta that names its base by object id.
const REFERENCE_DELTA: u8 = 7;
const OFFSET_DELTA: u8 = 6;

/// A reader that hashes the bytes that are consumed from it.
pub struct PackReader<R> {
    input: R,
    hash: Sha1,
}

/// The bytes before the compressed data of an object.
pub struct EntryHeader {
    pub type_code: u8,
    /// The size of the decompressed data.
    pub size: u64,
}

impl EntryHeader {
    pub fn check_size(&self, actual_size: u64) -> Result<()> {
        if actual_size == self.size {
            return Ok(());
        }
        Err(create_pack_error(&format!(
            "an object does not have its stated size of {} bytes",
            self.size
        )))
    }
}

impl<R: BufRead> PackReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, hash: Sha1::new() }
    }

    /// Reads the pack's header.
    pub fn read_object_count(&mut self) -> Result<usize> {
        if self.read_array()? != *b"PACK\0\0\0\x02" {
            return Err(create_pack_error("it does not have the header of version 2"));
        }
        Ok(u32::from_be_bytes(self.read_array()?) as usize)
    }

    pub fn read_entry_header(&mut self) -> Result<EntryHeader> {
        let [mut byte] = self.read_array()?;
        let type_code = byte >> 4 & 7;
        if type_code == OFFSET_DELTA {
            return Err(create_pack_error("it has an offset delta, which was not requested"));
        }
        let mut size = u64::from(byte & 15);
        let mut shift = 4;
        while byte & 0x80 != 0 {
            [byte] = self.read_array()?;
            let bits = u64::from(byte & 0x7f).checked_shl(shift);
            size |= bits.ok_or_else(|| create_pack_error("an object's size exceeds 64 bits"))?;
            shift += 7;
        }
        Ok(EntryHeader { type_code, size })
    }

    /// Reads the id that follows `header`, if the entry is a delta.
    pub fn read_delta_base(&mut self, header: &EntryHeader) -> Result<Option<Oid>> {
        if header.type_code != REFERENCE_DELTA {
            return Ok(None);
        }
        Ok(Some(Oid::from_bytes(&self.read_array::<20>()?)?))
    }

    /// Reads the checksum that follows the last entry, and any bytes after it.
    pub fn verify_checksum(mut self) -> Result<()> {
        let expected = self.hash.clone().finalize();
        if self.read_array::<20>()? != expected[..] || !self.fill_buf()?.is_empty() {
            return Err(create_pack_error("its checksum does not match"));
        }
        Ok(())
    }

    fn read_array<const LENGTH: usize>(&mut self) -> io::Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl<R: BufRead> Read for PackReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.input.read(buffer)?;
        self.hash.update(&buffer[..byte_count]);
        Ok(byte_count)
    }
}

impl<R: BufRead> BufRead for PackReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.input.fill_buf()
    }

    fn consume(&mut self, byte_count: usize) {
        // The bytes are already buffered, so this call reads nothing.
        if byte_count > 0
            && let Ok(buffer) = self.input.fill_buf()
        {
            self.hash.update(&buffer[..byte_count]);
        }
        self.input.consume(byte_count);
    }
}

fn create_pack_error(cause: &str) -> Error {
    Error::failed(format!("the fetched pack is invalid: {cause}"))
        .hint("check the remote with `git fsck`")
}
