//! Splits text into terms for indexing, queries and highlighting.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer terms are truncated to this length, which fits a hexadecimal SHA-256 digest.
const MAX_TERM_BYTES: usize = 64;

#[derive(Clone)]
pub struct WordTokenizer;

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordTokenStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordTokenStream<'a> {
        WordTokenStream::new(text)
    }
}

/// Yields each alphanumeric sequence in a text, in lower case and without accents. In a script
/// without spaces, each character is a term.
pub struct WordTokenStream<'a> {
    text: &'a str,
    token: Token,
}

impl<'a> WordTokenStream<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, token: Token::default() }
    }

    pub fn tokenize_text(text: &str) -> Vec<Token> {
        let mut stream = WordTokenStream::new(text);
        std::iter::from_fn(|| stream.next().cloned()).collect()
    }
}

impl TokenStream for WordTokenStream<'_> {
    fn advance(&mut self) -> bool {
        let rest = &self.text[self.token.offset_to..];
        let Some((skipped_bytes, first)) =
            rest.char_indices().find(|(_, character)| character.is_alphanumeric())
        else {
            return false;
        };
        let rest = &rest[skipped_bytes..];
        let word = &rest[..measure_word(rest, first)];
        let Token { offset_from, offset_to, position, text, .. } = &mut self.token;
        *offset_from = *offset_to + skipped_bytes;
        *position = position.wrapping_add(1);
        *offset_to = *offset_from + word.len();
        text.clear();
        if word.is_ascii() {
            text.push_str(&word[..word.len().min(MAX_TERM_BYTES)]);
            text.make_ascii_lowercase();
        } else {
            let unaccented =
                word.nfkd().filter(|character| !('\u{300}'..='\u{36f}').contains(character));
            // Converting to upper case first folds `ß` to `ss` and a final sigma to a regular
            // sigma.
            text.extend(
                unaccented
                    .flat_map(char::to_uppercase)
                    .flat_map(char::to_lowercase)
                    .take(MAX_TERM_BYTES),
            );
        }
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

/// Returns the byte length of the word at the start of `text`, whose first character is `first`.
fn measure_word(text: &str, first: char) -> usize {
    let is_single_character = is_unspaced_script(first);
    let continues_word = |character: char| {
        if character.is_ascii() {
            character.is_ascii_alphanumeric() && !is_single_character
        } else {
            is_combining_mark(character)
                || character.is_alphanumeric()
                    && !is_single_character
                    && !is_unspaced_script(character)
        }
    };
    let rest = &text[first.len_utf8()..];
    let length =
        first.len_utf8() + rest.find(|character| !continues_word(character)).unwrap_or(rest.len());
    if length > 1 {
        return length;
    }
    // Keep the suffix of the language names `c++`, `g++`, `c#` and `f#`.
    let has_suffix = |suffix: &&str| match *suffix {
        "++" => rest.starts_with("++") && "cCgG".contains(first),
        _ => rest.starts_with('#') && "cCfF".contains(first),
    };
    length + ["++", "#"].into_iter().find(has_suffix).map_or(0, str::len)
}

/// Returns whether `character` is Thai, Lao, Burmese, Khmer, Chinese, Japanese or Korean.
fn is_unspaced_script(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}
