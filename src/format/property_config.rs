//! The configuration that the property tests share.

use proptest::test_runner::{Config, RngSeed};

/// Returns a configuration with a fixed seed, so that every run tests the same cases.
pub fn create_seeded_config() -> Config {
    Config {
        cases: 256,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
