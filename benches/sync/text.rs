//! Generated source code, with about the compression ratio of real source code.
//!
//! Using local files instead would make the input for a seed differ between machines.

use fastrand::Rng;

const FILE_COUNT: usize = 2_500;
const WORD_COUNT: usize = 6_000;

/// `@` stands for a name, `%` for a number and `~` for a few words.
const STATEMENTS: [&str; 16] = [
    "self.@ = @",
    "@ = self.@(@)",
    "return @",
    "if @ is not None:",
    "self.assertEqual(@.@, %)",
    "@ = @(@, @=%)",
    "# ~",
    "def @(self, @):",
    "for @ in self.@:",
    "raise ValueError(\"~\")",
    "\"\"\"~.\"\"\"",
    "@.append(@[%])",
    "else:",
    "with @('@') as @:",
    "import @",
    "",
];

pub struct Corpus(Vec<String>);

impl Corpus {
    pub fn new(rng: &mut Rng) -> Self {
        let words: Vec<String> = (0..WORD_COUNT).map(|_| generate_word(rng)).collect();
        Self((0..FILE_COUNT).map(|_| generate_file(rng, &words)).collect())
    }

    /// Returns a random excerpt of one file. Its length is exponentially distributed around `mean`,
    /// and limited by the end of the file.
    pub fn sample_excerpt(&self, rng: &mut Rng, mean: usize) -> &str {
        let file = &self.0[rng.usize(..self.0.len())];
        let rest = &file[rng.usize(..file.len() / 2)..];
        &rest[..rest.len().min(20 + sample_exponential(rng, mean))]
    }
}

fn generate_word(rng: &mut Rng) -> String {
    let syllable = |rng: &mut Rng| {
        [*choose_weighted(rng, b"tsrnlcdmpfgbhvwkxyqjzTSRNLC"), *choose_weighted(rng, b"eaiou")]
    };
    (0..rng.usize(1..4)).flat_map(|_| syllable(rng)).map(char::from).collect()
}

/// Generates a file with a small set of identifiers and some repeated lines.
fn generate_file(rng: &mut Rng, words: &[String]) -> String {
    let phrase = |rng: &mut Rng, max_words, separator| {
        let words: Vec<_> =
            (0..rng.usize(1..=max_words)).map(|_| choose_weighted(rng, words).as_str()).collect();
        words.join(separator)
    };
    let names: Vec<String> = (0..120).map(|_| phrase(rng, 3, "_")).collect();
    let mut lines: Vec<String> = Vec::new();
    for _ in 0..80 + sample_exponential(rng, 300) {
        if lines.len() > 4 && rng.f64() < 0.06 {
            let start = lines.len() - 4 - rng.usize(..(lines.len() - 4).min(40));
            lines.extend_from_within(start..start + rng.usize(1..=4));
            continue;
        }
        let mut line = "    ".repeat(rng.usize(1..4));
        for symbol in choose_weighted(rng, &STATEMENTS).chars() {
            match symbol {
                '@' => line += choose_weighted::<String>(rng, &names),
                '%' => line += &sample_exponential(rng, 20).to_string(),
                '~' => line += &phrase(rng, 10, " "),
                _ => line.push(symbol),
            }
        }
        lines.push(line);
    }
    lines.join("\n")
}

/// Returns a random item with a Zipf-like distribution, in which earlier items are more frequent.
fn choose_weighted<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    let rank = (items.len() as f64 + 1.0).powf(rng.f64()) as usize;
    &items[rank.min(items.len()) - 1]
}

fn sample_exponential(rng: &mut Rng, mean: usize) -> usize {
    (-(1.0 - rng.f64()).ln() * mean as f64) as usize
}
