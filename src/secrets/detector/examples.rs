//! Generates synthetic secrets, so that no file in the repository looks like a leak.

use super::rule_file::unescape_whitespace;
use super::rules::RULES;
use super::{name, private_key};

/// Returns each built-in kind with a synthetic text that contains a secret of that kind.
pub fn list_examples() -> Vec<(&'static str, String)> {
    let format_armor = |label| format!("-----{label} RSA {}-----", private_key::KEYWORD);
    let key = format!("{}\n<64>\n<64>\n<22>==\n{}", format_armor("BEGIN"), format_armor("END"));
    let mut templates: Vec<_> = RULES.iter().map(|rule| (&*rule.kind, &*rule.example)).collect();
    templates.push((name::PASSWORD_KIND, "DB_PASSWORD=<14>"));
    templates.push((name::SECRET_KIND, "client_secret: <32>"));
    templates.push((private_key::KIND, &key));
    let seeded = templates.into_iter().zip(1..);
    seeded.map(|((kind, template), seed)| (kind, fill_template(template, seed))).collect()
}

/// Replaces `<N>` with that many letters and digits, `<NH>` and `<Nh>` with hexadecimal digits in
/// upper and lower case, and `<ND>` with decimal digits.
fn fill_template(template: &str, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = String::new();
    for (index, piece) in template.split(['<', '>']).enumerate() {
        if index % 2 == 0 {
            text += &unescape_whitespace(piece);
            continue;
        }
        let count = piece.trim_end_matches(char::is_alphabetic);
        let alphabet = &piece[count.len()..];
        for position in 0..count.parse().unwrap_or(0) {
            text.push(match alphabet {
                "H" => random.digit(16).to_ascii_uppercase(),
                "h" => random.digit(16),
                "D" => random.digit(10),
                _ if position % 4 == 1 => random.digit(10),
                _ => random.alphabetic(),
            });
        }
    }
    text
}
