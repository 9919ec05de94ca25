//! Lists the forms in which a directory can occur in canonical text.

use super::mapper::{HOME, HOME_DIRECTORY, HOME_LINK, LITERAL};
use super::path_encoding::{MARKER_PREFIX, PathEncoding, format_marker};
use super::splicer::Boundary;
use super::{RecordSchema, Syntax};

/// Returns each encoding of `path` in canonical text, in a fixed order.
pub(super) fn list_encodings(
    path: &str,
    record_schema: &dyn RecordSchema,
    syntax: Syntax,
) -> Vec<(String, Boundary)> {
    let below_home = path.strip_prefix('~');
    let rest = below_home.unwrap_or(path);
    let join = |home: String, rest: String| {
        let prefix = if below_home.is_some() { home } else { String::new() };
        prefix + &rest.replace(MARKER_PREFIX, &format_marker(LITERAL))
    };
    let mut encodings = Vec::new();
    for home in [HOME, HOME_LINK] {
        for encoding in PathEncoding::ALL {
            encodings.push((
                join(encoding.format_marker(home), encoding.encode_path(rest, syntax)),
                encoding.get_boundary(),
            ));
        }
    }
    // Encode the path below a placeholder home directory, and then strip the placeholder's prefix.
    let home = if below_home.is_some() { "/h" } else { "" };
    let encoded = record_schema.derive_directory_prefix(&format!("{home}{rest}"));
    let home_length = below_home.map_or(0, |_| record_schema.derive_directory_prefix(home).len());
    let directory = join(
        format_marker(HOME_DIRECTORY),
        PathEncoding::Plain.encode_path(&encoded[home_length..], syntax),
    );
    if !encoded.is_empty() {
        encodings.push((format!("/{directory}"), Boundary::DirectoryPrefix));
    }
    encodings
}
