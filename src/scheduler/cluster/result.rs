//! Finishes a job's result in the client, publishes or prints it, and adds its counters to the summary line.

use super::context::ClusterContext;
use super::distributed_job::{DistributedJob, PartFileContent};
use super::staging::StagingArea;
use crate::error::diagnostics::{Diagnostics, SummaryEntry};
use crate::execution::OutputStream;
use crate::formats::delimited::layout::FileExtent;
use crate::formats::delimited::source::BlockReader;
use crate::hadoop::client::{Counters, DistributedCacheFiles, JobOutcome, StreamingJob};
use crate::hadoop::paths::format_parts_glob;
use crate::io::LocalFileSystem;
use crate::io::stream::BoxedReader;
use crate::physical::{KeyOrder, TaskPhase};
use crate::scheduler::result_writer::{ResultWriter, create_result_files};
use crate::scheduler::{ReducerParallelism, RunDiagnostics};
use anyhow::{Context, Result, bail};
use std::io::{BufRead, BufReader, Read};

/// The part files that a job has written.
pub struct JobOutput {
    /// `None` if the job had no input, and so did not run.
    pub directory: Option<String>,
    pub content: PartFileContent,
    /// `None` if Hadoop gave none.
    pub counters: Option<Counters>,
}

impl JobOutput {
    /// Returns the directory, if its part files need no further work.
    pub fn get_final_directory(&self) -> Option<&str> {
        self.directory.as_deref().filter(|_| self.content == PartFileContent::FinalResult)
    }

    pub fn open_part_files(&self, staging: &mut dyn StagingArea) -> Result<BoxedReader> {
        self.directory.as_ref().map_or(Ok(Box::new(std::io::empty())), |directory| staging.read_part_files(directory))
    }
}

impl DistributedJob<'_> {
    /// Replaces the sample run's row counts with the job's, and checks them against `--max-bad-rows`.
    /// `client_diagnostics` are those of any phase that the client has run.
    pub fn record_counters(
        &mut self,
        job_output: &JobOutput,
        client_diagnostics: Diagnostics,
        diagnostics: &mut RunDiagnostics,
    ) -> Result<()> {
        let Some(counters) = &job_output.counters else {
            const MESSAGE: &str = "Hadoop gave no counters, so the number of skipped rows is unknown";
            if self.context.options.max_bad_rows.is_some() {
                bail!("{MESSAGE}, and --max-bad-rows cannot be checked");
            }
            return diagnostics.add_job(&[], vec![SummaryEntry::new_warning(MESSAGE.into())]);
        };
        let inputs = &mut self.sample.inputs;
        let row_counts = self.job.phases.read_row_counts(&|name| counters.get(name));
        inputs[0].diagnostics = Diagnostics::from_counts(row_counts, &inputs[0].diagnostics);
        inputs[0].diagnostics.merge_counts(client_diagnostics);
        diagnostics.add_job(inputs, self.job.phases.collect_warnings(inputs))
    }

    /// Runs what remains of the job on `parts`, the part files of `job_output`, and writes its result.
    pub fn reduce_in_client(
        &mut self,
        job_output: &JobOutput,
        parts: BoxedReader,
        output: &mut dyn OutputStream,
        diagnostics: &mut RunDiagnostics,
    ) -> Result<()> {
        if self.job.parallelism == ReducerParallelism::MapOnly {
            return self.record_counters(job_output, Diagnostics::default(), diagnostics);
        }
        let phase = match job_output.content {
            PartFileContent::PartialResults => TaskPhase::Merge(KeyOrder::Unordered),
            _ => TaskPhase::Reduce(KeyOrder::Unordered),
        };
        let phases = &self.job.phases;
        let planned = phases.build_reduce_plan(phase, &self.sample.planned.map_output_names)?;
        let lines = BlockReader::from_lines(parts, "the tasks' output".into(), self.context.options.block_bytes);
        let mut inputs = [phases.open_shuffled_lines(Box::new(Some((lines, FileExtent::WholeFile))))];
        phases.execute_plan(&planned.plan, &mut inputs, output)?;
        let [input] = inputs;
        self.record_counters(job_output, input.diagnostics, diagnostics)
    }
}

/// Publishes the part files in `directory` if the run has an output, and otherwise prints them.
pub fn emit_part_files(
    context: &ClusterContext,
    directory: &str,
    column_names: &[Vec<u8>],
    mut staging: Box<dyn StagingArea>,
    stdout: &mut dyn OutputStream,
) -> Result<()> {
    if context.options.output.is_some() {
        return staging.commit_output(directory);
    }
    let parts = staging.read_part_files(directory)?;
    // The rows need no buffering, since no error can follow them.
    emit_rows(context, false, column_names, staging, stdout, |output| copy_lines(parts, output))
}

/// Runs `write_rows` in the client. Publishes its rows if the run has an output, and otherwise prints them.
pub fn emit_rows(
    context: &ClusterContext,
    buffers_rows: bool,
    column_names: &[Vec<u8>],
    mut staging: Box<dyn StagingArea>,
    stdout: &mut dyn OutputStream,
    write_rows: impl FnOnce(&mut dyn OutputStream) -> Result<()>,
) -> Result<()> {
    let is_published = context.options.output.is_some();
    let local_directory = context.allocate_local_path().join(staging.get_upload_name());
    let file = is_published.then(|| create_result_files(&LocalFileSystem, &local_directory)).transpose()?;
    let mut writer = ResultWriter::new(context.options.get_display_options(buffers_rows), column_names, stdout, file);
    write_rows(&mut writer)?;
    writer.finish()?;
    if !is_published {
        return Ok(());
    }
    let mut directory = staging.upload_directory(&local_directory)?;
    if context.hadoop.is_compression_requested() {
        directory = compress_part_files(context, &directory, &mut *staging)?;
    }
    staging.commit_output(&directory)
}

/// Runs a job that compresses the part files in `directory`, so that any of Hadoop's codecs works. Returns its output.
fn compress_part_files(context: &ClusterContext, directory: &str, staging: &mut dyn StagingArea) -> Result<String> {
    let cache_files = DistributedCacheFiles::new(context.allocate_local_path())?;
    let job = StreamingJob {
        is_published: true,
        ..StreamingJob::new(&context.hadoop, cache_files, vec![format_parts_glob(directory)])
    };
    let output = staging.allocate_path()?;
    match job.run_job(&output, &mut |event| context.print_job_event(event))? {
        JobOutcome::Success(_) => Ok(output),
        JobOutcome::Failure(failure) => {
            bail!("the job that compresses the result failed: {}; -v shows Hadoop's log", failure.hadoop_message)
        }
    }
}

fn copy_lines(lines: impl Read, output: &mut dyn OutputStream) -> Result<()> {
    let mut lines = BufReader::with_capacity(1 << 20, lines);
    loop {
        let mut block = lines.fill_buf().context("cannot read the result")?.to_vec();
        if block.is_empty() {
            return Ok(());
        }
        lines.consume(block.len());
        lines.read_until(b'\n', &mut block).context("cannot read the result")?;
        output.write(&block)?;
    }
}
