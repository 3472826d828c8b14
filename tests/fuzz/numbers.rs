//! Compares the number parser with arbitrary-precision rationals. Each line is a value.
#![no_main]

#[allow(dead_code)]
#[path = "../reference/mod.rs"]
mod reference;

use mapjoin::cli::process::BufferSizes;
use reference::RunConfig;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let texts: Vec<_> = data.split(|&byte| byte == b'\n').map(Vec::from).collect();
    reference::number::check_numbers(
        &texts,
        &RunConfig {
            read_sizes: vec![4096],
            threads: 1,
            buffer_sizes: BufferSizes { block_bytes: 4096, ..BufferSizes::default() },
        },
    );
});
