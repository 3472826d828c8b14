//! Radix partitioning, by key hash, of groups that exceed the CPU cache.
//!
//! Each thread buffers partial results for each partition, and merges a full buffer at a time. So a partition's table
//! stays in cache during a merge, and lock contention is low. The last buffers are merged only when their partition is
//! finalised, so high-cardinality groups are never all indexed at once.

use super::groups::{GroupTable, PartialResultBatch};
use super::memory::MemoryReservation;
use super::parallel::lock_mutex;
use crate::vector::hash_table::HashedKeys;
use crate::vector::row_encoding::{push_encoded_fields, read_encoded_field};
use crate::vector::string::{PaddedBuffer, StringVector};
use crate::vector::{BATCH_ROWS, ColumnBuilder, PhysicalType, prefetch_spare_capacity};
use anyhow::Result;
use std::sync::{Arc, Mutex};

const PARTITION_COUNT: usize = 64;

/// The minimum size at which a buffer is merged. The threshold grows with the partition.
const MIN_BUFFER_BYTES: usize = 64 << 10;

/// Span offsets are 32-bit, so a buffer must stay far below 4 GiB.
const MAX_BUFFER_BYTES: usize = 64 << 20;

/// While nearly every row is a new group, a partition's buffers may total `MAX_PENDING_FACTOR` times the size of its
/// table, or `MAX_PENDING_BYTES` if that is larger.
const MAX_PENDING_FACTOR: usize = 4;
const MAX_PENDING_BYTES: usize = 4 << 20;

/// The group table of one partition, with its memory reservation.
pub struct PartitionState<'a> {
    groups: Box<dyn GroupTable + 'a>,
    reservation: MemoryReservation<'a>,
    /// The buffers that have not been merged yet.
    buffers: Vec<PartitionBuffer>,
    /// The fraction of rows that created a new group in the last merge.
    new_group_ratio: f64,
    /// The buffer size in bytes at which the next merge happens.
    merge_threshold: usize,
}

impl<'a> PartitionState<'a> {
    pub fn new(groups: Box<dyn GroupTable + 'a>, reservation: MemoryReservation<'a>) -> Self {
        Self { groups, reservation, buffers: Vec::new(), new_group_ratio: 1.0, merge_threshold: MIN_BUFFER_BYTES }
    }

    /// Merges the pending buffers, and returns the complete table with its reservation.
    pub fn finalize_groups(mut self) -> Result<(Box<dyn GroupTable + 'a>, MemoryReservation<'a>)> {
        let mut buffers = std::mem::take(&mut self.buffers);
        self.merge_buffers(&mut buffers)?;
        Ok((self.groups, self.reservation))
    }

    fn merge_buffers(&mut self, buffers: &mut [PartitionBuffer]) -> Result<()> {
        let rows: usize = buffers.iter().map(|buffer| buffer.row_count).sum();
        let key_bytes: usize = buffers.iter().map(|buffer| buffer.keys.len()).sum();
        let [new_keys, new_bytes] = [rows, key_bytes].map(|all| (all as f64 * self.new_group_ratio) as usize);
        self.groups.key_set_mut().reserve(new_keys, new_bytes)?;
        let groups_before = self.groups.len();
        buffers.iter_mut().try_for_each(|buffer| buffer.drain(|partials| self.groups.merge(partials)))?;
        self.new_group_ratio = (self.groups.len() - groups_before) as f64 / rows.max(1) as f64;
        self.reserve_memory()
    }

    fn reserve_memory(&mut self) -> Result<()> {
        self.reservation
            .resize(self.groups.memory_size() + self.buffers.iter().map(PartitionBuffer::memory_size).sum::<usize>())
    }

    /// Merges `buffer` if it has reached `merge_threshold`, and recomputes that threshold for `threads` producers.
    fn merge_if_full(&mut self, buffer: &mut PartitionBuffer, threads: usize) -> Result<()> {
        if buffer.memory_size() < self.merge_threshold {
            return Ok(());
        }
        let row_bytes = buffer.memory_size() / buffer.row_count.max(1);
        let is_first = self.groups.len() == 0;
        self.merge_buffers(std::slice::from_mut(buffer))?;
        // The first buffer holds one thread's distinct groups, so it does not show how often keys repeat.
        if is_first {
            return Ok(());
        }
        let group_bytes = self.groups.memory_size().min(row_bytes * self.groups.len());
        // Merging saves little until the buffered rows are about as many as the estimated unseen groups.
        let unseen = (group_bytes as f64 * self.new_group_ratio / (1.0 - self.new_group_ratio)) as usize;
        let target_bytes = unseen.clamp(group_bytes / 4, MAX_PENDING_BYTES.max(group_bytes * MAX_PENDING_FACTOR));
        let available = self.reservation.available_bytes() / PARTITION_COUNT / 4;
        self.merge_threshold = (target_bytes.min(available) / threads).clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES);
        Ok(())
    }
}

pub struct SharedPartitions<'a> {
    /// Each is `Some` until `take_states` is called.
    states: Vec<Mutex<Option<PartitionState<'a>>>>,
    threads: usize,
}

impl<'a> SharedPartitions<'a> {
    pub fn new(threads: usize, create_state: impl Fn() -> PartitionState<'a>) -> Self {
        Self { states: (0..PARTITION_COUNT).map(|_| Mutex::new(Some(create_state()))).collect(), threads }
    }

    pub fn take_states(&self) -> Vec<PartitionState<'a>> {
        self.states.iter().flat_map(|state| lock_mutex(state).take()).collect()
    }
}

/// One thread's partial results for one partition.
struct PartitionBuffer {
    /// The length-prefixed key of each row.
    keys: PaddedBuffer,
    row_count: usize,
    columns: Vec<ColumnBuilder>,
    flush_threshold: usize,
}

impl PartitionBuffer {
    fn memory_size(&self) -> usize {
        self.keys.len() + self.columns.iter().map(ColumnBuilder::memory_size).sum::<usize>()
    }

    fn drain(&mut self, mut visit: impl FnMut(PartialResultBatch) -> Result<()>) -> Result<()> {
        let mut offset = 0;
        for start in (0..self.row_count).step_by(BATCH_ROWS) {
            let rows = start..self.row_count.min(start + BATCH_ROWS);
            let next_key = |_| {
                let (key, _) = read_encoded_field(self.keys.as_padded(), offset);
                offset = key.end as usize;
                key
            };
            let keys = HashedKeys::new(StringVector::new(&self.keys, rows.clone().map(next_key).collect()));
            visit(PartialResultBatch {
                keys,
                columns: self.columns.iter().map(|column| column.slice(rows.clone())).collect(),
            })?;
        }
        self.keys.clear();
        self.row_count = 0;
        self.columns.iter_mut().for_each(ColumnBuilder::clear);
        Ok(())
    }
}

/// Distributes one thread's partial results to a buffer for each partition.
pub struct RadixPartitioner<'a> {
    partitions: Arc<SharedPartitions<'a>>,
    buffers: Vec<PartitionBuffer>,
    reservation: MemoryReservation<'a>,
}

impl<'a> RadixPartitioner<'a> {
    pub fn new(
        partitions: Arc<SharedPartitions<'a>>,
        types: &[PhysicalType],
        reservation: MemoryReservation<'a>,
    ) -> Self {
        let create_buffer = |_| PartitionBuffer {
            keys: PaddedBuffer::default(),
            row_count: 0,
            columns: types.iter().map(|&physical_type| ColumnBuilder::new(physical_type)).collect(),
            flush_threshold: MIN_BUFFER_BYTES,
        };
        Self { partitions, buffers: (0..PARTITION_COUNT).map(create_buffer).collect(), reservation }
    }

    pub fn add_partials(&mut self, partials: PartialResultBatch) -> Result<()> {
        let (selection, ends) = sort_by_partition(&partials.keys.hashes);
        let keys = partials.keys.strings.take(&selection);
        let mut columns = Vec::from_iter(partials.columns.iter().map(|column| column.take(&selection)));
        let mut memory = 0;
        let mut start = 0;
        for ((buffer, end), state) in self.buffers.iter_mut().zip(ends).zip(&self.partitions.states) {
            let rows = std::mem::replace(&mut start, end)..end;
            let added = buffer.keys.capture_span(|out| push_encoded_fields(keys.text, &keys.spans[rows.clone()], out));
            prefetch_spare_capacity(buffer.keys.as_bytes(), added.len());
            buffer.row_count += rows.len();
            for (builder, column) in buffer.columns.iter_mut().zip(&mut columns) {
                builder.extend(column, rows.clone());
            }
            let bytes = buffer.memory_size();
            memory += bytes;
            // A contended partition is skipped until the buffer reaches twice its threshold.
            let state = match buffer.flush_threshold {
                full if bytes < full => None,
                full if bytes < 2 * full => state.try_lock().ok(),
                _ => Some(lock_mutex(state)),
            };
            if let Some(mut state) = state {
                let state = state.as_mut().expect("the partition has not been taken");
                state.merge_if_full(buffer, self.partitions.threads)?;
                buffer.flush_threshold = state.merge_threshold;
            }
        }
        self.reservation.resize(memory)
    }

    /// Moves each buffer to its partition, without merging it.
    pub fn close(self) -> Result<()> {
        drop(self.reservation);
        self.buffers.into_iter().zip(&self.partitions.states).try_for_each(|(buffer, state)| {
            let mut state = lock_mutex(state);
            let state = state.as_mut().expect("the partition has not been taken");
            state.buffers.push(buffer);
            state.reserve_memory()
        })
    }
}

/// Counting sort of the row indices by partition. Also returns the end offset of each partition.
fn sort_by_partition(hashes: &[u64]) -> (Vec<u32>, [usize; PARTITION_COUNT]) {
    // The hash table uses the high bits, so partitioning uses the low bits.
    let get_partition = |hash: u64| hash as usize % PARTITION_COUNT;
    let mut offsets = [0; PARTITION_COUNT];
    hashes.iter().for_each(|&hash| offsets[get_partition(hash)] += 1);
    let mut start = 0;
    for offset in &mut offsets {
        start += std::mem::replace(offset, start);
    }
    let mut selection = vec![0; hashes.len()];
    for (row, &hash) in hashes.iter().enumerate() {
        selection[offsets[get_partition(hash)]] = row as u32;
        offsets[get_partition(hash)] += 1;
    }
    (selection, offsets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execution::aggregate::HashAggregate;
    use crate::execution::memory::{MemoryLimit, MemoryPool};
    use crate::expr::ColumnRef;
    use crate::physical::{AggregateMode, PhysicalAggregate};
    use crate::vector::string::ScratchArena;

    #[test]
    fn counting_sort_is_stable_and_uses_the_low_bits() {
        let last = PARTITION_COUNT as u64 - 1;
        let (selection, ends) = sort_by_partition(&[last, 2, 1 << 60, 2 + PARTITION_COUNT as u64, 0]);
        assert_eq!(selection, [2, 4, 1, 3, 0]);
        assert_eq!([ends[0], ends[1], ends[2], ends[PARTITION_COUNT - 2], ends[PARTITION_COUNT - 1]], [2, 2, 4, 4, 5]);
    }

    #[test]
    fn equal_keys_from_different_partitioners_merge_into_one_group() {
        const KEY_COUNT: usize = 40 * BATCH_ROWS;
        // The buffers exceed `MIN_BUFFER_BYTES`, so some are merged before `close` and the others after it.
        const KEY_BYTES: usize = 2 * MIN_BUFFER_BYTES * PARTITION_COUNT / KEY_COUNT;
        let plan = PhysicalAggregate {
            keys: vec![ColumnRef::new(PhysicalType::Text)],
            aggregates: Vec::new(),
            is_global: false,
            merges_states: false,
            mode: AggregateMode::Final,
        };
        let pool = MemoryPool::new(MemoryLimit::Explicit(256));
        let create_state = || PartitionState::new(Box::new(HashAggregate::new(&plan, None)), pool.new_reservation());
        let partitions = Arc::new(SharedPartitions::new(2, create_state));
        for _ in 0..2 {
            let mut partitioner = RadixPartitioner::new(partitions.clone(), &[], pool.new_reservation());
            for start in (0..KEY_COUNT).step_by(BATCH_ROWS) {
                let scratch = ScratchArena::default();
                let keys = scratch.build_strings_per_row(BATCH_ROWS, |row, out| {
                    out.push(format!("{:KEY_BYTES$}", start + row).as_bytes())
                });
                partitioner
                    .add_partials(PartialResultBatch { keys: HashedKeys::new(keys), columns: Vec::new() })
                    .unwrap();
            }
            partitioner.close().unwrap();
        }
        let group_counts = partitions.take_states().into_iter().map(|state| state.finalize_groups().unwrap().0.len());
        assert_eq!(group_counts.sum::<usize>(), KEY_COUNT);
        assert_eq!(pool.new_reservation().available_bytes(), 256 << 20);
    }
}
