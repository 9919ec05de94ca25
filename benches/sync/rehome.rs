//! Replaces one home directory with another in text, independently of chronicle's path mapping.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;
use rayon::prelude::*;

use crate::Result;
use crate::files::{self, Agent};

pub struct HomeMapper {
    old: [Finder<'static>; 2],
    new: [String; 2],
}

impl HomeMapper {
    pub fn new(agent: Agent, old: &Path, new: &Path) -> Self {
        let list_encodings = |home: &Path| {
            let home = home.display().to_string();
            [agent.encode(&home), home]
        };
        Self {
            old: list_encodings(old).map(|old| Finder::new(&old).into_owned()),
            new: list_encodings(new),
        }
    }

    pub fn map_text(&self, text: &[u8]) -> Vec<u8> {
        replace(&replace(text, &self.old[0], &self.new[0]), &self.old[1], &self.new[1])
    }

    pub fn map_path(&self, path: &Path) -> PathBuf {
        OsString::from_vec(self.map_text(path.as_os_str().as_bytes())).into()
    }
}

fn replace(mut text: &[u8], old: &Finder, new: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    while let Some(start) = old.find(text) {
        replaced.extend(&text[..start]);
        replaced.extend(new.as_bytes());
        text = &text[start + old.needle().len()..];
    }
    replaced.extend(text);
    replaced
}

/// Copies the sessions in `from` as though they had been written in `to`.
pub fn copy(from: &Path, to: &Path) -> Result {
    files::list_agent_files(from)?.par_iter().try_for_each(|(agent, path)| {
        let mapper = HomeMapper::new(*agent, from, to);
        let mut copy = files::create(&to.join(mapper.map_path(path.strip_prefix(from)?)))?;
        for line in files::read_lines(path)? {
            copy.write_all(&mapper.map_text(&line?))?;
        }
        Ok(copy.into_inner()?.set_modified(path.metadata()?.modified()?)?)
    })
}
