//! Loads the word lists that classify names and values.

use std::sync::LazyLock;

use serde::Deserialize;

use super::rule_file::parse_records;

pub static WORDS: LazyLock<Words> =
    LazyLock::new(|| parse_records(include_str!("rules/words.txt")).remove(0));

/// The word lists, each of which `rules/words.txt` explains.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub keywords: String,
    pub password: WordSet,
    pub secret: WordSet,
    pub token: WordSet,
    pub qualifiers: WordSet,
    pub signing_prefixes: WordSet,
    pub password_prefixes: WordSet,
    pub public_prefixes: WordSet,
    pub structural_prefixes: WordSet,
    pub public_suffixes: WordSet,
    pub file_extensions: WordSet,
    pub public_entries: WordSet,
    pub code: WordSet,
    pub prose: WordSet,
    pub placeholders: String,
}

/// Words of at most 16 letters, written with spaces between them and stored packed and sorted.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct WordSet(Vec<u128>);

impl WordSet {
    /// Returns whether the set has `word`, in upper or lower case.
    pub fn contains(&self, word: &[u8]) -> bool {
        (1..=size_of::<u128>()).contains(&word.len())
            && self.0.binary_search(&pack_word(word)).is_ok()
    }
}

impl From<String> for WordSet {
    fn from(words: String) -> Self {
        let mut packed: Vec<_> = words.split(' ').map(|word| pack_word(word.as_bytes())).collect();
        packed.sort_unstable();
        Self(packed)
    }
}

fn pack_word(word: &[u8]) -> u128 {
    word.iter().fold(0, |packed, byte| packed << 8 | u128::from(byte.to_ascii_lowercase()))
}
