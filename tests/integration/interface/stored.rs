//! The names in the data that later releases have to read.

use std::collections::BTreeSet;

use chronicle::format::Header;
use expect_test::expect_file;
use rusqlite::Connection;
use serde_json::Value;

use super::key_paths::KeyPaths;
use super::workload::create_history;
use crate::support::files::{list_files_recursively, read_text};
use crate::support::machine::STORE;
use crate::support::remote::Remote;

#[test]
fn header_keeps_every_key() {
    let expected: Value = serde_json::from_str(include_str!("snapshots/header.json")).unwrap();
    let header: Header = serde_json::from_value(expected.clone()).unwrap();
    assert_eq!(Vec::from_iter(header.unknown_keys.keys()), Vec::<&String>::new());
    assert_eq!(serde_json::to_value(&header).unwrap(), expected);
}

#[test]
fn local_records_keep_their_names() {
    let pair = create_history();
    let data_directory = pair.laptop.resolve_path(STORE);
    let entries = data_directory.read_dir().unwrap();
    let file_names: BTreeSet<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    let mut paths = KeyPaths::default();

    let database = Connection::open(data_directory.join("had.sqlite")).unwrap();
    let mut select = database.prepare("SELECT record FROM had").unwrap();
    for record in select.query_map([], |row| row.get::<_, Value>(0)).unwrap() {
        paths.add("had.sqlite ", &record.unwrap());
    }
    for path in list_files_recursively(&data_directory.join("manifests")) {
        paths.add("manifests ", &serde_json::from_str(&read_text(&path)).unwrap());
    }

    let select_columns = "SELECT group_concat(name, ' ') FROM pragma_table_info('had')";
    let columns: String = database.query_row(select_columns, [], |row| row.get(0)).unwrap();
    let store = Remote { path: data_directory.join("store.git") };
    let references = store.git(&["for-each-ref", "--format=%(refname)"]);
    let text = format!(
        "files: {file_names:?}\ncolumns: {columns}\n{}\n{}",
        references.trim_end(),
        paths.into_text()
    );
    expect_file!["snapshots/local-records.txt"].assert_eq(&text);
}
