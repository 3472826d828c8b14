//! Runs a distributed job, retries it where another configuration can succeed, and diagnoses its failure.

use super::MAX_CLIENT_RESULT_BYTES;
use super::distributed_job::{DistributedJob, PartFileContent};
use super::result::JobOutput;
use super::sample::open_inputs;
use super::staging::StagingArea;
use crate::error::ErrorKind;
use crate::hadoop::client::{Counters, JobFailure, JobIoConfig, OutputMode, ShuffleMode};
use crate::hadoop::error_record::SplitLineLocation;
use crate::hadoop::paths::escape_glob;
use crate::io::compression::Codec;
use crate::io::{FileSet, InputFile};
use crate::scheduler::local::dataset::open_file_set;
use crate::scheduler::local::execute_job;
use crate::scheduler::result_writer::NullOutput;
use crate::scheduler::{PlanScope, RunDiagnostics, shell};
use anyhow::{Context, Result, anyhow};
use std::sync::atomic::Ordering::Relaxed;

/// The client reads an input of this size in a few seconds.
const MAX_REPRODUCED_BYTES: u64 = 1 << 30;
const MAX_REPRODUCED_FILES: usize = 2000;
/// To number the line of a task's error, it reads at most this much of the file before the task's split, and as much after.
const MAX_SKIPPED_BYTES: u64 = 8 << 30;

impl DistributedJob<'_> {
    /// Runs the job, and a second one if its partial results are too large for the client to merge.
    pub fn execute_job(&mut self, staging: &mut dyn StagingArea) -> Result<JobOutput> {
        // Hadoop would write no part file.
        if self.datasets[0].files.sum_stored_bytes() == 0 {
            return Ok(JobOutput {
                directory: None,
                content: PartFileContent::MapOutput,
                counters: Some(Counters::default()),
            });
        }
        let mut output = self.run_with_retries(staging)?;
        let is_large =
            output.counters.as_ref().is_some_and(|counters| counters.get_bytes_written() > MAX_CLIENT_RESULT_BYTES);
        match (output.content, &output.directory) {
            (PartFileContent::MapOutput, _) if is_large => {
                self.context
                    .print_status("the map output is too large for the client, so the job runs again with reducers");
                self.fallbacks.needs_reducers = true;
                self.sample.workload.shuffle_bytes = output.counters.as_ref().map_or(0, Counters::get_bytes_written);
                self.execute_job(staging)
            }
            (PartFileContent::PartialResults, Some(directory)) if is_large => {
                let merge = self.build_merge_submission(directory)?.run_job(staging)?;
                let merge_counters = merge.outcome.map_err(|mut failure| self.describe_failure(&mut failure))?;
                // The reducer of the second job may skip rows too, so the first job's counters alone are incomplete.
                output.counters = output.counters.zip(merge_counters).map(|(counters, other)| counters.merge(other));
                Ok(JobOutput {
                    directory: Some(merge.output_directory),
                    content: PartFileContent::FinalResult,
                    ..output
                })
            }
            _ => Ok(output),
        }
    }

    fn run_with_retries(&mut self, staging: &mut dyn StagingArea) -> Result<JobOutput> {
        let staging_uri = staging.get_uri().to_owned();
        loop {
            let (submission, content) = self.build_submission(&staging_uri, Some(staging))?;
            let io = submission.spec.io.clone();
            let job = submission.run_job(staging)?;
            match job.outcome {
                Ok(counters) => return Ok(JobOutput { directory: Some(job.output_directory), content, counters }),
                Err(mut failure) => self.reconfigure_for_retry(&io, &mut failure)?,
            }
        }
    }

    /// Fails with the job's error if no other configuration would help.
    fn reconfigure_for_retry(&mut self, io: &JobIoConfig, failure: &mut JobFailure) -> Result<()> {
        let (context, hadoop) = (self.context, &self.context.hadoop);
        if context.allows_direct_io.load(Relaxed) && failure.has_error_kind(hadoop, ErrorKind::DirectIo) {
            context.fall_back_to_streaming(failure);
            return Ok(());
        }
        let reason = if matches!(io.shuffle, ShuffleMode::Blocks { .. })
            && failure.has_error_kind(hadoop, ErrorKind::OutOfMemory)
        {
            self.fallbacks.shuffles_lines = true;
            "a reducer has run out of memory, so the job runs again with a sorted shuffle"
        } else if io.output == OutputMode::TypedBytes && failure.has_error_kind(hadoop, ErrorKind::InvalidUtf8Output) {
            self.fallbacks.writes_single_lines = true;
            "the output is not UTF-8, so the job runs again, line by line"
        } else if self.is_possible_split_error(io, failure).context("the job failed")? {
            self.fallbacks.reads_whole_files = true;
            "a task cannot read its split without the rest of the file, so the job runs again on whole files"
        } else if failure.used_uber_mode
            && !hadoop.is_uber_mode_requested()
            && !failure.is_program_error(hadoop)
            && context.allows_uber_mode.swap(false, Relaxed)
        {
            "uber mode does not retry a failed task, so the job runs again in separate containers"
        } else {
            return Err(self.describe_failure(failure));
        };
        context.print_status(reason);
        Ok(())
    }

    /// A split may have started within a multiline row, or after a header that differs from the first. Fails with the
    /// error that the client finds when it reads the files whole.
    fn is_possible_split_error(&self, io: &JobIoConfig, failure: &mut JobFailure) -> Result<bool> {
        let hadoop = &self.context.hadoop;
        let suspect_files = self.select_files_to_reproduce(failure);
        suspect_files.as_ref().map_or(Ok(()), |files| self.reproduce_failure(files))?;
        let input = &self.sample.inputs[0];
        let needs_context =
            input.layout.dialect.allows_multiline_rows() || input.options.has_header && !io.input.uses_direct_io();
        let is_in_later_split = failure.get_error_record().is_some_and(|record| record.split_line.is_some());
        Ok(!self.fallbacks.reads_whole_files
            && needs_context
            && (suspect_files.is_some() && is_in_later_split
                || failure.has_error_kind(hadoop, ErrorKind::MalformedRow)))
    }

    /// Returns all the streamed files if they are small, and otherwise the start of a file in which a task has failed.
    fn select_files_to_reproduce(&self, failure: &mut JobFailure) -> Option<FileSet> {
        let streamed = &self.datasets[0].files;
        if streamed.estimate_text_bytes() <= MAX_REPRODUCED_BYTES && streamed.files.len() <= MAX_REPRODUCED_FILES {
            return Some(streamed.clone());
        }
        let SplitLineLocation { file: name, split_start, .. } =
            failure.fetch_error_record(&self.context.hadoop)?.split_line.as_ref()?;
        let file = streamed.files.iter().find(|file| file.name == *name)?;
        let is_quick = match streamed.opener.opens_in_process(&file.info) && !file.is_compressed() {
            true => *split_start <= MAX_SKIPPED_BYTES,
            false => file.estimate_text_bytes() <= MAX_REPRODUCED_BYTES,
        };
        is_quick.then(|| {
            streamed.with_files(vec![InputFile { split: Some(0..split_start + MAX_SKIPPED_BYTES), ..file.clone() }])
        })
    }

    /// Runs the job on `files` in the client, which finds their first error and numbers its line from the file's start.
    fn reproduce_failure(&self, files: &FileSet) -> Result<()> {
        let options = self.context.options;
        let mut inputs =
            open_inputs(self.context, self.job, open_file_set(files, options.block_bytes), &self.datasets[1..])?;
        let is_complete = files.files.iter().all(|file| file.split.is_none());
        let planned = self
            .job
            .phases
            .build_plan(&mut inputs, if is_complete { PlanScope::WholeJob } else { self.job.sample_scope })?;
        let mut diagnostics = RunDiagnostics::new(options.max_bad_rows);
        match execute_job(self.job, &planned.plan, &mut inputs, &mut NullOutput::default(), &mut diagnostics) {
            // The cluster may have more memory than this machine.
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::OutOfMemory => Ok(()),
            outcome => outcome,
        }
    }

    fn describe_failure(&self, failure: &mut JobFailure) -> anyhow::Error {
        let Some(record) = failure.fetch_error_record(&self.context.hadoop) else {
            let log_hint = failure.tracking_url.as_ref().map(|url| format!("its log is at {url}"));
            let log_hint = log_hint.as_deref().unwrap_or("-v shows Hadoop's log");
            return anyhow!("the job failed: {}; {log_hint}", failure.hadoop_message);
        };
        match &record.split_line {
            Some(location) => anyhow!(
                "the job failed: {}; this prints the row: hadoop fs -{} {} | {}",
                record.message,
                if Codec::from_extension(location.file.as_ref()).is_some() { "text" } else { "cat" },
                shell::quote_argument(escape_glob(&location.file).as_bytes()),
                location.format_shell_pipeline()
            ),
            None => anyhow!("the job failed: {}", record.message),
        }
    }
}
