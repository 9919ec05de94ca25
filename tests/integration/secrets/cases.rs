//! Reads the files in `cases/`, and generates their synthetic secrets.
//!
//! A line is one case, unless it starts with `//`. `⏎` is a line break, `␍` a carriage return, `⇥`
//! a tab and `␛` an escape, and `«…»` encloses a secret. In a secret, `<N>` is that many letters
//! and digits, `<Nh>` hexadecimal digits, `<Nb>` base64 characters, `<Nu>` capitals and digits, and
//! `<Np>` a password with punctuation.

/// The minimum length of a secret's substring that counts as a leak.
const LEAK_BYTES: usize = 6;
const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// A text, and the secrets in it.
pub struct Case {
    pub text: String,
    pub secrets: Vec<String>,
}

impl Case {
    /// Returns a substring of a secret that `output` contains, and that the rest of the case does
    /// not.
    pub fn find_leak(&self, output: &str) -> Option<&str> {
        let context =
            self.secrets.iter().fold(self.text.clone(), |text, secret| text.replace(secret, ""));
        let output = output.replace("[REDACTED:", "");
        let mut parts = self.secrets.iter().flat_map(|secret| {
            let length = LEAK_BYTES.min(secret.len());
            (0..=secret.len() - length).map(move |start| &secret[start..start + length])
        });
        parts.find(|part| output.contains(part) && !context.contains(part) && !is_in_kind(part))
    }
}

/// Returns whether the rule name in a redaction marker may contain `part`.
fn is_in_kind(part: &str) -> bool {
    "assigned-secret password".contains(part)
}

/// Returns the cases in `source`, with the secrets that `seed` determines.
pub fn parse_cases(source: &str, seed: u64) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cases = Vec::new();
    for line in source.lines().filter(|line| !line.is_empty() && !line.starts_with("// ")) {
        let mut case = Case { text: String::new(), secrets: Vec::new() };
        let line =
            line.replace('⏎', "\n").replace('␍', "\r").replace('⇥', "\t").replace('␛', "\x1b");
        for (index, piece) in line.split(['«', '»']).enumerate() {
            if index % 2 == 0 {
                case.text += piece;
                continue;
            }
            let secret = fill_template(piece, &mut random);
            case.text += &secret;
            case.secrets.push(secret);
        }
        cases.push(case);
    }
    cases
}

fn fill_template(template: &str, random: &mut fastrand::Rng) -> String {
    let mut secret = String::new();
    for (index, piece) in template.split(['<', '>']).enumerate() {
        if index % 2 == 0 {
            secret += piece;
            continue;
        }
        let count = piece.trim_end_matches(char::is_alphabetic);
        let alphabet = match &piece[count.len()..] {
            "h" => "0123456789abcdef".to_owned(),
            "u" => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".to_owned(),
            "b" => format!("{ALPHANUMERIC}+/"),
            "p" => format!("{ALPHANUMERIC}!#%^*_-+"),
            _ => ALPHANUMERIC.to_owned(),
        };
        for _ in 0..count.parse().unwrap() {
            secret.push(char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]));
        }
    }
    secret
}
