//! Syncing through real servers, which each test starts for itself on loopback.

mod git_settings;
mod gitea;
mod host_rules;
mod http_backend;
mod over_gitea;
mod over_https;
mod over_ssh;
mod pair;
mod port;
mod proxy;
mod sshd;
mod timeouts;
mod visibility;
