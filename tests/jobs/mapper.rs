//! The mapper in isolation: its rows, their order, its counts and its exit status.

use crate::command::MapperJob;
use crate::file::format_lines;
use crate::program_output::SKIPPED;
use crate::query::MapperOutput;
use crate::reference::{ProgramOutput, RunConfig};
use crate::strategies;
use proptest::prelude::*;

/// Checks the counts that do not depend on top N pushdown.
pub fn check_table_counts(result: &ProgramOutput, expected: &MapperOutput) {
    for (input, table) in (1..).zip(&expected.tables) {
        let skipped = result.parse_row_count(&format!("of t{input} skipped as unreadable"));
        assert_eq!(skipped, table.unreadable, "{}", result.stderr);
        let empty_keys = result.parse_row_count(&format!("of t{input} skipped for an empty key"));
        assert_eq!(empty_keys, table.empty_keys, "{}", result.stderr);
    }
}

/// Checks the counts that hold if every row is probed.
pub fn check_stdin_counts(result: &ProgramOutput, expected: &MapperOutput) {
    assert_eq!(result.parse_row_count(SKIPPED), expected.unreadable, "{}", result.stderr);
    for (input, table) in (1..).zip(&expected.tables) {
        let unmatched = result.parse_row_count(&format!("with no match in t{input}"));
        assert_eq!(unmatched, table.unmatched, "{}", result.stderr);
    }
}

fn check_mapper(job: &MapperJob, config: &RunConfig) {
    let directory = tempfile::tempdir().unwrap();
    let stdin = job.layouts[0].format_file(0, &job.stdin);
    let result = config.run_mapper(&job.build_args(directory.path()), &[], stdin.as_bytes());
    let expected = job.spec.run(&job.stdin);
    if job.spec.exceeds_bad_row_limit(&expected) {
        return result.assert_data_error();
    }
    assert_eq!(result.expect_stdout(), format_lines(&expected.rows));
    assert!(result.stderr.lines().count() <= 1, "{}", result.stderr);
    check_table_counts(&result, &expected);
    check_stdin_counts(&result, &expected);
}

proptest! {
    #![proptest_config(crate::build_proptest_config(4))]

    #[test]
    fn joined_rows_keep_input_order_and_skipped_rows_are_counted(
        job in strategies::arb_value_domain().prop_flat_map(|values| strategies::arb_mapper_job(values, 60)),
        config in strategies::arb_run_config(),
    ) {
        check_mapper(&job, &config);
    }
}
