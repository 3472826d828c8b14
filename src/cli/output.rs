//! Stdout, written in blocks of whole lines.

use super::process::RunSummary;
use super::progress::ProgressReporter;
use crate::execution::OutputStream;
use anyhow::{Context, Result};
use std::io::Write;

/// Writes rows to `stream`, and clears the progress line first if both go to a terminal.
pub struct StdoutWriter<'a> {
    stream: &'a mut (dyn Write + Send),
    progress: &'a ProgressReporter,
}

impl<'a> StdoutWriter<'a> {
    pub fn new(stream: &'a mut (dyn Write + Send), progress: &'a ProgressReporter) -> Self {
        Self { stream, progress }
    }

    /// Writes `text` as a run's only output, and returns an empty summary.
    pub(super) fn print_text(&mut self, text: &str) -> Result<RunSummary> {
        self.write(text.as_bytes()).map(|()| RunSummary::default())
    }
}

impl OutputStream for StdoutWriter<'_> {
    fn write(&mut self, lines: &[u8]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.progress.prepare_stdout_write();
        self.stream.write_all(lines).context("cannot write to stdout")
    }

    fn add_lines_read(&mut self, lines_read: u64) {
        self.progress.add_lines(lines_read);
    }
}
