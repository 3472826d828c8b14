//! Runs each job whole in this process, with intermediate results in temporary files.

pub mod dataset;

use super::driver::JobRunner;
use super::result_writer::{ResultWriter, TempFileWriter, create_result_files};
use super::{PlanScope, RunDiagnostics, RunOptions, ScheduledJob};
use crate::execution::OutputStream;
use crate::formats::delimited::input::DelimitedInput;
use crate::hadoop::client::LocalRunFileLister;
use crate::io::LocalFileSystem;
use crate::io::committer::OutputCommitter;
use crate::physical::PhysicalPlan;
use anyhow::{Context, Result};
use dataset::LocalDataset;
use std::rc::Rc;
use std::sync::Arc;

pub struct LocalRunner<'a> {
    options: RunOptions<'a>,
    /// Set by `prepare_output`, if there is an output directory.
    committer: Option<OutputCommitter>,
}

impl<'a> LocalRunner<'a> {
    pub fn new(options: RunOptions<'a>) -> Self {
        Self { options, committer: None }
    }

    fn open_inputs(&self, job: &ScheduledJob, datasets: &[LocalDataset]) -> Result<Vec<DelimitedInput>> {
        job.phases.open_inputs(&mut |index| datasets[index].open(self.options.block_bytes))
    }
}

impl JobRunner for LocalRunner<'_> {
    type Dataset = LocalDataset;

    fn prepare_output(&mut self, sources: &[LocalDataset]) -> Result<()> {
        let Some(output) = self.options.output else { return Ok(()) };
        let files = Vec::from_iter(sources.iter().flat_map(LocalDataset::get_files).map(|file| &file.info));
        let file_system = match LocalRunFileLister::default().get_router(output.as_ref()) {
            Some(router) => {
                router.get_writable_file_system(&output.to_string_lossy()).context("cannot write the output")?.0
            }
            None => Arc::new(LocalFileSystem),
        };
        self.committer =
            Some(OutputCommitter::new(file_system, output.as_ref(), self.options.overwrite_policy, &files)?);
        Ok(())
    }

    fn run_intermediate_job(
        &mut self,
        job: &ScheduledJob,
        inputs: Vec<LocalDataset>,
        diagnostics: &mut RunDiagnostics,
    ) -> Result<LocalDataset> {
        let mut inputs = self.open_inputs(job, &inputs)?;
        let planned = job.phases.build_plan(&mut inputs, PlanScope::WholeJob)?;
        let mut writer = TempFileWriter(tempfile::tempfile().context("cannot create a temporary file")?);
        execute_job(job, &planned.plan, &mut inputs, &mut writer, diagnostics)?;
        Ok(LocalDataset::TempFile { file: Rc::new(writer.0), name: format!("the result of job {}", job.index + 1) })
    }

    fn run_final_job(
        mut self,
        job: &ScheduledJob,
        inputs: Vec<LocalDataset>,
        diagnostics: &mut RunDiagnostics,
        stdout: &mut dyn OutputStream,
    ) -> Result<()> {
        let mut inputs = self.open_inputs(job, &inputs)?;
        let planned = job.phases.build_plan(&mut inputs, PlanScope::WholeJob)?;
        let directory = self.committer.as_mut().map(OutputCommitter::allocate_path).transpose()?;
        let staged = self.committer.zip(directory);
        let part_file = staged
            .as_ref()
            .map(|(committer, directory)| create_result_files(committer.file_system(), directory))
            .transpose()?;
        let display = self.options.get_display_options(job.can_fail_during_output);
        let mut writer = ResultWriter::new(display, &planned.column_names, stdout, part_file);
        execute_job(job, &planned.plan, &mut inputs, &mut writer, diagnostics)?;
        writer.finish()?;
        staged.map_or(Ok(()), |(committer, directory)| committer.commit_output(&directory))
    }
}

/// Executes `plan`, and adds the row counts of `inputs` to `diagnostics`.
pub(super) fn execute_job(
    job: &ScheduledJob,
    plan: &PhysicalPlan,
    inputs: &mut [DelimitedInput],
    output: &mut dyn OutputStream,
    diagnostics: &mut RunDiagnostics,
) -> Result<()> {
    job.phases.execute_plan(plan, inputs, output)?;
    diagnostics.add_job(inputs, job.phases.collect_warnings(inputs))
}
