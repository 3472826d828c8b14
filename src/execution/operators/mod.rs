//! The streaming operators, which process one batch at a time. Pipeline breakers implement `GroupTable` instead.

pub mod count_rows;
pub mod filter;
pub mod join_probe;
pub mod project;
pub mod record_keys;
pub mod unnest;

use super::batch::Batch;
use super::sink::Sink;
use crate::error::diagnostics::Diagnostics;
use crate::expr::BatchDiagnostics;
use anyhow::Result;

/// An operator within a pipeline. All threads share one instance.
pub trait Operator: Sync {
    /// Processes `batch`, which is not empty.
    ///
    /// An operator that has one output batch returns it, so that the stack does not grow with the pipeline's length.
    /// One that expands its input passes the batches to `context.emit_batch`, and returns the last one or `None`.
    fn process_batch<'a>(&'a self, batch: Batch<'a>, context: &mut dyn OperatorContext) -> Result<Option<Batch<'a>>>;
}

/// An operator's access to the state of the calling thread.
pub trait OperatorContext {
    /// Pushes `batch` through the rest of the pipeline.
    fn emit_batch(&mut self, batch: Batch) -> Result<()>;

    /// The diagnostics that expressions write to, and those of the current block.
    fn diagnostics_mut(&mut self) -> (&mut BatchDiagnostics, &mut Diagnostics);

    fn sink_mut(&mut self) -> &mut dyn Sink;
}
