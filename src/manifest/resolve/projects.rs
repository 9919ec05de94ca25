//! Resolves `projects` and `materialize`.

use super::layers::Layers;
use super::resolver::Resolver;
use crate::manifest::declared::Settings;
use crate::manifest::{MaterializeConfig, ProjectsConfig, paths};

impl Resolver<'_> {
    pub(super) fn resolve_projects(&mut self, settings: &Layers<Settings>) -> ProjectsConfig {
        let env = self.env;
        let projects = settings.select_field("projects", |settings| &settings.projects);
        let mut roots = Vec::new();
        for list in projects.select_field("roots", |projects| &projects.roots).0 {
            roots.extend(self.convert_items(list, |path| paths::expand_absolute_path(path, env)));
        }
        ProjectsConfig { roots }
    }

    pub(super) fn resolve_materialize(&mut self, settings: &Layers<Settings>) -> MaterializeConfig {
        let list = settings
            .select_field("materialize", |settings| &settings.materialize)
            .get_value("projects", |materialize| &materialize.projects);
        MaterializeConfig {
            window: self.resolve_window(settings),
            projects: self.parse_include(Layers(Vec::from_iter(list))),
        }
    }
}
