//! Reading, writing and comparing files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Writes a file, and creates its parent directories.
pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Opens a file, appends to it and closes it, as the agents do.
pub fn append(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(content.as_ref()).unwrap();
}

/// Returns the content of `path`. On failure, panics with a listing of the nearest directory.
#[track_caller]
pub fn read(path: &Path) -> Vec<u8> {
    match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) => {
            let nearest = path.ancestors().skip(1).find(|dir| dir.is_dir()).unwrap();
            panic!("{}: {error}\nnearby: {:#?}", path.display(), list_files_recursively(nearest))
        }
    }
}

#[track_caller]
pub fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&read(path)).into_owned()
}

pub fn read_mtime(path: &Path) -> SystemTime {
    fs::metadata(path).unwrap().modified().unwrap()
}

pub fn set_mtime(path: &Path, time: SystemTime) {
    File::open(path).unwrap().set_modified(time).unwrap();
}

/// Returns the sorted paths of all non-directories under `dir`, without following symlinks.
pub fn list_files_recursively(dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten() {
        let entry = entry.unwrap();
        if entry.file_type().unwrap().is_dir() {
            paths.extend(list_files_recursively(&entry.path()));
        } else {
            paths.push(entry.path());
        }
    }
    paths.sort();
    paths
}

pub fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(bytes, part.as_ref()).is_some()
}

/// Replaces every occurrence of `from` with `to` in `bytes`, which need not be UTF-8.
pub fn replace(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut result = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for start in memchr::memmem::find_iter(bytes, from) {
        result.extend_from_slice(&bytes[copied..start]);
        result.extend_from_slice(to.as_bytes());
        copied = start + from.len();
    }
    result.extend_from_slice(&bytes[copied..]);
    result
}

/// Asserts that `path` contains exactly `expected`, and shows the first difference otherwise.
#[track_caller]
pub fn assert_bytes(path: &Path, expected: impl AsRef<[u8]>) {
    if let Some(difference) = describe_difference(&read(path), expected.as_ref()) {
        panic!("{} {difference}", path.display());
    }
}

fn describe_difference(actual: &[u8], expected: &[u8]) -> Option<String> {
    if actual == expected {
        return None;
    }
    let offset = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let line = memchr::memchr_iter(b'\n', &actual[..offset]).count() + 1;
    let format_excerpt = |bytes: &[u8]| {
        let excerpt = &bytes[offset.saturating_sub(120)..bytes.len().min(offset + 200)];
        format!("{:?} ({} bytes in total)", String::from_utf8_lossy(excerpt), bytes.len())
    };
    Some(format!(
        "differs in line {line}\n  actual: {}\nexpected: {}",
        format_excerpt(actual),
        format_excerpt(expected)
    ))
}

/// The content, mtime and inode of a set of regular files, for detecting any write.
#[derive(Clone)]
pub struct Snapshot(pub BTreeMap<PathBuf, Entry>);

#[derive(Clone)]
pub struct Entry {
    pub bytes: Vec<u8>,
    pub mtime: SystemTime,
    pub inode: u64,
}

impl Snapshot {
    pub fn from_directory(dir: &Path) -> Self {
        Self::from_files(list_files_recursively(dir))
    }

    pub fn from_files(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let entries = paths.into_iter().filter_map(|path| {
            let metadata = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
            let mtime = metadata.modified().unwrap();
            let entry = Entry { bytes: read(&path), mtime, inode: metadata.ino() };
            Some((path, entry))
        });
        Self(entries.collect())
    }

    pub fn list_paths(&self) -> Vec<&Path> {
        self.0.keys().map(PathBuf::as_path).collect()
    }

    /// Asserts that no file was created, removed or written since the snapshot `before`.
    #[track_caller]
    pub fn assert_unchanged_since(&self, before: &Self) {
        assert_eq!(self.list_paths(), before.list_paths(), "files were created or removed");
        for ((path, current), previous) in self.0.iter().zip(before.0.values()) {
            if let Some(difference) = describe_difference(&current.bytes, &previous.bytes) {
                panic!("{} {difference}", path.display());
            }
            assert_eq!(
                (current.mtime, current.inode),
                (previous.mtime, previous.inode),
                "{path:?} was written"
            );
        }
    }
}
