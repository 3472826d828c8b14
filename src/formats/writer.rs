//! The interface between the executor and the output formats.

use crate::vector::Column;
use crate::vector::string::{PaddedBuffer, ScratchArena};
use anyhow::Result;

/// Encodes batches in one output format.
///
/// Each thread has its own writer. The executor concatenates the outputs of input blocks in input order, and calls
/// `finish` after a writer's last batch.
pub trait BatchWriter: Send {
    /// Encodes `columns`, which have `row_count` rows each. The writer appends them to `out`, or buffers them.
    fn write_batch<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()>;

    /// Like `write_batch`, for rows that bypassed a partial aggregate or top N. Only a format of partial aggregates
    /// encodes them differently.
    fn write_unaggregated_rows<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        self.write_batch(columns, row_count, scratch, out)
    }

    /// Appends all buffered rows to `out`. A line-oriented format buffers none.
    fn finish(&mut self, _out: &mut PaddedBuffer) -> Result<()> {
        Ok(())
    }

    /// The end offset of each row in `bytes`, the output of one `write_batch`. It is called for a plan with a row
    /// limit, which requires a writer that does not buffer.
    fn find_row_ends(&self, bytes: &[u8]) -> Vec<usize> {
        memchr::memchr_iter(b'\n', bytes).map(|offset| offset + 1).collect()
    }
}
