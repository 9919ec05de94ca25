//! The encodings of a path in a file, and the marker for each encoding.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::splicer::Boundary;

/// The prefix of every path marker.
pub const MARKER_PREFIX: &str = "{{SYNC_";

const ESCAPED_IN_URLS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

/// Whether the paths in a file are inside JSON strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Paths are in JSON strings, so their quotes and backslashes are escaped.
    Json,
    /// Paths are not escaped.
    Text,
}

#[derive(Clone, Copy)]
pub enum PathEncoding {
    Url,
    Plain,
    /// Non-ASCII characters are `\u` escapes, as in JSON that Python writes.
    Ascii,
}

impl PathEncoding {
    /// All encodings. If two produce the same text for a path, the first has precedence.
    pub const ALL: [Self; 3] = [Self::Url, Self::Plain, Self::Ascii];

    pub fn encode_path(self, path: &str, syntax: Syntax) -> String {
        match (self, syntax) {
            (Self::Url, _) => utf8_percent_encode(path, ESCAPED_IN_URLS).to_string(),
            (Self::Plain, Syntax::Text) => path.to_owned(),
            (Self::Plain, Syntax::Json) => {
                let quoted = serde_json::Value::from(path).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            (Self::Ascii, _) => {
                let escape = |unit: u16| match u8::try_from(unit) {
                    Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
                    _ => format!("\\u{unit:04x}"),
                };
                let plain = Self::Plain.encode_path(path, syntax);
                if plain.is_ascii() { plain } else { plain.encode_utf16().map(escape).collect() }
            }
        }
    }

    /// Returns the marker for the directory `name` in this encoding.
    pub fn format_marker(self, name: &str) -> String {
        match self {
            Self::Url => format_marker(&format!("{name}:url")),
            Self::Plain => format_marker(name),
            Self::Ascii => format_marker(&format!("{name}:ascii")),
        }
    }

    pub fn get_boundary(self) -> Boundary {
        match self {
            Self::Url => Boundary::Url,
            Self::Plain | Self::Ascii => Boundary::Path,
        }
    }
}

pub fn format_marker(name: &str) -> String {
    [MARKER_PREFIX, name, "}}"].concat()
}
