//! Finds several hundred keywords in one pass.
//!
//! A shift-or filter tests the first five bytes at each offset with one lookup in a small table.
//! Unlike the transitions of an automaton, the lookups do not depend on each other, so the CPU
//! executes them in parallel. Only the few offsets that pass are compared with keywords.

/// The filter tests this many overlapping pairs of bytes, with one bit of its state for each pair
/// and group.
const PAIR_COUNT: usize = 4;
/// Keywords in one group share their bits, so more groups let fewer offsets pass.
const GROUP_COUNT: usize = 16;
const PAIR_HASH_BITS: u32 = 12;
/// The bits of the filter's state that represent the last pair, one for each group of keywords.
const LAST_PAIR_BITS: u64 = u64::MAX << (GROUP_COUNT * (PAIR_COUNT - 1));
/// The length of the hashed prefix, which is also the minimum length of a keyword.
const PREFIX_BYTES: usize = 3;
const PREFIX_HASH_BITS: u32 = 10;
/// Clears the bit that distinguishes upper from lower case, in each byte.
const CASE_MASK: u32 = 0xdfdf_dfdf;
const HASH_MULTIPLIER: u32 = 0x9e37_79b1;

/// A string to search for, of three bytes or more, and the value to report for it.
pub struct Keyword<T> {
    pub text: String,
    pub ignores_case: bool,
    pub target: T,
}

pub struct KeywordIndex<T> {
    /// For each hash of a pair, bit `GROUP_COUNT * index + group` is clear if a keyword of that
    /// group may have the pair at that index.
    filter: Box<[u64; 1 << PAIR_HASH_BITS]>,
    keywords_by_prefix: Vec<Vec<Keyword<T>>>,
}

impl<T> KeywordIndex<T> {
    pub fn new(keywords: Vec<Keyword<T>>) -> Self {
        let mut filter = Box::new([u64::MAX; 1 << PAIR_HASH_BITS]);
        let mut wildcards = 0;
        let mut keywords_by_prefix = Vec::new();
        keywords_by_prefix.resize_with(1 << PREFIX_HASH_BITS, Vec::new);
        for keyword in keywords {
            let bytes = keyword.text.as_bytes();
            let group = select_group(bytes);
            for index in 0..PAIR_COUNT {
                let bit = 1 << (GROUP_COUNT * index + group);
                match bytes.get(index..index + 2) {
                    Some(pair) => {
                        for first in keyword.list_cases(pair[0]) {
                            for second in keyword.list_cases(pair[1]) {
                                filter[hash_pair(first, second)] &= !bit;
                            }
                        }
                    }
                    None => wildcards |= bit,
                }
            }
            keywords_by_prefix[hash_prefix(bytes)].push(keyword);
        }
        for entry in filter.iter_mut() {
            *entry &= !wildcards;
        }
        Self { filter, keywords_by_prefix }
    }

    /// Calls `visit` with each keyword in `text` and its offset, in order of offset.
    pub fn visit_matches(&self, text: &[u8], mut visit: impl FnMut(&Keyword<T>, usize)) {
        let mut visit_offset = |start: usize| {
            let rest = &text[start..];
            for keyword in &self.keywords_by_prefix[hash_prefix(rest)] {
                if keyword.is_prefix_of(rest) {
                    visit(keyword, start);
                }
            }
        };
        let mut state = u64::MAX;
        let mut index = 1;
        while let Some(last) = self.find_candidate(text, index, &mut state) {
            visit_offset(last - PAIR_COUNT);
            index = last + 1;
        }
        // Fewer than five bytes follow these offsets, so the filter cannot test them.
        for start in text.len().saturating_sub(PAIR_COUNT)..text.len() {
            if start + PREFIX_BYTES <= text.len() {
                visit_offset(start);
            }
        }
    }

    /// Runs the filter over `text[index..]`, and returns the index of the last byte of the first
    /// five-byte window that passes.
    ///
    /// As a separate function, the loop keeps its variables in registers.
    #[inline(never)]
    fn find_candidate(&self, text: &[u8], mut index: usize, state: &mut u64) -> Option<usize> {
        let filter = &*self.filter;
        let mut bits = *state;
        // One branch tests four offsets. The loop below then finds the offset that passed.
        while let Some(&[a, b, c, d, e]) = text.get(index - 1..index + 4) {
            let first = bits << GROUP_COUNT | filter[hash_pair(a, b)];
            let second = first << GROUP_COUNT | filter[hash_pair(b, c)];
            let third = second << GROUP_COUNT | filter[hash_pair(c, d)];
            let fourth = third << GROUP_COUNT | filter[hash_pair(d, e)];
            if first & second & third & fourth < LAST_PAIR_BITS {
                break;
            }
            bits = fourth;
            index += 4;
        }
        while index < text.len() {
            bits = bits << GROUP_COUNT | filter[hash_pair(text[index - 1], text[index])];
            if bits < LAST_PAIR_BITS {
                *state = bits;
                return Some(index);
            }
            index += 1;
        }
        None
    }
}

impl<T> Keyword<T> {
    /// Returns the bytes that match `byte` of this keyword.
    fn list_cases(&self, byte: u8) -> [u8; 2] {
        if self.ignores_case {
            [byte.to_ascii_lowercase(), byte.to_ascii_uppercase()]
        } else {
            [byte; 2]
        }
    }

    fn is_prefix_of(&self, text: &[u8]) -> bool {
        let expected = self.text.as_bytes();
        match text.get(..expected.len()) {
            Some(actual) if self.ignores_case => actual.eq_ignore_ascii_case(expected),
            Some(actual) => actual.last() == expected.last() && actual == expected,
            None => false,
        }
    }
}

/// Returns the filter group of `keyword`, below [`GROUP_COUNT`]. A short keyword's missing pairs
/// match any text, so short and long keywords are in separate groups.
fn select_group(keyword: &[u8]) -> usize {
    let variant = hash_prefix(keyword);
    match keyword.len() {
        3 => variant % 4,
        4 => 4 + variant % 4,
        _ => 8 + variant % 8,
    }
}

#[inline(always)]
fn hash_pair(first: u8, second: u8) -> usize {
    let pair = (second as usize) << 5 ^ first as usize;
    pair % (1 << PAIR_HASH_BITS)
}

fn hash_prefix(bytes: &[u8]) -> usize {
    let packed = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) & CASE_MASK;
    (packed.wrapping_mul(HASH_MULTIPLIER) >> (u32::BITS - PREFIX_HASH_BITS)) as usize
}
