//! Identifies a git repository independently of where it is cloned.

use serde::{Deserialize, Serialize};

/// The values by which the clones of one repository are recognized.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct RepositoryIdentity {
    /// The network remotes in normal form, such as `github.com/acme/app`. The first is the origin.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remotes: Vec<String>,
    /// The origin's URL without credentials, for the clone command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The id of the first commit. A shallow clone has none.
    #[serde(rename = "root", skip_serializing_if = "Option::is_none")]
    pub root_commit: Option<String>,
}

impl RepositoryIdentity {
    /// Returns the origin in normal form, or else the root commit.
    pub fn get_name(&self) -> Option<&str> {
        self.remotes.first().or(self.root_commit.as_ref()).map(String::as_str)
    }

    /// Returns whether `other` describes a clone of this repository.
    pub fn is_same_repository(&self, other: &Self) -> bool {
        let has_same_root = self.root_commit.is_some() && self.root_commit == other.root_commit;
        let (Some(origin), Some(other_origin)) = (self.remotes.first(), other.remotes.first())
        else {
            return has_same_root;
        };
        // A shared remote that is nobody's origin may be the template of two unrelated projects.
        let has_shared_origin =
            other.remotes.contains(origin) || self.remotes.contains(other_origin);
        // A mirror, or a second name of the host, changes only the start of the remote.
        let has_same_name = origin.rsplit('/').take(2).eq(other_origin.rsplit('/').take(2));
        has_shared_origin || has_same_root && has_same_name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(left: (&[&str], Option<&str>), right: (&[&str], Option<&str>)) -> bool {
        let [left, right] = [left, right].map(|(remotes, root_commit)| RepositoryIdentity {
            remotes: remotes.iter().map(|remote| remote.to_string()).collect(),
            url: None,
            root_commit: root_commit.map(String::from),
        });
        assert_eq!(left.is_same_repository(&right), right.is_same_repository(&left));
        left.is_same_repository(&right)
    }

    #[test]
    fn matches_origin_regardless_of_root_commit() {
        assert!(is_same((&["h/acme/app"], Some("1")), (&["h/acme/app"], None)));
        assert!(is_same((&["h/acme/app"], Some("1")), (&["h/acme/app"], Some("2"))));
    }

    #[test]
    fn matches_fork_only_if_it_lists_its_upstream() {
        let upstream: (&[&str], _) = (&["h/acme/app"], Some("1"));
        assert!(is_same(upstream, (&["h/me/app", "h/acme/app"], Some("1"))));
        assert!(!is_same(upstream, (&["h/me/app"], Some("1"))));
    }

    #[test]
    fn separates_projects_from_one_template() {
        let template = "h/acme/template";
        assert!(!is_same((&["h/me/a", template], Some("1")), (&["h/me/b", template], Some("1"))));
    }

    #[test]
    fn matches_mirror_by_root_commit_and_name() {
        assert!(is_same((&["h/acme/app"], Some("1")), (&["mirror/acme/app"], Some("1"))));
        assert!(!is_same((&["h/acme/app"], Some("1")), (&["mirror/acme/app"], Some("2"))));
    }

    #[test]
    fn matches_repository_without_remote_by_root_commit() {
        assert!(is_same((&[], Some("1")), (&["h/acme/app"], Some("1"))));
        assert!(!is_same((&[], Some("1")), (&[], Some("2"))));
        assert!(!is_same((&[], None), (&[], None)));
    }
}
