//! What a vectorised kernel uses to build its result and to report row errors.

use crate::error::Error;
use crate::error::diagnostics::{Counter, RowError};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use crate::vector::value::ValueClass;
use crate::vector::{Column, ColumnValues, DecimalVector, NullMask, StringContentGuarantee};

/// A kernel's state for one batch.
pub struct KernelContext<'a> {
    pub scratch: &'a ScratchArena,
    pub row_count: usize,
    /// The result's NULL mask. Initially it is the union of the arguments' masks.
    pub nulls: NullMask,
    /// Only a function that is declared `with_errors` may add to these.
    pub diagnostics: BatchDiagnostics,
    /// If false, a failing row is only set to NULL.
    pub(super) can_fail: bool,
    /// Whether the result's NULL rows still have to be set to empty, zero or false.
    pub(super) clears_null_rows: bool,
}

impl<'a> KernelContext<'a> {
    /// Makes `column` the result, with its own NULL mask. The values in its NULL rows are not cleared.
    pub fn set_result_column(&mut self, column: Column<'a>) -> ColumnValues<'a> {
        self.nulls = column.nulls;
        self.clears_null_rows = false;
        column.values
    }

    pub fn set_null(&mut self, row: usize) {
        self.nulls.set_null(row, self.row_count);
    }

    /// Reports a row error and sets `row` to NULL. A row that is already NULL is not reported.
    #[cold]
    pub fn report_bad_row<E: Into<Error>>(&mut self, row: usize, error: impl FnOnce() -> E) {
        self.report_error(row, || RowError::new_bad_row(error()));
    }

    /// Like `report_bad_row`, but fatal. It is for a valid row that contradicts the inferred schema, and so must not be
    /// skipped.
    #[cold]
    pub fn abort_query<E: Into<Error>>(&mut self, row: usize, error: impl FnOnce() -> E) {
        self.report_error(row, || RowError::new_fatal(error()));
    }

    fn report_error(&mut self, row: usize, row_error: impl FnOnce() -> RowError) {
        if self.can_fail && !self.nulls.is_null(row) {
            self.diagnostics.errors.push((row, row_error()));
        }
        self.set_null(row);
    }

    #[inline]
    pub fn build_boolean_column(&self, test: impl FnMut(usize) -> bool) -> ColumnValues<'a> {
        ColumnValues::Boolean((0..self.row_count).map(test).collect())
    }

    #[inline]
    pub fn build_integers(&self, compute: impl FnMut(usize) -> i64) -> ColumnValues<'a> {
        ColumnValues::Number(DecimalVector::from_integers((0..self.row_count).map(compute).collect()))
    }

    /// A row for which `compute` returns `None` fails with `error_message`.
    #[inline]
    pub fn try_build_integers(
        &mut self,
        compute: impl Fn(usize) -> Option<i64>,
        error_message: impl Fn(usize) -> String,
    ) -> ColumnValues<'a> {
        // The first loop has no calls, so it can be vectorised.
        let mut any_fails = false;
        let integers = Vec::from_iter((0..self.row_count).map(|row| {
            let integer = compute(row);
            any_fails |= integer.is_none();
            integer.unwrap_or(0)
        }));
        if any_fails {
            for row in (0..self.row_count).filter(|&row| compute(row).is_none()) {
                self.report_bad_row(row, || error_message(row));
            }
        }
        ColumnValues::Number(DecimalVector::from_integers(integers))
    }

    /// A row that is infinite or NaN fails.
    pub fn build_doubles(&mut self, mut doubles: Vec<f64>, function: &str) -> ColumnValues<'a> {
        for (row, double) in doubles.iter_mut().enumerate().filter(|(_, double)| !double.is_finite()) {
            *double = 0.0;
            self.report_bad_row(row, || format!("{function} returns NaN or overflows DOUBLE"));
        }
        ColumnValues::Number(DecimalVector::from_double_bits(doubles))
    }

    #[inline]
    pub fn build_strings(&self, write: impl FnMut(usize, &mut PaddedBuffer)) -> ColumnValues<'a> {
        ColumnValues::Text(self.scratch.build_strings_per_row(self.row_count, write), StringContentGuarantee::Arbitrary)
    }

    /// Returns a byte range of each string, without copying.
    #[inline]
    pub fn slice_strings(
        &self,
        column: Column<'a>,
        mut range: impl FnMut(usize, &[u8]) -> std::ops::Range<usize>,
    ) -> ColumnValues<'a> {
        let ColumnValues::Text(StringVector { text, mut spans }, content) = column.values else {
            unreachable!("expected a string column")
        };
        for (row, span) in spans.iter_mut().enumerate() {
            let range = range(row, &text[span.range()]);
            *span = Span::new(span.start as usize + range.start, span.start as usize + range.end);
        }
        ColumnValues::Text(StringVector { text, spans }, content)
    }
}

/// Errors and counter updates for one batch, by row index. The executor maps the indices to input lines.
#[derive(Default)]
pub struct BatchDiagnostics {
    /// The executor drops these rows.
    pub errors: Vec<(usize, RowError)>,
    pub counts: Vec<CounterUpdate>,
    /// Whether this thread's first sort key was a number or a date. It persists across batches.
    pub sort_key_class: Option<ValueClass>,
}

/// The rows of a batch that increment one counter.
pub struct CounterUpdate {
    pub counter: Counter,
    pub row_count: usize,
    pub first_row: usize,
    pub example: String,
}

impl BatchDiagnostics {
    /// Counts `row` under `counter`. Calls must be in ascending row order.
    pub fn increment_counter(&mut self, counter: Counter, row: usize, example: impl FnOnce() -> String) {
        match self.counts.iter_mut().find(|update| update.counter == counter) {
            Some(update) => update.row_count += 1,
            None => self.counts.push(CounterUpdate { counter, row_count: 1, first_row: row, example: example() }),
        }
    }
}

/// Converts `arguments` to an array. Panics unless there are exactly `N`.
pub fn unpack_arguments<const N: usize>(arguments: Vec<Column>) -> [Column; N] {
    arguments.try_into().unwrap_or_else(|_| unreachable!("the function requires {N} arguments"))
}

pub fn into_integers(column: Column) -> Vec<i64> {
    column.into_decimals().into_integers()
}

pub fn into_doubles(column: Column) -> Vec<f64> {
    column.into_decimals().into_doubles_from_bits()
}
