//! Comments, row terminators and NULL markers are parsed as in the reference, in combination with every other
//! option, block size and thread count.

#[allow(dead_code)]
mod reference;

use mapjoin::cli::process::BufferSizes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use reference::RunConfig;
use reference::reader::{DELIMITERS, Dialect, Markers};

const PLAIN_FIELDS: &[&str] =
    &["a", "word", "", "nil", "nils", "text that is long enough to cross the border of a chunk"];
const SPECIAL_FIELDS: &[&str] =
    &["#", "#!x", "\"nil\"", "\"x\n#y\"", "\"", " ", "\t", ":", "\\", "\\\n", "\\,", "\\N", "\r\n", "\u{feff}#"];

prop_compose! {
    fn arb_dialect()(delimiter in select(&DELIMITERS[..]), quoted: bool, escapes: bool, ragged: bool, width in 1..4usize, greedy: Option<Index>) -> Dialect {
        Dialect { delimiter, quoted, escapes, width, greedy: greedy.map(|greedy| greedy.index(width)), ragged, max_bad_rows: 9999 }
    }
}

/// Generates a line's fields, whether to resize it to the dialect's width, and whether it has the row terminator.
fn arb_line() -> impl Strategy<Value = (Vec<&'static str>, bool, bool)> {
    let field = prop_oneof![6 => select(PLAIN_FIELDS), 1 => select(SPECIAL_FIELDS)];
    (vec(field, 1..6), prop::bool::weighted(0.8), prop::bool::weighted(0.9))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, cases: ProptestConfig::default().cases * 8, ..ProptestConfig::default() })]

    #[test]
    fn parser_matches_the_reference_with_markers(
        dialect in arb_dialect(),
        lines in vec(arb_line(), 0..20),
        comment in select(vec!["", "#", "#!"]),
        row_end in select(vec![None, None, Some(""), Some("\t")]),
        null in select(vec!["", "nil"]),
        block_bytes in 1..400usize,
        threads in 1..4usize,
    ) {
        let markers = Markers { comment, row_end: row_end.unwrap_or(dialect.delimiter), null };
        let mut text = String::new();
        for (mut fields, is_resized, has_row_end) in lines {
            if is_resized {
                fields.resize(dialect.width, "a");
            }
            text += &fields.join(dialect.delimiter);
            text += if has_row_end { markers.row_end } else { "" };
            text += "\n";
        }
        let config = RunConfig { read_sizes: vec![97], threads, buffer_sizes: BufferSizes { block_bytes, ..BufferSizes::default() } };
        dialect.check_parsing_with_markers(text.as_bytes(), &markers, &config);
    }
}
