//! The consumers at the end of an operator chain.

use super::batch::Batch;
use super::limit::OutputRowPosition;
use super::output_buffer::OutputBuffer;
use crate::formats::writer::BatchWriter;
use crate::physical::PhysicalPlan;
use crate::vector::Column;
use anyhow::Result;

/// Consumes the batches that leave the last pipeline. Each thread has its own instance.
pub trait Sink: Send {
    /// Encodes `batch` into `out`.
    fn consume_batch<'a>(&'a mut self, batch: Batch<'a>, out: &mut OutputBuffer) -> Result<()>;

    /// Encodes `columns`, the rows of `batch` that bypassed a partial aggregate or top N, into `out`.
    fn write_unaggregated_rows<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        batch: &Batch<'a>,
        out: &mut OutputBuffer,
    ) -> Result<()>;

    /// Appends any buffered rows to `out`. Called after the last batch.
    fn finish(&mut self, _out: &mut OutputBuffer) -> Result<()> {
        Ok(())
    }

    /// Observes the rows that reach `PhysicalOperator::RecordKeys`.
    fn record_keys(&mut self, _batch: &mut Batch) -> Result<()> {
        Ok(())
    }
}

/// Creates the sink of one thread.
pub type SinkFactory<'a> = dyn Fn() -> Box<dyn Sink + 'a> + Sync + 'a;

/// Writes the output columns of a plan in its output format.
pub struct ResultSink<'a> {
    plan: &'a PhysicalPlan,
    writer: Box<dyn BatchWriter + 'a>,
}

impl<'a> ResultSink<'a> {
    pub fn new(plan: &'a PhysicalPlan) -> Self {
        Self { plan, writer: plan.format.create_writer() }
    }
}

impl Sink for ResultSink<'_> {
    fn consume_batch<'a>(&'a mut self, mut batch: Batch<'a>, out: &mut OutputBuffer) -> Result<()> {
        let columns = self.plan.output.iter().map(|expr| batch.evaluate_infallible(expr)).collect();
        let start = out.bytes.len();
        self.writer.write_batch(columns, batch.len(), batch.scratch, &mut out.bytes)?;
        if self.plan.chain.limit.is_none() {
            return out.flush_if_full();
        }
        let ends = self.writer.find_row_ends(&out.bytes.as_bytes()[start..]);
        let rows = ends.into_iter().zip(batch.get_line_numbers());
        out.rows.extend(rows.map(|(end, line)| OutputRowPosition { line: line.into(), end: start + end }));
        Ok(())
    }

    fn write_unaggregated_rows<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        batch: &Batch<'a>,
        out: &mut OutputBuffer,
    ) -> Result<()> {
        self.writer.write_unaggregated_rows(columns, batch.len(), batch.scratch, &mut out.bytes)?;
        out.flush_if_full()
    }

    fn finish(&mut self, out: &mut OutputBuffer) -> Result<()> {
        self.writer.finish(&mut out.bytes)
    }
}
