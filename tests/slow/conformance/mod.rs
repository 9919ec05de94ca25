//! Behavior that every agent must have, regardless of its file format.

mod opencode;
mod prompts;
mod samples;
mod sessions;

/// Returns a token that redaction detects. It is concatenated so that scanners do not flag this
/// file.
fn create_secret() -> String {
    ["ghp", "_", "x7Kq2mVw9RtB4nLc8ZpY3hJd6FsG1aEu5WoN"].concat()
}

/// Generates a test for each agent from each function in `sessions`.
macro_rules! conform {
    ($($module:ident: $agent:ident),*) => {$(
        mod $module {
            conform!(@tests $agent:
                syncs_session_with_local_paths_mtime_and_later_turns,
                forks_on_divergence_and_syncs_fork_turns_back,
                does_not_fork_on_metadata_lines,
                neither_propagates_nor_reverts_deletion,
                changes_nothing_after_state_or_store_loss,
                does_not_push_settings_secrets_or_excluded_projects,
                purge_removes_session_from_remote_permanently
            );
        }
    )*};
    (@tests $agent:ident: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            crate::conformance::sessions::$test(crate::support::agent::Agent::$agent);
        }
    )*};
}

conform!(claude: Claude, pi: Pi, codex: Codex, gemini: Gemini, cursor: Cursor, copilot: Copilot, declared: Declared);
