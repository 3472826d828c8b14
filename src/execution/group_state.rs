//! Adaptive pre-aggregation for aggregates and top N.
//!
//! Each thread has a local group table of about the size of its CPU cache, which is flushed when it is full. If the
//! table barely reduced the row count, subsequent rows bypass it.

use super::aggregate::HashAggregate;
use super::batch::Batch;
use super::config::ExecutionConfig;
use super::groups::{GroupTable, PartialResultBatch};
use super::memory::{MemoryPool, MemoryReservation};
use super::parallel;
use super::partitions::{PartitionState, RadixPartitioner, SharedPartitions};
use super::pipeline::Pipeline;
use super::top_n::GroupedTopN;
use crate::expr::PhysicalExpr;
use crate::physical::{AggregateMode, PhysicalOperator};
use crate::vector::Column;
use anyhow::Result;
use std::sync::{Arc, OnceLock};

/// If a flush outputs over half of `rows_consumed`, the next `rows_consumed * BYPASS_FACTOR` rows bypass the table.
const BYPASS_FACTOR: usize = 16;

/// A table that reduces its input well may grow to `GROWTH_FACTOR * thread_bytes` before it is partitioned.
const GROWTH_FACTOR: usize = 4;

/// Tables of at most `thread_bytes / SERIAL_MERGE_DIVISOR` bytes in total are merged and finalised on one thread.
const SERIAL_MERGE_DIVISOR: usize = 4;

/// Receives the output of a pipeline breaker.
pub trait PipelineBreakerOutput {
    /// Pushes the breaker's output `columns` through the next pipeline.
    fn push_columns(&mut self, columns: Vec<Column>) -> Result<()>;

    /// Writes `columns`, the rows of `batch` that bypassed the breaker, directly to the output as plain rows.
    fn write_unaggregated_rows<'a>(&mut self, columns: Vec<Column<'a>>, batch: &Batch<'a>) -> Result<()>;
}

/// Where a full local group table is flushed to.
#[derive(Clone, Copy)]
enum SpillTarget<'a> {
    /// The reduce phase. Rows that bypass the table are written as these expressions, if present.
    Output(Option<&'a [PhysicalExpr]>),
    /// The radix partitions that all threads share.
    Partitions,
    /// The table is never flushed for its size.
    Disabled,
}

/// The state of a pipeline breaker that all threads share.
pub struct GlobalGroupState<'a> {
    pipeline: &'a Pipeline<'a>,
    overflow: SpillTarget<'a>,
    config: &'a ExecutionConfig,
    memory_pool: &'a MemoryPool,
    partitions: OnceLock<Arc<SharedPartitions<'a>>>,
}

impl<'a> GlobalGroupState<'a> {
    /// Returns `None` for the last pipeline, which has no breaker.
    pub fn new(pipeline: &'a Pipeline<'a>, config: &'a ExecutionConfig, memory_pool: &'a MemoryPool) -> Option<Self> {
        let is_one_group = match pipeline.breaker? {
            PhysicalOperator::TopN(top_n) => top_n.partition.is_empty(),
            operator => matches!(operator, PhysicalOperator::Aggregate(aggregate) if aggregate.is_global),
        };
        let overflow = match pipeline.breaker?.mode()? {
            AggregateMode::Partial { bypass_output } => SpillTarget::Output(bypass_output.as_deref()),
            AggregateMode::Final if !is_one_group && !pipeline.is_streaming => SpillTarget::Partitions,
            AggregateMode::Final | AggregateMode::Combine => SpillTarget::Disabled,
        };
        Some(Self { pipeline, overflow, config, memory_pool, partitions: OnceLock::new() })
    }

    fn create_group_table(&self) -> Box<dyn GroupTable + 'a> {
        match self.pipeline.breaker {
            Some(PhysicalOperator::Aggregate(plan)) => {
                Box::new(HashAggregate::new(plan, self.pipeline.layout.find_determining_table(&plan.keys)))
            }
            Some(PhysicalOperator::TopN(plan)) => Box::new(GroupedTopN::new(plan)),
            _ => unreachable!("a breaker is an aggregate or a top N"),
        }
    }

    fn get_or_create_partitions(&self) -> Arc<SharedPartitions<'a>> {
        let create_partition = || PartitionState::new(self.create_group_table(), self.memory_pool.new_reservation());
        self.partitions.get_or_init(|| Arc::new(SharedPartitions::new(self.config.threads, create_partition))).clone()
    }
}

/// The state of a pipeline breaker on one thread.
pub struct LocalGroupState<'a> {
    global: Arc<GlobalGroupState<'a>>,
    pub groups: Box<dyn GroupTable + 'a>,
    /// Buffers partial results for the shared partitions. Created by the first flush to them.
    partitioner: Option<RadixPartitioner<'a>>,
    reservation: MemoryReservation<'a>,
    /// The rows consumed since `groups` was last empty.
    rows_consumed: usize,
    rows_to_bypass: usize,
}

impl<'a> LocalGroupState<'a> {
    pub fn new(global: Arc<GlobalGroupState<'a>>) -> Self {
        let (groups, reservation) = (global.create_group_table(), global.memory_pool.new_reservation());
        Self { global, groups, partitioner: None, reservation, rows_consumed: 0, rows_to_bypass: 0 }
    }

    pub fn consume_batch<'batch>(
        &mut self,
        mut batch: Batch<'batch>,
        downstream: &mut dyn PipelineBreakerOutput,
    ) -> Result<()>
    where
        'a: 'batch,
    {
        if !self.update_bypass_counters(batch.len()) {
            self.groups.consume_batch(batch)?;
            return self.spill_if_full(downstream);
        }
        match self.global.overflow {
            SpillTarget::Output(Some(bypass_output)) => {
                let columns = bypass_output.iter().map(|expr| batch.evaluate_infallible(expr)).collect();
                downstream.write_unaggregated_rows(columns, &batch)
            }
            SpillTarget::Output(None) => downstream.push_columns(self.groups.convert_to_results(&mut batch)),
            SpillTarget::Partitions | SpillTarget::Disabled => {
                let partials = self.groups.convert_to_partials(batch);
                self.partitioner.as_mut().expect("a flush precedes the bypass").add_partials(partials)
            }
        }
    }

    pub fn consume_partials(
        &mut self,
        partials: PartialResultBatch,
        downstream: &mut dyn PipelineBreakerOutput,
    ) -> Result<()> {
        if self.update_bypass_counters(partials.keys.len()) {
            return self
                .partitioner
                .as_mut()
                .expect("only the reduce phase consumes partial results")
                .add_partials(partials);
        }
        self.groups.merge(partials)?;
        self.spill_if_full(downstream)
    }

    /// Counts `rows` input rows, and returns whether they bypass the group table.
    fn update_bypass_counters(&mut self, rows: usize) -> bool {
        let is_bypassed = self.rows_to_bypass > 0;
        self.rows_to_bypass = self.rows_to_bypass.saturating_sub(rows);
        self.rows_consumed += if is_bypassed { 0 } else { rows };
        is_bypassed
    }

    fn spill_if_full(&mut self, downstream: &mut dyn PipelineBreakerOutput) -> Result<()> {
        let memory = self.groups.memory_size();
        let rows_output = match self.global.overflow {
            SpillTarget::Output(_) if memory > self.global.config.thread_bytes => {
                self.flush_groups_downstream(downstream)?
            }
            SpillTarget::Output(_) => return Ok(()),
            SpillTarget::Partitions if memory > self.compute_partition_threshold(memory) => {
                self.flush_to_partitions()?
            }
            SpillTarget::Partitions | SpillTarget::Disabled => return self.reservation.resize(memory),
        };
        let rows_consumed = std::mem::take(&mut self.rows_consumed);
        if rows_output * 2 > rows_consumed {
            self.rows_to_bypass = rows_consumed * BYPASS_FACTOR;
        }
        Ok(())
    }

    /// The table size in bytes above which it is flushed to the partitions. It grows with the reduction ratio.
    fn compute_partition_threshold(&self, memory: usize) -> usize {
        let ExecutionConfig { threads, thread_bytes, .. } = *self.global.config;
        let (rows, groups) = (self.rows_consumed, self.groups.len());
        if rows < groups + groups / 32 {
            // All threads will see the same low reduction, so together they use at most `2 * thread_bytes`.
            thread_bytes / threads.div_ceil(2)
        } else if memory > thread_bytes
            && rows > groups * 3 / 2
            && self.reservation.available_bytes() > GROWTH_FACTOR * memory * threads
        {
            GROWTH_FACTOR * thread_bytes
        } else {
            thread_bytes
        }
    }

    /// Drains the groups into `downstream`, and returns the number of rows output.
    pub fn flush_groups_downstream(&mut self, downstream: &mut dyn PipelineBreakerOutput) -> Result<usize> {
        let mut rows = 0;
        self.groups.drain_results(1, &mut |columns| {
            rows += columns[0].len();
            downstream.push_columns(columns)
        })?;
        self.reservation.resize(0)?;
        Ok(rows)
    }

    /// Drains the groups into the partitioner, and returns the number of rows output.
    fn flush_to_partitions(&mut self) -> Result<usize> {
        let global = &self.global;
        let partitioner = self.partitioner.get_or_insert_with(|| {
            RadixPartitioner::new(
                global.get_or_create_partitions(),
                &self.groups.get_partial_types(),
                global.memory_pool.new_reservation(),
            )
        });
        let mut rows = 0;
        self.groups.drain_partials(&mut |partials| {
            rows += partials.keys.len();
            partitioner.add_partials(partials)
        })?;
        Ok(rows)
    }

    /// Combines the `local_states` of all threads. In the final phase, the returned partitions have disjoint keys.
    pub fn combine_local_states(mut local_states: Vec<Self>, threads: usize) -> Result<Vec<PartitionState<'a>>> {
        let Some(Self { global, .. }) = local_states.first() else { return Ok(Vec::new()) };
        let global = global.clone();
        let memory: usize = local_states.iter().map(|local| local.groups.memory_size()).sum();
        let is_large = local_states.len() > 1 && memory > global.config.thread_bytes / SERIAL_MERGE_DIVISOR;
        match global.overflow {
            SpillTarget::Partitions if is_large || global.partitions.get().is_some() => {
                parallel::run_tasks(&mut vec![(); threads], local_states, |(), mut local| {
                    local.flush_to_partitions()?;
                    local.partitioner.expect("the flush created a partitioner").close()
                })?;
                return Ok(global.get_or_create_partitions().take_states());
            }
            // The reduce phase merges the tables.
            SpillTarget::Output(_) if memory > global.config.thread_bytes => {}
            _ => {
                for mut local in local_states.split_off(1) {
                    local.groups.drain_partials(&mut |partials| local_states[0].groups.merge(partials))?;
                }
            }
        }
        Ok(local_states.into_iter().map(|local| PartitionState::new(local.groups, local.reservation)).collect())
    }
}
