//! The agents whose history chronicle syncs.
//!
//! An agent is a record schema ([`AgentSchema`]), its directories ([`Agent`]) and the optional
//! capabilities that it has, such as [`Resume`]. Each agent's code is in its own module.

mod agent;
mod capabilities;
mod claude;
mod codex;
mod content;
mod copilot;
mod cursor;
mod declared;
mod definition;
mod directory_naming;
mod entry;
mod factory;
mod gemini;
mod launch;
mod metadata;
mod mirror;
mod opencode;
mod pi;
mod schema;
pub(crate) mod whole;

pub use self::agent::Agent;
pub use self::capabilities::{
    ConversionTarget, DatabaseMirror, DirectoryRegistry, OpenSessions, PendingRegistration,
    ProcessLookup, ProjectLookup, ProviderCopy, Resume, SessionLock, SessionRegistry, SharedLog,
    SharedLogs,
};
pub use self::directory_naming::DirectoryNaming;
pub use self::entry::{Entry, FileKind};
pub use self::factory::{
    NAME_VARIABLES, PATH_VARIABLES, create_agent, create_declared_schema, create_schema,
};
pub use self::launch::{Launch, NO_HOOKS, Resumed};
pub use self::metadata::{Base, RecordMetadata, SharedLogRecord};
pub(crate) use self::mirror::purge_mirrors;
pub use self::schema::{AgentSchema, Sidecar};
