//! The digest for line ids, session groups and versions: the first 64 bits of SHA-256.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::num::ParseIntError;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// An incremental digest.
#[derive(Clone, Default)]
pub struct Digest(Sha256);

impl Digest {
    /// Returns the digest of the remaining bytes of `source`.
    pub fn digest_reader(source: impl Read) -> io::Result<u64> {
        let mut digest = Self::default();
        let mut source = BufReader::with_capacity(64 << 10, source);
        while let bytes @ [_, ..] = source.fill_buf()? {
            digest.update(bytes);
            let length = bytes.len();
            source.consume(length);
        }
        Ok(digest.finish())
    }

    /// Appends `bytes` to the input.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Returns the digest of the input.
    pub fn finish(self) -> u64 {
        self.0.finalize().iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte))
    }
}

/// Returns the digest of the concatenation of `parts`.
pub fn compute_digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut digest = Digest::default();
    for part in parts {
        digest.update(part);
    }
    digest.finish()
}

/// A digest that is stored as 16 hexadecimal digits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct ContentHash(pub u64);

impl fmt::Display for ContentHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for ContentHash {
    type Err = ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(hex, 16).map(Self)
    }
}

impl From<ContentHash> for String {
    fn from(hash: ContentHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for ContentHash {
    type Error = ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        hex.parse()
    }
}
