//! Passes a build side's rows to its sink before they are filtered, so that the join knows all their keys.

use super::{Operator, OperatorContext};
use crate::execution::batch::Batch;
use anyhow::Result;

pub struct RecordKeys;

impl Operator for RecordKeys {
    fn process_batch<'a>(
        &'a self,
        mut batch: Batch<'a>,
        context: &mut dyn OperatorContext,
    ) -> Result<Option<Batch<'a>>> {
        context.sink_mut().record_keys(&mut batch)?;
        Ok(Some(batch))
    }
}
