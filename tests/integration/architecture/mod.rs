//! The direction of imports between the crate's modules and files.

mod imports;

use std::collections::BTreeSet;

use self::imports::{ImportGraph, ModulePath};

/// The modules from the top layer down. A module may import only from the layers below its own.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["operations"],
    &["diagnosis", "export", "watch"],
    &["query", "pipeline", "hooks", "import"],
    &["index", "ingest", "schedule"],
    &["sessions", "publishing", "documents"],
    &["remote"],
    &["workspace"],
    &["repository"],
    &["state", "secrets", "transport", "outcome"],
    &["store", "agents"],
    &["format"],
    &["conversation", "cache"],
    &["canonical", "scratch"],
    &["manifest", "merge"],
    &["disk", "child", "libgit2"],
    &["error", "digest", "clock", "mode", "progress"],
];

/// Returns the index of the layer of `module`. Panics if it has none.
fn find_layer(module: &str) -> usize {
    let index = LAYERS.iter().position(|layer| layer.contains(&module));
    index.unwrap_or_else(|| panic!("add the module `{module}` to LAYERS"))
}

#[test]
fn modules_import_only_from_lower_layers() {
    for import in ImportGraph::load().imports {
        let importer = &import.importer[0];
        let imported = &import.module[0];
        assert!(
            imported == importer || find_layer(imported) > find_layer(importer),
            "`{importer}` imports `{imported}`, which is not in a lower layer"
        );
    }
}

#[test]
fn files_have_no_import_cycle() {
    let mut edges: BTreeSet<(ModulePath, ModulePath)> = ImportGraph::load()
        .imports
        .into_iter()
        .map(|import| (import.importer, import.module))
        .collect();
    // An edge is on no cycle if `start` has no incoming edge or `end` has no outgoing edge.
    loop {
        let (starts, ends): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let old_count = edges.len();
        edges.retain(|(start, end)| ends.contains(start) && starts.contains(end));
        if edges.len() == old_count {
            break;
        }
    }
    let lines =
        edges.iter().map(|(start, end)| format!("{} -> {}", start.join("::"), end.join("::")));
    assert!(edges.is_empty(), "these imports form a cycle:\n{}", Vec::from_iter(lines).join("\n"));
}

#[test]
fn only_pipeline_and_cli_name_pipeline_types() {
    for import in ImportGraph::load().imports {
        if import.module[0] == "pipeline" && import.item.starts_with(char::is_uppercase) {
            let importer = import.importer.join("::");
            assert!(
                matches!(import.importer[0].as_str(), "pipeline" | "cli"),
                "`{importer}` names `{}`",
                import.item
            );
        }
    }
}

#[test]
fn stages_import_neither_each_other_nor_the_runner() {
    let get_stage =
        |path: &ModulePath| path.get(2).filter(|_| path[..2] == ["pipeline", "stages"]).cloned();
    let mut stages = BTreeSet::new();
    for import in ImportGraph::load().imports {
        let Some(stage) = get_stage(&import.importer) else { continue };
        let is_allowed = import.module[0] != "pipeline"
            || import.module == ["pipeline", "stages"]
            || get_stage(&import.module).as_ref() == Some(&stage);
        assert!(is_allowed, "the stage `{stage}` imports `{}`", import.module.join("::"));
        stages.insert(stage);
    }
    assert_eq!(stages.len(), 6);
}
