//! Hash aggregation. A hash table maps each key to a dense group ID, which indexes each accumulator's states.

use super::batch::Batch;
use super::groups::{GroupKeys, GroupTable, PartialResultBatch};
use crate::expr::ColumnRef;
use crate::functions::accumulators::Accumulator;
use crate::physical::{AggregateExpr, AggregateMode, PhysicalAggregate};
use crate::vector::hash_table::{HashedKeys, KeySet, MAX_RECORD_BYTES};
use crate::vector::string::{ScratchArena, StringVector};
use crate::vector::{Column, ColumnValues, PhysicalType, select_rows};
use anyhow::{Result, ensure};
use std::ops::Range;

const UNKNOWN_GROUP: u32 = u32::MAX;

/// Small integer keys index `group_id_cache` directly, if together they need at most this many bits.
const MAX_PACKED_KEY_BITS: u32 = 18;

pub struct HashAggregate<'a> {
    plan: &'a PhysicalAggregate,
    keys: GroupKeys<'a>,
    accumulators: Vec<Box<dyn Accumulator>>,
    /// The join table whose matched record determines the group, if any.
    determining_table: Option<usize>,
    /// Group IDs, indexed by the dense record ID in `determining_table` or else by the packed integer keys. A hit
    /// avoids encoding and hashing the key.
    group_id_cache: Vec<u32>,
    /// The bit width of each key in a packed cache index.
    key_bits: Vec<u32>,
}

impl<'a> HashAggregate<'a> {
    pub fn new(plan: &'a PhysicalAggregate, determining_table: Option<usize>) -> Self {
        let accumulators =
            plan.aggregates.iter().map(|aggregate_expr| aggregate_expr.function.create_accumulator()).collect();
        Self {
            plan,
            keys: GroupKeys::new(&plan.keys),
            accumulators,
            determining_table,
            group_id_cache: Vec::new(),
            key_bits: vec![0; plan.keys.len()],
        }
    }

    /// Each row's index in `group_id_cache`, or 0 for a row that cannot be cached. `None` if the cache does not apply.
    fn compute_cache_slots(&mut self, batch: &mut Batch) -> Option<Vec<u32>> {
        match self.determining_table {
            Some(table) if batch.matches[table].are_exact => {
                batch.layout.tables[table].compute_dense_ids(&batch.matches[table].records)
            }
            None if !self.plan.is_global
                && self.plan.keys.iter().all(|key| key.physical_type == PhysicalType::Number) =>
            {
                self.pack_integer_keys(batch)
            }
            _ => None,
        }
    }

    /// Bit-packs each row's keys into one integer, plus one. `None` if they need over `MAX_PACKED_KEY_BITS` bits.
    fn pack_integer_keys(&mut self, batch: &mut Batch) -> Option<Vec<u32>> {
        let mut slots = vec![0; batch.len()];
        let mut key_bits = Vec::new();
        for (&key, &bits) in self.plan.keys.iter().zip(&self.key_bits) {
            let Column { values: ColumnValues::Number(numbers), nulls } = batch.get_column(key) else {
                unreachable!("the keys are numeric")
            };
            // NULL is encoded as 0.
            let mut values = numbers.to_u32_indices(&nulls);
            values.iter_mut().for_each(|value| *value = value.saturating_add(1));
            nulls.iter_null_rows().for_each(|row| values[row] = 0);
            let bits = bits.max(u32::BITS - values.iter().fold(0, |all, value| all | value).leading_zeros());
            key_bits.push(bits);
            (key_bits.iter().sum::<u32>() <= MAX_PACKED_KEY_BITS).then_some(())?;
            slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = *slot << bits | value);
        }
        if key_bits != self.key_bits {
            self.group_id_cache.clear();
            self.key_bits = key_bits;
        }
        slots.iter_mut().for_each(|slot| *slot += 1);
        Some(slots)
    }

    fn assign_group_ids(&mut self, batch: &mut Batch) -> Result<Vec<u32>> {
        let Some(rows) = self.compute_cache_slots(batch) else { return self.keys.assign_group_ids(batch) };
        let get_cached_group = |&row: &u32| self.group_id_cache.get(row as usize).copied().unwrap_or(UNKNOWN_GROUP);
        let mut groups = Vec::from_iter(rows.iter().map(get_cached_group));
        if groups.contains(&UNKNOWN_GROUP) {
            let unknown = select_rows(0..groups.len(), |index| groups[index] == UNKNOWN_GROUP);
            for (&index, group) in unknown.iter().zip(self.keys.assign_group_ids(&mut batch.take(&unknown))?) {
                groups[index as usize] = group;
                // Unmatched rows have slot 0, which is never cached.
                if let row @ 1.. = rows[index as usize] as usize {
                    self.group_id_cache.resize(self.group_id_cache.len().max(row + 1), UNKNOWN_GROUP);
                    self.group_id_cache[row] = group;
                }
            }
        }
        Ok(groups)
    }

    fn compute_row_states<'batch>(&self, batch: &mut Batch<'batch>) -> Vec<Column<'batch>> {
        let aggregate_exprs = self.plan.aggregates.iter();
        let get_states = |aggregate_expr: &AggregateExpr| match self.plan.merges_states {
            true => batch.get_columns(&aggregate_expr.states),
            false => aggregate_expr
                .function
                .convert_rows_to_states(batch.get_columns(&aggregate_expr.arguments), batch.len()),
        };
        aggregate_exprs.flat_map(get_states).collect()
    }

    fn merge_states(&mut self, groups: &[u32], states: Vec<Column>) -> Result<()> {
        let mut states = states.into_iter();
        for (aggregate_expr, accumulator) in self.plan.aggregates.iter().zip(&mut self.accumulators) {
            accumulator.merge(groups, self.keys.set.len(), states.by_ref().take(aggregate_expr.states.len()).collect());
            // The states may be stored in one buffer, and span offsets are 32-bit.
            let fits = accumulator.memory_size() <= MAX_RECORD_BYTES;
            ensure!(fits, "the state of an aggregate exceeds the limit of {} MiB", MAX_RECORD_BYTES >> 20);
        }
        Ok(())
    }

    fn get_states<'own>(&'own self, groups: Range<usize>, scratch: &'own ScratchArena) -> Vec<Column<'own>> {
        self.accumulators.iter().flat_map(|accumulator| accumulator.export_states(groups.clone(), scratch)).collect()
    }

    /// Adds the single group of an ungrouped aggregate over no rows. Counts are zero, and other results are NULL.
    fn add_empty_group(&mut self) -> Result<()> {
        let states = self.plan.aggregates.iter().flat_map(|aggregate_expr| {
            let create_null = |column: &ColumnRef| Column::new_null(column.physical_type, 1);
            let mut arguments = Vec::from_iter(aggregate_expr.arguments.iter().map(create_null));
            arguments.extend(arguments.is_empty().then(|| Column::new_null(PhysicalType::Boolean, 1)));
            aggregate_expr.function.convert_rows_to_states(arguments, 1)
        });
        self.merge(PartialResultBatch { keys: HashedKeys::new(StringVector::new_empty(1)), columns: states.collect() })
    }

    /// Calls `visit` with each batch of keys and their group IDs, in insertion order, then clears the table.
    fn drain_batches(&mut self, mut visit: impl FnMut(&Self, StringVector, Range<usize>) -> Result<()>) -> Result<()> {
        let mut start = 0;
        for keys in self.keys.set.iter_batches() {
            let groups = start..start + keys.len();
            start = groups.end;
            visit(self, keys, groups)?;
        }
        self.keys.set.clear();
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.clear());
        self.group_id_cache.clear();
        Ok(())
    }
}

impl GroupTable for HashAggregate<'_> {
    fn consume_batch(&mut self, mut batch: Batch) -> Result<()> {
        let groups = self.assign_group_ids(&mut batch)?;
        self.merge_states(&groups, self.compute_row_states(&mut batch))
    }

    fn convert_to_partials<'a>(&self, mut batch: Batch<'a>) -> PartialResultBatch<'a> {
        PartialResultBatch { keys: self.keys.encode_keys(&mut batch), columns: self.compute_row_states(&mut batch) }
    }

    fn convert_to_results<'a>(&self, batch: &mut Batch<'a>) -> Vec<Column<'a>> {
        let mut columns = batch.get_columns(&self.plan.keys);
        columns.extend(self.compute_row_states(batch));
        columns
    }

    fn get_partial_types(&self) -> Vec<PhysicalType> {
        self.plan
            .aggregates
            .iter()
            .flat_map(|aggregate_expr| &aggregate_expr.states)
            .map(|state| state.physical_type)
            .collect()
    }

    fn merge(&mut self, partials: PartialResultBatch) -> Result<()> {
        let groups = self.keys.set.intern_keys(&partials.keys)?;
        self.merge_states(&groups, partials.columns)
    }

    fn key_set_mut(&mut self) -> &mut KeySet {
        &mut self.keys.set
    }

    fn drain_partials(&mut self, emit: &mut dyn FnMut(PartialResultBatch) -> Result<()>) -> Result<()> {
        self.drain_batches(|this, keys, groups| {
            emit(PartialResultBatch {
                keys: HashedKeys::new(keys),
                columns: this.get_states(groups, &ScratchArena::default()),
            })
        })
    }

    fn drain_results(&mut self, _: usize, emit: &mut dyn FnMut(Vec<Column>) -> Result<()>) -> Result<()> {
        if self.plan.is_global && self.len() == 0 && matches!(self.plan.mode, AggregateMode::Final) {
            self.add_empty_group()?;
        }
        self.drain_batches(|this, keys, groups| {
            let scratch = ScratchArena::default();
            let mut columns = this.keys.decode_keys(keys);
            match this.plan.mode {
                AggregateMode::Final => {
                    columns.extend(
                        this.accumulators
                            .iter()
                            .flat_map(|states| states.export_states(groups.clone(), &scratch).pop()),
                    );
                }
                AggregateMode::Partial { .. } | AggregateMode::Combine => {
                    columns.extend(this.get_states(groups, &scratch))
                }
            }
            emit(columns)
        })
    }

    fn len(&self) -> usize {
        self.keys.set.len()
    }

    fn memory_size(&self) -> usize {
        self.keys.set.memory_size()
            + self.accumulators.iter().map(|accumulator| accumulator.memory_size()).sum::<usize>()
    }
}
