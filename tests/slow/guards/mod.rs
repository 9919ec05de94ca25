//! Remotes that contain invalid data or fail, and the permissions of chronicle's directories.

mod forged_remote;
mod headers;
mod permissions;
mod several_remotes;
mod trees;
