//! Writes a task's part file, and its reports to the client.

use super::Task;
use crate::error::diagnostics::SummaryEntry;
use crate::error::{Error, ErrorKind};
use crate::execution::OutputStream;
use crate::hadoop::client::{Counters, OutputMode};
use crate::hadoop::paths::join_path;
use crate::hadoop::typed_bytes::TypedBytesWriter;
use crate::io::FileWriter;
use crate::io::output_directory::format_part_name;
use anyhow::{Context, Result};
use std::io::{BufWriter, Write};

const WRITE_BUFFER_BYTES: usize = 1 << 20;

struct PartFileWriter {
    file: BufWriter<Box<dyn FileWriter>>,
    byte_count: u64,
}

impl OutputStream for PartFileWriter {
    fn write(&mut self, rows: &[u8]) -> Result<()> {
        self.byte_count += rows.len() as u64;
        self.file.write_all(rows).context("cannot write the part file")
    }

    fn add_lines_read(&mut self, _: u64) {}
}

impl Task<'_> {
    fn create_file(&self, uri: &str) -> Result<Box<dyn FileWriter>> {
        let (file_system, path) = self.router.get_writable_file_system(&self.qualify_uri(uri))?;
        file_system.create_file(&path).with_context(|| format!("cannot create {uri}"))
    }

    /// Calls `write_rows` with the task's part file. `width` is the least number of tab-separated fields in a row.
    /// Returns the counters that `write_rows` returns, and any for the part file.
    pub(super) fn write_part_file(
        &self,
        stdout: &mut dyn OutputStream,
        width: usize,
        write_rows: impl FnOnce(&mut dyn OutputStream) -> Result<Vec<SummaryEntry>>,
    ) -> Result<Vec<SummaryEntry>> {
        if self.spec.io.output != OutputMode::Direct {
            return write_rows(&mut TypedBytesWriter { stdout, is_framed: self.context.needs_typed_bytes(width)? });
        }
        let Some((subdirectory, task_index)) =
            self.context.get_attempt_subdirectory().zip(self.context.get_task_index())
        else {
            return Err(Error::new(ErrorKind::DirectIo, "the job's output committer has no attempt directories").into());
        };
        // The job's own setting for its output may have lost non-ASCII characters.
        let uri = join_path(&format!("{}{subdirectory}", self.spec.output_directory), &format_part_name(task_index));
        let mut part = PartFileWriter {
            file: BufWriter::with_capacity(WRITE_BUFFER_BYTES, self.create_file(&uri)?),
            byte_count: 0,
        };
        let mut counters = write_rows(&mut part)?;
        let file = part.file.into_inner().map_err(|error| error.into_error());
        file.map_err(anyhow::Error::from).and_then(FileWriter::close).context("cannot write the part file")?;
        counters.push(SummaryEntry::from_counter(Counters::BYTES_WRITTEN, part.byte_count));
        Ok(counters)
    }

    /// Writes `line` to this attempt's file in the report directory, if there is one.
    pub(super) fn write_report(&self, line: &str) -> Result<()> {
        let Some((directory, attempt)) = self.spec.report_directory.as_ref().zip(self.context.get_attempt_id()) else {
            return Ok(());
        };
        let mut file = self.create_file(&join_path(directory, attempt))?;
        // The client concatenates the reports, and that of a killed attempt may be incomplete.
        write!(file, "\n{line}\n")?;
        file.close()
    }
}
