//! Compares the row scanner with the reference parser. The first bytes select the options.
#![no_main]

#[allow(dead_code)]
#[path = "../reference/mod.rs"]
mod reference;

use mapjoin::cli::process::BufferSizes;
use reference::RunConfig;
use reference::reader::{DELIMITERS, Dialect, Markers};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((options, bytes)) = data.split_first_chunk() else { return };
    let [delimiter, flags, width, greedy, block] = options.map(usize::from);
    let (width, flag) = (width % 4 + 1, |bit: usize| flags >> bit & 1 == 1);
    let dialect = Dialect {
        delimiter: DELIMITERS[delimiter % DELIMITERS.len()],
        quoted: flag(0),
        escapes: flag(1),
        width,
        greedy: flag(2).then_some(greedy % width),
        ragged: flag(3),
        max_bad_rows: if flag(4) { 0 } else { 9999 },
    };
    let markers = Markers {
        comment: if flag(5) { "#" } else { "" },
        row_end: if flag(6) { dialect.delimiter } else { "" },
        null: if flag(7) { "a" } else { "" },
    };
    dialect.check_parsing_with_markers(
        bytes,
        &markers,
        &RunConfig {
            read_sizes: vec![4096],
            threads: 1,
            buffer_sizes: BufferSizes { block_bytes: block * 4 + 1, ..BufferSizes::default() },
        },
    );
});
