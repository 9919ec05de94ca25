//! Resolves `agents`.

use std::path::PathBuf;

use super::layers::Layers;
use super::resolver::Resolver;
use crate::manifest::declared::{self, Settings};
use crate::manifest::diagnostic::{KeyPath, ValidationError, find_closest_choice};
use crate::manifest::{AgentConfig, AgentKind, Environment, names, paths};

impl Resolver<'_> {
    pub(super) fn resolve_agents(&mut self, settings: &Layers<Settings>) -> Vec<AgentConfig> {
        let mut declared = settings
            .select_field("agents", |settings| &settings.agents)
            .group_by_name(Option::as_ref);
        for kind in AgentKind::ALL {
            declared.entry(kind.name()).or_insert((KeyPath::default(), Layers(Vec::new())));
        }
        let env = self.env;
        let mut agents: Vec<AgentConfig> = Vec::new();
        for (name, (key_path, agent)) in declared {
            // A disabled agent is validated too, because a misspelled name would leave the intended
            // agent enabled.
            let Some(kind) = self.check_entry(&key_path, resolve_agent_kind(name, &agent)) else {
                continue;
            };
            let enabled = agent.get_value("enabled", |agent| &agent.enabled);
            if enabled.is_some_and(|(_, enabled)| !enabled) {
                continue;
            }
            let root = agent.get_value("root", |agent| &agent.root);
            let root = self.convert_value(root, |text| resolve_agent_root(text, &agents, env));
            let mut declaration = None;
            if kind == AgentKind::Declared {
                declaration = self.resolve_declaration(&key_path, &agent, root.as_deref());
            } else if let Some(key) = agent.list_declaration_keys().first() {
                let validation_error = ValidationError::new(format!(
                    "`{}` is a built-in agent, so its files cannot be declared",
                    kind.name()
                ))
                .hint("to declare an agent, give it a name of its own and no `kind`");
                self.problems.push(validation_error.at_key(key));
            }
            agents.push(AgentConfig { name: name.to_owned(), kind, root, declaration });
        }
        agents
    }
}

/// Expands the path `text`, which must differ from the `root` of each of `other_agents`.
fn resolve_agent_root(
    text: &str,
    other_agents: &[AgentConfig],
    env: &Environment,
) -> Result<PathBuf, ValidationError> {
    let root = paths::expand_absolute_path(text, env)?;
    match other_agents.iter().find(|other| other.root.as_ref() == Some(&root)) {
        None => Ok(root),
        Some(other) => Err(ValidationError::new(format!(
            "this `root` is already used by the agent `{}`",
            other.name
        ))
        .hint("give each agent its own directory")),
    }
}

/// Returns the kind of the agent `name`. A built-in name determines the kind. Any other name
/// requires `root`, and either `kind` or a declaration.
fn resolve_agent_kind(
    name: &str,
    agent: &Layers<declared::Agent>,
) -> Result<AgentKind, ValidationError> {
    let built_in = AgentKind::ALL.into_iter().find(|kind| kind.name() == name);
    let kind = agent.get_value("kind", |agent| &agent.kind).map(|(_, kind)| *kind);
    let has_root = agent.get_value("root", |agent| &agent.root).is_some();
    match (built_in, kind) {
        (Some(built_in), Some(kind)) if kind != built_in => Err(ValidationError::new(format!(
            "the built-in agent `{name}` cannot have another kind"
        ))
        .hint("remove `kind`, or choose another name")),
        (Some(built_in), _) => Ok(built_in),
        (None, Some(kind)) if has_root => names::check_agent(name).map(|()| kind),
        (None, None) if !agent.list_declaration_keys().is_empty() => {
            if !has_root {
                return Err(ValidationError::new(format!(
                    "the declared agent `{name}` has no `root`"
                ))
                .hint("set `root` to the directory that contains its `files`"));
            }
            names::check_agent(name).map(|()| AgentKind::Declared)
        }
        (None, _) => {
            let kind_names = AgentKind::ALL.map(AgentKind::name);
            let closest =
                if kind.is_none() { find_closest_choice(name, &kind_names) } else { None };
            let hint = match closest {
                Some(closest) => format!("did you mean `{closest}`?"),
                None => format!(
                    "the kinds, and the built-in names, are: {}; `files` declares another",
                    kind_names.join(", ")
                ),
            };
            Err(ValidationError::new(format!(
                "`{name}` is not built in, so it needs `kind` and `root`"
            ))
            .hint(hint))
        }
    }
}
