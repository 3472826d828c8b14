//! Splits a block's rows into batches, and pushes them into the first pipeline.

use super::batch::Batch;
use super::config::ExecutionConfig;
use super::driver::WorkerState;
use super::groups::{PartialResultBatch, encode_group_keys};
use super::key_order::KeyBoundaryDetector;
use super::layout::ColumnLocation;
use super::output_buffer::OutputBuffer;
use super::parallel_scan::BlockConsumer;
use super::threshold_filter::TopNThresholdFilter;
use crate::error::diagnostics::RowError;
use crate::error::{Error, SuggestedFix};
use crate::formats::source::{Block, ShuffleBlock};
use crate::physical::{PhysicalOperator, PhysicalScan, ScanEncoding};
use crate::vector::string::ScratchArena;
use crate::vector::{BATCH_ROWS, ColumnValues};
use anyhow::Result;
use std::ops::Range;

/// The scan state of one thread.
pub struct ScanWorker<'a> {
    plan: &'a PhysicalScan,
    pub worker: WorkerState<'a>,
    threshold_filter: Option<TopNThresholdFilter<'a>>,
    key_order: Option<KeyBoundaryDetector>,
}

impl<'a> ScanWorker<'a> {
    pub fn new(plan: &'a PhysicalScan, worker: WorkerState<'a>, config: &ExecutionConfig) -> Self {
        let pipeline = &worker.pipelines[0];
        // The shuffle encoding has a field before its key and one after, so that no key is a prefix of another.
        let last_field = if let ScanEncoding::TypedRows { keys, .. } = &plan.encoding { keys.len() + 1 } else { 0 };
        let key_order = pipeline.is_streaming.then(|| KeyBoundaryDetector::new(config.thread_bytes / 16, last_field));
        Self { plan, threshold_filter: TopNThresholdFilter::new(pipeline), key_order, worker }
    }

    fn push_row_range(&mut self, block: &dyn Block, rows: Range<u32>, out: &mut OutputBuffer) -> Result<()> {
        if matches!(self.plan.encoding, ScanEncoding::TextExchange { .. })
            && let Some(block) = block.as_shuffle_block()
            && block.may_contain_partials()
        {
            return self.push_rows_and_partials(block, rows, out);
        }
        let Some(threshold_filter) = self.threshold_filter.clone() else {
            return RowBatchIter::new(rows, ScanDirection::Forward)
                .try_for_each(|rows| self.push_rows(block, rows, out));
        };
        let direction = if threshold_filter.should_scan_backward(&self.worker, block) {
            ScanDirection::Backward
        } else {
            ScanDirection::Forward
        };
        let mut pending = Vec::new();
        for rows in RowBatchIter::new(rows, direction) {
            pending.extend(threshold_filter.filter_rows(&self.worker, block, rows));
            // Surviving rows accumulate into a larger batch, except in a backward scan, where they set the threshold.
            if pending.len() >= BATCH_ROWS / 2 || direction == ScanDirection::Backward {
                self.push_rows(block, std::mem::take(&mut pending), out)?;
            }
        }
        self.push_rows(block, pending, out)
    }

    fn push_rows(&mut self, block: &dyn Block, rows: Vec<u32>, out: &mut OutputBuffer) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let scratch = ScratchArena::default();
        let batch = Batch::new(&self.worker.pipelines[0].layout, &scratch, Some(block), rows);
        self.worker.create_driver(out).push_batch(batch, 0)
    }

    fn push_rows_and_partials(
        &mut self,
        block: &dyn ShuffleBlock,
        rows: Range<u32>,
        out: &mut OutputBuffer,
    ) -> Result<()> {
        let keeps_order = self.worker.pipelines[0].is_combiner();
        for rows in RowBatchIter::new(rows, ScanDirection::Forward) {
            let mut tagged_rows = Vec::from_iter(block.find_partials(&rows).into_iter().zip(rows));
            if !keeps_order {
                // Long runs of one row type make larger batches.
                tagged_rows.sort_by_key(|&(is_partial, _)| is_partial);
            }
            for run in tagged_rows.chunk_by(|left, right| left.0 == right.0) {
                let (is_partial, rows) = (run[0].0, Vec::from_iter(run.iter().map(|&(_, row)| row)));
                match is_partial {
                    true => self.push_partials(block, &rows, out)?,
                    false => self.push_rows(block, rows, out)?,
                }
            }
        }
        Ok(())
    }

    /// Partial aggregates have already passed the first pipeline's operators, so they go directly to its aggregate.
    fn push_partials(&mut self, block: &dyn ShuffleBlock, rows: &[u32], out: &mut OutputBuffer) -> Result<()> {
        let pipeline = &self.worker.pipelines[0];
        let (
            ScanEncoding::TextExchange { signature: Some(signature), .. },
            Some(PhysicalOperator::Aggregate(aggregate)),
        ) = (&self.plan.encoding, pipeline.breaker)
        else {
            let error = Error::invalid_data("this line is a tally (a partial aggregate), not an input row")
                .with_suggestion(SuggestedFix::SameAggregate, "as the stage that wrote it");
            out.diagnostics.record_error(block.get_line_numbers(rows)[0].into(), RowError::new_fatal(error));
            return Ok(());
        };
        let key_sources = Vec::from_iter(aggregate.keys.iter().map(|&key| match pipeline.layout.locate_column(key) {
            ColumnLocation::Scanned(source) => source,
            _ => unreachable!("the keys of an aggregate after a text exchange are scanned columns"),
        }));
        let partials = block.decode_partials(rows, signature, &key_sources, &mut out.diagnostics);
        let scratch = ScratchArena::default();
        let keys = encode_group_keys(partials.keys, partials.counts.len(), &scratch);
        let states = aggregate.aggregates.iter().map(|aggregate_expr| match aggregate_expr.arguments[..] {
            [] => ColumnValues::Number(partials.counts.clone()).into(),
            _ => ColumnValues::Number(partials.sums.clone()).into(),
        });
        self.worker.create_driver(out).push_partials(PartialResultBatch { keys, columns: states.collect() })
    }

    /// Pushes the rows of a `block` that is sorted by the group key, and flushes the groups at key boundaries.
    fn push_sorted_block(&mut self, block: &dyn ShuffleBlock, out: &mut OutputBuffer) -> Result<()> {
        for start in (0..block.row_count() as u32).step_by(BATCH_ROWS) {
            let rows = start..(start + BATCH_ROWS as u32).min(block.row_count() as u32);
            let open_bytes = self.worker.local_states[0].groups.memory_size();
            let key_order = self.key_order.as_mut().expect("the pipeline is streaming");
            let boundary = key_order.find_boundary(block, rows.clone(), open_bytes, &mut out.diagnostics);
            if let Some(boundary) = boundary {
                self.push_row_range(block, start..boundary, out)?;
                self.worker.create_driver(out).flush_completed_groups()?;
            }
            self.push_row_range(block, boundary.unwrap_or(start)..rows.end, out)?;
        }
        Ok(())
    }
}

impl BlockConsumer for ScanWorker<'_> {
    fn consume_block(&mut self, block: &dyn Block, out: &mut OutputBuffer) -> Result<()> {
        match block.as_shuffle_block().filter(|_| self.key_order.is_some()) {
            Some(block) => self.push_sorted_block(block, out),
            None => self.push_row_range(block, 0..block.row_count() as u32, out),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ScanDirection {
    Forward,
    Backward,
}

/// Iterates over a range of row indices, one batch at a time.
struct RowBatchIter {
    remaining: Range<u32>,
    direction: ScanDirection,
    size: u32,
}

impl RowBatchIter {
    /// A backward scan starts with small batches, which set the top-N threshold for the later ones.
    fn new(remaining: Range<u32>, direction: ScanDirection) -> Self {
        Self { remaining, direction, size: if direction == ScanDirection::Backward { 64 } else { BATCH_ROWS as u32 } }
    }
}

impl Iterator for RowBatchIter {
    type Item = Vec<u32>;

    fn next(&mut self) -> Option<Vec<u32>> {
        let len = self.size.min(self.remaining.len() as u32);
        self.size = (self.size * 2).min(BATCH_ROWS as u32);
        let start = if self.direction == ScanDirection::Backward {
            self.remaining.end -= len;
            self.remaining.end
        } else {
            self.remaining.start += len;
            self.remaining.start - len
        };
        (len > 0).then(|| (start..start + len).collect())
    }
}
