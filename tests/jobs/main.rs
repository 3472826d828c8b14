//! Random jobs give the same result in the reference and in the real programs, for any file format, block size,
//! thread count, splits, shuffle and stages. `PROPTEST_CASES` sets the number of cases.

#[path = "../reference/query.rs"]
mod query;
#[allow(dead_code, reason = "other tests use the rest")]
#[path = "../reference/mod.rs"]
mod reference;
#[path = "../reference/top_n.rs"]
mod top_n;
#[path = "../reference/value.rs"]
mod value;

mod command;
mod detection;
mod end_to_end;
mod file;
mod key_sizes;
mod mapper;
mod program_output;
mod reducer;
mod strategies;

use proptest::test_runner::{Config, RngSeed};

/// Builds a config with a fixed seed, so that failures are reproducible, and `case_multiplier` times the cases.
fn build_proptest_config(case_multiplier: u32) -> Config {
    let defaults = Config::default();
    Config {
        rng_seed: RngSeed::Fixed(2003),
        failure_persistence: None,
        cases: defaults.cases * case_multiplier,
        ..defaults
    }
}
