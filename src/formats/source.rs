//! The interface between the executor and the input formats.
//!
//! A `DataSource` yields one `BlockSource` for each file or byte range. Each scan thread has a `BlockDecoder`, which
//! claims the source's next block and decodes it to a `Block`. Every method covers a block or a batch of rows, so
//! dynamic dispatch never happens per row. In a format without lines, each row counts as one line.

use super::ColumnSource;
use super::tally::TallySignature;
use crate::error::diagnostics::{BadRowLimits, Diagnostics};
use crate::vector::string::{ScratchArena, StringVector};
use crate::vector::{Column, DecimalVector, PhysicalType};
use anyhow::Result;

/// One input of a plan: a sequence of files or byte ranges that have the same columns.
pub trait DataSource {
    /// Sets the scan's thread count, which bounds prefetching. The source spawns no thread before this call.
    fn set_thread_count(&mut self, thread_count: usize);

    /// Opens the next file or byte range. The previous one must have been read to its end.
    fn open_next_split(&mut self) -> Result<Option<Box<dyn BlockSource>>>;

    fn bad_row_limits(&self) -> BadRowLimits;

    /// The diagnostics for the rows read so far.
    fn diagnostics_mut(&mut self) -> &mut Diagnostics;
}

/// One file or byte range, as a sequence of blocks that threads decode concurrently.
pub trait BlockSource: Sync {
    /// The name of the file in messages.
    fn display_name(&self) -> &str;

    /// The number of lines before the first block, such as a header.
    fn skipped_line_count(&self) -> u64;

    /// Whether all blocks have been claimed.
    fn is_exhausted(&self) -> bool;

    /// Creates the decoder of one thread.
    fn create_decoder(&self) -> Box<dyn BlockDecoder + '_>;

    /// Fails if the source ended within a row. Called after all blocks have been decoded, with the total `line_count`,
    /// which includes the skipped lines.
    fn validate_end_of_input(&self, line_count: u64) -> Result<()>;
}

/// Reads blocks on one thread, and reuses its buffers between them.
pub trait BlockDecoder {
    /// Claims the source's next block, whose 0-based index is `block_index`. The caller serialises the claims of all
    /// decoders, so this does only the sequential part of the work. `decode_block` reports any error.
    fn claim_block(&mut self, block_index: u64);

    /// Reads and decodes the claimed block, and records its row errors in `diagnostics`, which must be empty.
    ///
    /// It may wait for the decoders of earlier blocks, so every claim must be followed by this call.
    fn decode_block(&mut self, diagnostics: &mut Diagnostics) -> Result<&dyn Block>;
}

/// Consecutive rows of a source, whose columns are materialised on demand. Each `rows` parameter is a selection of
/// 0-based row indices, in any order and possibly with repeats.
pub trait Block {
    /// The 0-based index of the block in its source.
    fn block_index(&self) -> u64;

    fn row_count(&self) -> usize;

    /// The number of lines, including those that are not rows.
    fn line_count(&self) -> u64;

    /// Materialises the column `source` for `rows`. Strings may borrow from the block or from `scratch`.
    fn read_column<'a>(
        &'a self,
        rows: &[u32],
        source: &ColumnSource,
        physical_type: PhysicalType,
        scratch: &'a ScratchArena,
    ) -> Column<'a>;

    /// The 1-based line number, within the block, of each of `rows`.
    fn get_line_numbers(&self, rows: &[u32]) -> Vec<u32>;

    /// The size in bytes of each of `rows`. An estimate suffices: it bounds the batches of a join or an unnest.
    fn get_row_sizes(&self, rows: &[u32]) -> Vec<u32>;

    /// `false` guarantees that no value contains a space, so join keys need no trimming.
    fn may_contain_spaces(&self) -> bool;

    /// Returns `None` if the format cannot be the input of a reduce phase.
    fn as_shuffle_block(&self) -> Option<&dyn ShuffleBlock>;
}

/// A block of a map phase's output, in which partial aggregates may occur among the rows.
pub trait ShuffleBlock: Block {
    /// The bytes by which the shuffle sorted `rows`: from the start of each row to the end of field `last_field`.
    fn read_shuffle_keys(&self, rows: &[u32], last_field: usize) -> StringVector<'_>;

    /// `false` guarantees that no row is a partial aggregate.
    fn may_contain_partials(&self) -> bool;

    /// Returns whether each of `rows` is a partial aggregate.
    fn find_partials(&self, rows: &[u32]) -> Vec<bool>;

    /// Decodes `rows`, which must all be partial aggregates, with one key column for each of `key_sources`. A row that
    /// is corrupt or does not have `signature` is omitted, and recorded in `diagnostics`.
    fn decode_partials<'a>(
        &'a self,
        rows: &[u32],
        signature: &'a TallySignature,
        key_sources: &[&ColumnSource],
        diagnostics: &mut Diagnostics,
    ) -> DecodedPartialAggregates<'a>;
}

/// The group keys and the aggregate states of a batch of partial aggregates.
pub struct DecodedPartialAggregates<'a> {
    pub keys: Vec<Column<'a>>,
    pub counts: DecimalVector,
    pub sums: DecimalVector,
}
