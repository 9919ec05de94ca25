//! The conditions of macOS and of network file systems, reproduced so that Linux can test them.

mod ignored_case;
mod system_calls;

use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::pair::list_conversations;

#[test]
fn exclude_matches_in_either_unicode_normalization_form() {
    const NFC: &str = "caf\u{e9}";
    const NFD: &str = "cafe\u{301}";
    for (pattern, directory) in [(NFC, NFD), (NFD, NFC), ("cafe*", NFD)] {
        let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
        laptop.configure(&format!("exclude: ['~/{pattern}/**']"));
        laptop.start_session(Claude, &format!("{directory}/app"), "private");
        laptop.start_session(Claude, "app", "public");
        sync_all(&[&laptop, &desktop]);
        assert_eq!(list_conversations(&desktop, Claude), [["public"]], "{pattern:?}");
    }
}
