//! Drives one thread's batches through the operators of a pipeline, and into its breaker or the sink.

use super::batch::Batch;
use super::group_state::{GlobalGroupState, LocalGroupState, PipelineBreakerOutput};
use super::groups::PartialResultBatch;
use super::operators::OperatorContext;
use super::output_buffer::OutputBuffer;
use super::pipeline::Pipeline;
use super::sink::Sink;
use crate::error::diagnostics::Diagnostics;
use crate::expr::BatchDiagnostics;
use crate::vector::Column;
use crate::vector::string::ScratchArena;
use anyhow::Result;
use std::sync::Arc;

/// The state that one thread keeps between batches.
pub struct WorkerState<'a> {
    pub pipelines: &'a [Pipeline<'a>],
    /// One for each pipeline except the last.
    pub local_states: Vec<LocalGroupState<'a>>,
    pub batch_diagnostics: BatchDiagnostics,
    sink: Box<dyn Sink + 'a>,
}

/// A worker's state for a suffix of its pipelines, with the buffer that receives its output.
pub struct PipelineDriver<'w, 'a, 'out> {
    pipelines: &'a [Pipeline<'a>],
    local_states: &'w mut [LocalGroupState<'a>],
    sink: &'w mut dyn Sink,
    batch_diagnostics: &'w mut BatchDiagnostics,
    out: &'w mut OutputBuffer<'out>,
}

impl<'a> WorkerState<'a> {
    pub fn new(
        pipelines: &'a [Pipeline<'a>],
        global_states: &[Arc<GlobalGroupState<'a>>],
        sink: Box<dyn Sink + 'a>,
    ) -> Self {
        let local_states = global_states.iter().cloned().map(LocalGroupState::new).collect();
        Self { pipelines, local_states, batch_diagnostics: BatchDiagnostics::default(), sink }
    }

    pub fn create_driver<'w, 'out>(&'w mut self, out: &'w mut OutputBuffer<'out>) -> PipelineDriver<'w, 'a, 'out> {
        PipelineDriver {
            pipelines: self.pipelines,
            local_states: &mut self.local_states,
            sink: &mut *self.sink,
            batch_diagnostics: &mut self.batch_diagnostics,
            out,
        }
    }

    /// Appends the rows that the sink has buffered to `out`.
    pub fn finish_sink(&mut self, out: &mut OutputBuffer) -> Result<()> {
        self.sink.finish(out)
    }

    /// Moves back to the first of `pipelines`. `global_states` are those of the pipelines before the current one.
    pub fn prepend_pipelines(&mut self, pipelines: &'a [Pipeline<'a>], global_states: &[Arc<GlobalGroupState<'a>>]) {
        self.pipelines = pipelines;
        self.local_states.splice(..0, global_states.iter().cloned().map(LocalGroupState::new));
    }

    /// Advances to the next pipeline, and returns the local group state of the current one.
    pub fn finish_pipeline(&mut self) -> LocalGroupState<'a> {
        self.pipelines = &self.pipelines[1..];
        self.local_states.remove(0)
    }
}

impl<'a, 'out> PipelineDriver<'_, 'a, 'out> {
    /// The first pipeline's local group state, and a driver for the pipelines downstream of it.
    fn split_first(&mut self) -> Option<(&mut LocalGroupState<'a>, PipelineDriver<'_, 'a, 'out>)> {
        let (local_state, local_states) = self.local_states.split_first_mut()?;
        Some((
            local_state,
            PipelineDriver {
                pipelines: &self.pipelines[1..],
                local_states,
                sink: self.sink,
                batch_diagnostics: self.batch_diagnostics,
                out: self.out,
            },
        ))
    }

    /// Merges `partials`, which another process computed, into the first pipeline's aggregate.
    pub fn push_partials(&mut self, partials: PartialResultBatch) -> Result<()> {
        let (local_state, mut downstream) = self.split_first().expect("the pipeline ends in an aggregate");
        local_state.consume_partials(partials, &mut downstream)
    }

    /// Flushes the groups of all leading streaming pipelines. The caller must be at a key boundary of the input.
    pub fn flush_completed_groups(&mut self) -> Result<()> {
        if !self.pipelines[0].is_streaming {
            return Ok(());
        }
        let (local_state, mut downstream) = self.split_first().expect("a streaming pipeline has a breaker");
        local_state.flush_groups_downstream(&mut downstream)?;
        downstream.flush_completed_groups()
    }

    /// Pushes `batch` through the first pipeline, starting at index `first_operator`.
    pub fn push_batch(&mut self, batch: Batch, first_operator: usize) -> Result<()> {
        let mut batch = batch;
        for (index, operator) in self.pipelines[0].operators.iter().enumerate().skip(first_operator) {
            if batch.len() == 0 {
                return Ok(());
            }
            match operator.process_batch(batch, &mut DriverContext { driver: self, next_operator: index + 1 })? {
                Some(output) => batch = output,
                None => return Ok(()),
            }
        }
        if batch.len() == 0 {
            return Ok(());
        }
        match self.split_first() {
            Some((local_state, mut downstream)) => local_state.consume_batch(batch, &mut downstream),
            None => self.sink.consume_batch(batch, self.out),
        }
    }
}

impl PipelineBreakerOutput for PipelineDriver<'_, '_, '_> {
    fn push_columns(&mut self, columns: Vec<Column>) -> Result<()> {
        let scratch = ScratchArena::default();
        let mut batch = Batch::new(&self.pipelines[0].layout, &scratch, None, (0..columns[0].len() as u32).collect());
        batch.slots.iter_mut().zip(columns).for_each(|(slot, column)| *slot = Some(column));
        self.push_batch(batch, 0)
    }

    fn write_unaggregated_rows<'a>(&mut self, columns: Vec<Column<'a>>, batch: &Batch<'a>) -> Result<()> {
        self.sink.write_unaggregated_rows(columns, batch, self.out)
    }
}

/// The view of a driver that the operator before index `next_operator` has.
struct DriverContext<'d, 'w, 'a, 'out> {
    driver: &'d mut PipelineDriver<'w, 'a, 'out>,
    next_operator: usize,
}

impl OperatorContext for DriverContext<'_, '_, '_, '_> {
    fn emit_batch(&mut self, batch: Batch) -> Result<()> {
        self.driver.push_batch(batch, self.next_operator)
    }

    fn diagnostics_mut(&mut self) -> (&mut BatchDiagnostics, &mut Diagnostics) {
        (self.driver.batch_diagnostics, &mut self.driver.out.diagnostics)
    }

    fn sink_mut(&mut self) -> &mut dyn Sink {
        self.driver.sink
    }
}
