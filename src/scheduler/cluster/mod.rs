//! Runs jobs on Hadoop.
//!
//! A small run is one Streaming job of a `single_task`. Otherwise each job runs whole in the client, or as a
//! `DistributedJob`. Streaming jobs write to a staging directory, from which the final result is published or printed.

mod attempts;
mod context;
mod dataset;
mod distributed_job;
mod result;
mod sample;
mod single_task;
mod sources;
mod staging;
mod submission;

use super::driver::JobRunner;
use super::local::dataset::open_file_set;
use super::local::execute_job;
use super::result_writer::TempFileWriter;
use super::{
    ExecutionGraph, JobPlacement, PlanScope, PlannedJob, ReducerParallelism, RunDiagnostics, RunOptions, ScheduledJob,
};
use crate::error::diagnostics::Diagnostics;
use crate::error::message::usage;
use crate::execution::OutputStream;
use crate::formats::delimited::input::DelimitedInput;
use crate::hadoop::client::{FileSystemRouter, HadoopClient, OutputDirectoryValidator, find_program};
use crate::io::cleanup::{self, CleanupGuard};
use crate::physical::JobInput;
use anyhow::Result;
pub use context::ProgressListener;
use context::{ClusterContext, require_utf8};
use dataset::HadoopDataset;
use distributed_job::DistributedJob;
use staging::StagingArea;
use std::fs::File;

/// A larger result is merged or read by another job, and not by the client.
const MAX_CLIENT_RESULT_BYTES: u64 = 256 << 20;

pub struct HadoopRunner<'a> {
    context: ClusterContext<'a>,
    /// `options.output`, without a trailing slash.
    output: Option<&'a str>,
    /// Any commands that check `output`, which run in the background until `prepare_output`.
    output_check: Option<OutputDirectoryValidator<'a>>,
    /// Set by `prepare_output` unless this is a dry run, and consumed when the result is emitted.
    staging: Option<Box<dyn StagingArea>>,
    work_directory_guard: CleanupGuard,
}

const HAS_STAGING: &str = "prepare_output has created the staging area";

impl<'a> HadoopRunner<'a> {
    /// Finds the Hadoop installation, and starts to check the output. `job_properties` are the values of `-D`.
    pub fn new(
        options: RunOptions<'a>,
        job_properties: Vec<(String, String)>,
        progress: &'a dyn ProgressListener,
    ) -> Result<Self> {
        let output = options.output.map(require_utf8).transpose()?.map(|output| output.trim_end_matches('/'));
        if options.is_dry_run && output.is_none() {
            return Err(usage!("--dry-run needs --output"));
        }
        let hadoop = HadoopClient::find(job_properties)?;
        let (work_directory, work_directory_guard) =
            cleanup::create_temporary_directory(&std::env::temp_dir(), "mapjoin.")?;
        let context = ClusterContext {
            options,
            progress,
            program: find_program()?,
            hdfs_config: hadoop.build_hdfs_config(),
            router: FileSystemRouter::for_client(&hadoop),
            is_default_file_system_local: hadoop.is_default_file_system_local()?,
            work_directory,
            local_path_count: 0.into(),
            allows_direct_io: hadoop.allows_direct_io().into(),
            allows_uber_mode: true.into(),
            hadoop,
        };
        let output_check = match output {
            Some(output) if !options.is_dry_run => staging::start_output_check(&context, output)?,
            _ => None,
        };
        Ok(Self { context, output, output_check, staging: None, work_directory_guard })
    }

    fn should_run_in_client(&self, job: &ScheduledJob, datasets: &[HadoopDataset]) -> bool {
        let get_size = |dataset: &HadoopDataset| dataset.files.sum_stored_bytes();
        match job.placement {
            JobPlacement::Cluster => false,
            JobPlacement::Client => true,
            JobPlacement::BySize => {
                let reads_only_results = job.inputs.iter().all(|input| matches!(input, JobInput::Result(_)));
                let is_small = datasets.iter().map(get_size).sum::<u64>() <= MAX_CLIENT_RESULT_BYTES;
                reads_only_results && is_small || get_size(&datasets[0]) == 0 && !self.context.options.is_dry_run
            }
        }
    }

    fn plan_in_client(
        &self,
        job: &ScheduledJob,
        datasets: &[HadoopDataset],
    ) -> Result<(Vec<DelimitedInput>, PlannedJob)> {
        let block_bytes = self.context.options.block_bytes;
        let mut inputs = job.phases.open_inputs(&mut |index| Ok(open_file_set(&datasets[index].files, block_bytes)))?;
        let planned = job.phases.build_plan(&mut inputs, PlanScope::WholeJob)?;
        Ok((inputs, planned))
    }
}

impl JobRunner for HadoopRunner<'_> {
    type Dataset = HadoopDataset;

    fn prepare_output(&mut self, sources: &[HadoopDataset]) -> Result<()> {
        let context = &self.context;
        if context.options.is_dry_run {
            return Ok(());
        }
        let files = Vec::from_iter(sources.iter().flat_map(|source| &source.files.files).map(|file| &file.info));
        self.staging = Some(staging::create_staging_area(context, self.output, self.output_check.take(), &files)?);
        if let Some(requirement) = &context.program.node_requirement {
            context.print_status(&format!(
                "mapjoin is not static, so every node needs {requirement}; scripts/dist.sh builds a static one"
            ));
        }
        Ok(())
    }

    fn try_run_whole_graph(
        &mut self,
        graph: &ExecutionGraph<HadoopDataset>,
        diagnostics: &mut RunDiagnostics,
        stdout: &mut dyn OutputStream,
    ) -> Result<bool> {
        let Some(staging) = self.staging.as_deref_mut() else { return Ok(false) };
        let Some(result) = single_task::try_run_in_one_task(&self.context, graph, staging)? else { return Ok(false) };
        diagnostics.add_job(&[], result.warnings)?;
        let staging = self.staging.take().expect(HAS_STAGING);
        result::emit_part_files(&self.context, &result.directory, &result.column_names, staging, stdout)?;
        Ok(true)
    }

    fn run_intermediate_job(
        &mut self,
        job: &ScheduledJob,
        inputs: Vec<HadoopDataset>,
        diagnostics: &mut RunDiagnostics,
    ) -> Result<HadoopDataset> {
        let context = &self.context;
        if self.should_run_in_client(job, &inputs) {
            let (mut inputs, planned) = self.plan_in_client(job, &inputs)?;
            return spool_result(context, |output| execute_job(job, &planned.plan, &mut inputs, output, diagnostics));
        }
        let staging = self.staging.as_deref_mut().expect(HAS_STAGING);
        let mut distributed_job = DistributedJob::new(context, job, inputs, false)?;
        let job_output = distributed_job.execute_job(staging)?;
        if let Some(directory) = job_output.get_final_directory() {
            distributed_job.record_counters(&job_output, Diagnostics::default(), diagnostics)?;
            return Ok(HadoopDataset { files: staging::list_directory(&context.router, directory)?, is_shared: true });
        }
        let parts = job_output.open_part_files(staging)?;
        spool_result(context, |output| distributed_job.reduce_in_client(&job_output, parts, output, diagnostics))
    }

    fn run_final_job(
        mut self,
        job: &ScheduledJob,
        inputs: Vec<HadoopDataset>,
        diagnostics: &mut RunDiagnostics,
        stdout: &mut dyn OutputStream,
    ) -> Result<()> {
        let context = &self.context;
        let Some(mut staging) = self.staging.take() else {
            let output = self.output.expect("a dry run has an output");
            stdout.write(DistributedJob::new(context, job, inputs, true)?.format_command(output)?.as_bytes())?;
            // The command refers to files in the work directory.
            self.work_directory_guard.unregister_and_run(|| ());
            return Ok(());
        };
        if self.should_run_in_client(job, &inputs) {
            let (mut inputs, planned) = self.plan_in_client(job, &inputs)?;
            let buffers_rows = job.parallelism != ReducerParallelism::MapOnly;
            return result::emit_rows(context, buffers_rows, &planned.column_names, staging, stdout, |output| {
                execute_job(job, &planned.plan, &mut inputs, output, diagnostics)
            });
        }
        let mut distributed_job = DistributedJob::new(context, job, inputs, self.output.is_some())?;
        let job_output = distributed_job.execute_job(&mut *staging)?;
        let column_names = distributed_job.sample.planned.column_names.clone();
        if let Some(directory) = job_output.get_final_directory() {
            distributed_job.record_counters(&job_output, Diagnostics::default(), diagnostics)?;
            return result::emit_part_files(context, directory, &column_names, staging, stdout);
        }
        let parts = job_output.open_part_files(&mut *staging)?;
        result::emit_rows(context, true, &column_names, staging, stdout, |output| {
            distributed_job.reduce_in_client(&job_output, parts, output, diagnostics)
        })
    }
}

/// Saves the rows of `write_rows` in a local file, as a job's result.
fn spool_result(
    context: &ClusterContext,
    write_rows: impl FnOnce(&mut dyn OutputStream) -> Result<()>,
) -> Result<HadoopDataset> {
    let path = context.allocate_local_path();
    write_rows(&mut TempFileWriter(File::create(&path)?))?;
    HadoopDataset::from_local_file(context, &path)
}
