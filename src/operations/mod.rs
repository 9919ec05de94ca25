//! The commands that combine queries with stages of the pipeline.

mod bundle;
mod checkout;
mod convert;
mod copy_privacy;
mod forget;
mod keep;
mod latest;
mod project;
mod restore;
mod resume;
mod secrets;
mod selection;
mod unread;
mod why;

pub use self::bundle::{export_bundle, restore_imported_session};
pub use self::convert::{ConversionResult, convert_session};
pub use self::forget::ForgetPlan;
pub use self::keep::{KeepResult, keep_side};
pub use self::latest::{
    archive_after_run, list_forks, list_sessions, load_conversation, query_latest,
};
pub use self::restore::{clone_selection, restore_selection};
pub use self::resume::{ResumeCommand, prepare_resume};
pub use self::secrets::{RewrittenRemote, list_secrets, rewrite_remotes};
pub use self::why::{Explanation, explain_session};
