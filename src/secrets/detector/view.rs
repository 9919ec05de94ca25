//! Decodes JSON escapes at any nesting depth and removes ANSI colour codes.

use std::ops::Range;

const ESCAPE: char = '\x1b';
const MAX_COLOR_ESCAPE_BYTES: usize = 48;
/// A view has a checkpoint after this many escapes.
const CHECKPOINT_INTERVAL: usize = 64;

/// The unescaped text of some raw bytes, with an index for mapping offsets back to them.
pub struct View<'a> {
    raw: &'a [u8],
    pub text: Vec<u8>,
    checkpoints: Vec<Checkpoint>,
}

/// One position between two characters, as an offset in each of the two texts.
#[derive(Clone, Copy)]
struct Checkpoint {
    text_offset: usize,
    raw_offset: usize,
}

/// Returns the unescaped text of `raw`.
pub fn read_view(raw: &[u8]) -> Vec<u8> {
    View::new(raw).text
}

impl<'a> View<'a> {
    pub fn new(raw: &'a [u8]) -> Self {
        let mut text = Vec::with_capacity(raw.len());
        let mut checkpoints = Vec::new();
        let mut raw_offset = 0;
        let mut escape_count = 0;
        while let Some((range, decoded)) = find_escape(raw, raw_offset) {
            text.extend_from_slice(&raw[raw_offset..range.start]);
            match decoded {
                Some(decoded) if decoded.is_ascii() => text.push(decoded as u8),
                Some(decoded) => text.extend(decoded.encode_utf8(&mut [0; 4]).bytes()),
                None => {}
            }
            raw_offset = range.end;
            escape_count += 1;
            if escape_count % CHECKPOINT_INTERVAL == 0 {
                checkpoints.push(Checkpoint { text_offset: text.len(), raw_offset });
            }
        }
        text.extend_from_slice(&raw[raw_offset..]);
        Self { raw, text, checkpoints }
    }

    /// Converts `ranges` from text offsets to raw offsets, without splitting an escape sequence.
    pub fn locate_ranges<'b>(&self, ranges: impl Iterator<Item = &'b mut Range<usize>>) {
        let mut bounds: Vec<_> =
            ranges.flat_map(|range| [(&mut range.start, true), (&mut range.end, false)]).collect();
        bounds.sort_by_key(|(offset, is_start)| (**offset, *is_start));
        let mut escape = find_escape(self.raw, 0);
        let mut removed_bytes = 0;
        for (offset, is_start) in bounds {
            let target = *offset;
            if let Some(checkpoint) = self.find_checkpoint(target)
                && escape.as_ref().is_some_and(|(range, _)| range.start < checkpoint.raw_offset)
            {
                escape = find_escape(self.raw, checkpoint.raw_offset);
                removed_bytes = checkpoint.raw_offset - checkpoint.text_offset;
            }
            *offset = loop {
                let Some((range, decoded)) = &escape else { break target + removed_bytes };
                let start = range.start - removed_bytes;
                let length = decoded.map_or(0, char::len_utf8);
                if target < start || target == start && !is_start {
                    break target + removed_bytes;
                }
                if target < start + length {
                    break if is_start { range.start } else { range.end };
                }
                removed_bytes += range.len() - length;
                escape = find_escape(self.raw, range.end);
            };
        }
    }

    /// Returns the last checkpoint before `text_offset`.
    fn find_checkpoint(&self, text_offset: usize) -> Option<Checkpoint> {
        let count = self.checkpoints.partition_point(|point| point.text_offset < text_offset);
        self.checkpoints[..count].last().copied()
    }
}

/// Returns the first escape at or after `offset`, and its character unless it is a colour code.
#[inline(always)]
fn find_escape(raw: &[u8], offset: usize) -> Option<(Range<usize>, Option<char>)> {
    let start = offset + memchr::memchr2(b'\\', ESCAPE as u8, &raw[offset..])?;
    // Nearly all escapes in a transcript match one of the first two arms.
    let (length, decoded) = match raw[start..] {
        [b'\\', b'n', ..] => (2, '\n'),
        [b'\\', b'"', ..] => (2, '"'),
        _ => decode_escape(&raw[start..]),
    };
    let end = start + length;
    // After ESC, the `[R` of a redaction marker would otherwise be parsed as a control sequence.
    if decoded == ESCAPE
        && !raw[end..].starts_with(b"[REDACTED:")
        && let Some(code_length) = measure_color_escape(&raw[end..])
    {
        return Some((start..end + code_length, None));
    }
    Some((start..end, Some(decoded)))
}

/// Returns the length and character of the escape that starts `text`. Each nesting level doubles
/// the backslashes.
fn decode_escape(text: &[u8]) -> (usize, char) {
    let backslash_count = text.iter().take_while(|&&byte| byte == b'\\').count();
    let decoded = match text.get(backslash_count) {
        _ if backslash_count == 0 => ESCAPE,
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'b' | b'f') if backslash_count == 1 => ' ',
        Some(b'/') => '/',
        Some(b'"') if backslash_count % 2 == 1 => '"',
        _ => return decode_unicode_escape(text).unwrap_or((backslash_count, '\\')),
    };
    (backslash_count + 1, decoded)
}

fn decode_unicode_escape(text: &[u8]) -> Option<(usize, char)> {
    let parse_code_unit = |text: &[u8]| {
        let backslash_count =
            text.iter().position(|&byte| byte != b'\\').filter(|&count| count > 0)?;
        let hex = str::from_utf8(text[backslash_count..].strip_prefix(b"u")?.get(..4)?).ok()?;
        Some((backslash_count + 5, u16::from_str_radix(hex, 16).ok()?))
    };
    let (length, first) = parse_code_unit(text)?;
    if let Some(decoded) = char::from_u32(first.into()) {
        return Some((length, decoded));
    }
    let pair = parse_code_unit(&text[length..]).and_then(|(second_length, second)| {
        Some((length + second_length, char::decode_utf16([first, second]).next()?.ok()?))
    });
    pair.or(Some((length, char::REPLACEMENT_CHARACTER)))
}

fn measure_color_escape(text: &[u8]) -> Option<usize> {
    let code = text.strip_prefix(b"[")?;
    let end = code
        .iter()
        .take(MAX_COLOR_ESCAPE_BYTES)
        .position(|byte| !matches!(byte, b'0'..=b';' | b'?'))?;
    code[end].is_ascii_alphabetic().then_some(end + 2)
}
