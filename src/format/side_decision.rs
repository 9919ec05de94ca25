//! The header value with which a segment keeps or closes one side of a fork.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::digest::ContentHash;

/// What one decision says about one side. The header's `transcript` is the side's tip.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SideDecision {
    /// The decision's id, which all its segments share.
    pub id: ContentHash,
    /// Whether the side is kept, as opposed to closed.
    pub keeps: bool,
    /// The origin id of a segment with the side's last conversation line. It identifies the tip on
    /// a machine that relabelled the line before the decision arrived.
    pub origin: ContentHash,
    /// The ids of the decisions that this decision replaces.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub supersedes: BTreeSet<ContentHash>,
}
