//! Reads the secrets in a local document, so that they can replace the markers in incoming
//! versions.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::OnceLock;

use crate::agents::Entry;
use crate::disk;
use crate::format::SEGMENT_SIZE;
use crate::manifest::Config;
use crate::secrets::{Originals, Scanner};
use crate::workspace::AgentInstance;

/// The maximum size of a file that is loaded into memory to compare its lines.
const MAX_TEXT_BYTES: u64 = 4 * SEGMENT_SIZE as u64;

/// The secrets in the file `entry`, read on first use.
pub struct LocalSecrets<'a> {
    config: &'a Config,
    instance: &'a AgentInstance,
    entry: &'a Entry,
    originals: OnceLock<Originals>,
}

impl<'a> LocalSecrets<'a> {
    pub fn new(config: &'a Config, instance: &'a AgentInstance, entry: &'a Entry) -> Self {
        Self { config, instance, entry, originals: OnceLock::new() }
    }

    pub fn get_originals(&self) -> io::Result<&Originals> {
        if let Some(originals) = self.originals.get() {
            return Ok(originals);
        }
        let originals = self.read_originals()?;
        Ok(self.originals.get_or_init(|| originals))
    }

    /// Returns the file's bytes, or an empty vector if it is missing or exceeds `MAX_TEXT_BYTES`.
    pub fn read_text(&self) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        match disk::open_regular(
            &self.instance.get_full_path(&self.entry.get_path()),
            File::options().read(true),
        ) {
            Ok(mut file) if file.metadata()?.len() <= MAX_TEXT_BYTES => {
                file.read_to_end(&mut text)?;
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => {}
        }
        Ok(text)
    }

    fn read_originals(&self) -> io::Result<Originals> {
        let Self { config, instance, entry, .. } = self;
        let mut originals = Originals::default();
        let mut reader = match File::open(instance.get_full_path(&entry.get_path())) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(originals),
            file => BufReader::new(file?),
        };
        let scanner = Scanner::new(&config.secrets).with_agents(&config.agents);
        // Split the file at the part boundaries that were used for redaction.
        let mut part = Vec::new();
        while reader.by_ref().take(SEGMENT_SIZE as u64).read_to_end(&mut part)? > 0 {
            reader.read_until(b'\n', &mut part)?;
            originals.record_secrets(
                &scanner,
                &instance.name,
                instance.kind.name(),
                &entry.file,
                &part,
            );
            part.clear();
        }
        Ok(originals)
    }
}
