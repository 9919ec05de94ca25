//! A hook that is a whole file of chronicle's own.

use super::Format;
use crate::error::{Error, Result};

const PLACEHOLDER: &str = "@command@";

/// The file's text, whose first line tells it from a file of the user's.
pub struct Extension(pub &'static str);

impl Extension {
    fn is_ours(&self, text: &str) -> bool {
        text.lines().next() == self.0.lines().next()
    }
}

impl Format for Extension {
    fn find(&self, text: &str) -> Result<Option<Vec<String>>> {
        let words = || {
            let (before, after) = self.0.lines().find_map(|line| line.split_once(PLACEHOLDER))?;
            let json = text.lines().find_map(|line| line.strip_prefix(before))?;
            serde_json::from_str(json.strip_suffix(after)?).ok()
        };
        Ok(self.is_ours(text).then(|| words().unwrap_or_default()))
    }

    fn add(&self, text: &str, words: &[String]) -> Result<String> {
        if !text.is_empty() && !self.is_ours(text) {
            return Err(Error::failed("chronicle did not write it").hint("give it another name"));
        }
        Ok(self.0.replace(PLACEHOLDER, &serde_json::to_string(words)?))
    }

    fn remove(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }
}
