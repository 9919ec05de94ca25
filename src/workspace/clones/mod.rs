//! Finds this machine's clones, and relates the clones of other machines to them.

mod identity;
mod local_clone;
mod mapping;
mod registry;
mod roots;

pub use self::local_clone::LocalClone;
pub use self::mapping::{CloneMapper, MAX_CLONE_COUNT, MappingContext, format_placeholder};
pub use self::registry::Clones;
