//! The session file layout of each agent. `records` builds the file contents.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    Claude,
    Pi,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    /// The agent that `examples/agents` declares, which has the same layout as Pi.
    Declared,
}

/// The session, parent line and timestamp for a new transcript line.
pub struct Context<'a> {
    pub session: &'a str,
    pub project: &'a Path,
    pub id: &'a str,
    pub parent: Option<&'a str>,
    /// The number of records in the file.
    pub ordinal: usize,
    pub time: SystemTime,
}

impl Agent {
    /// The agents that pipeline tests use. The conformance suite covers the others.
    pub const ALL: [Self; 2] = [Self::Claude, Self::Pi];

    /// Returns the agent's name in manifests and reports.
    pub fn get_name(self) -> &'static str {
        self.get_layout()[0]
    }

    /// Returns the agent's default directory, relative to the home directory.
    pub fn get_default_directory(self) -> &'static str {
        self.get_layout()[1]
    }

    /// Returns the session directory, relative to the agent's directory.
    pub fn get_session_directory(self) -> &'static str {
        self.get_layout()[2]
    }

    fn get_layout(self) -> [&'static str; 3] {
        match self {
            Self::Claude => ["claude", ".claude", "projects"],
            Self::Pi => ["pi", ".pi/agent", "sessions"],
            Self::Codex => ["codex", ".codex", "sessions"],
            Self::Gemini => ["gemini", ".gemini", "tmp"],
            Self::Cursor => ["cursor", ".cursor", "projects"],
            Self::Copilot => ["copilot", ".copilot", "session-state"],
            Self::Declared => ["quill", ".quill", "sessions"],
        }
    }

    /// Returns whether the agent writes a registration file for each open session.
    pub fn registers_open_sessions(self) -> bool {
        self == Self::Claude
    }

    /// Returns whether each session is a directory that contains the transcript.
    pub fn has_session_directories(self) -> bool {
        matches!(self, Self::Cursor | Self::Copilot)
    }

    /// Returns the default directory for `project`, relative to the session directory.
    pub fn derive_directory_name(self, project: &Path) -> String {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let project = project.to_str().unwrap();
        let relative_path = project.strip_prefix('/').unwrap_or(project);
        let replace_punctuation =
            |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        match self {
            Self::Claude => derive_claude_directory_name(project),
            Self::Pi | Self::Declared => {
                format!("--{}--", relative_path.replace(['/', '\\', ':'], "-"))
            }
            Self::Codex => "2027/01/02".into(),
            Self::Gemini => format!("{}/chats", replace_punctuation(&name.to_lowercase())),
            Self::Cursor => {
                let encoded = replace_punctuation(relative_path);
                let words: Vec<_> = encoded.split('-').filter(|word| !word.is_empty()).collect();
                format!("{}/agent-transcripts", words.join("-"))
            }
            Self::Copilot => String::new(),
        }
    }

    /// Returns the directory for `project` under `root`, skipping names that other projects own.
    pub fn find_project_directory(self, root: &Path, project: &Path) -> PathBuf {
        let (dir, name) =
            (root.join(self.get_session_directory()), self.derive_directory_name(project));
        if self != Self::Gemini {
            return dir.join(name);
        }
        let existing = fs::read_dir(&dir).into_iter().flatten();
        let mut existing = existing.map(|entry| entry.unwrap().path().join("chats"));
        if let Some(directory) =
            existing.find(|path| self.find_owner(path).is_some_and(|owner| owner == project))
        {
            return directory;
        }
        let numbered_names = (1..9).map(|number| name.replace('/', &format!("-{number}/")));
        let mut directories =
            [name.clone()].into_iter().chain(numbered_names).map(|name| dir.join(name));
        directories.find(|directory| self.find_owner(directory).is_none()).unwrap()
    }

    /// Returns the project that the marker file of `directory` names.
    pub fn find_owner(self, directory: &Path) -> Option<PathBuf> {
        fs::read_to_string(directory.with_file_name(".project_root")).ok().map(PathBuf::from)
    }

    /// Associates `directory` with `project`, for agents whose transcripts do not name the project.
    pub fn register_directory(self, directory: &Path, project: &Path) {
        if self == Self::Cursor {
            fs::create_dir_all(project).unwrap();
        } else if self == Self::Gemini && self.find_owner(directory).is_none() {
            files::write(&directory.with_file_name(".project_root"), project.to_str().unwrap());
        }
    }

    /// Returns whether `path` is a lock file or project marker that chronicle creates for the
    /// agent.
    pub fn is_marker(self, path: &Path) -> bool {
        match self {
            Self::Codex => path.parent().unwrap().ends_with("thread-writer-locks"),
            Self::Gemini => path.ends_with(".project_root"),
            _ => false,
        }
    }

    /// Returns a transcript's path, relative to its project directory.
    pub fn format_file_name(self, session: &str, started: SystemTime) -> String {
        let time = format_timestamp(started).replace([':', '.'], "-");
        match self {
            Self::Claude => format!("{session}.jsonl"),
            Self::Pi | Self::Declared => format!("{time}_{session}.jsonl"),
            Self::Codex => format!("rollout-{time:.19}-{session}.jsonl"),
            Self::Gemini => format!("session-{time:.16}-{session:.8}.jsonl"),
            Self::Cursor => format!("{session}/{session}.jsonl"),
            Self::Copilot => format!("{session}/events.jsonl"),
        }
    }

    /// Returns whether `relative`, a path in the session directory, is a transcript path.
    pub fn is_transcript(self, relative: &Path) -> bool {
        let example_path = Path::new(&self.derive_directory_name("/app".as_ref()))
            .join(self.format_file_name("id", SystemTime::UNIX_EPOCH));
        relative.iter().count() == example_path.iter().count()
            && relative.extension() == Some("jsonl".as_ref())
    }

    /// Returns the session id of the transcript at `path`.
    pub fn parse_session_id(self, path: &Path) -> String {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        match self {
            Self::Claude | Self::Cursor => stem.into(),
            Self::Pi | Self::Declared => stem.split_once('_').unwrap().1.into(),
            Self::Codex => stem["rollout-2027-01-02T16-51-32-".len()..].into(),
            Self::Gemini => {
                let text = files::read_text(path);
                let header: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
                header["sessionId"].as_str().unwrap().into()
            }
            Self::Copilot => path.parent().unwrap().file_name().unwrap().to_str().unwrap().into(),
        }
    }
}

/// Formats `time` as the agents do: RFC 3339 with milliseconds.
pub fn format_timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

fn derive_claude_directory_name(project: &str) -> String {
    let to_alphanumeric = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    let name: String =
        project.encode_utf16().map(|unit| to_alphanumeric(unit).map_or('-', char::from)).collect();
    if name.len() <= 200 {
        return name;
    }
    let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let hash = project.encode_utf16().fold(0, step).unsigned_abs();
    let digits = (0..=hash.max(1).ilog(36)).rev().map(|exponent| hash / 36_u32.pow(exponent) % 36);
    let suffix: String = digits.map(|digit| char::from_digit(digit, 36).unwrap()).collect();
    format!("{}-{suffix}", &name[..200])
}
