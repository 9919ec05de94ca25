//! Tests that sync preserves the bytes and the line order of any transcript content.

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::assert_contains;
use crate::support::environment::{DAY, get_past_time};
use crate::support::files::assert_bytes;
use crate::support::machine::STATE;
use crate::support::pair::Pair;

/// Asserts that `lines` sync unchanged in both directions, in the middle and at the end of a
/// transcript.
#[track_caller]
fn assert_round_trips(lines: &[u8]) {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        pair.original.append(lines);
        pair.original.append_user_message("second");
        pair.original.append(lines);
        let expected_bytes = pair.original.read_bytes();
        pair.sync_both_ways();
        assert_bytes(&pair.original.path, expected_bytes);
        pair.copy.assert_copy_of(&pair.original);

        pair.copy.append_user_message("third");
        pair.copy.append(lines);
        pair.desktop.sync();
        pair.laptop.sync();
        pair.original.assert_copy_of(&pair.copy);
        pair.assert_converged(&["first", "second", "third"]);
    }
}

#[test]
fn preserves_count_and_order_of_lines_without_id() {
    assert_round_trips(b"{\"type\":\"x\"}\n{\"type\":\"x\"}\n{\"type\":\"y\"}\n{\"type\":\"x\"}\n");
}

#[test]
fn preserves_count_and_order_of_repeated_metadata_lines() {
    let mode = "{\"type\":\"mode\",\"mode\":\"normal\"}\n";
    let latch = "{\"type\":\"atis-latch\",\"atis\":\"\"}\n";
    assert_round_trips([mode, mode, latch, mode, latch, latch].concat().as_bytes());
}

#[test]
fn preserves_nul_bytes_partial_records_and_invalid_utf8() {
    assert_round_trips(
        b"\0\0\0\0\n{\"type\":\"user\",\"mess\n{\"note\":\"\xff\xfe\xc3\"}\nplain\n",
    );
}

#[test]
fn preserves_json_number_escape_and_whitespace_formatting() {
    let line = r#"{ "b" : 1.10, "a":[1E+2,-0,1e999], "s":"\ud83d \u00e9 \/", "b":"twice" }"#;
    assert_round_trips(format!("{line}\n").as_bytes());
}

#[test]
fn preserves_blank_lines_and_carriage_returns() {
    assert_round_trips(b"\n\n  \n{\"type\":\"x\"}\r\n\r\n");
}

#[test]
fn preserves_deeply_nested_json() {
    let depth = 100_000;
    assert_round_trips(
        format!("{{\"a\":{}{}}}\n", "[".repeat(depth), "]".repeat(depth)).as_bytes(),
    );
}

#[test]
fn preserves_literal_token_syntax() {
    assert_round_trips(
        br#"{"note":"{{SYNC_HOME}}/x {{PROJECTS}} {{{SYNC_HOME}}} {{ {{}} \\{{SYNC_HOME}}"}
{{SYNC_HOME}}
"#,
    );
}

#[test]
fn preserves_byte_identical_duplicate_message() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let line = pair.original.format_next_line("again") + "\n";
        for _ in 0..2 {
            pair.original.append(&line);
            pair.sync_laptop_to_desktop();
        }
        pair.assert_converged(&["first", "again", "again"]);
    }
}

#[test]
fn preserves_line_order_with_decreasing_timestamps() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        for (text, days) in [("older", 3), ("oldest", 9), ("between", 5)] {
            pair.test_env.set_clock(days * DAY);
            pair.original.append_user_message(text);
            pair.sync_laptop_to_desktop();
        }
        pair.assert_converged(&["first", "older", "oldest", "between"]);
    }
}

#[test]
fn preserves_literal_home_path_of_other_machine() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let mention = format!("Bob has it in {}", pair.desktop.format_path("dev/app"));
        pair.original.append_user_message(&mention);
        pair.sync_both_ways();
        pair.copy.append_user_message("third");
        pair.desktop.remove_directory(STATE);
        pair.desktop.sync();
        pair.laptop.sync();
        pair.assert_converged(&["first", &mention, "third"]);
    }
}

#[test]
fn defers_incomplete_last_line() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let line = pair.original.format_next_line("second");
        let (start, rest) = line.split_at(line.len() / 2);
        pair.original.append(start);
        let torn_bytes = pair.original.read_bytes();
        pair.sync_both_ways();
        assert_bytes(&pair.original.path, torn_bytes);
        assert!(pair.copy.read_bytes().ends_with(b"}\n"));
        assert_eq!(pair.copy.read_text().lines().count(), 2);

        pair.original.append(format!("{rest}\n"));
        pair.sync_laptop_to_desktop();
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_converged(&["first", "second"]);
    }
}

#[test]
fn syncs_complete_record_without_newline() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        pair.original.append(pair.original.format_next_line("second"));
        pair.sync_both_ways();
        pair.assert_converged(&["first", "second"]);

        // The agent writes the newline with its next record. That byte must not be synced as an
        // additional line.
        pair.original.append_user_message("third");
        pair.sync_laptop_to_desktop();
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_converged(&["first", "second", "third"]);
    }
}

#[test]
fn inserts_newline_before_appending_to_unterminated_record() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        pair.original.append(pair.original.format_next_line("second"));
        pair.original.set_mtime(get_past_time(DAY));
        pair.sync_laptop_to_desktop();
        pair.copy.append_user_message("third");
        pair.desktop.sync();
        pair.laptop.sync();
        pair.original.assert_copy_of(&pair.copy);
        pair.assert_converged(&["first", "second", "third"]);
    }
}

#[test]
fn syncs_torn_line_terminated_by_agent() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.original.append(&pair.original.format_next_line("lost")[..40]);
        pair.sync_laptop_to_desktop();
        pair.original.append_user_message("second");
        pair.sync_laptop_to_desktop();
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_converged(&["first", "second"]);
    }
}

#[test]
fn preserves_signed_thinking_and_base64() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let old = pair.laptop.format_path("dev/app/a.rs");
        let new = pair.desktop.format_path("dev/app/a.rs");
        let opaque_data = format!("AAAA+{old}+AAAA");
        let mut protected_blocks = match agent {
            Claude => vec![
                json!({ "type": "image", "source": { "type": "base64", "data": opaque_data } }),
                json!({ "type": "redacted_thinking", "data": opaque_data }),
            ],
            _ => vec![json!({ "type": "image", "data": opaque_data, "mimeType": "image/png" })],
        };
        protected_blocks
            .push(agent.build_thinking(&format!("I should read {old} first."), &opaque_data));
        let blocks = [protected_blocks.clone(), vec![agent.build_read_call(&old)]].concat();
        pair.original.append_reply(json!(blocks));
        pair.sync_both_ways();

        for block in protected_blocks {
            assert_contains(&pair.copy.read_text(), &block.to_string());
        }
        assert_contains(&pair.copy.read_text(), &agent.build_read_call(&new).to_string());
        pair.assert_idempotent();
    }
}

#[test]
fn detects_signed_thinking_in_any_key_order() {
    let pair = Pair::create_unsynced(Claude);
    let text = format!("Look in {}", pair.laptop.format_path("dev"));
    let block = json!({ "thinking": text, "signature": "c2ln", "type": "thinking" });
    pair.original.append_reply(json!([block]));
    pair.sync_laptop_to_desktop();
    assert_contains(&pair.copy.read_text(), &block.to_string());
}

#[test]
fn distinguishes_different_turns_without_ids() {
    let pair = Pair::create_synced(Pi);
    for (session, text) in [(&pair.original, "left"), (&pair.copy, "right")] {
        let message = json!({ "role": "user", "content": [{ "type": "text", "text": text }] });
        session.append_record(&json!({ "type": "message", "message": message }));
    }
    pair.sync_both_ways();
    assert_eq!(pair.original.find_fork().read_messages(), ["first", "right"]);
    assert_eq!(pair.copy.find_fork().read_messages(), ["first", "left"]);
    pair.assert_idempotent();
}
