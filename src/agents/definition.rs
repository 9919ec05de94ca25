//! The constructors and environment variables that each built-in agent's module provides.

use std::path::Path;

use super::agent::Agent;
use super::schema::AgentSchema;
use crate::manifest::Environment;

/// One built-in kind of agent. Its module exports this as `DEFINITION`.
pub struct AgentDefinition {
    pub create_schema: fn() -> Box<dyn AgentSchema>,
    /// Creates the agent from the manifest's `root`, if there is one, and the environment.
    pub create_agent: fn(Option<&Path>, &Environment) -> Box<dyn Agent>,
    /// The variables that relocate the agent's directories and hold a path.
    pub path_variables: &'static [&'static str],
}
