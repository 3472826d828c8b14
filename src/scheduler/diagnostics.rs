//! Collects the warnings of all the jobs of a run, and enforces their shared bad-row limit.

use crate::error::diagnostics::{Counter, SummaryEntry};
use crate::error::message::format_count;
use crate::formats::delimited::input::DelimitedInput;
use anyhow::{Result, bail};

pub struct RunDiagnostics {
    pub warnings: Vec<SummaryEntry>,
    max_bad_rows: Option<u64>,
    bad_rows: u64,
}

impl RunDiagnostics {
    pub fn new(max_bad_rows: Option<u64>) -> Self {
        Self { warnings: Vec::new(), max_bad_rows, bad_rows: 0 }
    }

    /// Adds one job's bad rows and `warnings`. Each input and task checks `max_bad_rows` itself; this checks the sum.
    pub fn add_job(&mut self, inputs: &[DelimitedInput], warnings: Vec<SummaryEntry>) -> Result<()> {
        self.bad_rows += inputs.iter().map(|input| input.diagnostics.row_count(Counter::BadRow)).sum::<u64>();
        for warning in warnings {
            if self.warnings.iter().all(|earlier| earlier.message != warning.message) {
                self.warnings.push(warning);
            }
        }
        if let Some(limit) = self.max_bad_rows.filter(|&limit| self.bad_rows > limit) {
            let messages = Vec::from_iter(self.warnings.iter().map(|warning| warning.message.as_str()));
            bail!(
                "the job has {}, which is more than --max-bad-rows {limit}: {}",
                format_count(self.bad_rows, "bad row"),
                messages.join("; ")
            );
        }
        Ok(())
    }
}
