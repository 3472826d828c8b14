//! The interface that aggregates and top N share: both keep state for each group of rows.

use super::batch::Batch;
use crate::expr::ColumnRef;
use crate::vector::hash_table::{HashedKeys, KeySet};
use crate::vector::string::{ScratchArena, StringVector};
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::{Column, PhysicalType, row_encoding};
use anyhow::Result;

/// Partial results with their group keys, in transit from one `GroupTable` to another.
pub struct PartialResultBatch<'a> {
    pub keys: HashedKeys<'a>,
    pub columns: Vec<Column<'a>>,
}

/// The groups of one thread or one partition.
pub trait GroupTable: Send {
    fn consume_batch(&mut self, batch: Batch) -> Result<()>;

    /// Converts each row of `batch` to a partial result, without grouping.
    fn convert_to_partials<'a>(&self, batch: Batch<'a>) -> PartialResultBatch<'a>;

    /// Converts each row of `batch` to the partial-phase output of `drain_results` for a single-row group.
    fn convert_to_results<'a>(&self, batch: &mut Batch<'a>) -> Vec<Column<'a>>;

    /// The column types of a `PartialResultBatch`.
    fn get_partial_types(&self) -> Vec<PhysicalType>;

    fn merge(&mut self, partials: PartialResultBatch) -> Result<()>;

    fn key_set_mut(&mut self) -> &mut KeySet;

    /// Empties the table into `emit` as partial results, for another table to merge.
    fn drain_partials(&mut self, emit: &mut dyn FnMut(PartialResultBatch) -> Result<()>) -> Result<()>;

    /// Empties the table into `emit` as the operator's output columns.
    fn drain_results(&mut self, threads: usize, emit: &mut dyn FnMut(Vec<Column>) -> Result<()>) -> Result<()>;

    fn len(&self) -> usize;

    fn memory_size(&self) -> usize;

    /// The top-N threshold, if any. A row with a greater sort key prefix cannot be in the result.
    fn get_threshold(&self) -> Option<SortKeyPrefix> {
        None
    }
}

/// Assigns dense group IDs to keys, from 0 and in insertion order.
pub struct GroupKeys<'a> {
    columns: &'a [ColumnRef],
    pub set: KeySet,
}

/// Encodes `columns` into one key for each of `rows` rows. With no columns, all keys are empty.
pub fn encode_group_keys<'a>(columns: Vec<Column<'a>>, rows: usize, scratch: &'a ScratchArena) -> HashedKeys<'a> {
    HashedKeys::new(if columns.is_empty() {
        StringVector::new_empty(rows)
    } else {
        row_encoding::encode_keys(columns, scratch)
    })
}

impl<'a> GroupKeys<'a> {
    pub fn new(columns: &'a [ColumnRef]) -> Self {
        Self { columns, set: KeySet::with_ids() }
    }

    pub fn encode_keys<'batch>(&self, batch: &mut Batch<'batch>) -> HashedKeys<'batch> {
        encode_group_keys(batch.get_columns(self.columns), batch.len(), batch.scratch)
    }

    /// Returns the group ID of each row of `batch`, and inserts new keys.
    pub fn assign_group_ids(&mut self, batch: &mut Batch) -> Result<Vec<u32>> {
        if self.columns.is_empty() && self.set.len() == 1 {
            return Ok(vec![0; batch.len()]);
        }
        self.set.intern_keys(&self.encode_keys(batch))
    }

    /// Decodes `keys` into the key columns.
    pub fn decode_keys<'keys>(&self, keys: StringVector<'keys>) -> Vec<Column<'keys>> {
        row_encoding::decode_keys(keys, &Vec::from_iter(self.columns.iter().map(|column| column.physical_type)))
    }
}
