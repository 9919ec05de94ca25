//! Builds the streams and headers of the segments that this machine writes.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;

use super::AgentInstance;
use super::clones::Clones;
use crate::agents::{DirectoryNaming, Entry};
use crate::canonical::{Home, Record, Syntax, Token, Tokens};
use crate::format::{Format, Header, Position, Segment, SessionGroupId, Stream, WriterId};
use crate::manifest::{Config, Environment, Level};

/// The agent name of the streams that declare tokens.
pub const TOKENS_AGENT: &str = "@tokens";

pub struct Machine {
    pub home: Home,
    pub tokens: Tokens,
    pub clones: Clones,
    /// Distinguishes machines that have the same name.
    pub writer: WriterId,
    pub name: String,
    level: Level,
}

impl Machine {
    pub fn new(config: &Config, env: &Environment) -> Self {
        let home = Home::new(env.home());
        let tokens = Tokens::new(&config.tokens, &home);
        Self {
            home,
            tokens,
            clones: Clones::load_record(env),
            writer: WriterId::new(&config.machine, env.home()),
            name: config.machine.clone(),
            level: config.level,
        }
    }

    /// Returns whether this machine made the archived `segment` from one of its files.
    pub fn is_writer_of(&self, segment: &Segment) -> bool {
        // The archive of format 1 did not record which segments it had received.
        segment.annotations.source.is_none()
            && (segment.header.format > Format::default() || segment.header.writer == self.writer)
    }

    /// Returns the stream of the local file `entry`.
    pub fn get_stream(&self, instance: &AgentInstance, entry: &Entry) -> Stream {
        let group_id = match &entry.session {
            Some(id) => SessionGroupId::from_session_id(id),
            None => SessionGroupId::from_name(&format!(
                "/{}",
                self.canonicalize_directory_name(instance, &entry.directory)
            )),
        };
        Stream { agent: instance.name.clone(), group_id, file: entry.file.clone() }
    }

    /// Returns the header for a segment that begins at `start` in `entry`, a file of `project`.
    pub fn build_header(
        &self,
        instance: &AgentInstance,
        entry: &Entry,
        project: Option<&Path>,
        start: Position,
    ) -> Header {
        let is_directory_derivable = entry.directory.is_empty()
            && instance.agent.get_directory_naming() != DirectoryNaming::Carried
            || project
                .is_some_and(|project| instance.is_project_directory(project, &entry.directory));
        let project = project.map(|project| self.home.abbreviate_path(project));
        let directory = if is_directory_derivable {
            None
        } else {
            Some(self.canonicalize_directory_name(instance, &entry.directory))
        };
        Header {
            kind: instance.kind.name().to_owned(),
            session: entry.session.clone(),
            directory,
            project,
            start,
            ..self.build_empty_header(self.get_stream(instance, entry))
        }
    }

    /// Returns the named tokens that occur in `header` or `body`, and the clones that contain its
    /// directories. The other tokens are not disclosed to the segment's readers.
    pub fn select_tokens(
        &self,
        instance: &AgentInstance,
        header: &Header,
        body: &[u8],
        syntax: Syntax,
    ) -> Vec<Token> {
        let directory = format!("/{}", header.directory.as_deref().unwrap_or_default());
        let is_used = |token: &&Token| {
            header
                .dirs
                .iter()
                .chain(&header.project)
                .any(|path| Path::new(path).starts_with(&token.path))
                || token.occurs_in(directory.as_bytes(), instance.get_schema(), Syntax::Text)
                || token.occurs_in(body, instance.get_schema(), syntax)
        };
        let mut tokens: Vec<_> = self.tokens.iter().filter(is_used).cloned().collect();
        tokens.extend(self.clones.create_tokens(&header.dirs));
        tokens
    }

    /// Returns the header that declares `token` to other machines, for segments that were written
    /// without the token.
    pub fn build_token_header(&self, token: &Token) -> Header {
        let group_id =
            SessionGroupId::from_name(&format!("{} {} {}", self.writer, token.name, token.path));
        Header {
            tokens: vec![token.clone()],
            // With the path in `dirs`, `exclude` applies to the declaration too.
            dirs: BTreeSet::from([token.path.clone()]),
            ..self.build_empty_header(Stream {
                agent: TOKENS_AGENT.to_owned(),
                group_id,
                file: token.name.clone(),
            })
        }
    }

    /// Returns a header for `stream` with only the format, writer, times and level set.
    pub fn build_empty_header(&self, stream: Stream) -> Header {
        let now = Timestamp::now();
        Header {
            stream,
            format: Format::CURRENT,
            release: Some(env!("CARGO_PKG_VERSION").to_owned()),
            machine: self.name.clone(),
            writer: self.writer,
            written: now,
            active: now,
            level: self.level,
            ..Header::default()
        }
    }

    /// Returns the canonical form of the directory name `directory`.
    pub fn canonicalize_directory_name(&self, instance: &AgentInstance, directory: &str) -> String {
        let name = format!("/{directory}");
        let mut canonical = Vec::new();
        let record = Record::from_plain_text(name.as_bytes());
        instance.create_directory_name_mapper(&self.home).canonicalize_record(
            &record,
            Level::Text,
            &mut canonical,
        );
        String::from_utf8_lossy(&canonical).trim_start_matches('/').to_owned()
    }
}
