//! Properties of the text merge, with the real `git merge` as the reference.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use chronicle::merge::{Graph, History, join_lines, merge_lines, split_lines};
use fastrand::Rng;

const REPEATED_LINES: [&str; 4] = ["\n", "```\n", "- done\n", "## Notes\n"];

/// Versions of one text. A version's id is its index.
#[derive(Default)]
struct Versions {
    texts: Vec<String>,
    parents: Vec<Vec<usize>>,
}

impl Versions {
    fn add_version(&mut self, parents: &[usize], text: String) -> usize {
        self.texts.push(text);
        self.parents.push(parents.to_vec());
        self.texts.len() - 1
    }

    fn merge_versions(&self, ids: &[usize]) -> String {
        let graph = Graph::new(ids, |id| self.parents[id].clone());
        let load_text = |id: usize| Ok(split_lines::<()>(self.texts[id].as_bytes()));
        let merged = History::new(graph, load_text).merge_versions(ids).unwrap();
        String::from_utf8(join_lines(&merged)).unwrap()
    }

    fn list_heads(&self, ids: &[usize]) -> Vec<usize> {
        let mut ancestors = HashSet::new();
        let mut stack = Vec::from_iter(ids.iter().flat_map(|&id| &self.parents[id]));
        while let Some(id) = stack.pop() {
            if ancestors.insert(id) {
                stack.extend(&self.parents[*id]);
            }
        }
        let mut heads = Vec::from_iter(ids.iter().copied().filter(|id| !ancestors.contains(id)));
        heads.sort();
        heads.dedup();
        heads
    }
}

fn generate_line(rng: &mut Rng) -> String {
    match rng.u8(..3) {
        0 => REPEATED_LINES[rng.usize(..REPEATED_LINES.len())].to_owned(),
        _ => format!("line {}\n", rng.u32(..)),
    }
}

fn edit_text(rng: &mut Rng, text: &str) -> String {
    let mut lines = Vec::from_iter(text.lines().map(|line| format!("{line}\n")));
    for _ in 0..rng.usize(1..3) {
        let start = rng.usize(..=lines.len());
        let end = lines.len().min(start + rng.usize(..3));
        let inserted = Vec::from_iter((0..rng.usize(..4)).map(|_| generate_line(rng)));
        lines.splice(start..end, inserted);
    }
    let mut edited = lines.concat();
    if rng.u8(..12) == 0 {
        edited.pop();
    }
    edited
}

fn run_git(directory: &Path, arguments: &[&str], input: &str) -> Output {
    let mut child = Command::new(crate::support::programs::find_program("git"))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", directory)
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .current_dir(directory)
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// Creates a repository in `directory` with a branch `vID` for each version.
fn import_versions(directory: &Path, versions: &Versions) {
    let mut script = String::new();
    for (id, text) in versions.texts.iter().enumerate() {
        script += &format!("commit refs/heads/v{id}\nmark :{}\n", id + 1);
        script += &format!("committer test <test@example.com> {id} +0000\ndata 0\n");
        for (index, parent) in versions.parents[id].iter().enumerate() {
            let command = if index == 0 { "from" } else { "merge" };
            script += &format!("{command} :{}\n", parent + 1);
        }
        script += &format!("M 644 inline file\ndata {}\n{text}\n", text.len());
    }
    assert!(run_git(directory, &["init"], "").status.success());
    assert!(run_git(directory, &["fast-import"], &script).status.success());
}

/// Returns the result of `git merge`, or `None` if it reports a conflict.
fn merge_with_git(directory: &Path, [ours, theirs]: [usize; 2]) -> Option<String> {
    let checkout = run_git(directory, &["checkout", "-f", "--detach", &format!("v{ours}")], "");
    assert!(checkout.status.success(), "{checkout:?}");
    let merge = run_git(directory, &["merge", "--no-commit", &format!("v{theirs}")], "");
    match merge.status.code() {
        Some(0) => Some(std::fs::read_to_string(directory.join("file")).unwrap()),
        Some(1) => None,
        _ => panic!("git merge failed: {merge:?}"),
    }
}

#[test]
fn matches_git_on_clean_merges_and_keeps_new_lines_on_conflicts() {
    let seed_count =
        std::env::var("CHRONICLE_TEST_MERGES").map_or(30, |text| text.parse().unwrap());
    let mut versions = Versions::default();
    let mut cases = Vec::new();
    for seed in 0..seed_count {
        let mut rng = Rng::with_seed(seed);
        let mut base = String::from_iter((0..rng.usize(..40)).map(|_| generate_line(&mut rng)));
        let mut parents = vec![versions.add_version(&[], base.clone())];
        // Each round after the first is a criss-cross merge.
        for _ in 0..3 {
            let ours = versions.add_version(&parents, edit_text(&mut rng, &base));
            let theirs = versions.add_version(&parents, edit_text(&mut rng, &base));
            cases.push((seed, base, [ours, theirs]));
            parents = vec![ours, theirs];
            base = versions.merge_versions(&parents);
        }
    }
    let repository = tempfile::tempdir().unwrap();
    import_versions(repository.path(), &versions);

    let mut clean_count = 0;
    for (seed, base, heads) in &cases {
        let merged = versions.merge_versions(heads);
        let sides = heads.map(|id| versions.texts[id].as_str());
        let context = format!("seed {seed}: base {base:?}, sides {sides:?}, merged {merged:?}");
        if let Some(expected) = merge_with_git(repository.path(), *heads) {
            assert_eq!(merged, expected, "{context}");
            clean_count += 1;
        }
        let contains = |text: &str, line: &str| text.lines().any(|other| other == line);
        let unique_lines = sides.iter().flat_map(|side| side.lines());
        for line in unique_lines.filter(|line| line.starts_with("line ")) {
            let is_in_both = sides.iter().all(|side| contains(side, line));
            if is_in_both || !contains(base, line) {
                assert!(contains(&merged, line), "{line:?} is missing; {context}");
            }
        }
    }
    assert!(clean_count > cases.len() / 4, "only {clean_count} merges were clean");
}

#[test]
fn keeps_each_line_once_when_three_machines_append_in_any_order() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut versions = Versions::default();
        let root = versions.add_version(&[], "# Memory\n".to_owned());
        let mut heads_by_machine = [vec![root], vec![root], vec![root]];
        for step in 0..24 {
            let machine = rng.usize(..3);
            let known =
                [&heads_by_machine[machine][..], &heads_by_machine[rng.usize(..3)]].concat();
            let heads = versions.list_heads(&known);
            let text = format!("{}- {step}\n", versions.merge_versions(&heads));
            heads_by_machine[machine] = vec![versions.add_version(&heads, text)];
        }
        let merged = versions.merge_versions(&versions.list_heads(&heads_by_machine.concat()));
        assert_eq!(HashSet::<_>::from_iter(merged.lines()).len(), 25, "seed {seed}: {merged}");
        assert_eq!(merged.lines().count(), 25, "seed {seed}: {merged}");
    }
}

#[test]
fn loads_each_version_once_in_long_criss_cross_history() {
    const ROUND_COUNT: usize = 3000;
    let format_text = |[a, b, c]: [usize; 3]| format!("a={a}\nb={b}\nc={c}\n");
    let mut versions = Versions::default();
    let mut heads = vec![versions.add_version(&[], format_text([0; 3]))];
    for round in 0..ROUND_COUNT {
        let parents = std::mem::take(&mut heads);
        for machine in 0..3 {
            let mut values = [round; 3];
            values[machine] += 1;
            heads.push(versions.add_version(&parents, format_text(values)));
        }
    }
    let mut loaded_ids = HashSet::new();
    let load_text = |id: usize| {
        assert!(loaded_ids.insert(id), "version {id} was loaded twice");
        Ok(split_lines::<()>(versions.texts[id].as_bytes()))
    };
    let graph = Graph::new(&heads, |id| versions.parents[id].clone());
    let merged = History::new(graph, load_text).merge_versions(&heads).unwrap();
    assert_eq!(join_lines(&merged), format_text([ROUND_COUNT; 3]).as_bytes());
}

#[test]
fn resolves_conflicts_without_duplicates() {
    for [base, ours, theirs, expected] in [
        ["a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"],
        ["a\nb\n", "x\nb\n", "a\nx\n", "x\nx\n"],
        ["a\nb\nc\n", "A\nB\nc\n", "a\nB\nC\n", "A\nB\nC\n"],
        ["a\nb\n", "b\n", "a\nB\n", "B\n"],
        ["a\n", "A\nx\n", "a\nx\n", "A\nx\n"],
        ["a\n", "a\n- x\n- y\n", "a\n- x\n- z\n", "a\n- x\n- y\n- z\n"],
        [
            "a\n",
            "a\nHost x\nPort 1\n",
            "a\nHost y\nPort 1\n",
            "a\nHost x\nPort 1\nHost y\nPort 1\n",
        ],
        ["a", "a\nx", "a\ny", "a\nx\ny"],
        ["a", "a\r\nx", "a\r\ny\r\n", "a\r\nx\r\ny\r\n"],
        ["a\nb\n", "a\r\nb\r\n", "a\nb\nc\n", "a\r\nb\r\nc\r\n"],
    ] {
        let inputs = [base, ours, theirs].map(|text| split_lines::<()>(text.as_bytes()));
        let merged = join_lines(&merge_lines(&inputs[0], &inputs[1], &inputs[2]));
        assert_eq!(String::from_utf8(merged).unwrap(), expected, "{base:?} {ours:?} {theirs:?}");
    }
}

#[test]
fn deduplicates_common_lines_but_not_code_fences_of_unrelated_versions() {
    for [ours, theirs, expected] in [
        ["# M\n- a\n- b\n- z\n", "# M\n- a\n- c\n- z\n", "# M\n- a\n- b\n- c\n- z\n"],
        ["# M\n```\na\n```\n", "# M\n```\nb\n```\n", "# M\n```\na\n```\n```\nb\n```\n"],
        ["# A\n```\na\n```\n", "# B\n```\nb\n```\n", "# A\n```\na\n```\n# B\n```\nb\n```\n"],
    ] {
        let mut versions = Versions::default();
        let heads = [ours, theirs].map(|text| versions.add_version(&[], text.to_owned()));
        assert_eq!(versions.merge_versions(&heads), expected);
    }
}
