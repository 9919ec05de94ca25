//! Finds the imports between the files in `src/`, excluding unit tests.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

use crate::support::files::{list_files_recursively, read_text};
use crate::support::get_project_file;

/// The path segments from the crate root to a module or an item.
pub type ModulePath = Vec<String>;

/// One use of `item`, which the file `module` defines, in the file `importer`.
pub struct Import {
    pub importer: ModulePath,
    pub module: ModulePath,
    pub item: String,
}

pub struct ImportGraph {
    pub imports: Vec<Import>,
}

/// The paths in one file, as they are written.
#[derive(Default)]
struct PathCollector {
    used_paths: Vec<ModulePath>,
    /// Maps each name that a `use` declares to the imported path.
    aliases: BTreeMap<String, ModulePath>,
}

impl ImportGraph {
    pub fn load() -> Self {
        let source_directory = get_project_file("src");
        let mut collectors = BTreeMap::new();
        for file in list_files_recursively(&source_directory) {
            let name = file.strip_prefix(&source_directory).unwrap().to_str().unwrap();
            let Some(name) = name.strip_suffix(".rs") else { continue };
            if matches!(name, "lib" | "main") || name.ends_with("/tests") {
                continue;
            }
            let mut collector = PathCollector::default();
            collector.visit_file(&syn::parse_file(&read_text(&file)).unwrap());
            let module = name.trim_end_matches("/mod").split('/').map(str::to_owned).collect();
            collectors.insert(module, collector);
        }

        let mut imports = Vec::new();
        for (importer, collector) in &collectors {
            for path in BTreeSet::from_iter(&collector.used_paths) {
                if let Some((module, item)) = resolve_path(&collectors, importer, path)
                    && module != *importer
                {
                    imports.push(Import { importer: importer.clone(), module, item });
                }
            }
        }
        assert!(imports.len() > collectors.len(), "too few imports were found in src/");
        Self { imports }
    }
}

/// Returns the file that defines `path`, as written in `module`, and the name of the item in it.
/// Returns `None` for another crate's item, and for a path that names only a module.
fn resolve_path(
    files: &BTreeMap<ModulePath, PathCollector>,
    module: &[String],
    path: &[String],
) -> Option<(ModulePath, String)> {
    let (first, rest) = path.split_first()?;
    let child = [module, &path[..1]].concat();
    match first.as_str() {
        "crate" => resolve_path(files, &[], rest),
        "self" => resolve_path(files, module, rest),
        "super" => resolve_path(files, &module[..module.len() - 1], rest),
        _ if files.contains_key(&child) && !rest.is_empty() => resolve_path(files, &child, rest),
        _ => match files.get(module)?.aliases.get(first) {
            Some(target) if ["crate", "self", "super"].contains(&target[0].as_str()) => {
                resolve_path(files, module, &[target, rest].concat())
            }
            None if !files.contains_key(&child) => Some((module.to_vec(), first.clone())),
            _ => None,
        },
    }
}

impl PathCollector {
    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                let prefix = [prefix, &[path.ident.to_string()]].concat();
                return self.add_use_tree(&prefix, &path.tree, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use_tree(prefix, tree, is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => return,
            UseTree::Name(name) => (name.ident.to_string(), name.ident.to_string()),
            UseTree::Rename(rename) => (rename.ident.to_string(), rename.rename.to_string()),
        };
        let (path, alias) = match name.as_str() {
            "self" => (prefix.to_vec(), prefix[prefix.len() - 1].clone()),
            _ => ([prefix, &[name]].concat(), alias),
        };
        if !is_reexport {
            self.used_paths.push(path.clone());
        }
        self.aliases.insert(alias, path);
    }
}

impl Visit<'_> for PathCollector {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use_tree(&[], &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_visibility(&mut self, _visibility: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.used_paths
                .push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}
