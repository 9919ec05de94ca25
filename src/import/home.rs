//! Infers the home directory in which a backup's sessions were written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::outline;
use super::source::Source;
use crate::error::{Error, Result};

/// Returns the home directory in which the sessions of `source` started. Fails unless there is
/// exactly one such directory.
pub fn infer_home(source: &Source) -> Result<PathBuf> {
    let mut homes = BTreeSet::new();
    for directory in &source.directories {
        let schema = directory.instance.get_schema();
        for path in directory.list_transcripts() {
            let dir = outline::find_in_records(&path, schema, |record| {
                Some(schema.read_metadata(record).dir?.into_owned())
            });
            homes.extend(dir.and_then(|dir| extract_home(Path::new(&dir))));
        }
    }
    let names: Vec<_> = homes.iter().map(|home| home.to_string_lossy().into_owned()).collect();
    let cause = match homes.pop_first() {
        Some(home) if homes.is_empty() => return Ok(home),
        Some(_) => format!("its sessions are in several home directories: {}", names.join(", ")),
        None => "none of its sessions is in a standard home directory".to_owned(),
    };
    Err(Error::usage(format!("cannot infer the home directory of the backup, because {cause}"))
        .hint("name the old machine's home, as in `--home /Users/alice`"))
}

/// Returns the standard home directory that contains `dir`, if any.
pub fn extract_home(dir: &Path) -> Option<PathBuf> {
    let is_home = |dir: &&Path| {
        let contains_homes = |parent: &Path| parent.ends_with("Users") || parent.ends_with("home");
        *dir == Path::new("/root")
            || dir.parent().is_some_and(contains_homes) && !dir.ends_with("Users/Shared")
    };
    dir.ancestors().filter(|dir| dir.is_absolute()).filter(is_home).last().map(Path::to_owned)
}
