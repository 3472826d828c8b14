//! Applies OFFSET and LIMIT to a scan's output, in input order. Input after the last output row has no effect, so the
//! result and the errors do not depend on block boundaries.

use crate::error::diagnostics::Diagnostics;
use std::fmt;
use std::ops::Range;

/// The position of an output row within its block.
pub struct OutputRowPosition {
    /// The line number, within the block, of the input row.
    pub line: u64,
    /// The end offset of the row in the block's output.
    pub end: usize,
}

/// The range of rows that remain to be output, relative to the next row.
pub struct RowLimit(pub Range<usize>);

/// The sentinel error that stops a scan early. It is not a failure.
#[derive(Debug)]
pub struct RowLimitReachedError;

impl fmt::Display for RowLimitReachedError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the limit has been reached")
    }
}

impl std::error::Error for RowLimitReachedError {}

impl RowLimit {
    pub fn is_reached(&self) -> bool {
        self.0.is_empty()
    }

    /// Consumes the next block's `rows`, and returns the byte range to output. If the limit is reached within the
    /// block, discards the `diagnostics` of later lines.
    pub fn consume_rows(&mut self, rows: &[OutputRowPosition], diagnostics: &mut Diagnostics) -> Range<usize> {
        let Range { start, end } = self.0;
        if let Some(last) = rows.get(end - 1) {
            diagnostics.discard_after_line(last.line);
        }
        self.0 = start.saturating_sub(rows.len())..end.saturating_sub(rows.len());
        let get_offset = |row_count: usize| rows[..row_count.min(rows.len())].last().map_or(0, |row| row.end);
        get_offset(start)..get_offset(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::diagnostics::Counter;

    #[test]
    fn limit_range_spans_blocks() {
        let block = [1, 2, 3].map(|line| OutputRowPosition { line, end: 10 * line as usize });
        let mut limit = RowLimit(4..8);
        let ranges = [(); 3].map(|()| (limit.consume_rows(&block, &mut Diagnostics::default()), limit.is_reached()));
        assert_eq!(ranges, [(30..30, false), (10..30, false), (0..20, true)]);
    }

    #[test]
    fn diagnostics_after_the_last_output_row_are_discarded() {
        let block = [2, 4, 6].map(|line| OutputRowPosition { line, end: line as usize });
        let mut diagnostics = Diagnostics::default();
        diagnostics.increment_counter(Counter::EmptyKey, 1, 3, String::new);
        diagnostics.increment_counter(Counter::DuplicateKey, 1, 5, String::new);
        assert_eq!(RowLimit(0..2).consume_rows(&block, &mut diagnostics), 0..4);
        assert_eq!([Counter::EmptyKey, Counter::DuplicateKey].map(|counter| diagnostics.row_count(counter)), [1, 0]);
    }
}
