//! Records every line that an agent wrote, and validates session files against those lines.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::simulation::HOMES;
use crate::simulation::host::{DIRECTORIES, NEW_MACHINE};
use crate::support::files::{contains, replace};
use crate::support::session::Session;

/// Turns are numbered in the order in which they were written.
pub type Turns = BTreeSet<usize>;

struct Turn {
    parent: Option<usize>,
    /// Signed text, which must be identical on every machine although it contains a path.
    signed: Option<String>,
}

pub struct History {
    homes: Vec<String>,
    ids: BTreeSet<String>,
    /// Every path, relative to a home, at which any host has had a clone or a worktree.
    pub checkouts: Vec<String>,
    turns: Vec<Turn>,
    /// Maps each normalized line to its turn number, or to `None` if the line is not a turn.
    lines: HashMap<Vec<u8>, Option<usize>>,
}

impl History {
    pub fn new(root: &Path) -> Self {
        let homes = HOMES.iter().chain([&NEW_MACHINE]);
        Self {
            homes: homes.map(|(_, home)| root.join(home).display().to_string()).collect(),
            ids: BTreeSet::new(),
            checkouts: Vec::new(),
            turns: Vec::new(),
            lines: HashMap::new(),
        }
    }

    pub fn count_turns(&self) -> usize {
        self.turns.len()
    }

    /// Returns the conversation that ends with `tip`, from `tip` backwards.
    pub fn list_ancestors(&self, tip: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(tip), |turn| self.turns[*turn].parent)
    }

    /// Returns whether one of `turns` continues `turn`.
    pub fn has_child(&self, turn: usize, turns: &Turns) -> bool {
        turns.iter().any(|child| self.turns[*child].parent == Some(turn))
    }

    /// Records `line` as the next turn, whose parent is the last turn in `session`.
    pub fn add_turn(&mut self, session: &Session, line: &str, signed: Option<String>) {
        let parent = self.read_turns(session).last().copied();
        self.lines.insert(self.normalize_line(session, line.as_bytes()), Some(self.turns.len()));
        self.turns.push(Turn { parent, signed });
    }

    /// Records `lines` that are not part of a conversation.
    pub fn add_non_turn_lines(&mut self, session: &Session, lines: &[u8]) {
        self.ids.insert(session.id.clone());
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            self.lines.entry(self.normalize_line(session, line)).or_insert(None);
        }
    }

    /// Returns the turns in the complete lines of `session`. Also checks guarantee 2: an agent
    /// wrote each line, and each turn follows its original parent.
    pub fn read_turns(&self, session: &Session) -> Vec<usize> {
        let bytes = session.read_bytes();
        let path = session.path.display();
        let mut conversation = Vec::new();
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let Some(line) = line.strip_suffix(b"\n") else { break };
            let line_text = String::from_utf8_lossy(line);
            let recorded_turn = self.lines.get(&self.normalize_line(session, line));
            let recorded_turn = recorded_turn
                .unwrap_or_else(|| panic!("no agent wrote this line in {path}:\n{line_text}"));
            let Some(turn_number) = *recorded_turn else { continue };
            let turn = &self.turns[turn_number];
            assert_eq!(
                turn.parent,
                conversation.last().copied(),
                "wrong parent of turn {turn_number} in {path}"
            );
            if let Some(signed) = &turn.signed {
                assert!(contains(line, signed), "signed text was edited in {path}:\n{line_text}");
            }
            conversation.push(turn_number);
        }
        conversation
    }

    /// Returns `line` with placeholders for the machine-specific home, token directory, checkout
    /// and session id.
    pub fn normalize_line(&self, session: &Session, line: &[u8]) -> Vec<u8> {
        let substitute = |line: Vec<u8>, text: &str, name| replace(&line, text, name);
        let line =
            self.homes.iter().fold(line.to_vec(), |line, home| substitute(line, home, "<home>"));
        let directories = DIRECTORIES.iter().map(|directory| format!("<home>/{directory}"));
        let line =
            directories.fold(line, |line, directory| substitute(line, &directory, "<projects>"));
        let checkouts = self.checkouts.iter().map(|checkout| format!("<home>/{checkout}"));
        let line = checkouts.fold(line, |line, checkout| substitute(line, &checkout, "<checkout>"));
        self.ids.iter().chain([&session.id]).fold(line, |line, id| substitute(line, id, "<id>"))
    }
}
