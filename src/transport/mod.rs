//! Transfers packs to and from remotes, over version 0 of git's smart protocol.
//!
//! libgit2's transports are not used, because its push deflates every object again, its SSH ignores
//! `~/.ssh/config`, and it runs no hooks in a path remote. This module does not parse packs.

mod cache;
mod connection;
mod credentials;
mod destination;
mod endpoint;
mod extra_headers;
mod git;
mod git_config;
mod http;
mod http_exchange;
mod maintenance;
mod pktline;
mod process;
mod protocol;
mod proxy;
mod public_hosts;
mod route;
mod signing;
mod ssh;
mod time_limit;
mod tls;
mod url_match;
mod visibility;

pub use self::cache::EndpointCache;
pub use self::endpoint::{Endpoint, Fetch, Push, PushResult};
pub use self::signing::{UnsignedCommit, sign_commit};
pub use self::ssh::resolve_ssh_alias;
pub use self::time_limit::TimeLimit;
pub use self::visibility::Visibility;
