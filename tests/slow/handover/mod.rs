//! Tests exporting a session as a bundle, and importing bundles and single transcripts.

pub mod bundle;
mod permissions;
mod transcript;
mod untrusted;
