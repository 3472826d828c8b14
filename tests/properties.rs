//! Random bytes and numbers give the same result in the reference and in the real programs, for any block size
//! and thread count. `PROPTEST_CASES` sets the number of cases.

#[allow(dead_code, reason = "other tests use the rest")]
mod reference;

use bstr::ByteSlice;
use mapjoin::cli::process::BufferSizes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use reference::reader::{DELIMITERS, Dialect};
use reference::{ProgramOutput, RunConfig, number, split_args};

fn arb_run_config() -> impl Strategy<Value = RunConfig> {
    let buffer_sizes = (prop_oneof![1..40usize, 40..400usize, Just(1 << 18)], select(vec![0, 2000, 1 << 24]));
    (vec(1..200usize, 0..3), 1..5usize, buffer_sizes).prop_map(|(read_sizes, threads, (block_bytes, ranking_bytes))| {
        RunConfig { read_sizes, threads, buffer_sizes: BufferSizes { block_bytes, ranking_bytes } }
    })
}

fn arb_dialect() -> impl Strategy<Value = Dialect> {
    (select(&DELIMITERS[..]), any::<[bool; 3]>(), 1..4usize, any::<Option<Index>>(), select(vec![0, 3, 9999, 9999]))
        .prop_map(|(delimiter, [quoted, escapes, ragged], width, greedy, max_bad_rows)| Dialect {
            delimiter,
            quoted,
            escapes,
            width,
            greedy: greedy.map(|greedy| greedy.index(width)),
            ragged,
            max_bad_rows,
        })
}

/// Generates bytes in which the parser's special sequences are common. `D` is a placeholder for the delimiter.
fn arb_input_bytes() -> impl Strategy<Value = Vec<u8>> {
    let common = vec![
        "D",
        "D",
        "D",
        "\n",
        "\n",
        "a",
        "word",
        "D\"x\"D",
        "\n\"yDy\"",
        "a long run of plain text that crosses a chunk's border",
    ];
    let rare = vec![
        "\"",
        "\"\"",
        "\r",
        "\r\n",
        "\t",
        " ",
        ":",
        ",",
        "\\",
        "\u{feff}",
        "\0",
        "D\"two\r\nlines\"D",
        "\x10\x14\x10\x01",
    ];
    let token = prop_oneof![12 => select(common).prop_map(Vec::from), 4 => select(rare).prop_map(Vec::from), 1 => vec(any::<u8>(), 1..3)];
    vec(token, 0..120).prop_map(|tokens| tokens.concat())
}

fn expect_success(result: ProgramOutput) -> Vec<u8> {
    assert_eq!(result.status, 0, "{}", result.stderr);
    result.stdout
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2003), failure_persistence: None, cases: ProptestConfig::default().cases * 4, ..ProptestConfig::default() })]

    #[test]
    fn parser_matches_the_reference_on_any_bytes(dialect in arb_dialect(), bytes in arb_input_bytes(), config in arb_run_config()) {
        dialect.check_parsing(&bytes.replace("D", dialect.delimiter), &config);
    }

    #[test]
    fn detection_is_independent_of_read_sizes(bytes in arb_input_bytes(), delimiter in select(&DELIMITERS[..]), first in arb_run_config(), second in arb_run_config(),
        args in select(vec!["", "-H", "--ragged --select 2", "-H --max-bad-rows 99", "--columns a,b+ --max-bad-rows 99", "--encoding gbk --max-bad-rows 99", "--explain"])) {
        let [first, second] = [first, second].map(|config| RunConfig { threads: if args == "--explain" { 1 } else { config.threads }, ..config }.run_mapper(&split_args(args), &[], &bytes.replace("D", delimiter)));
        assert_eq!((first.status, &first.stderr), (second.status, &second.stderr));
        assert!(first.status != 0 || first.stdout == second.stdout);
    }

    #[test]
    fn the_reducer_ranks_any_bytes_as_text(bytes in arb_input_bytes(), limit in 1..20usize, config in arb_run_config()) {
        let bytes = [b"\n", &bytes.replace("D", "\t").replace("\x10", "")[..]].concat();
        let all = bytes.split(|byte| b"\r\n".contains(byte)).map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
        let mut rows: Vec<_> = all.map(|line| match line.split_once_str("\t") { Some((key, b"")) => (key, key), Some((key, _)) => (key, line), None => (line, line) }).collect();
        rows.retain(|(key, _)| !key.is_empty());
        rows.sort_by(|left, right| right.0.cmp(left.0).then(left.1.cmp(right.1)));
        let expected: Vec<_> = rows.iter().take(limit).flat_map(|(_, line)| [line, &b"\n"[..]].concat()).collect();
        assert_eq!(expect_success(config.run_reducer(&split_args(&format!("--text -n {limit}")), &[], &bytes)).as_bstr(), expected.as_bstr());
    }

    #[test]
    fn numbers_are_ordered_and_summed_exactly(config in arb_run_config(), texts in prop_oneof![
        vec(r" ?[-+]?(0{0,3}|9{14,16}|10{14,16})[019]{0,2}(\.(0{0,2}|0{13,16})[015]{0,2})?", 0..12),
        vec(r"[-+]?[0-9]{0,20}(\.[0-9]{0,20})?([eE][-+]?(1[23])?[0-9])?", 0..8),
        vec(r"[-+.0-9e /:é]{0,18}", 0..20),
    ]) {
        number::check_numbers(&texts.into_iter().map(String::into_bytes).collect::<Vec<_>>(), &config);
    }
}
