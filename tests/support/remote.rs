//! A bare repository that is created and inspected with the real git.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::files::write;
use super::programs::find_program;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub struct Remote {
    pub path: PathBuf,
}

impl Remote {
    /// Creates an empty repository, replacing any existing directory.
    pub fn create(&self) {
        if self.path.exists() {
            fs::remove_dir_all(&self.path).unwrap();
        }
        fs::create_dir_all(&self.path).unwrap();
        git(&self.path, &["init", "--quiet", "--bare", "--initial-branch=main", "--template="]);
    }

    /// Runs git in this repository and returns its stdout.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        String::from_utf8(git(&self.path, args)).unwrap()
    }

    /// Returns the commit id of `main`, or `None` if the branch does not exist.
    pub fn get_tip(&self) -> Option<String> {
        let id = self.git(&["for-each-ref", "--format=%(objectname)", "refs/heads/main"]);
        Some(id.trim().to_owned()).filter(|id| !id.is_empty())
    }

    /// Returns the total size of all objects on disk, in bytes.
    pub fn measure_size(&self) -> u64 {
        self.list_object_sizes("%(objectsize:disk)").into_iter().sum()
    }

    /// Returns the size of the largest object, to which a git host's file size limit would apply.
    pub fn measure_largest_object(&self) -> u64 {
        self.list_object_sizes("%(objectsize)").into_iter().max().unwrap_or(0)
    }

    fn list_object_sizes(&self, format: &str) -> Vec<u64> {
        let check = format!("--batch-check={format}");
        let sizes = self.git(&["cat-file", "--batch-all-objects", &check]);
        sizes.lines().map(|size| size.parse().unwrap()).collect()
    }

    /// Returns whether `text` is in any object, reachable or not: a file name, a commit message or
    /// a decompressed blob.
    pub fn contains_text(&self, text: &str) -> bool {
        self.read_all_objects().contains(text)
    }

    /// Returns the text of every object, reachable or not, both as stored and decompressed.
    pub fn read_all_objects(&self) -> String {
        let mut text = String::new();
        let all = git(&self.path, &["cat-file", "--batch-all-objects", "--batch"]);
        let mut rest = all.as_slice();
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let header = str::from_utf8(&rest[..end]).unwrap();
            let size: usize = header.rsplit(' ').next().unwrap().parse().unwrap();
            let object = &rest[end + 1..][..size];
            text.push_str(&String::from_utf8_lossy(object));
            text.push_str(&String::from_utf8_lossy(&decompress(object)));
            rest = &rest[end + size + 2..];
        }
        text
    }

    /// Returns the text of each unencrypted segment at `main`.
    pub fn read_segments(&self) -> Vec<String> {
        let paths = self.git(&["ls-tree", "-r", "--name-only", "main"]);
        let read_segment = |path: &str| {
            let blob = git(&self.path, &["cat-file", "blob", &format!("main:{path}")]);
            String::from_utf8_lossy(&decompress(&blob)).into_owned()
        };
        paths.lines().filter(|path| path.ends_with(".zst")).map(read_segment).collect()
    }

    /// Installs the git hook `name`, with `body` as its shell script.
    pub fn install_hook(&self, name: &str, body: &str) {
        let path = self.path.join("hooks").join(name);
        write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn remove_hook(&self, name: &str) {
        fs::remove_file(self.path.join("hooks").join(name)).unwrap();
    }

    /// Makes the remote unreachable while `action` runs.
    pub fn with_outage<T>(&self, action: impl FnOnce() -> T) -> T {
        let moved_path = self.path.with_extension("away");
        fs::rename(&self.path, &moved_path).unwrap();
        let result = action();
        fs::rename(&moved_path, &self.path).unwrap();
        result
    }
}

/// Decompresses the zstd frames in `object`, which may follow an uncompressed header.
fn decompress(object: &[u8]) -> Vec<u8> {
    let start = memchr::memmem::find(object, &ZSTD_MAGIC);
    start.and_then(|start| zstd::decode_all(&object[start..]).ok()).unwrap_or_default()
}

/// Runs git in `dir` without the user's configuration, and returns its stdout.
#[track_caller]
pub fn git(dir: &Path, args: &[&str]) -> Vec<u8> {
    let output = Command::new(find_program("git"))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", dir)
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(args)
        .current_dir(dir)
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
