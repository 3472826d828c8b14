//! Keeps the rows that satisfy a predicate.

use super::{Operator, OperatorContext};
use crate::execution::batch::Batch;
use crate::expr::PhysicalExpr;
use anyhow::Result;

pub struct Filter<'a> {
    pub predicate: &'a PhysicalExpr,
}

impl Operator for Filter<'_> {
    fn process_batch<'a>(
        &'a self,
        mut batch: Batch<'a>,
        context: &mut dyn OperatorContext,
    ) -> Result<Option<Batch<'a>>> {
        let mask = evaluate_predicate(self.predicate, &mut batch, context)?;
        batch.filter_rows(&mask);
        Ok(Some(batch))
    }
}

/// Returns the mask of the rows that satisfy `predicate`. A row with an error does not.
pub fn evaluate_predicate<'a>(
    predicate: &'a PhysicalExpr,
    batch: &mut Batch<'a>,
    context: &mut dyn OperatorContext,
) -> Result<Vec<bool>> {
    let (batch_diagnostics, diagnostics) = context.diagnostics_mut();
    let mut mask = batch.evaluate_expr(predicate, batch_diagnostics).into_booleans();
    batch_diagnostics.errors.iter().for_each(|&(row, _)| mask[row] = false);
    batch.report_diagnostics(batch_diagnostics, diagnostics)?;
    Ok(mask)
}
