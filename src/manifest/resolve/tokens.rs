//! Resolves `tokens`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::layers::Layers;
use super::resolver::Resolver;
use crate::manifest::declared::Settings;
use crate::manifest::diagnostic::ValidationError;
use crate::manifest::{Environment, names, paths};

impl Resolver<'_> {
    pub(super) fn resolve_tokens(
        &mut self,
        settings: &Layers<Settings>,
    ) -> BTreeMap<String, PathBuf> {
        let env = self.env;
        let mut tokens = BTreeMap::new();
        for (name, (key_path, path)) in settings
            .select_field("tokens", |settings| &settings.tokens)
            .group_by_name(|path| Some(path))
        {
            self.check_entry(&key_path, names::check_token(name));
            let path =
                self.convert_value(path.get_effective(), |path| resolve_token_path(path, env));
            tokens.extend(path.map(|path| (name.to_owned(), path)));
        }
        tokens
    }
}

fn resolve_token_path(text: &str, env: &Environment) -> Result<PathBuf, ValidationError> {
    let path = paths::expand_absolute_path(text, env)?;
    if path.parent().is_none() {
        return Err(ValidationError::new("a token cannot have the path `/`")
            .hint("name a directory, such as `~/code`"));
    }
    Ok(path)
}
