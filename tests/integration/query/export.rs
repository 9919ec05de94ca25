//! The output of `export`.

use std::os::unix::fs::PermissionsExt;

use pulldown_cmark::{Options, Parser};
use serde_json::{Value, json};

use crate::query::{append_reply, append_tool_call, create_token};
use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::read_text;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

fn run_export(session: &Session, format: &str) -> String {
    session.machine.run(&["export", &session.id, "--format", format], 0).stdout
}

#[test]
fn masks_secrets_in_every_format_even_with_action_keep() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("secrets: { action: keep, patterns: ['ACME-[0-9]+'] }");
    let session =
        laptop.start_session(Claude, "app", &format!("Use {} and ACME-12345", create_token()));
    session.append_reply(json!([{ "type": "thinking", "thinking": create_token() }]));
    let input = json!({ "path": create_token(), "nested": [{ "password": "xK9mQ2vL8pR4tW7z" }] });
    append_tool_call(&session, "Login", input, &create_token());
    session.append_user_message("it rejects xK9mQ2vL8pR4tW7z again");

    for format in ["markdown", "html", "json"] {
        let document = run_export(&session, format);
        for secret in ["a1B2a1B2", "ACME-12345", "xK9mQ2vL8pR4tW7z"] {
            assert_not_contains(&document, secret);
        }
        assert_contains(&document, "REDACTED:github-token");
    }
    assert_contains(
        &laptop.run(&["export", &session.id, "--keep-secrets"], 0).stdout,
        &create_token(),
    );
}

#[test]
fn escapes_markup_in_transcript() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let malicious_text = "<script>alert(1)</script>\n\nA <img src=x onerror=alert(1)> ![pixel](https://example.com/p.png) \
        [click](javascript:alert(1)) <javascript:alert(1)>\n\n<div>\n![inner](//example.com/q.png)\n</div>\n\n```\"><script>\nopen";
    let session = laptop.start_session(Claude, "<script>", malicious_text);
    append_reply(&session, malicious_text);
    append_tool_call(
        &session,
        malicious_text,
        json!({ malicious_text: malicious_text }),
        malicious_text,
    );
    let image = |media_type: &str, data: &str| json!({ "type": "image", "source": { "media_type": media_type, "data": data } });
    session.append_reply(json!([
        image("image/svg+xml", "PHN2Zz4="),
        image("image/png", "\" onload=\"alert(1)")
    ]));
    append_reply(&session, "![a][later] [b][bad]\n\n| a | b |\n| - | - |\n| `x | <img src=y>` |");
    session.append_user_message("[later]: https://example.com/r.png\n> [bad]: javascript:alert(1)");
    session.append_user_message("The end");

    let page = run_export(&session, "html");
    let tags = page.split('<').skip(1).map(|tag| tag.split('>').next().unwrap());
    for tag in tags {
        let name = tag.trim_start_matches('/').split(' ').next().unwrap();
        let known = "!doctype html head meta title style body header h1 h2 h3 dl div dt dd main section small p br \
            pre code span a details summary b i table thead tbody tr th td blockquote";
        assert!(known.split_whitespace().any(|known_name| known_name == name), "<{tag}>");
        assert!(!tag.contains("href") || tag.contains("href=\"https://"), "<{tag}>");
    }
    assert_contains(&page, "&lt;script&gt;alert(1)&lt;/script&gt;");
    assert_contains(&page, "default-src 'none'");

    let mut rendered = String::new();
    pulldown_cmark::html::push_html(
        &mut rendered,
        Parser::new_ext(&run_export(&session, "markdown"), Options::ENABLE_TABLES),
    );
    for markup in ["<script", "<img", "<div", "href=\"javascript"] {
        assert_not_contains(&rendered, markup);
    }
    assert_contains(&rendered, "<p>The end</p>");
}

#[test]
fn renders_highlighted_code_images_and_collapsed_tool_calls() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "Look");
    append_reply(&session, "Try **this**:\n\n```rust\nfn main() {}\n```");
    append_tool_call(&session, "Read", json!({ "file_path": "dot.png" }), "a dot");
    session.append_reply(json!([{ "type": "image", "source": { "media_type": "image/png", "data": "iVBORw0KGgo=" } }]));

    laptop.run(&["export", &session.id, "-o", "~/page.HTML"], 0);
    let page = read_text(&laptop.resolve_path("page.HTML"));
    assert_contains(&page, "<strong>this</strong>");
    assert_contains(&page, "<span class=\"c-entity c-name c-function c-rust\">main</span>");
    assert_contains(&page, "<details class=\"tool\"><summary><b>Read</b> dot.png</summary>");
    assert_contains(&page, "<pre><code>a dot</code></pre>\n</details>");
    assert_contains(&page, "src=\"data:image/png;base64,iVBORw0KGgo=\"");
    assert_eq!(
        laptop.resolve_path("page.HTML").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    let document: Value = serde_json::from_str(&run_export(&session, "json")).unwrap();
    assert_eq!(document["turns"][1]["parts"][1]["files"], json!(["dot.png"]));
}
