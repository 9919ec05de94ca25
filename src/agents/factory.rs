//! Creates agents and schemas by kind. A new agent is registered in [`find_definition`].

use std::sync::LazyLock;

use super::agent::Agent;
use super::declared::{Declared, DeclaredSchema};
use super::definition::AgentDefinition;
use super::schema::AgentSchema;
use super::{claude, codex, copilot, cursor, gemini, opencode, pi};
use crate::manifest::{AgentConfig, AgentKind, Environment};

/// The path variables that relocate an agent's directories. A scheduled run inherits them.
pub static PATH_VARIABLES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    list_definitions().flat_map(|definition| definition.path_variables).copied().collect()
});

/// The variables that relocate an agent's files and are not resolved against the working directory.
pub const NAME_VARIABLES: &[&str] = &[claude::DIRECTORY_NAME_VARIABLE, opencode::DATABASE_VARIABLE];

/// Returns the definition of a built-in `kind`, or `None` for a declared agent.
fn find_definition(kind: AgentKind) -> Option<AgentDefinition> {
    match kind {
        AgentKind::Declared => None,
        AgentKind::Claude => Some(claude::DEFINITION),
        AgentKind::Codex => Some(codex::DEFINITION),
        AgentKind::Copilot => Some(copilot::DEFINITION),
        AgentKind::Cursor => Some(cursor::DEFINITION),
        AgentKind::Gemini => Some(gemini::DEFINITION),
        AgentKind::OpenCode => Some(opencode::DEFINITION),
        AgentKind::Pi => Some(pi::DEFINITION),
    }
}

fn list_definitions() -> impl Iterator<Item = AgentDefinition> {
    AgentKind::ALL.into_iter().filter_map(find_definition)
}

/// Creates the agent that `config` describes, with its directories resolved in `env`.
pub fn create_agent(config: &AgentConfig, env: &Environment) -> Box<dyn Agent> {
    match find_definition(config.kind) {
        Some(definition) => (definition.create_agent)(config.root.as_deref(), env),
        None => Box::new(Declared::new(config)),
    }
}

/// Creates the schema of the kind named `kind_name`, if this version knows that kind. For the kind
/// `declared`, the schema has an empty declaration.
pub fn create_schema(kind_name: &str) -> Option<Box<dyn AgentSchema>> {
    Some(match find_definition(AgentKind::from_name(kind_name)?) {
        Some(definition) => (definition.create_schema)(),
        None => Box::<DeclaredSchema>::default(),
    })
}

/// Creates the schema for the declaration in `config`.
pub fn create_declared_schema(config: &AgentConfig) -> Box<dyn AgentSchema> {
    Box::new(DeclaredSchema::new(config))
}
