//! Fuzzes the manifest parser.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use chronicle::manifest::{Config, Environment};
use miette::GraphicalReportHandler;

static ENV: LazyLock<Environment> =
    LazyLock::new(|| Environment::from_vars([("HOME", "/nonexistent"), ("A", "/a")]).unwrap());

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    match Config::parse(&String::from_utf8_lossy(text), Path::new("chronicle.yaml"), &ENV) {
        Ok(config) => {
            assert!(config.tokens.values().all(|path| path.is_absolute()));
            assert!(config.agents.iter().flat_map(|a| &a.root).all(|root| root.is_absolute()));
            assert!(config.remotes.iter().all(|remote| !remote.url.starts_with('-')));
        }
        Err(error) => {
            assert!(!error.problems().is_empty(), "the error lists no problem");
            let rendering = GraphicalReportHandler::new().render_report(&mut String::new(), &error);
            rendering.expect("cannot render the validation error");
        }
    }
});
