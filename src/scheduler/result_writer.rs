//! Writes a result's header and rows to stdout or to a file.

use crate::execution::OutputStream;
use crate::formats::OutputFormat;
use crate::formats::aligned::TableFormatter;
use crate::io::output_directory::{SUCCESS_FILE_NAME, format_part_name};
use crate::io::{FileWriter, WritableFileSystem};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::Write;
use std::path::Path;

/// How a result is formatted and printed.
#[derive(Clone, Copy)]
pub struct DisplayOptions {
    pub format: OutputFormat,
    /// Whether rows are printed as an aligned table.
    pub is_aligned: bool,
    pub writes_header: bool,
    /// Whether to print nothing until the job succeeds. Set if it can fail after its first aggregated or ranked row.
    pub buffers_rows: bool,
}

pub struct ResultWriter<'a> {
    stdout: &'a mut dyn OutputStream,
    file: Option<Box<dyn FileWriter>>,
    formatter: Option<TableFormatter>,
    /// The header and any buffered rows, until they are written.
    pending: Vec<u8>,
    /// Keeps a failed job from printing a partial result.
    buffers_rows: bool,
}

impl<'a> ResultWriter<'a> {
    /// Writes to `file` if there is one, and otherwise to `stdout`. `names` are the column names.
    pub fn new(
        display: DisplayOptions,
        names: &[Vec<u8>],
        stdout: &'a mut dyn OutputStream,
        file: Option<Box<dyn FileWriter>>,
    ) -> Self {
        Self {
            stdout,
            formatter: display.is_aligned.then(|| TableFormatter::new(names)),
            pending: display.format.encode_header(if display.writes_header { names } else { &[] }),
            buffers_rows: display.buffers_rows && file.is_none(),
            file,
        }
    }

    fn write_rows(&mut self, rows: &[u8]) -> Result<()> {
        match (&mut self.file, &mut self.formatter) {
            (Some(file), _) => file.write_all(rows).context("cannot write the result"),
            (None, Some(formatter)) => self.stdout.write(formatter.push_lines(rows).as_bytes()),
            (None, None) => self.stdout.write(rows),
        }
    }

    fn flush_pending_rows(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.write_rows(&pending)
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush_pending_rows()?;
        self.file.map_or(Ok(()), FileWriter::close).context("cannot write the result")?;
        self.formatter.map_or(Ok(()), |mut formatter| self.stdout.write(formatter.flush().as_bytes()))
    }
}

impl OutputStream for ResultWriter<'_> {
    fn write(&mut self, rows: &[u8]) -> Result<()> {
        if self.buffers_rows || rows.is_empty() {
            self.pending.extend_from_slice(rows);
            return Ok(());
        }
        self.flush_pending_rows()?;
        self.write_rows(rows)
    }

    fn add_lines_read(&mut self, lines_read: u64) {
        self.stdout.add_lines_read(lines_read);
    }
}

/// Writes an intermediate result.
pub struct TempFileWriter(pub File);

impl OutputStream for TempFileWriter {
    fn write(&mut self, rows: &[u8]) -> Result<()> {
        self.0.write_all(rows).context("cannot write a job's result to a temporary file")
    }

    fn add_lines_read(&mut self, _: u64) {}
}

/// Discards the rows of a sample run, and counts their bytes.
#[derive(Default)]
pub struct NullOutput {
    pub byte_count: u64,
}

impl OutputStream for NullOutput {
    fn write(&mut self, rows: &[u8]) -> Result<()> {
        self.byte_count += rows.len() as u64;
        Ok(())
    }

    fn add_lines_read(&mut self, _: u64) {}
}

/// Creates the `directory` of a result, with the files of a job's output. Returns its one part file.
pub fn create_result_files(file_system: &dyn WritableFileSystem, directory: &Path) -> Result<Box<dyn FileWriter>> {
    let create_files = || {
        file_system.create_file(&directory.join(SUCCESS_FILE_NAME))?.close()?;
        file_system.create_file(&directory.join(format_part_name(0)))
    };
    create_files().with_context(|| format!("cannot write in {}", directory.display()))
}
