//! Resolves the declaration of an agent that is not built in.

use std::path::Path;

use super::layers::Layers;
use super::resolver::Resolver;
use crate::manifest::declared::Agent;
use crate::manifest::diagnostic::{KeyPath, ValidationError};
use crate::manifest::{Declaration, DirectoryNameRule, FieldPath, Fields, FilePattern, Written};

impl Layers<'_, Agent> {
    /// Returns the key paths of the settings that only a declared agent may have.
    pub(super) fn list_declaration_keys(&self) -> Vec<KeyPath> {
        let key_paths = [
            self.get_value("files", |agent| &agent.files).map(|(key_path, _)| key_path),
            self.get_value("written", |agent| &agent.written).map(|(key_path, _)| key_path),
            self.get_value("folders", |agent| &agent.directories).map(|(key_path, _)| key_path),
            self.get_value("fields", |agent| &agent.fields).map(|(key_path, _)| key_path),
            self.get_value("user_role", |agent| &agent.user_role).map(|(key_path, _)| key_path),
        ];
        key_paths.into_iter().flatten().collect()
    }
}

impl Resolver<'_> {
    pub(super) fn resolve_declaration(
        &mut self,
        key_path: &KeyPath,
        agent: &Layers<Agent>,
        root: Option<&Path>,
    ) -> Option<Declaration> {
        let fields = self.resolve_fields(agent);
        let directories = self.resolve_directory_naming(agent);
        let patterns =
            agent.get_value("files", |agent| &agent.files).filter(|(_, list)| !list.is_empty());
        let create_missing_error = || {
            ValidationError::new("a declared agent needs `files`")
                .hint("list their patterns, as in `files: [\"sessions/{id}.jsonl\"]`")
        };
        let patterns = self.check_entry(key_path, patterns.ok_or_else(create_missing_error))?;
        let written =
            agent.get_value("written", |agent| &agent.written).map(|(_, written)| *written);
        let is_all_json = patterns.1.iter().all(|text| text.ends_with(".json"));
        let written =
            written.unwrap_or(if is_all_json { Written::Whole } else { Written::Appended });
        let contains_home = root.is_some_and(|root| self.env.home().starts_with(root));
        let files = self.convert_items(patterns, |text| {
            let pattern = FilePattern::parse(text)?;
            check_file_name(text, written)?;
            check_directory_placeholder(&pattern, directories.is_some(), fields.project.is_some())?;
            if pattern.is_wildcard_only()
                && (contains_home || written == Written::Whole && pattern.is_recursive())
            {
                return Err(ValidationError::new(format!(
                    "`{text}` would also match other programs' files"
                ))
                .hint("add a literal directory or part of the file name, as in `runs/**/*.json`"));
            }
            Ok(pattern)
        });
        let user_role = agent.get_value("user_role", |agent| &agent.user_role);
        let user_role = user_role.map_or("user", |(_, role)| role).to_owned();
        Some(Declaration { files, written, directories, fields, user_role })
    }

    fn resolve_fields(&mut self, agent: &Layers<Agent>) -> Fields {
        let fields = agent.select_field("fields", |agent| &agent.fields);
        let [session, project, title, id, role, time] = [
            fields.select_field("session", |fields| &fields.session),
            fields.select_field("project", |fields| &fields.project),
            fields.select_field("title", |fields| &fields.title),
            fields.select_field("id", |fields| &fields.id),
            fields.select_field("role", |fields| &fields.role),
            fields.select_field("time", |fields| &fields.time),
        ]
        .map(|field| self.convert_value(field.get_effective(), |text| FieldPath::parse(text)));
        let [text, paths, untouched] = [
            fields.select_field("text", |fields| &fields.text),
            fields.select_field("paths", |fields| &fields.paths),
            fields.select_field("untouched", |fields| &fields.untouched),
        ]
        .map(|list| {
            list.get_effective()
                .map(|list| self.convert_items(list, FieldPath::parse))
                .unwrap_or_default()
        });
        Fields { session, project, title, id, role, time, text, paths, untouched }
    }

    fn resolve_directory_naming(&mut self, agent: &Layers<Agent>) -> Option<DirectoryNameRule> {
        let directories = agent.select_field("folders", |agent| &agent.directories);
        directories.get_effective()?;
        let [prefix, with, suffix] = [
            directories.select_field("prefix", |naming| &naming.prefix),
            directories.select_field("with", |naming| &naming.with),
            directories.select_field("suffix", |naming| &naming.suffix),
        ]
        .map(|part| {
            self.convert_value(part.get_effective(), |text| {
                if text.contains('/') {
                    return Err(ValidationError::new("a directory's name cannot contain `/`")
                        .hint("put the parent directories in `root`"));
                }
                Ok(text.clone())
            })
        });
        let replace = directories.get_value("replace", |naming| &naming.replace);
        Some(DirectoryNameRule {
            prefix: prefix.unwrap_or_default(),
            replace: replace.map(|(_, text)| text.clone()).unwrap_or_default(),
            with: with.unwrap_or_else(|| "-".to_owned()),
            suffix: suffix.unwrap_or_default(),
        })
    }
}

/// Checks that the pattern `text` suits the write mode `written`. Only JSON extensions are allowed,
/// so that no pattern syncs a script or a model's instructions.
fn check_file_name(text: &str, written: Written) -> Result<(), ValidationError> {
    match written {
        Written::Whole if !text.ends_with(".json") => {
            Err(ValidationError::new("with `written: whole`, the pattern must end in `.json`")
                .hint("declare files of lines as another agent, with `written: appended`"))
        }
        Written::Appended if !text.ends_with(".jsonl") && !text.ends_with(".ndjson") => {
            Err(ValidationError::new(
                "with `written: appended`, the pattern must end in `.jsonl` or `.ndjson`",
            )
            .hint("declare `.json` files as an agent of their own, with `written: whole`"))
        }
        Written::Appended if !text.contains("{id}") => Err(ValidationError::new(format!(
            "`{text}` has no `{{id}}` placeholder for the session id"
        ))
        .hint("add `{id}`, as in `{id}.jsonl`: each fork needs a unique file name")),
        Written::Whole | Written::Appended => Ok(()),
    }
}

fn check_directory_placeholder(
    pattern: &FilePattern,
    has_naming_rule: bool,
    has_project: bool,
) -> Result<(), ValidationError> {
    match (pattern.has_directory(), has_naming_rule) {
        (true, false) => Err(ValidationError::new(
            "`{folder}` needs `folders`, which defines how the directory is named",
        )
        .hint("add `folders: { with: \"-\" }`, or write `*` for a name that never differs")),
        (false, true) => {
            Err(ValidationError::new("with `folders`, each pattern starts with `{folder}/`")
                .hint("put the parent directories in `root`"))
        }
        (true, true) if !has_project => Err(ValidationError::new(
            "`{folder}` needs `fields.project`: a directory's name cannot be decoded",
        )
        .hint("name the field with the project's path, as in `fields: { project: cwd }`")),
        _ => Ok(()),
    }
}
