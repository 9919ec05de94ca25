//! A session as lines: `{"info":…}`, then a `{"info":…,"parts":[…]}` for each message, and a
//! `{"title":…}` for each rename.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::schema::get_message_id;
use crate::canonical::Record;
use crate::disk;
use crate::error::Result;

#[derive(Default)]
pub struct Transcript {
    pub lines: Vec<Line>,
}

pub struct Line {
    /// The line's content, without the newline.
    pub bytes: Vec<u8>,
    /// The message id, if the line is a message.
    pub message_id: Option<String>,
}

impl Line {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self {
            message_id: get_message_id(&Record::scan_unprotected(&bytes)).map(String::from),
            bytes,
        }
    }
}

impl Transcript {
    /// Reads the complete lines of the file at `path`. A missing file has no lines.
    pub fn read_transcript(path: &Path) -> Result<Self> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            result => result?,
        };
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let complete_lines = lines.filter_map(|line| line.strip_suffix(b"\n"));
        Ok(Self { lines: complete_lines.map(|line| Line::new(line.to_vec())).collect() })
    }

    /// Splits the output of `opencode export` into lines. Only whitespace is removed from each
    /// record.
    pub fn from_export(export: &[u8]) -> Option<Self> {
        let mut lines = Vec::new();
        let mut text = Vec::new();
        let mut depth = 0;
        let mut start = 0;
        let mut in_messages = false;
        let mut in_string = false;
        let mut escaped = false;
        for &byte in export {
            if !in_string && byte.is_ascii_whitespace() {
                continue;
            }
            text.push(byte);
            match byte {
                _ if std::mem::take(&mut escaped) => {}
                b'"' => in_string = !in_string,
                _ if in_string => escaped = byte == b'\\',
                b'{' | b'[' => {
                    depth += 1;
                    if depth == 2 {
                        in_messages = text.ends_with(b"\"messages\":[");
                    }
                    if depth == 2 + i32::from(in_messages) {
                        start = text.len() - 1;
                    }
                }
                b'}' | b']' => {
                    if in_messages && depth == 3 {
                        lines.push(Line::new(text.split_off(start)));
                    } else if !in_messages && depth == 2 && text[..start].ends_with(b"\"info\":") {
                        lines.insert(0, Line::new([b"{\"info\":", &text[start..], b"}"].concat()));
                    }
                    depth -= 1;
                }
                _ => {}
            }
        }
        (depth == 0 && lines.first()?.message_id.is_none()).then_some(Self { lines })
    }

    /// Returns the ids of the messages, in order.
    pub fn list_message_ids(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter_map(|line| line.message_id.as_deref())
    }

    /// Returns every title that the session has had, in order.
    pub fn list_titles(&self) -> impl Iterator<Item = String> {
        self.lines.iter().filter(|line| line.message_id.is_none()).filter_map(|line| {
            let record = Record::scan_unprotected(&line.bytes);
            record
                .get_text("title")
                .or_else(|| record.get_texts_at(&["info", "title"]).next())
                .map(String::from)
        })
    }

    /// Returns the size of the transcript's file in bytes.
    pub fn get_size(&self) -> u64 {
        self.lines.iter().map(|line| line.bytes.len() as u64 + 1).sum()
    }

    /// Creates or replaces the file at `path`.
    pub fn write_transcript(&self, path: &Path) -> Result<()> {
        Ok(disk::write_atomically(path, &join_lines(&self.lines))?)
    }

    /// Appends `lines` to the transcript and to the file at `path`, replacing any partial line from
    /// a crash.
    pub fn append_lines(&mut self, path: &Path, lines: Vec<Line>) -> Result<()> {
        let mut file = disk::open_regular(path, File::options().append(true))?;
        file.set_len(self.get_size())?;
        file.write_all(&join_lines(&lines))?;
        self.lines.extend(lines);
        Ok(disk::flush_file(&file)?)
    }
}

fn join_lines(lines: &[Line]) -> Vec<u8> {
    lines.iter().flat_map(|line| [&line.bytes[..], b"\n"]).collect::<Vec<_>>().concat()
}
