//! The reducer in isolation: its top N, its counts and its exit status.

use crate::file::format_lines;
use crate::program_output::{MISSING_VALUE, SKIPPED};
use crate::query::Row;
use crate::reference::RunConfig;
use crate::strategies::{self, VALUE_COLUMN, ValueDomain, WIDTH};
use crate::top_n::TopNSpec;
use proptest::prelude::*;

/// Generates rows with a second value appended, so that a product has two factors, and top N options for them.
fn arb_rows_and_top_n(values: ValueDomain) -> impl Strategy<Value = (Vec<Row>, TopNSpec)> {
    let rows = strategies::arb_rows(values, 80).prop_map(|mut rows| {
        strategies::replace_separators(&mut rows);
        let second_values: Vec<String> = rows.iter().rev().map(|row| row[VALUE_COLUMN].clone()).collect();
        for (row, value) in rows.iter_mut().zip(second_values) {
            row.push(value);
        }
        rows
    });
    (rows, strategies::arb_top_n(values.value_format, (0..WIDTH).chain([VALUE_COLUMN]).collect()))
}

fn check_reducer(rows: &[Row], top_n: &TopNSpec, config: &RunConfig) {
    let expected = top_n.run(rows);
    let run =
        |max_bad_rows| config.run_reducer(&top_n.build_reducer_args(max_bad_rows), &[], format_lines(rows).as_bytes());
    if expected.unreadable > 0 {
        run(expected.unreadable - 1).assert_data_error();
    }
    let result = run(expected.unreadable);
    assert_eq!(result.expect_stdout(), format_lines(&expected.rows));
    assert!(result.stderr.lines().count() <= 1, "{}", result.stderr);
    assert_eq!(result.parse_row_count(SKIPPED), expected.unreadable, "{}", result.stderr);
    assert_eq!(result.parse_row_count(MISSING_VALUE), expected.missing_value_count, "{}", result.stderr);
}

proptest! {
    #![proptest_config(crate::build_proptest_config(3))]

    #[test]
    fn top_n_matches_the_reference_and_skipped_rows_are_counted(
        (rows, top_n) in strategies::arb_value_domain().prop_flat_map(arb_rows_and_top_n),
        config in strategies::arb_run_config(),
    ) {
        check_reducer(&rows, &top_n, &config);
    }
}
