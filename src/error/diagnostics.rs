//! Counters and row errors. Threads record them per block, and blocks are merged in input order, so that line numbers
//! and first examples do not depend on thread scheduling.

use super::{Error, Hint, SuggestedFix};
use anyhow::{Result, bail};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    BadRow,
    /// Bad rows that count towards `BadRowLimits::values`.
    BadValue,
    Title,
    RepeatedHeader,
    EmptyKey,
    DuplicateKey,
    /// Probe rows with no match in the build side at this index.
    Unmatched(usize),
    /// Input rows and output rows of the filter at this index.
    Tested(usize),
    Passed(usize),
    NoValue,
    /// Input groups and output groups of the top N.
    Ranked,
    Kept,
    /// The classes of the ranked values. Only one of the two may occur in a run.
    Numbers,
    Dates,
}

/// Whether `--max-bad-rows` applies to a row error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    BadRow,
    /// A row that the reduce phase cannot use.
    BadValue,
    Fatal,
}

/// How many bad rows of an input may be skipped.
#[derive(Clone, Copy)]
pub struct BadRowLimits {
    pub rows: u64,
    /// With `None`, bad values count among the bad rows.
    pub values: Option<u64>,
}

/// The reason why a row cannot be processed.
pub struct RowError {
    pub severity: Severity,
    pub error: Error,
}

impl RowError {
    pub fn new_bad_row(error: impl Into<Error>) -> Self {
        Self { severity: Severity::BadRow, error: error.into() }
    }

    pub fn new_fatal(error: impl Into<Error>) -> Self {
        Self { severity: Severity::Fatal, error: error.into() }
    }
}

pub struct CounterValue {
    pub rows: u64,
    /// The line number of the first counted row.
    pub line: u64,
    pub example: String,
    /// The hint of the first row's error.
    pub hint: Hint,
}

impl SummaryEntry {
    /// Returns an entry that has no counter.
    pub fn new_warning(message: String) -> Self {
        Self { counter: String::new(), count: 0, message }
    }

    /// Returns an entry that has no message.
    pub fn from_counter(name: &str, count: u64) -> Self {
        Self { counter: name.into(), count, message: String::new() }
    }
}

impl CounterValue {
    fn new(rows: u64, line: u64, example: String) -> Self {
        Self { rows, line, example, hint: Hint::new() }
    }
}

/// One clause of the summary, or one Hadoop counter.
#[derive(Clone, Debug)]
pub struct SummaryEntry {
    pub counter: String,
    pub count: u64,
    pub message: String,
}

#[derive(Default)]
pub struct Diagnostics {
    counts: BTreeMap<Counter, CounterValue>,
    errors: Vec<(u64, RowError)>,
}

impl Diagnostics {
    /// Adds `rows` to `counter`. Evaluates `example` only if `line` is the counter's earliest line so far.
    pub fn increment_counter(&mut self, counter: Counter, rows: usize, line: u64, example: impl FnOnce() -> String) {
        let count = self.counts.entry(counter).or_insert(CounterValue::new(0, u64::MAX, String::new()));
        count.rows += rows as u64;
        if line < count.line {
            (count.line, count.example) = (line, example());
        }
    }

    #[cold]
    pub fn record_error(&mut self, line: u64, row_error: RowError) {
        // A join may have expanded one input row into many.
        if self.errors.last().is_none_or(|(last, recorded)| (*last, recorded.severity) != (line, row_error.severity)) {
            self.errors.push((line, row_error));
        }
    }

    /// Discards the errors after `line`, and the counters whose first row is after it.
    pub fn discard_after_line(&mut self, line: u64) {
        self.errors.retain(|(error_line, _)| *error_line <= line);
        self.counts.retain(|_, count| count.line <= line);
    }

    pub fn get_counter(&self, counter: Counter) -> Option<&CounterValue> {
        self.counts.get(&counter).filter(|count| count.rows > 0)
    }

    pub fn row_count(&self, counter: Counter) -> u64 {
        self.get_counter(counter).map_or(0, |count| count.rows)
    }

    /// Merges the diagnostics of a block that follows `lines_before` lines of `file`. Fails at the first error that is
    /// fatal or exceeds `limits`.
    pub fn merge_block_diagnostics(
        &mut self,
        block: Diagnostics,
        file: &str,
        lines_before: u64,
        limits: BadRowLimits,
    ) -> Result<()> {
        let mut errors: Vec<_> =
            block.errors.into_iter().map(|(line, row_error)| (lines_before + line, row_error)).collect();
        for (counter, count) in block.counts {
            self.increment_counter_at_line(counter, count.rows, file, lines_before + count.line, &count.example);
        }
        if let (Some(numbers), Some(dates)) = (self.get_counter(Counter::Numbers), self.get_counter(Counter::Dates)) {
            let message =
                format!("numbers ({}) and dates ({}) cannot be ranked together", numbers.example, dates.example);
            let error = Error::invalid_data(message).with_suggestion(SuggestedFix::RankAsText, "to rank by bytes");
            errors.push((numbers.line.max(dates.line), RowError::new_fatal(error)));
        }
        errors.sort_by_key(|(line, row_error)| (*line, row_error.severity != Severity::Fatal));
        errors.dedup_by_key(|(line, _)| *line);
        for (line, RowError { severity, error }) in errors {
            let (counter, limit) = match (severity, limits.values) {
                (Severity::Fatal, _) => bail!(error.with_line(file, line)),
                (Severity::BadValue, Some(limit)) => (Counter::BadValue, limit),
                (Severity::BadValue | Severity::BadRow, _) => (Counter::BadRow, limits.rows),
            };
            match limit {
                _ if self.row_count(counter) < limit => {
                    self.increment_counter_with_error(counter, 1, file, line, error)
                }
                0 => bail!(error.with_line(file, line).with_suggestion(SuggestedFix::MaxBadRows, "to skip such rows")),
                _ => {
                    bail!(error.with_line(file, line).with_prefix(format!("more bad rows than --max-bad-rows {limit}")))
                }
            }
        }
        Ok(())
    }

    /// Combines the totals in `counts` with the examples from the sample run `sample`.
    pub fn from_counts(counts: Vec<(Counter, u64)>, sample: &Diagnostics) -> Self {
        let example = |counter| sample.get_counter(counter).map(|count| count.example.clone()).unwrap_or_default();
        let counts = counts.into_iter().map(|(counter, rows)| (counter, CounterValue::new(rows, 0, example(counter))));
        Self { counts: counts.collect(), errors: Vec::new() }
    }

    /// Adds the counts of `other`, without line numbers or examples.
    pub fn merge_counts(&mut self, other: Diagnostics) {
        other
            .counts
            .into_iter()
            .for_each(|(counter, count)| self.increment_counter(counter, count.rows as usize, 0, String::new));
    }

    /// Adds `rows` to `counter`. Calls must be in input order, since the first one sets the example.
    pub fn increment_counter_at_line(&mut self, counter: Counter, rows: u64, file: &str, line: u64, example: &str) {
        let first = || match example {
            "" => format!("{file}, line {line}"),
            _ => format!("{file}, line {line}: {example}"),
        };
        self.counts.entry(counter).or_insert_with(|| CounterValue::new(0, line, first())).rows += rows;
    }

    /// Like `increment_counter_at_line`, with the example and the hint taken from `error`.
    pub fn increment_counter_with_error(&mut self, counter: Counter, rows: u64, file: &str, line: u64, error: Error) {
        let first = || CounterValue {
            hint: error.hint,
            ..CounterValue::new(0, line, format!("{file}, line {line}: {}", error.message))
        };
        self.counts.entry(counter).or_insert_with(first).rows += rows;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::SourceLocation;
    use Severity::{BadRow, BadValue, Fatal};

    fn build_block(errors: &[(u64, Severity)]) -> Diagnostics {
        let mut block = Diagnostics::default();
        for &(line, severity) in errors {
            block.record_error(line, RowError { severity, error: Error::invalid_data("invalid") });
        }
        block
    }

    #[test]
    fn merging_fails_at_the_first_line_that_exceeds_a_limit() {
        type Case = (&'static [(u64, Severity)], u64, Option<u64>, Result<[u64; 2], u64>);
        // The errors, the two limits, and either the bad row and bad value counts or the failing line.
        let cases: [Case; 8] = [
            (&[], 0, None, Ok([0, 0])),
            (&[(3, BadRow), (1, BadRow)], 0, None, Err(101)),
            (&[(3, BadRow), (1, BadRow)], 1, None, Err(103)),
            (&[(1, BadRow), (2, BadRow), (1, BadRow)], 2, None, Ok([2, 0])),
            (&[(1, BadRow), (1, Fatal)], 9, None, Err(101)),
            (&[(1, BadRow), (2, BadValue)], 1, None, Err(102)),
            (&[(1, BadRow), (2, BadValue)], 1, Some(1), Ok([1, 1])),
            (&[(1, BadRow), (2, BadValue)], 9, Some(0), Err(102)),
        ];
        for (case, (errors, rows, values, expected)) in cases.into_iter().enumerate() {
            let mut total = Diagnostics::default();
            let result =
                total.merge_block_diagnostics(build_block(errors), "a.csv", 100, BadRowLimits { rows, values });
            let actual = result
                .map(|()| [Counter::BadRow, Counter::BadValue].map(|counter| total.row_count(counter)))
                .map_err(|error| error.downcast::<Error>().unwrap().location);
            assert_eq!(
                actual,
                expected.map_err(|line| Some(SourceLocation::Line { file: "a.csv".into(), line })),
                "case {case}"
            );
        }
    }

    #[test]
    fn counts_accumulate_and_keep_the_earliest_example() {
        let mut total = Diagnostics::default();
        for lines_before in [10, 20] {
            let mut block = Diagnostics::default();
            for line in [5, 2, 7] {
                block.increment_counter(Counter::EmptyKey, 2, line, || format!("row {line}"));
            }
            total
                .merge_block_diagnostics(block, "a.csv", lines_before, BadRowLimits { rows: 0, values: None })
                .unwrap();
        }
        let value = total.get_counter(Counter::EmptyKey).unwrap();
        assert_eq!((value.rows, value.line, value.example.as_str()), (12, 12, "a.csv, line 12: row 2"));
    }

    #[test]
    fn numbers_and_dates_in_separate_blocks_are_fatal() {
        let mut total = Diagnostics::default();
        let [first, second] = [(Counter::Dates, 0), (Counter::Numbers, 10)].map(|(counter, lines_before)| {
            let mut block = Diagnostics::default();
            block.increment_counter(counter, 1, 3, String::new);
            total.merge_block_diagnostics(block, "a.csv", lines_before, BadRowLimits { rows: 9, values: None })
        });
        assert!(first.is_ok());
        let error = second.unwrap_err().downcast::<Error>().unwrap();
        assert_eq!(error.location, Some(SourceLocation::Line { file: "a.csv".into(), line: 13 }));
        assert_eq!(error.hint[0].fix, SuggestedFix::RankAsText);
    }

    #[test]
    fn discard_after_keeps_the_given_line() {
        let mut block = build_block(&[(5, BadRow), (6, Fatal)]);
        block.increment_counter(Counter::EmptyKey, 1, 5, String::new);
        block.increment_counter(Counter::NoValue, 1, 6, String::new);
        block.discard_after_line(5);
        assert_eq!(Vec::from_iter(block.errors.iter().map(|(line, _)| *line)), [5]);
        assert_eq!([Counter::EmptyKey, Counter::NoValue].map(|counter| block.row_count(counter)), [1, 0]);
    }
}
