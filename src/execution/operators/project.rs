//! Evaluates the projections that can report diagnostics, and drops the rows with errors. Other projections are
//! evaluated on first use.

use super::{Operator, OperatorContext};
use crate::execution::batch::Batch;
use crate::expr::{ColumnRef, PhysicalExpr};
use anyhow::Result;

pub struct Project {
    eager_columns: Vec<ColumnRef>,
}

impl Project {
    pub fn new(projections: &[(ColumnRef, PhysicalExpr)]) -> Self {
        let fallible = projections.iter().filter(|(_, expr)| expr.reports_diagnostics());
        Self { eager_columns: fallible.map(|(column, _)| *column).collect() }
    }
}

impl Operator for Project {
    fn process_batch<'a>(
        &'a self,
        mut batch: Batch<'a>,
        context: &mut dyn OperatorContext,
    ) -> Result<Option<Batch<'a>>> {
        let (batch_diagnostics, diagnostics) = context.diagnostics_mut();
        for &column in &self.eager_columns {
            if batch.len() == 0 {
                break;
            }
            batch.materialize_column(column, batch_diagnostics);
            if let Some(valid_rows) = batch.report_diagnostics(batch_diagnostics, diagnostics)? {
                batch.retain_rows(&valid_rows);
            }
        }
        Ok(Some(batch))
    }
}
