//! Replaces the paths in one file with markers, and expands markers to local paths.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use memchr::memmem::Finder;

use super::path_encoding::{MARKER_PREFIX, PathEncoding, format_marker};
use super::splicer::{Boundary, Rule, Splicer};
use super::{Home, Record, RecordSchema, Syntax};
use crate::manifest::Level;

pub(super) const HOME: &str = "HOME";
pub(super) const HOME_LINK: &str = "HOME_LINK";
pub(super) const HOME_DIRECTORY: &str = "HOME:folder";
/// The name of the marker that escapes a marker prefix in the user's text.
pub(super) const LITERAL: &str = "LITERAL";

/// The marker names for the file that a session continues, and for the offset in that file.
const BASE_MARKER_NAMES: [&str; 2] = ["BASE", "OFFSET"];

/// The mapping of model provider ids that is applied when a file is rendered.
#[derive(Clone, Copy)]
pub enum Providers<'a> {
    /// An id that is a key in the map is replaced with its value.
    Mapped(&'a BTreeMap<String, String>),
    /// Every id is replaced with this id.
    All(&'a str),
}

impl<'a> Providers<'a> {
    fn map_id(self, writer_id: &str) -> Option<&'a str> {
        match self {
            Self::Mapped(map) => map.get(writer_id).map(String::as_str),
            Self::All(local_id) => Some(local_id),
        }
    }
}

/// The location of a file on this machine.
pub struct FileLocation<'a> {
    /// The agent's directory of sessions.
    pub sessions: &'a Path,
    /// The project's directory in `sessions`. It is empty if the agent has no project directories.
    pub directory: &'a str,
    /// The local id of the file's session.
    pub session: Option<&'a str>,
}

/// The rules that insert markers and the expansions that remove them, for one file.
struct MarkerTable {
    syntax: Syntax,
    rules: Vec<Rule>,
    expansions: Vec<(String, String)>,
}

impl MarkerTable {
    fn encode_plain(&self, text: &str) -> String {
        PathEncoding::Plain.encode_path(text, self.syntax)
    }

    /// Maps `text` to `marker` where `boundary` matches, and `marker` back to `text`.
    fn add_marker(&mut self, marker: String, text: String, boundary: Boundary) {
        self.expansions.push((marker.clone(), text.clone()));
        self.rules.push(Rule { from: text, to: marker, boundary });
    }

    /// Expands the marker `name` to `text`, without a rule that inserts the marker.
    fn add_plain_expansion(&mut self, name: &str, text: &str) {
        self.expansions.push((format_marker(name), self.encode_plain(text)));
    }

    /// Adds the marker `name` for `path` in every encoding. The path `/` is never replaced.
    fn add_directory(&mut self, name: &str, path: &str) {
        for encoding in PathEncoding::ALL {
            let marker = encoding.format_marker(name);
            let text = encoding.encode_path(path, self.syntax);
            if path == "/" {
                self.expansions.push((marker, text));
            } else {
                self.add_marker(marker, text, encoding.get_boundary());
            }
        }
    }

    /// Adds the marker for `prefix`, which starts the directory names of the projects in `home`.
    fn add_home_prefix(&mut self, home: &Home, prefix: &str) {
        self.add_plain_expansion(HOME_DIRECTORY, prefix);
        if home.real != "/" && !prefix.is_empty() {
            self.rules.push(Rule {
                from: format!("/{}", self.encode_plain(prefix)),
                to: format!("/{}", format_marker(HOME_DIRECTORY)),
                boundary: Boundary::DirectoryPrefix,
            });
        }
    }

    /// Adds the rules for `location.directory` as a component of another path.
    fn add_directory_name_rules(&mut self, location: &FileLocation) {
        let from = format!("/{}", self.encode_plain(location.directory));
        let to = format!("/{}", format_marker("FOLDER"));
        if let Some(session) = location.session {
            self.rules.push(Rule {
                from: format!("{from}/{}", self.encode_plain(session)),
                to: format!("{to}/{}", format_marker("SESSION")),
                boundary: Boundary::Name,
            });
        }
        // This rule is first so that it has precedence over the home directory's prefix, for a
        // project whose path is the home directory.
        self.rules.insert(0, Rule { from, to, boundary: Boundary::Name });
    }

    /// Adds the rule for the directory of the sidecars of `session`.
    fn add_sidecar_rule(&mut self, project_directory: &str, session: &str) {
        self.rules.push(Rule {
            from: format!(
                "{}/{}",
                self.encode_plain(project_directory),
                self.encode_plain(session)
            ),
            to: format!("{}/{}", format_marker("DIR"), format_marker("SESSION")),
            boundary: Boundary::Path,
        });
    }
}

/// Converts between one file's bytes and the canonical form.
pub struct Mapper<'a> {
    record_schema: &'a dyn RecordSchema,
    session: &'a str,
    splicer: Splicer,
    /// Each marker and its expansion on this machine.
    expansions: Vec<(String, String)>,
    marker_finder: Finder<'static>,
    has_base: bool,
    providers: Option<Providers<'a>>,
}

impl<'a> Mapper<'a> {
    /// Creates the mapper for a file at `location`.
    pub fn new(
        home: &Home,
        record_schema: &'a dyn RecordSchema,
        location: &FileLocation<'a>,
        syntax: Syntax,
    ) -> Self {
        let mut table = MarkerTable { syntax, rules: Vec::new(), expansions: Vec::new() };
        table.add_marker(format_marker(LITERAL), MARKER_PREFIX.to_owned(), Boundary::Anywhere);

        let sessions = location.sessions.to_string_lossy();
        let project_directory = format!("{sessions}/{}", location.directory);
        let project_directory = project_directory.trim_end_matches('/');
        table.add_directory(HOME, &home.real);
        table.add_directory(HOME_LINK, &home.link);
        table.add_directory("DIR", project_directory);
        table.add_directory("SESSIONS", &sessions);

        let home_prefix = record_schema.derive_directory_prefix(&home.real);
        table.add_home_prefix(home, &home_prefix);

        let session = location.session.unwrap_or_default();
        table.add_plain_expansion("SESSION", session);
        table.add_plain_expansion("FOLDER", location.directory);
        // Only a derived directory name is mapped. A name that the user chose may occur in
        // unrelated paths.
        let derived_name =
            location.directory.strip_prefix(&record_schema.derive_directory_prefix("/"));
        if !home_prefix.is_empty() && derived_name.is_some_and(|name| !name.is_empty()) {
            table.add_directory_name_rules(location);
        }
        if location.session.is_some() {
            table.add_sidecar_rule(project_directory, session);
        }

        Self {
            record_schema,
            session,
            splicer: Splicer::new(table.rules),
            expansions: table.expansions,
            marker_finder: Finder::new(MARKER_PREFIX),
            has_base: false,
            providers: None,
        }
    }

    /// Makes [`Self::render_record`] replace model provider ids according to `providers`.
    pub fn with_providers(self, providers: Providers<'a>) -> Self {
        Self { providers: Some(providers), ..self }
    }

    /// Sets the `reference` to the local file that the session continues, and the `offset` in that
    /// file.
    pub fn set_base(&mut self, reference: &str, offset: &str) {
        self.expansions.splice(
            ..0,
            BASE_MARKER_NAMES
                .map(format_marker)
                .into_iter()
                .zip([reference, offset].map(str::to_owned)),
        );
        self.has_base = true;
    }

    /// Calls [`Self::set_base`] with the base fields of `record`, and returns whether `record` has
    /// them.
    pub fn read_base(&mut self, record: &Record) -> bool {
        let Some(fields) = self.record_schema.locate_base_fields(record) else { return false };
        let [reference, offset] =
            fields.map(|field| String::from_utf8_lossy(&record.bytes()[field]));
        self.set_base(&reference, &offset);
        true
    }

    /// Appends the canonical form of `record` to `output`.
    pub fn canonicalize_record(&self, record: &Record, level: Level, output: &mut Vec<u8>) {
        let text = record.bytes();
        let is_mapped = |offset| record.is_mapped(offset, level, self.record_schema);
        let mut rest = 0..text.len();
        let is_own_id =
            |id: &Range<usize>| !id.is_empty() && text[id.clone()] == *self.session.as_bytes();
        let mut fields: Vec<_> = self
            .record_schema
            .locate_session_ids(record)
            .into_iter()
            .filter(is_own_id)
            .map(|id| (id, "SESSION"))
            .collect();
        if self.has_base {
            fields.extend(
                self.record_schema
                    .locate_base_fields(record)
                    .into_iter()
                    .flatten()
                    .zip(BASE_MARKER_NAMES),
            );
        }
        fields.sort_by_key(|(field, _)| field.start);
        for (field, name) in fields {
            self.splicer.splice_text(text, rest.start..field.start, is_mapped, output);
            output.extend_from_slice(format_marker(name).as_bytes());
            rest.start = field.end;
        }
        self.splicer.splice_text(text, rest, is_mapped, output);
    }

    /// Expands the markers in `canonical`, a line or a document, and appends the result to
    /// `output`.
    pub fn render_record(&self, canonical: &[u8], output: &mut Vec<u8>) {
        let start = output.len();
        self.expand_markers(canonical, output);
        let Some(providers) = self.providers else { return };
        let mut fields = self
            .record_schema
            .locate_provider_fields(&Record::scan(&output[start..], self.record_schema));
        fields.sort_by_key(|field| std::cmp::Reverse(field.start));
        for field in fields.into_iter().map(|field| start + field.start..start + field.end) {
            if let Some(local_id) =
                providers.map_id(&String::from_utf8_lossy(&output[field.clone()]))
            {
                output.splice(
                    field,
                    PathEncoding::Plain.encode_path(local_id, Syntax::Json).into_bytes(),
                );
            }
        }
    }

    fn expand_markers(&self, mut canonical: &[u8], output: &mut Vec<u8>) {
        while let Some(found) = self.marker_finder.find(canonical) {
            let (before, rest) = canonical.split_at(found);
            let known =
                self.expansions.iter().find(|(marker, _)| rest.starts_with(marker.as_bytes()));
            let (marker, expansion) = known
                .map_or((MARKER_PREFIX, MARKER_PREFIX), |(marker, expansion)| (marker, expansion));
            output.extend_from_slice(before);
            output.extend_from_slice(expansion.as_bytes());
            canonical = &rest[marker.len()..];
        }
        output.extend_from_slice(canonical);
    }
}
