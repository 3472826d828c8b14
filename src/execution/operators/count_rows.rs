//! Adds the number of rows to a counter.

use super::{Operator, OperatorContext};
use crate::error::diagnostics::Counter;
use crate::execution::batch::Batch;
use anyhow::Result;

pub struct CountRows {
    pub counter: Counter,
}

impl Operator for CountRows {
    fn process_batch<'a>(&'a self, batch: Batch<'a>, context: &mut dyn OperatorContext) -> Result<Option<Batch<'a>>> {
        let (_, diagnostics) = context.diagnostics_mut();
        diagnostics.increment_counter(self.counter, batch.len(), 0, String::new);
        Ok(Some(batch))
    }
}
