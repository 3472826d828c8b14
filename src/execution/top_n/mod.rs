//! The top N of each partition. Without a partition and a limit, it is a sort.

mod candidates;
mod row_buffer;
mod sort;

use super::batch::Batch;
use super::groups::{GroupKeys, GroupTable, PartialResultBatch};
use crate::logical::RankFunction;
use crate::physical::{AggregateMode, PhysicalTopN};
use crate::vector::hash_table::{HashedKeys, KeySet};
use crate::vector::string::{ScratchArena, StringVector};
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::{Column, ColumnValues, DecimalVector, PhysicalType, StringContentGuarantee, sort_key, take};
use anyhow::Result;
use candidates::TopNCandidateLists;
use row_buffer::{RowBuffer, SortEntry};

/// Each time the row buffer has doubled, it is compacted if at least half of its rows have been evicted.
const MIN_COMPACTION_BYTES: usize = 32 << 10;

pub struct GroupedTopN<'a> {
    plan: &'a PhysicalTopN,
    keys: GroupKeys<'a>,
    lists: TopNCandidateLists,
    /// The sort key suffix, the carried columns and, except in the final phase, the row's input sequence number.
    rows: RowBuffer,
    compaction_threshold: usize,
}

/// A reference to a buffered row that is being output.
#[derive(Clone, Copy)]
struct RankedRow {
    row: u32,
    group: u32,
    /// The rank, the input sequence number or the sort key prefix, depending on the consumer.
    value: i64,
}

impl<'a> GroupedTopN<'a> {
    pub fn new(plan: &'a PhysicalTopN) -> Self {
        let mut types = vec![PhysicalType::Text];
        types.extend(plan.payload.iter().map(|column| column.physical_type));
        if !matches!(plan.mode, AggregateMode::Final) {
            types.push(PhysicalType::Number);
        }
        let tie_break = plan.payload.iter().position(|&column| Some(column) == plan.tie_break).map(|index| index + 1);
        Self {
            plan,
            keys: GroupKeys::new(&plan.partition),
            lists: TopNCandidateLists::new(plan.limit, plan.rank_function),
            rows: RowBuffer::new(&types, tie_break),
            compaction_threshold: MIN_COMPACTION_BYTES,
        }
    }

    fn compute_prefixes(&self, batch: &mut Batch) -> Vec<SortKeyPrefix> {
        let first = &self.plan.order[0];
        sort_key::encode_prefixes(batch.get_column(first.column), first.direction)
    }

    /// The columns that `self.rows` stores for `batch`.
    fn build_buffer_columns<'batch>(
        &self,
        batch: &mut Batch<'batch>,
        prefixes: &[SortKeyPrefix],
    ) -> Vec<Column<'batch>> {
        let keys = Vec::from_iter(self.plan.order.iter().map(|key| (batch.get_column(key.column), key.direction)));
        let mut columns = vec![
            ColumnValues::Text(
                sort_key::encode_suffixes(&keys, prefixes, batch.scratch),
                StringContentGuarantee::Arbitrary,
            )
            .into(),
        ];
        columns.extend(batch.get_columns(&self.plan.payload));
        if !matches!(self.plan.mode, AggregateMode::Final) {
            columns.push(ColumnValues::Number(DecimalVector::from_integers(batch.get_sequence_numbers())).into());
        }
        columns
    }

    /// Buffers the rows of `columns` in `selection`, and inserts each into its group's candidate list.
    fn insert_candidates(
        &mut self,
        groups: &[u32],
        prefixes: &[SortKeyPrefix],
        mut columns: Vec<Column>,
        mut selection: Vec<u32>,
    ) -> Result<()> {
        selection.retain(|&row| {
            !self.lists.is_rejected_by_tie_break(
                groups[row as usize],
                prefixes[row as usize],
                &self.rows,
                &columns,
                row as usize,
            )
        });
        if selection.len() < prefixes.len() {
            columns = columns.iter().map(|column| column.take(&selection)).collect();
        }
        let first_row = self.rows.append(columns)?;
        let entries =
            selection.iter().zip(first_row..).map(|(&index, row)| SortEntry { prefix: prefixes[index as usize], row });
        self.lists.insert_entries(&take(groups, &selection), entries, &self.rows)?;
        if self.plan.limit.is_some() && self.rows.memory_size() >= self.compaction_threshold {
            if self.lists.len() <= self.rows.len() / 2 {
                self.rows.retain_rows(&self.lists.renumber_rows(self.rows.len()))?;
            }
            self.compaction_threshold = MIN_COMPACTION_BYTES + 2 * self.rows.memory_size();
        }
        Ok(())
    }

    /// Calls `emit` for each batch of `output_rows`, with the group keys, the buffered columns and the `value` column.
    fn for_each_batch(
        &self,
        mut output_rows: impl Iterator<Item = RankedRow>,
        mut emit: impl for<'b> FnMut(StringVector<'b>, Vec<Column<'b>>, Column<'b>) -> Result<()>,
    ) -> Result<()> {
        let keys = self.keys.set.keys();
        let longest_key = keys.spans.iter().map(|key| key.len()).max().unwrap_or(0);
        let mut batch = Vec::new();
        loop {
            batch.clear();
            output_rows.by_ref().take(self.rows.compute_max_batch_rows(longest_key)).for_each(|row| batch.push(row));
            if batch.is_empty() {
                return Ok(());
            }
            let scratch = ScratchArena::default();
            let keys = keys.take(&Vec::from_iter(batch.iter().map(|row| row.group)));
            let columns = self.rows.take(&Vec::from_iter(batch.iter().map(|row| row.row)), &scratch);
            let numbers =
                ColumnValues::Number(DecimalVector::from_integers(batch.iter().map(|row| row.value).collect()));
            emit(keys, columns, numbers.into())?;
        }
    }

    fn clear(&mut self) {
        self.keys.set.clear();
        self.lists.clear();
        self.rows.clear();
        self.compaction_threshold = MIN_COMPACTION_BYTES;
    }

    /// The candidate rows, with their sort key prefixes.
    fn iter_rows_with_prefixes(&self) -> impl Iterator<Item = RankedRow> {
        self.lists.iter().flat_map(|(group, list)| {
            list.iter().map(move |entry| RankedRow { row: entry.row, group, value: entry.prefix.into() })
        })
    }

    /// The candidate rows, with their ranks. The lists must be sorted.
    fn iter_rows_with_ranks(&self) -> impl Iterator<Item = RankedRow> {
        self.lists.iter().flat_map(move |(group, list)| {
            let mut rank = 0;
            list.iter().enumerate().map(move |(index, entry)| {
                let is_peer = || index > 0 && self.rows.compare_keys(&list[index - 1], entry).is_eq();
                rank = match self.plan.rank_function {
                    RankFunction::Rank | RankFunction::DenseRank if is_peer() => rank,
                    RankFunction::DenseRank => rank + 1,
                    RankFunction::RowNumber | RankFunction::Rank => index as i64 + 1,
                };
                RankedRow { row: entry.row, group, value: rank }
            })
        })
    }

    /// The candidate rows in input order, with their sequence numbers.
    fn iter_in_input_order(&self) -> impl Iterator<Item = RankedRow> {
        let sequence_numbers = self.rows.last_column().into_decimals();
        let sequence_numbers = sequence_numbers.as_i64_mantissas().expect("the values fit in i64");
        let mut output_rows = Vec::from_iter(
            self.iter_rows_with_prefixes().map(|row| RankedRow { value: sequence_numbers[row.row as usize], ..row }),
        );
        output_rows.sort_unstable_by_key(|row| (row.value, row.row));
        output_rows.into_iter()
    }
}

impl GroupTable for GroupedTopN<'_> {
    fn consume_batch(&mut self, mut batch: Batch) -> Result<()> {
        let groups = self.keys.assign_group_ids(&mut batch)?;
        let prefixes = self.compute_prefixes(&mut batch);
        let candidates = self.lists.select_candidates(&groups, self.keys.set.len(), &prefixes);
        if candidates.is_empty() {
            return Ok(());
        }
        batch.retain_rows(&candidates);
        let prefixes = take(&prefixes, &candidates);
        let columns = self.build_buffer_columns(&mut batch, &prefixes);
        self.insert_candidates(&take(&groups, &candidates), &prefixes, columns, (0..prefixes.len() as u32).collect())
    }

    fn convert_to_partials<'a>(&self, mut batch: Batch<'a>) -> PartialResultBatch<'a> {
        let prefixes = self.compute_prefixes(&mut batch);
        let mut columns = self.build_buffer_columns(&mut batch, &prefixes);
        columns.push(
            ColumnValues::Number(DecimalVector::from_integers(prefixes.into_iter().map(i64::from).collect())).into(),
        );
        PartialResultBatch { keys: self.keys.encode_keys(&mut batch), columns }
    }

    fn convert_to_results<'a>(&self, batch: &mut Batch<'a>) -> Vec<Column<'a>> {
        let mut columns = batch.get_columns(&[&self.plan.partition[..], &self.plan.payload].concat());
        columns.push(Column::new_null(PhysicalType::Number, batch.len()));
        columns
    }

    fn get_partial_types(&self) -> Vec<PhysicalType> {
        self.rows.column_types().chain([PhysicalType::Number]).collect()
    }

    fn merge(&mut self, PartialResultBatch { keys, mut columns }: PartialResultBatch) -> Result<()> {
        let prefixes = columns.pop().expect("the last column holds the prefixes").into_decimals();
        let prefixes = Vec::from_iter(
            prefixes
                .as_i64_mantissas()
                .expect("the values fit in i64")
                .iter()
                .map(|&prefix| SortKeyPrefix::from(prefix)),
        );
        let groups = self.keys.set.intern_keys(&keys)?;
        let candidates = self.lists.select_candidates(&groups, self.keys.set.len(), &prefixes);
        self.insert_candidates(&groups, &prefixes, columns, candidates)
    }

    fn key_set_mut(&mut self) -> &mut KeySet {
        &mut self.keys.set
    }

    fn drain_partials(&mut self, emit: &mut dyn FnMut(PartialResultBatch) -> Result<()>) -> Result<()> {
        self.lists.finalize_lists(&self.rows, |_| {});
        self.for_each_batch(self.iter_rows_with_prefixes(), |keys, mut columns, prefixes| {
            columns.push(prefixes);
            emit(PartialResultBatch { keys: HashedKeys::new(keys), columns })
        })?;
        self.clear();
        Ok(())
    }

    fn drain_results(&mut self, threads: usize, emit: &mut dyn FnMut(Vec<Column>) -> Result<()>) -> Result<()> {
        let is_final = matches!(self.plan.mode, AggregateMode::Final);
        self.lists.finalize_lists(&self.rows, |list| {
            if is_final {
                sort::sort_entries(list, &self.rows, threads);
            }
        });
        let emit_results = |keys: StringVector, buffered: Vec<Column>, ranks: Column| {
            let mut columns = self.keys.decode_keys(keys);
            columns.extend(buffered.into_iter().skip(1).take(self.plan.payload.len()));
            columns.push(ranks);
            emit(columns)
        };
        if is_final {
            self.for_each_batch(self.iter_rows_with_ranks(), emit_results)?;
        } else {
            // A combiner's output is not sorted again, so it must preserve the input order.
            self.for_each_batch(self.iter_in_input_order(), emit_results)?;
        }
        self.clear();
        Ok(())
    }

    fn len(&self) -> usize {
        self.keys.set.len()
    }

    /// The rows and the lists count twice, because compaction copies the rows and a drain copies the lists.
    fn memory_size(&self) -> usize {
        self.keys.set.memory_size() + 2 * (self.lists.memory_size() + self.rows.memory_size())
    }

    fn get_threshold(&self) -> Option<SortKeyPrefix> {
        self.lists.get_first_group_threshold().filter(|_| self.plan.partition.is_empty())
    }
}
