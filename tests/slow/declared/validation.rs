//! Validation errors in agent declarations.

use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;

#[test]
fn validate_reports_each_declaration_error() {
    let machine = TestEnvironment::new().create_blank_machine("laptop", "home");
    for (keys, message) in [
        ("files: ['{id}.jsonl']", "has no `root`"),
        ("root: ~/q, written: whole", "needs `files`"),
        ("root: ~/q, files: '{id}.jsonl'", "must be a list"),
        ("root: ~/q, kind: pi, files: ['{id}.jsonl']", "is a built-in agent"),
        ("root: ~/q, files: ['../{id}.jsonl']", "relative path inside `root`"),
        ("root: ~/q, files: ['/etc/{id}.jsonl']", "relative path inside `root`"),
        ("root: ~/q, files: ['.git/*.json']", "cannot match the `.git` directory"),
        ("root: ~/q, files: ['a**/*.json']", "whole path component"),
        ("root: ~/q, files: ['{name}.json']", "not a name or a wildcard"),
        ("root: ~/q, files: ['{id}/{id}.json']", "at most one `{id}`"),
        ("root: ~/q, files: ['*.jsonl']", "placeholder for the session id"),
        ("root: ~/q, files: ['{id}.sh']", "must end in `.jsonl`"),
        ("root: ~/q, files: ['*'], written: whole", "must end in `.json`"),
        ("root: ~/q, files: ['*.json'], written: hole", "did you mean `whole`?"),
        ("root: ~/q, files: ['**/*.json']", "other programs' files"),
        ("root: '~', files: ['*.json']", "other programs' files"),
        ("root: ~/q, files: ['{folder}/{id}.jsonl']", "needs `folders`"),
        ("root: ~/q, files: ['{folder}/{id}.jsonl'], folders: {}", "needs `fields.project`"),
        ("root: ~/q, files: ['{id}.jsonl'], folders: {}", "starts with `{folder}/`"),
        ("root: ~/q, files: ['{id}.jsonl'], folders: { with: / }", "cannot contain `/`"),
        ("root: ~/q, files: ['*.json'], fields: { text: ['a[0].b'] }", "not the path of a field"),
        ("root: ~/q, files: ['*.json'], fields: { titel: a }", "did you mean `title`?"),
    ] {
        machine.write_manifest(&format!("agents: {{ quill: {{ {keys} }} }}"));
        assert_contains(&machine.run_json(&["validate"], 2).to_string(), message);
    }
}
