//! Format detection either returns the generated rows unchanged, or fails and asks for a delimiter.
//!
//! Some files are valid in two formats: `a|b,c` on every line splits at either delimiter, and the manual gives
//! the precedence. Those are not generated.

use crate::file::{Dialect, format_lines};
use crate::query::{Row, escape_value};
use crate::reference::{RunConfig, split_args};
use crate::strategies;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// The values of one column, which all contain the same punctuation.
type Column = &'static [&'static str];

const WORDS: Column = &["pen", "Ink", "墨水", "x1"];
const AMOUNTS: Column = &["1", "-2.5", "300"];
const TIMES: Column = &["10:30", "23:59"];
const PHRASES: Column = &["New York", "San José"];
const TIMESTAMPS: Column = &["2020-03-01 10:30:00", "1999-12-31 23:59:59"];
const COMMAS: Column = &["3,5", "10,25"];
const GENRES: Column = &["Drama|War", "Comedy|Crime"];

/// Values that are inserted in a few rows of any file whose format can represent them.
const OUTLIERS: &[&str] = &["a,b", "a;b;c", "a|b", "a: b", "a b c", "5\" nail", "it's", "a\tb", "two\nlines", ""];

/// Returns columns whose punctuation must not be detected instead of `delimiter`.
fn get_ambiguous_columns(delimiter: &str) -> Vec<Column> {
    match delimiter {
        "\t" | "::" => vec![TIMES, PHRASES, TIMESTAMPS, COMMAS, GENRES],
        "," | ";" | "|" => vec![TIMES, PHRASES, TIMESTAMPS, COMMAS],
        ":" => vec![PHRASES],
        _ => vec![],
    }
}

fn can_represent(dialect: Dialect, value: &str) -> bool {
    let is_lost = value.is_empty() && dialect.delimiter == " ";
    dialect.allows_quotes() || !(is_lost || value.contains(dialect.delimiter) || value.contains('\n'))
}

/// Rows with a unique ID in field 1, and their file format.
#[derive(Clone, Debug)]
struct TestFile {
    dialect: Dialect,
    rows: Vec<Row>,
    has_header: bool,
    has_bom: bool,
    /// Whether the delimiter is the only candidate on most lines, so that detection must succeed.
    is_unambiguous: bool,
}

prop_compose! {
    fn arb_file()(
        dialect in strategies::arb_dialect(&["\t", "::", ",", ";", "|", ":", " "]),
        column_indices in vec(any::<Index>(), 1..5),
        value_indices in vec(any::<[Index; 4]>(), 1..130),
        outliers in vec((any::<Index>(), any::<Index>(), select(OUTLIERS)), 0..6),
        has_header in any::<bool>(),
        has_bom in proptest::bool::weighted(0.2),
    ) -> TestFile {
        let choices = [vec![WORDS, AMOUNTS, WORDS, AMOUNTS], get_ambiguous_columns(dialect.delimiter)].concat();
        let columns: Vec<Column> = column_indices.iter().map(|index| *index.get(&choices)).collect();
        let mut rows = Vec::new();
        for (id, indices) in value_indices.iter().enumerate() {
            let mut row = vec![format!("r{id}")];
            row.extend(columns.iter().zip(indices).map(|(column, index)| index.get(column).to_string()));
            rows.push(row);
        }
        let max_outliers = rows.len() / 4;
        for (row, column, value) in outliers.into_iter().take(max_outliers) {
            if can_represent(dialect, value) {
                row.get_mut(&mut rows)[1 + column.index(columns.len())] = value.into();
            }
        }
        let is_unambiguous = columns.iter().all(|column| [WORDS, AMOUNTS].contains(column));
        TestFile { dialect, rows, has_header, has_bom, is_unambiguous }
    }
}

impl TestFile {
    fn format_file(&self) -> String {
        let mut text = String::new();
        if self.has_bom {
            text.push('\u{feff}');
        }
        if self.has_header {
            let names = ["id", "name", "size", "place", "kind"].map(String::from);
            text += &self.dialect.format_rows(&[names[..self.rows[0].len()].to_vec()]);
        }
        text + &self.dialect.format_rows(&self.rows)
    }

    fn check_detection(&self, is_table: bool, config: &RunConfig) {
        let directory = tempfile::tempdir().unwrap();
        let mut args = Vec::new();
        let mut stdin = self.format_file();
        if is_table {
            let path = directory.path().join("table");
            std::fs::write(&path, self.format_file()).unwrap();
            args = split_args(&format!(r"-d \t --columns _ --table {} --on 1=1", path.display()));
            stdin = self.rows.iter().map(|row| format!("{}\n", row[0])).collect();
        }
        args.extend(self.has_header.then(|| "-H".into()));
        let result = config.run_mapper(&args, &[], stdin.as_bytes());

        let requests_delimiter =
            result.status != 0 && [" -d", "--delimiter"].iter().any(|option| result.stderr.contains(option));
        if requests_delimiter && !self.is_unambiguous {
            return assert_eq!(result.stdout, b"");
        }
        let expected: Vec<Row> =
            self.rows.iter().map(|row| row.iter().map(|value| escape_value(value)).collect()).collect();
        assert_eq!(result.expect_stdout(), format_lines(&expected));
        assert_eq!(result.stderr, "");
    }
}

proptest! {
    #![proptest_config(crate::build_proptest_config(4))]

    #[test]
    fn detection_round_trips_or_requests_a_delimiter(
        file in arb_file(),
        is_table in any::<bool>(),
        config in strategies::arb_run_config(),
    ) {
        file.check_detection(is_table, &config);
    }
}
